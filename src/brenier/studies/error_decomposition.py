"""The error decompositions of both documents on the paper's mixture, at two sample sizes."""

import numpy as np
from matplotlib.figure import Figure

from brenier.evaluation.critic import neural_ipm
from brenier.evaluation.error_terms import brenier_gan_errors, wgan_errors
from brenier.studies.mixtures import create_paper_mixture
from brenier.studies.plotting import create_axes_grid
from brenier.studies.runner import CaseResult, Study, create_case_grid, group_results

POPULATION_ROW_COUNT = 100_000
INEQUALITY_NAMES = {"paper": "Proposition 4", "slides": "the key inequality"}


def evaluate_inequality(document: str, terms: dict[str, float]) -> tuple[float, float]:
    """Return the left and right sides of the inequality that `INEQUALITY_NAMES` lists."""
    if document == "paper":
        bound = (
            terms["generator"] + terms["discriminator"] + 2 * terms["sample"] + terms["training"]
        )
        return terms["total"], bound
    return terms["estimation"] + terms["optimization"], 2 * terms["T_P"] + 2 * terms["sample IPM"]


def _measure_error_terms(document: str, n: int, restarts: int, steps: int) -> CaseResult:
    mixture, rng = create_paper_mixture(), np.random.default_rng(n)
    decompose_error = brenier_gan_errors if document == "paper" else wgan_errors
    terms = decompose_error(mixture, n, restarts=restarts, steps=steps)
    result = {name: vars(term) for name, term in terms.items()}
    if document == "slides":
        sample, population = mixture.sample(n, rng), mixture.sample(POPULATION_ROW_COUNT, rng)
        ipm = neural_ipm(sample, population, rng, depth=5, width=30)
        result["sample IPM"] = {"value": ipm, "status": "estimate"}
    return {"terms": result}


def _present_error_terms(results: list[CaseResult], figure: Figure) -> list[str]:
    findings, panels = [], create_axes_grid(figure, 1, 2, 5.2, 3.8)
    for axes, (document, group) in zip(
        panels, group_results(results, "document").items(), strict=False
    ):
        for index, result in enumerate(group):
            terms, height = result["terms"], 0.8 / len(group)
            values = {name: term["value"] for name, term in terms.items()}
            positions = np.arange(len(terms)) + height * (index - (len(group) - 1) / 2)
            axes.barh(positions, list(values.values()), height, label=f"n = {result['n']:,}")
            left, right = evaluate_inequality(document, values)
            listing = ", ".join(f"{k} {x['value']:.3f} ({x['status']})" for k, x in terms.items())
            findings.append(
                f"{document}, n {result['n']}: {listing}. In {INEQUALITY_NAMES[document]}, the "
                f"left side is {left:.3f} and the right side {right:.3f}."
            )
        axes.set_yticks(range(len(terms)), [f"{k}\n({x['status']})" for k, x in terms.items()])
        axes.invert_yaxis()
        axes.set(xlabel="JS" if document == "paper" else "W1", title=f"The {document}")
        axes.legend()
    return findings


ERRORS = Study(
    lambda quick: create_case_grid(
        document=list(INEQUALITY_NAMES),
        n=[200, 5000],
        restarts=2 if quick else 5,
        steps=3000 if quick else 9000,
    ),
    _measure_error_terms,
    _present_error_terms,
)
