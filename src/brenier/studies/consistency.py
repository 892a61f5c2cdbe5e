"""Errors as the sample size grows: those that converge to zero, and those that cannot."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from brenier.distances.exact import compute_exact_wasserstein
from brenier.evaluation.error_terms import density_js
from brenier.fitting import fit_for_study
from brenier.optimal import optimal_generator
from brenier.presets import create_convex_gan_config, create_slides_wgan_config
from brenier.studies.mixtures import create_paper_mixture
from brenier.studies.plotting import (
    create_axes_grid,
    create_midpoint_grid,
    fit_power_law_exponent,
    plot_trend,
)
from brenier.studies.runner import CaseResult, Study, create_case_grid, group_results

SAMPLE_SIZES = [30, 300, 3000, 30_000]
W1_ROW_COUNT = 2000
# For each method: the panel's title, its metric, and the legend label of a case.
PANELS = {
    "brenier": ("Brenier GAN (Theorem 1)", "JS", "{capacity} log-sum-exp terms"),
    "wgan": ("WGAN (slides' Theorem 4)", "W1", "depth {capacity}"),
    "optimal": ("Optimal generator (Theorems 5, 6)", "W1", "{distribution}, K {lipschitz}"),
}


def _create_consistency_cases(quick: bool) -> list[CaseResult]:
    seeds = range(1 if quick else 5)
    training = {"n": SAMPLE_SIZES, "steps": 3000 if quick else 9000, "seed": seeds}
    line = {"method": "optimal", "n": SAMPLE_SIZES, "seed": range(5)}
    return (
        create_case_grid(method="brenier", capacity=[1, 8], **training)
        + create_case_grid(method="wgan", capacity=[2, 5], **training)
        + create_case_grid(distribution="uniform", lipschitz=[1.5, 0.5], **line)
        + create_case_grid(distribution="Gaussian", lipschitz=3, **line)
        + create_case_grid(
            method="optimal", distribution="square", lipschitz=4, n=[30, 100, 300], seed=seeds
        )
    )


def _measure_optimal_error(
    n: int, rng: np.random.Generator, distribution: str, lipschitz: float
) -> float:
    """Return W1 between `distribution` and the optimal generator of `n` of its points."""
    quadrature = create_midpoint_grid(*((40, 2) if distribution == "square" else (100_000, 1)))
    points = rng.random((n, quadrature.shape[1]))
    if distribution == "Gaussian":
        points, quadrature = ndtri(points), ndtri(quadrature)
    generated = optimal_generator(points, lipschitz)(create_midpoint_grid(len(quadrature), 1))
    return compute_exact_wasserstein(generated, quadrature)


def _measure_consistency(method: str, n: int, seed: int, **settings: Any) -> CaseResult:
    rng, mixture = np.random.default_rng([n, seed]), create_paper_mixture()
    if method == "optimal":
        return {"error": _measure_optimal_error(n, rng, **settings)}
    rows, capacity, steps = mixture.sample(n, rng), settings["capacity"], settings["steps"]
    if method == "brenier":
        model = fit_for_study(rows, create_convex_gan_config(steps, capacity), seed)
        return {"error": density_js(mixture, model, rng)}
    model = fit_for_study(rows, create_slides_wgan_config(capacity, capacity, steps), seed)
    reference = mixture.sample(W1_ROW_COUNT, rng)
    return {"error": compute_exact_wasserstein(model.sample(W1_ROW_COUNT, seed), reference)}


def _present_consistency(results: list[CaseResult], figure: Figure) -> list[str]:
    findings, panels = [], create_axes_grid(figure, 1, len(PANELS), 3.7)
    for axes, (method, group) in zip(
        panels, group_results(results, "method").items(), strict=False
    ):
        title, metric, label_format = PANELS[method]
        labelled = [result | {"label": label_format.format(**result)} for result in group]
        for label, series in group_results(labelled, "label").items():
            by_size = group_results(series, "n")
            errors = plot_trend(axes, by_size, "error", label=label)
            listing = ", ".join(f"{x:.3f} at n {n}" for n, x in zip(by_size, errors, strict=True))
            findings.append(f"{title}, {label}: {metric} is {listing}.")
        if method == "wgan":
            rows = create_paper_mixture().sample(2 * W1_ROW_COUNT, np.random.default_rng(0))
            noise_floor = compute_exact_wasserstein(rows[:W1_ROW_COUNT], rows[W1_ROW_COUNT:])
            axes.axhline(noise_floor, color="grey", linestyle=":", label="noise floor")
            findings.append(f"{title}: the noise floor is {noise_floor:.3f}.")
        axes.set(xscale="log", yscale="log", xlabel="n", ylabel=metric)
        axes.set_title(title, fontsize=10)
        axes.legend(fontsize=8)
    return findings


def _apply_true_map(noise: np.ndarray) -> np.ndarray:
    """Map the unit square onto the density (½ + x)(½ + y), which satisfies Assumption 1."""
    return (np.sqrt(1 + 8 * noise) - 1) / 2


def _measure_map_error(n: int, steps: int, seed: int) -> CaseResult:
    rows = _apply_true_map(np.random.default_rng([n, seed]).random((n, 2)))
    model = fit_for_study(rows, replace(create_convex_gan_config(steps), noise="unit-cube"), seed)
    points = create_midpoint_grid(100, 2)
    residuals = model.transport(points) - _apply_true_map(points)
    return {"error": float((residuals**2).sum(axis=1).mean())}


def _present_map_error(results: list[CaseResult], figure: Figure) -> list[str]:
    axes, by_size = create_axes_grid(figure, 1, 1, 5, 3.6), group_results(results, "n")
    errors = plot_trend(axes, by_size, "error")
    axes.set(xscale="log", yscale="log", xlabel="n", ylabel="mean squared error of the map")
    findings = [f"n {n}: mean squared error {x:.2g}." for n, x in zip(by_size, errors, strict=True)]
    return [*findings, f"The error falls as n^{fit_power_law_exponent(list(by_size), errors):.2f}."]


CONSISTENCY = Study(_create_consistency_cases, _measure_consistency, _present_consistency)
MAP_ERROR = Study(
    lambda quick: create_case_grid(n=SAMPLE_SIZES, steps=2000 if quick else 8000, seed=range(3)),
    _measure_map_error,
    _present_map_error,
)
