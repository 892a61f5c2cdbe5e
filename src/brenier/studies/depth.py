"""The slides' Figures 5 and 6: WGANs on mixtures, over the depths of generator and critic."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brenier.distances.exact import compute_exact_wasserstein
from brenier.fitting import fit_for_study
from brenier.presets import create_slides_wgan_config
from brenier.studies.mixtures import create_lattice_mixture
from brenier.studies.plotting import create_axes_grid
from brenier.studies.runner import (
    CaseResult,
    Study,
    compute_median,
    create_case_grid,
    group_results,
    select_results,
)

DEPTHS = [2, 3, 5, 7]
COMPONENT_COUNTS = [2, 4, 9]
MODE_COLLAPSE_SETTINGS = {"generator_depth": 4, "component_count": 9}


def _create_cases(quick: bool) -> list[CaseResult]:
    seeds = range(2 if quick else 5)
    return create_case_grid(
        generator_depth=DEPTHS,
        critic_depth=DEPTHS,
        component_count=COMPONENT_COUNTS,
        steps=1500 if quick else 9000,
        seed=seeds,
    ) + create_case_grid(critic_depth=[2, 5], steps=9000, seed=seeds, **MODE_COLLAPSE_SETTINGS)


def _measure_depths(
    generator_depth: int, critic_depth: int, component_count: int, steps: int, seed: int
) -> CaseResult:
    """Train a WGAN. A mode is covered if a quarter of its weight is generated within 3 std."""
    rng, mixture = np.random.default_rng(seed), create_lattice_mixture(component_count)
    config = create_slides_wgan_config(generator_depth, critic_depth, steps)
    samples = fit_for_study(mixture.sample(5000, rng), config, seed).sample(1000, seed)
    reference = mixture.sample(1000, rng)
    mode_masses = np.mean(mixture.compute_squared_distances(samples) < 9 * mixture.variance, axis=0)
    return {
        "w1": compute_exact_wasserstein(samples, reference),
        "noise_floor": compute_exact_wasserstein(mixture.sample(1000, rng), reference),
        "mode_count": int(np.sum(mode_masses > 0.25 / component_count)),
        "plot_data": samples.round(3),
    }


def _plot_depth_table(axes: Axes, results: list[CaseResult]) -> None:
    """Draw the largest W1 and the smallest mode count over the seeds of each pair of depths."""
    groups = group_results(results, "generator_depth", "critic_depth")
    max_w1 = np.full((len(DEPTHS), len(DEPTHS)), np.nan)
    for (generator_depth, critic_depth), group in groups.items():
        row, column = DEPTHS.index(generator_depth), DEPTHS.index(critic_depth)
        max_w1[row, column] = max(result["w1"] for result in group)
        text = f"{max_w1[row, column]:.2f}\n{min(x['mode_count'] for x in group)} modes"
        axes.text(column, row, text, ha="center", va="center", fontsize=8)
    axes.imshow(max_w1, cmap="YlOrRd", alpha=0.6, origin="lower")
    axes.set_xticks(range(len(DEPTHS)), map(str, DEPTHS))
    axes.set_yticks(range(len(DEPTHS)), map(str, DEPTHS))
    axes.set(xlabel="critic depth", ylabel="generator depth")


def _format_median_w1(results: list[CaseResult], key: str) -> str:
    groups = group_results(results, key).items()
    return ", ".join(f"{compute_median(group, 'w1'):.3f} at {depth}" for depth, group in groups)


def _present_depths(results: list[CaseResult], figure: Figure) -> list[str]:
    table_panels, scatter_panels = create_axes_grid(figure, 2, 3, 3.6, 3.3)
    table_results = [result for result in results if result["generator_depth"] in DEPTHS]
    groups, findings = group_results(table_results, "component_count"), []
    for axes, (component_count, group) in zip(table_panels, groups.items(), strict=False):
        _plot_depth_table(axes, group)
        axes.set_title(f"{component_count} modes: largest W1 over the seeds", fontsize=10)
        findings.append(
            f"{component_count} modes: median W1 by generator depth is "
            f"{_format_median_w1(group, 'generator_depth')}; by critic depth "
            f"{_format_median_w1(group, 'critic_depth')}; the noise floor is "
            f"{compute_median(group, 'noise_floor'):.3f}."
        )
    samples = {"true mixture": create_lattice_mixture(9).sample(1000, np.random.default_rng(0))}
    collapse_results = select_results(results, **MODE_COLLAPSE_SETTINGS)
    for critic_depth, group in group_results(collapse_results, "critic_depth").items():
        worst = max(group, key=lambda result: result["w1"])
        title = f"generator depth 4, critic depth {critic_depth}"
        samples[title] = np.array(worst["plot_data"])
        findings.append(
            f"{title}: the worst run has W1 {worst['w1']:.3f} and covers {worst['mode_count']} "
            "of 9 modes."
        )
    for axes, (title, points) in zip(scatter_panels, samples.items(), strict=False):
        axes.scatter(*points.T, s=3)
        axes.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal")
        axes.set_title(title, fontsize=10)
    return findings


DEPTH = Study(_create_cases, _measure_depths, _present_depths)
