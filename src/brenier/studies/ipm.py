"""The neural IPM of GroupSort critics: its ratio to W1, its rate in n, and its gap T_P."""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

from brenier.distances.exact import compute_exact_wasserstein
from brenier.evaluation.critic import neural_ipm
from brenier.studies.mixtures import GaussianMixture, create_lattice_mixture, create_random_mixture
from brenier.studies.plotting import create_axes_grid, fit_power_law_exponent, plot_trend
from brenier.studies.runner import CaseResult, Study, create_case_grid, group_results

POPULATION_ROW_COUNT = 200_000
FAILURE_PROBABILITY = 0.05  # η in the slides' Proposition 1.

type SamplePair = tuple[np.ndarray, np.ndarray, float]  # Two samples and their exact W1.


@cache
def _sample_random_mixtures(component_count: int, row_count: int, seed: int) -> SamplePair:
    rng = np.random.default_rng([component_count, seed])
    a, b = (create_random_mixture(component_count, rng).sample(row_count, rng) for _ in range(2))
    return a, b, compute_exact_wasserstein(a, b)


def _measure_ipm(
    component_count: int, row_count: int, depth: int, steps: int, seed: int
) -> CaseResult:
    a, b, w1 = _sample_random_mixtures(component_count, row_count, seed)
    return {
        "w1": w1,
        "ipm": neural_ipm(a, b, np.random.default_rng(seed), depth=depth, steps=steps),
    }


def fit_envelope(ipm: np.ndarray, w1: np.ndarray) -> tuple[np.polynomial.Polynomial, float, float]:
    """Return f, a and b such that a f(ipm) ≤ w1 ≤ b f(ipm), with a and b tight.

    f(x) = αx + βx² is fitted by relative least squares, with β = 0 if f would not increase.
    """
    alpha, beta = np.linalg.lstsq(np.column_stack([ipm, ipm**2]) / w1[:, None], np.ones(len(w1)))[0]
    if min(alpha, alpha + 2 * beta * ipm.max()) <= 0:
        alpha, beta = (ipm / w1).sum() / ((ipm / w1) ** 2).sum(), 0
    curve = np.polynomial.Polynomial([0, alpha, beta])
    ratios = w1 / curve(ipm)
    return curve, ratios.min(), ratios.max()


