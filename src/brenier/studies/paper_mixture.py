"""The paper's preset on its mixture: the effect of the penalty on accuracy and convexity."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from brenier.errors import BrenierError
from brenier.evaluation.critic import compute_critic_outputs
from brenier.fitting import fit_for_study
from brenier.presets import PRESETS
from brenier.studies.mixtures import (
    JS_SAMPLE_COUNT,
    PAPER_AXIS_LIMIT,
    compute_paper_mixture_js,
    create_paper_mixture,
    sample_paper_rows,
)
from brenier.studies.plotting import (
    compute_histogram,
    create_axes_grid,
    create_square_grid,
    plot_field,
    plot_trend,
)
from brenier.studies.runner import (
    CaseResult,
    Study,
    compute_median,
    create_case_grid,
    group_results,
    select_median_result,
    select_results,
)
from brenier.training import TrainingRun

PRESET = PRESETS["paper-mixture"]
# Every case spells these out, so that the three studies share the result of equal settings.
PAPER_OPTIONS = {"penalty": "midpoint", "gamma": 0.1, "kappa": 0.1, "pairs": 20, "noise": "cube"}
SENSITIVITY_OPTIONS: list[tuple[str, Any]] = [
    ("kappa", 0.1),
    ("kappa", 0.001),
    ("kappa", 1.0),
    ("noise", "unit-cube"),
    ("objective", "minimax"),
]
BIN_COUNT = 100
GRID_SIZE = 60
KERNEL_BANDWIDTH = 0.1  # Of the density estimates in the paper's Figure 1.
MODE_RADIUS = 0.45
DIVERGED_JS = 0.65  # Disjoint supports give ln 2 = 0.693.


def _create_cases(
    quick: bool, seed_count: int, quick_steps: int = 6000, **options: Any
) -> list[CaseResult]:
    steps = quick_steps if quick else PRESET.training.steps
    return create_case_grid(**PAPER_OPTIONS | options, steps=steps, seed=range(seed_count))


def _measure_paper_preset(seed: int, **options: Any) -> CaseResult:
    rows, runs = sample_paper_rows(seed), dict[str, TrainingRun]()
    try:
        model = fit_for_study(rows, PRESET, seed, progress=lambda x: runs.update(last=x), **options)
        samples = model.sample(JS_SAMPLE_COUNT, seed)
    except BrenierError as error:  # Divergence is a result of the study.
        return {"diverged": True, "error": str(error)}
    if (js := compute_paper_mixture_js(samples)) > DIVERGED_JS:
        return {"diverged": True, "js": js}
    squared_radii = create_paper_mixture().compute_squared_distances(samples[:50_000]).min(axis=1)
    critic_on_grid, critic_on_data = (
        expit(compute_critic_outputs(runs["last"].networks.auxiliary_network, points))
        for points in (
            create_square_grid(-PAPER_AXIS_LIMIT, PAPER_AXIS_LIMIT, GRID_SIZE),
            rows[:5000],
        )
    )
    assert model.noise is not None and model.noise.bounds is not None
    convexity = model.convexity()
    return {
        "diverged": False,
        "js": js,
        "nonconvex_fraction": convexity.negative_share,
        "min_eigenvalue": convexity.min_eigenvalue,
        "final_penalty": model.record["history"][-1]["penalty"],
        "critic_deviation": float(np.abs(critic_on_data - 0.5).mean()),
        # The median squared radius of an isotropic planar Gaussian is 2 ln 2 times its variance.
        "mode_variance": float(np.median(squared_radii) / (2 * np.log(2))),
        "mass_between_modes": float(np.mean(squared_radii > MODE_RADIUS**2)),
        "plot_data": {
            "counts": compute_histogram(samples, PAPER_AXIS_LIMIT, BIN_COUNT),
            "critic": critic_on_grid.round(4),
            "potential": model.potential(create_square_grid(*model.noise.bounds, GRID_SIZE)),
        },
    }


def _plot_density(axes: Axes, result: CaseResult, title: str) -> None:
    """Plot a Gaussian kernel density estimate of the samples, or zeros after divergence."""
    counts = np.zeros((1, 1)) if result["diverged"] else result["plot_data"]["counts"]
    std_in_bins = KERNEL_BANDWIDTH * BIN_COUNT / (2 * PAPER_AXIS_LIMIT)
    plot_field(axes, gaussian_filter(counts, std_in_bins, output=float), PAPER_AXIS_LIMIT, title)


def _format_metrics(results: list[CaseResult]) -> str:
    """Return the median JS and non-convex fraction, and the number of diverged runs if any."""
    parts = []
    if converged := select_results(results, diverged=False):
        parts.append(f"JS {compute_median(converged, 'js'):.3f}")
        parts.append(f"non-convex {compute_median(converged, 'nonconvex_fraction'):.1%}")
    if diverged := select_results(results, diverged=True):
        parts.append(f"{len(diverged)} of {len(results)} diverged")
    return ", ".join(parts)


def _present_figure_1(results: list[CaseResult], figure: Figure) -> list[str]:
    columns, findings = create_axes_grid(figure, 3, len(results), 2.8, 2.6).reshape(3, -1).T, []
    for result, (density_axes, critic_axes, potential_axes) in zip(results, columns, strict=True):
        _plot_density(density_axes, result, f"γ = {result['gamma']}: density")
        potential_axes.set_xlabel(_format_metrics([result]))
        findings.append(f"gamma {result['gamma']}: {_format_metrics([result])}.")
        if result["diverged"]:
            continue
        findings[-1] += (
            f" The lowest Hessian eigenvalue is {result['min_eigenvalue']:.3g}, the final penalty "
            f"{result['final_penalty']:.2g}, and the critic's mean distance from 0.5 on the data "
            f"{result['critic_deviation']:.3f}."
        )
        style = {"cmap": "coolwarm", "vmin": 0, "vmax": 1}
        critic = result["plot_data"]["critic"]
        image = plot_field(critic_axes, critic, PAPER_AXIS_LIMIT, "critic", **style)
        potential = np.reshape(result["plot_data"]["potential"], (GRID_SIZE, GRID_SIZE))
        plot_field(potential_axes, potential, 1, "potential", cmap="viridis")
        potential_axes.contour(potential, 14, colors="white", linewidths=0.5, extent=(-1, 1, -1, 1))
        if result is results[-1]:
            figure.colorbar(image, ax=critic_axes)
    converged = select_results(results, diverged=False)
    unpenalized, penalized = (select_results(converged, gamma=gamma) for gamma in (0, 0.1))
    js = compute_median(penalized, "js")
    claims = {
        "the potential is not convex below gamma 0.1": all(
            result["nonconvex_fraction"] > 0 for result in converged if result["gamma"] < 0.1
        ),
        "gamma 0.1 makes it convex": compute_median(penalized, "nonconvex_fraction") == 0,
        "the penalty adds under 0.02 to JS": js < compute_median(unpenalized, "js") + 0.02,
        "the density is close to the mixture's (JS under 0.05)": js < 0.05,
        "the critic ends within 0.05 of 0.5": compute_median(penalized, "critic_deviation") < 0.05,
    }
    return findings + [
        f"{'Holds' if holds else 'Does not hold'}: {claim}." for claim, holds in claims.items()
    ]


def _create_sensitivity_cases(quick: bool) -> list[CaseResult]:
    return [
        case
        for option, value in SENSITIVITY_OPTIONS
        for case in _create_cases(quick, 3, **{option: value})
    ]


def _present_sensitivity(results: list[CaseResult], figure: Figure) -> list[str]:
    groups = {
        (option, value): group
        for option, value in SENSITIVITY_OPTIONS
        if (group := select_results(results, **PAPER_OPTIONS | {"objective": None, option: value}))
    }
    findings, panels = [], create_axes_grid(figure, 1, len(groups), 2.5, 2.8)
    for axes, ((option, value), group) in zip(panels, groups.items(), strict=True):
        _plot_density(axes, select_median_result(group, "js"), f"{option} {value}")
        axes.set_xlabel(_format_metrics(group), fontsize=9)
        findings.append(f"{option} {value}: {_format_metrics(group)}.")
        if select_results(group, diverged=False):
            findings[-1] += (
                f" The modes' variance is {compute_median(group, 'mode_variance'):.4f} (true 0.02)"
                f", and {compute_median(group, 'mass_between_modes'):.1%} of the mass is between "
                "them (true 0.6%)."
            )
    return findings


def _create_penalty_cases(quick: bool) -> list[CaseResult]:
    settings: CaseResult = {"seed_count": 1 if quick else 3, "gamma": [0.1, 1, 10]}
    return [
        *_create_cases(quick, pairs=[20, 100, 500], **settings),
        *_create_cases(quick, penalty="curvature", pairs=32, **settings),
    ]


def _present_penalty(results: list[CaseResult], figure: Figure) -> list[str]:
    (convexity_axes, js_axes), findings = create_axes_grid(figure, 1, 2, 4.6, 3.4), []
    for (penalty, pair_count), group in group_results(results, "penalty", "pairs").items():
        label, by_gamma = f"{penalty}, {pair_count} pairs", group_results(group, "gamma")
        plot_trend(convexity_axes, by_gamma, "nonconvex_fraction", label=label)
        plot_trend(js_axes, by_gamma, "js")
        findings += [f"{label}, gamma {k}: {_format_metrics(x)}." for k, x in by_gamma.items()]
    convexity_axes.set(xscale="log", xlabel="γ", ylabel="non-convex fraction of the cube")
    js_axes.set(xscale="log", xlabel="γ", ylabel="JS")
    convexity_axes.legend(fontsize=8)
    return findings


MIXTURE = Study(
    lambda quick: _create_cases(quick, 1, 12_000, gamma=[0, 0.03, 0.06, 0.1]),
    _measure_paper_preset,
    _present_figure_1,
)
SENSITIVITY = Study(_create_sensitivity_cases, _measure_paper_preset, _present_sensitivity)
PENALTY = Study(_create_penalty_cases, _measure_paper_preset, _present_penalty)
