"""Every objective at its defaults on the paper's mixture, for a convex and a free generator."""

import numpy as np
from matplotlib.figure import Figure

from brenier.config.components import OBJECTIVES as NAMED_OBJECTIVES
from brenier.distances.gaussian import sample_fitted_gaussian
from brenier.fitting import fit_for_study
from brenier.studies.mixtures import (
    JS_SAMPLE_COUNT,
    PAPER_AXIS_LIMIT,
    compute_paper_mixture_js,
    sample_paper_rows,
)
from brenier.studies.plotting import compute_histogram, create_axes_grid, plot_field
from brenier.studies.runner import CaseResult, Study

PANEL_COLUMN_COUNT = 8


def _create_cases(quick: bool) -> list[CaseResult]:
    return [
        {"objective": name, "generator": generator, "effort": "quick" if quick else "default"}
        for name, objective in NAMED_OBJECTIVES.items()
        for generator in (["convex"] if objective.requires_convex else ["convex", "free"])
    ]


def _measure_objective(**options: str) -> CaseResult:
    model = fit_for_study(sample_paper_rows(0), None, 0, **options)
    samples = model.sample(JS_SAMPLE_COUNT, 0)
    return {
        "js": compute_paper_mixture_js(samples),
        "seconds": model.record["seconds"],
        "used_fallback": model.record["fallback"] is not None,
        "plot_data": compute_histogram(samples, PAPER_AXIS_LIMIT, 60),
    }


def _present_objectives(results: list[CaseResult], figure: Figure) -> list[str]:
    row_count, findings = -(-len(results) // PANEL_COLUMN_COUNT), []
    panels = create_axes_grid(figure, row_count, PANEL_COLUMN_COUNT, 1.5, 1.8).ravel()
    for axes in panels:
        axes.set_axis_off()
    for axes, result in zip(panels, results, strict=False):
        name, generator, js = result["objective"], result["generator"], result["js"]
        plot_field(axes, result["plot_data"], PAPER_AXIS_LIMIT, f"{name}\n{generator}, JS {js:.3f}")
        findings.append(f"{name}, {generator}: JS {js:.4f} in {result['seconds']:.0f} s.")
    baseline_js = compute_paper_mixture_js(
        sample_fitted_gaussian(sample_paper_rows(0), JS_SAMPLE_COUNT, np.random.default_rng(0))
    )
    better_count = sum(x["js"] < baseline_js and not x["used_fallback"] for x in results)
    return [
        *findings,
        f"{better_count} of {len(results)} runs have a lower JS than the Gaussian baseline's "
        f"{baseline_js:.3f}.",
    ]


OBJECTIVES = Study(_create_cases, _measure_objective, _present_objectives)
