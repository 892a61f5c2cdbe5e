"""WGANs on a few points, against the optimal generator with the same Lipschitz constant."""

from dataclasses import replace
from functools import partial
from typing import Any

import equinox as eqx
import numpy as np
from jax import Array
from matplotlib.figure import Figure

from brenier.critics import GroupSortNetwork, build_groupsort_network
from brenier.distances.exact import compute_exact_wasserstein
from brenier.distances.neighbors import compute_nearest_distances
from brenier.fitting import fit_for_study
from brenier.nn import InitBatch
from brenier.optimal import optimal_generator
from brenier.presets import create_slides_wgan_config
from brenier.studies.plotting import create_axes_grid, create_midpoint_grid, plot_trend
from brenier.studies.runner import (
    CaseResult,
    Study,
    compute_median,
    create_case_grid,
    group_results,
    select_median_result,
)

MEMORIZATION_RADII = [0.01, 0.03, 0.1]
SIMPLEX_VERTEX_COUNTS = [3, 4, 6, 8, 12]
LATENT_POINT_COUNT = 45**2


class _LipschitzGenerator(eqx.Module):
    """A GroupSort network times `lipschitz`, which bounds its slope for any weights."""

    network: GroupSortNetwork
    shift: Any
    lipschitz: float
    latent_dim: int

    def __call__(self, point: Array, context: Array) -> Array:
        return self.shift + self.lipschitz * self.network.project_weights()(point - 0.5)


def _measure_few_shot(
    dim: int, n: int, depth: int, latent_dim: int, threshold_factor: float, steps: int, seed: int
) -> CaseResult:
    """Train a WGAN on `n` points that do not depend on `seed`.

    Its Lipschitz constant is `threshold_factor` times the shortest walk's threshold, rounded up.
    """
    points = np.random.default_rng([dim, n]).uniform(-1, 1, (n, dim))
    lipschitz = float(np.ceil(threshold_factor * optimal_generator(points).threshold))
    optimal = optimal_generator(points, lipschitz, latent_dim=latent_dim)

    def build_generator(init_batch: InitBatch, rng: np.random.Generator) -> _LipschitzGenerator:
        network = build_groupsort_network([latent_dim, *[30] * (depth - 1), dim], rng, bias_std=0.1)
        return _LipschitzGenerator(network, points.mean(axis=0), lipschitz, latent_dim)

    config = create_slides_wgan_config(depth, 5, steps)
    # The learning rate is lower than the preset's because `lipschitz` scales every update.
    training = replace(config.training, learning_rate=5e-4)
    config = replace(config, generator=build_generator, noise="unit-cube", training=training)
    model = fit_for_study(points, config, seed, latent_dim=latent_dim)
    latents = create_midpoint_grid(round(LATENT_POINT_COUNT ** (1 / latent_dim)), latent_dim)
    generated = model.transport(latents)
    reference = np.random.default_rng(0).uniform(-1, 1, generated.shape)
    fractions = {
        f"{name}_within_{radius}": float(np.mean(compute_nearest_distances(rows, points) < radius))
        for name, rows in (("wgan", generated), ("reference", reference))
        for radius in MEMORIZATION_RADII
    }
    return fractions | {
        "lipschitz": lipschitz,
        "w1": compute_exact_wasserstein(generated, points),
        "optimal_w1": optimal.w1,
        "optimal_kind": optimal.kind,
        "atomic_mass": None if optimal.atoms is None else float(optimal.atoms.sum()),
        "plot_data": {
            "points": points,
            "wgan": generated.round(4),
            "optimal": optimal(latents).round(4),
        },
    }


