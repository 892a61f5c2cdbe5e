"""The figures and findings of the image studies."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brenier.io.images import tile_images
from brenier.studies.plotting import create_axes_grid
from brenier.studies.runner import CaseResult, compute_median, group_results

REAL, PENALIZED, UNPENALIZED = "real", "paper", "paper, no penalty"
MIN_PLOTTED_LOSS = 1e-10  # The paper plots a convexity loss of zero at this value.
METRIC_TITLES = {
    "frechet": "Fréchet",
    "precision": "precision",
    "recall": "recall",
    "dcr_ratio": "DCR ratio",
    "diversity": "diversity",
    "bright_fraction": "bright fraction",
    "batch_w1": "batch W1",
}
CONVEXITY_TITLES = {
    "loss": "convexity loss on 1,000 pairs",
    "min_eigenvalue": "lowest Hessian eigenvalue",
    "negative_fraction": "fraction of negative eigenvalues",
}


def present_samples(results: list[CaseResult], figure: Figure) -> list[str]:
    """Draw each method's samples from its first seed, and list its metrics over all seeds."""
    groups = group_results(results, "method", "subject")
    _draw_samples([runs[0] for runs in groups.values()], figure)
    findings = [_format_metrics(runs) for runs in groups.values()]
    for result in results:
        if result["subject"] == "all digits":
            fractions = ", ".join(f"{fraction:.1%}" for fraction in result["class_fractions"])
            findings.append(f"all digits, {result['method']}: class fractions {fractions}.")
    return findings


def present_collapse(results: list[CaseResult], figure: Figure) -> list[str]:
    """Draw every seed's samples, and count the seeds for which the penalty adds diversity."""
    _draw_samples(sorted(results, key=lambda result: result["seed"]), figure)
    findings: list[str] = []
    for subject, subject_results in group_results(results, "subject").items():
        runs = group_results(subject_results, "method")
        findings += map(_format_metrics, runs.values())
        pairs = list(zip(runs[PENALIZED], runs[UNPENALIZED], strict=True))
        for key in ("recall", "diversity"):
            count = sum(penalized[key] > unpenalized[key] for penalized, unpenalized in pairs)
            findings.append(f"{subject}: the penalty raises {key} for {count}/{len(pairs)} seeds.")
    return findings


def present_convexity(results: list[CaseResult], figure: Figure) -> list[str]:
    """Plot the paper's convexity loss and the Hessian's spectrum during training."""
    subjects, findings = group_results(results, "subject"), []
    axes_grid = np.reshape(create_axes_grid(figure, len(subjects), 3), (-1, 3))
    for axes_row, (subject, runs) in zip(axes_grid, subjects.items(), strict=True):
        for run in runs:
            curve, color = (
                run["plot_data"]["convexity"],
                "C2" if run["method"] == PENALIZED else "C0",
            )
            for axes, (key, title) in zip(axes_row, CONVEXITY_TITLES.items(), strict=True):
                values = np.array([point[key] for point in curve])
                values = values.clip(MIN_PLOTTED_LOSS) if key == "loss" else values
                axes.plot([point["step"] for point in curve], values, color, label=run["method"])
                axes.set(title=f"{subject}: {title}", xlabel="step")
            last = ", ".join(f"{title} {curve[-1][k]:.3g}" for k, title in CONVEXITY_TITLES.items())
            findings.append(f"{subject}, {run['method']}, last step: {last}.")
        axes_row[0].set_yscale("log")
        axes_row[0].legend()
    return findings


def _draw_samples(results: list[CaseResult], figure: Figure) -> None:
    """Draw one panel per result, in row-major order, with one column per subject."""
    column_count = len(group_results(results, "subject"))
    axes_grid = create_axes_grid(figure, len(results) // column_count, column_count, 6, 1.2)
    has_seeds = any(result["seed"] for result in results)
    axes: Axes
    for axes, result in zip(np.ravel(axes_grid), results, strict=True):
        samples = np.array(result["plot_data"]["samples"], np.uint8)
        image = tile_images(samples, len(samples) // 2)
        axes.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="nearest")
        seed = f", seed {result['seed']}" if has_seeds else ""
        axes.set_title(f"{result['subject']}: {result['method']}{seed}", fontsize=10)
        axes.set_axis_off()


def _format_metrics(runs: list[CaseResult]) -> str:
    """Format each metric's median over the seeds `runs`, with its range if there are several."""
    parts = []
    for key, title in METRIC_TITLES.items():
        values = [run[key] for run in runs]
        value_range = f" ({min(values):.2f}–{max(values):.2f})" if len(runs) > 1 else ""
        parts.append(f"{title} {np.median(values):.2f}{value_range}")
    if "steps" in runs[0]:
        parts.append(f"{runs[0]['steps']:,} steps in {compute_median(runs, 'seconds'):.0f} s")
    return f"{runs[0]['subject']}, {runs[0]['method']}: {', '.join(parts)}."