def _present_ipm(results: list[CaseResult], figure: Figure) -> list[str]:
    groups, findings = dict(sorted(group_results(results, "depth", "component_count").items())), []
    panels = create_axes_grid(figure, 2, len(groups) // 2, 2.8, 2.7).ravel()
    for axes, ((depth, component_count), group) in zip(panels, groups.items(), strict=True):
        ipm, w1 = (np.array([result[key] for result in group]) for key in ("ipm", "w1"))
        curve, lower, upper = fit_envelope(ipm, w1)
        ticks, title = np.linspace(0, ipm.max(), 50), f"depth {depth}, {component_count} components"
        axes.fill_between(ticks, lower * curve(ticks), upper * curve(ticks), alpha=0.3)
        axes.axline((0, 0), slope=1, color="grey", linewidth=0.6)
        axes.scatter(ipm, w1, s=10)
        axes.set(xlabel="neural IPM", ylabel="W1")
        axes.set_title(title, fontsize=10)
        findings.append(
            f"{title}: b - a = {upper - lower:.3f}, median IPM / W1 = {np.median(ipm / w1):.3f}."
        )
    violation_count = sum(result["ipm"] > result["w1"] * (1 + 1e-9) for result in results)
    return [*findings, f"The IPM exceeded W1 in {violation_count} of {len(results)} runs."]


def _measure_ipm_rate(dim: int, n: int, steps: int, seed: int) -> CaseResult:
    """Measure both sides of Proposition 1 for N(0, I), which is 1-sub-Gaussian, with c = 0."""
    rng = np.random.default_rng([dim, n, seed])
    sample, second_sample, population = (
        rng.standard_normal((row_count, dim)) for row_count in (n, n, POPULATION_ROW_COUNT)
    )
    return {
        "ipm": neural_ipm(sample, population, rng, depth=3, width=16, steps=steps),
        "bound": 8 * np.sqrt(np.e * dim * np.log(1 / FAILURE_PROBABILITY) / n),
        "w1": compute_exact_wasserstein(sample, second_sample),
    }


def _present_ipm_rate(results: list[CaseResult], figure: Figure) -> list[str]:
    groups, findings = group_results(results, "dim"), []
    panels = np.ravel(create_axes_grid(figure, 1, len(groups)))
    for axes, (dim, group) in zip(panels, groups.items(), strict=True):
        by_size = group_results(group, "n")
        plot_trend(axes, by_size, "bound", label="Proposition 1, with c = 0", color="grey")
        w1_exponent, ipm_exponent = (
            fit_power_law_exponent(list(by_size), plot_trend(axes, by_size, key, label=label))
            for key, label in (("w1", "W1 to a second sample"), ("ipm", "IPM to the distribution"))
        )
        axes.set(xscale="log", yscale="log", xlabel="n", title=f"N(0, I) in dimension {dim}")
        axes.legend(fontsize=8)
        findings.append(
            f"dimension {dim}: the IPM falls as n^{ipm_exponent:.2f} and W1 as n^{w1_exponent:.2f}"
            f"; the IPM is at most {max(x['ipm'] / x['bound'] for x in group):.1%} of Proposition "
            "1's bound, which falls as n^-0.5."
        )
    return findings


@cache
def _sample_perturbed_lattice(row_count: int, seed: int) -> SamplePair:
    """Sample nine modes, and the member `seed` of a family of mixtures with perturbed means."""
    rng, mixture = np.random.default_rng(seed), create_lattice_mixture(9)
    member = GaussianMixture(mixture.means + rng.normal(0, 0.3, (9, 2)), mixture.variance)
    a, b = mixture.sample(row_count, rng), member.sample(row_count, rng)
    return a, b, compute_exact_wasserstein(a, b)


def _measure_critic_gap(
    constraint: str, depth: int, row_count: int, steps: int, seed: int
) -> CaseResult:
    a, b, w1 = _sample_perturbed_lattice(row_count, seed)
    rng = np.random.default_rng(seed)
    ipm = neural_ipm(a, b, rng, depth=depth, constraint=constraint, steps=steps)
    return {"w1": w1, "gap": w1 - ipm}


def _present_critic_gap(results: list[CaseResult], figure: Figure) -> list[str]:
    axes, findings = create_axes_grid(figure, 1, 1, 5, 3.6), []
    for constraint, group in group_results(results, "constraint").items():
        max_gaps = {
            depth: max(result["gap"] for result in members)
            for depth, members in group_results(group, "depth").items()
        }
        axes.plot(list(max_gaps), list(max_gaps.values()), "o-", label=f"{constraint} constraint")
        listing = ", ".join(f"{gap:.3f} at depth {depth}" for depth, gap in max_gaps.items())
        findings.append(f"{constraint} constraint: the estimate of T_P is {listing}.")
    axes.set(xlabel="critic depth", ylabel="T_P: the largest W1 − IPM", ylim=(0, None))
    axes.legend()
    return findings


IPM = Study(
    lambda quick: create_case_grid(
        component_count=[1, 4, 9, 25],
        seed=range(10 if quick else 40),
        row_count=1024 if quick else 4096,
        depth=[2, 5],
        steps=1500,
    ),
    _measure_ipm,
    _present_ipm,
)
IPM_RATE = Study(
    lambda quick: create_case_grid(
        dim=[2, 16], n=[32, 128, 512, 2048], steps=3000, seed=range(3 if quick else 10)
    ),
    _measure_ipm_rate,
    _present_ipm_rate,
)
CRITIC_GAP = Study(
    lambda quick: create_case_grid(
        constraint=["spectral", "rows"],
        depth=[2, 3, 5, 7],
        seed=range(4 if quick else 20),
        row_count=1000 if quick else 4000,
        steps=1500,
    ),
    _measure_critic_gap,
    _present_critic_gap,
)