def _present_generators(
    keys: tuple[str, str], results: list[CaseResult], figure: Figure
) -> list[str]:
    """Plot the optimal generator and the median WGAN, in a grid with one axis for each key."""
    groups, findings = group_results(results, *keys), []
    row_count = len(group_results(results, keys[0]))
    panels = np.ravel(create_axes_grid(figure, row_count, len(groups) // row_count, 3.4, 3.1))
    for axes, (values, group) in zip(panels, groups.items(), strict=True):
        result = select_median_result(group, "w1")
        points, wgan, optimal = (
            np.array(result["plot_data"][key]) for key in ("points", "wgan", "optimal")
        )
        if result["dim"] == 1:
            latents = create_midpoint_grid(len(wgan), 1)
            wgan = wgan if wgan[0] < wgan[-1] else wgan[::-1]  # G(1 − u) has the same distribution.
            wgan, optimal = np.hstack([latents, wgan]), np.hstack([latents, optimal])
            axes.hlines(points, 0, 1, color="black", linewidth=0.4)
        else:
            axes.scatter(*points.T, color="black", s=18, zorder=3)
        optimal_label = f"{result['optimal_kind']}: W1 {result['optimal_w1']:.3f}"
        axes.scatter(*optimal.T, s=2, label=optimal_label)
        axes.scatter(*wgan.T, s=2, label=f"WGAN: W1 {result['w1']:.3f}")
        title = f"{keys[0]} {values[0]}, {keys[1]} {values[1]}, K {result['lipschitz']:g}"
        axes.set_title(title, fontsize=10)
        axes.legend(fontsize=7, markerscale=3)
        findings.append(
            f"{title}: WGAN: W1 {compute_median(group, 'w1'):.3f} (largest "
            f"{max(x['w1'] for x in group):.3f}); {optimal_label}."
        )
    return findings


def _present_memorization(results: list[CaseResult], figure: Figure) -> list[str]:
    groups, findings = group_results(results, "n"), []
    *panels, simplex_axes = create_axes_grid(figure, 1, len(groups) + 1, 3.6, 3.4)
    for axes, (n, group) in zip(panels, groups.items(), strict=True):
        by_lipschitz = group_results(group, "lipschitz")
        for index, radius in enumerate(MEMORIZATION_RADII):
            label, color = f"WGAN, τ = {radius}", f"C{index}"
            plot_trend(axes, by_lipschitz, f"wgan_within_{radius}", color=color, label=label)
            axes.axhline(group[0][f"reference_within_{radius}"], color=color, linestyle=":")
        plot_trend(axes, by_lipschitz, "atomic_mass", color="black", label="atoms of the walk")
        axes.set(xlabel="K", ylabel="fraction within τ of a training point", ylim=(0, 1))
        axes.set_title(f"n = {n}; dotted: new rows", fontsize=10)
        findings += [
            f"n {n}, K {lipschitz:g}: {compute_median(seeds, 'wgan_within_0.1'):.0%} of WGAN "
            f"samples are within 0.1 of a training point, and "
            f"{seeds[0]['reference_within_0.1']:.0%} of new rows; the walk's atoms have mass "
            f"{seeds[0]['atomic_mass']:.0%}."
            for lipschitz, seeds in by_lipschitz.items()
        ]
    panels[0].legend(fontsize=7)
    masses = []
    for n in SIMPLEX_VERTEX_COUNTS:
        simplex = optimal_generator(np.eye(n) / 2**0.5)
        masses.append(sum(simplex.to_dict()["atoms"]))
        findings.append(
            f"simplex of {n} vertices: threshold {simplex.threshold:.3g}, atomic mass "
            f"{masses[-1]:.3f}."
        )
    simplex_axes.plot(SIMPLEX_VERTEX_COUNTS, masses, "o-", label="at the threshold")
    simplex_axes.axhline(0, color="C1", linestyle="--", label="the slides' claim")
    simplex_axes.set(xlabel="vertices", ylabel="mass on the vertices")
    simplex_axes.set_title("Regular simplex of side 1", fontsize=10)
    simplex_axes.legend(fontsize=8)
    return findings


def _create_cases(quick: bool, quick_seed_count: int = 1, **settings: Any) -> list[CaseResult]:
    seeds = range(quick_seed_count if quick else 5)
    return create_case_grid(**settings, steps=4500 if quick else 18_000, seed=seeds)


FEW_SHOT = Study(
    lambda quick: [
        *_create_cases(quick, 3, dim=1, depth=[3, 5], n=5, latent_dim=1, threshold_factor=1.5),
        *_create_cases(quick, 3, dim=2, depth=[3, 6], n=5, latent_dim=1, threshold_factor=1.5),
    ],
    _measure_few_shot,
    partial(_present_generators, ("dim", "depth")),
)
LATENT = Study(
    partial(_create_cases, latent_dim=[1, 2], n=[8, 16, 32], dim=2, depth=6, threshold_factor=1),
    _measure_few_shot,
    partial(_present_generators, ("latent_dim", "n")),
)
MEMORIZATION = Study(
    partial(_create_cases, n=[8, 32], threshold_factor=[1, 2, 4], latent_dim=1, dim=2, depth=6),
    _measure_few_shot,
    _present_memorization,
)
