"""In high dimension, batch W1 ranks k-means centroids, and even the mean, above real samples."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.cluster import KMeans

from brenier.distances.exact import compute_exact_wasserstein
from brenier.io.images import load_images
from brenier.studies.plotting import create_axes_grid, plot_trend
from brenier.studies.runner import (
    CaseResult,
    Study,
    compute_median,
    create_case_grid,
    group_results,
)

GAUSSIAN_BATCH_SIZE = 200
CLUSTERED_ROW_COUNT = 10_000
SLIDES_RATIO = 40.15 / 51.40  # W1 to the centroids over W1 to a second batch, in Figure 7.
LABELS = {"second_batch": "a second batch", "centroids": "k-means centroids", "mean": "the mean"}


def _compare_batches(rows: np.ndarray, batch_size: int, seed: int) -> CaseResult:
    """Return W1 from the first batch of `rows` to the second and to summaries of the other rows."""
    batch, second_batch, clustered_rows = np.split(rows, [batch_size, 2 * batch_size])
    clusters = KMeans(batch_size, n_init=1, random_state=seed).fit(clustered_rows)
    masses = np.bincount(clusters.labels_, minlength=batch_size)
    result = {
        "second_batch": compute_exact_wasserstein(batch, second_batch),
        "centroids": compute_exact_wasserstein(batch, clusters.cluster_centers_, b_weights=masses),
        "mean": compute_exact_wasserstein(batch, clustered_rows.mean(axis=0, keepdims=True)),
    }
    return result | {"ratio": result["centroids"] / result["second_batch"]}


def _measure_gaussian_batches(dim: int, seed: int) -> CaseResult:
    shape = 2 * GAUSSIAN_BATCH_SIZE + CLUSTERED_ROW_COUNT, dim
    rows = np.random.default_rng([dim, seed]).standard_normal(shape)
    return _compare_batches(rows, GAUSSIAN_BATCH_SIZE, seed)


def _measure_image_batches(data_set: str, batch_size: int, seed: int) -> CaseResult:
    """Compare batches of 28 × 28 images with pixels on [−1, 1]."""
    images = load_images(data_set, size=28)
    images = np.random.default_rng(seed).permutation(images)[: 2 * batch_size + CLUSTERED_ROW_COUNT]
    return _compare_batches(images.reshape(len(images), -1) / 127.5 - 1, batch_size, seed)


def _label_axes(axes: Axes, key: str, values: list[int], ylabel: str) -> None:
    axes.set(xscale="log", xlabel=key.replace("_", " "), ylabel=ylabel)
    axes.set_xticks(values, map(str, values))
    axes.set_xticks([], minor=True)
    axes.legend(fontsize=8)


def _plot_distances(axes: Axes, results: list[CaseResult], key: str) -> list[str]:
    """Plot each W1 against the setting `key`, and return one finding for each of its values."""
    groups = group_results(results, key)
    for metric, label in LABELS.items():
        plot_trend(axes, groups, metric, label=label)
    _label_axes(axes, key, list(groups), "W1 from a real batch")
    return [
        f"{key} {value}: W1 is "
        + ", ".join(f"{compute_median(group, x):.2f} to {label}" for x, label in LABELS.items())
        + f"; centroids / second batch is {compute_median(group, 'ratio'):.3f}."
        for value, group in groups.items()
    ]


def _present_gaussian_batches(results: list[CaseResult], figure: Figure) -> list[str]:
    axes = create_axes_grid(figure, 1, 1, 5, 3.6)
    axes.set(yscale="log", title=f"Batches of {GAUSSIAN_BATCH_SIZE} rows of N(0, I)")
    return _plot_distances(axes, results, "dim")


def _present_image_batches(results: list[CaseResult], figure: Figure) -> list[str]:
    groups, findings = group_results(results, "data_set"), []
    *panels, ratio_axes = create_axes_grid(figure, 1, len(groups) + 1)
    for number, (axes, (name, group)) in enumerate(zip(panels, groups.items(), strict=True)):
        axes.set_title(name)
        findings += [f"{name}, {line}" for line in _plot_distances(axes, group, "batch_size")]
        by_size = group_results(group, "batch_size")
        plot_trend(ratio_axes, by_size, "ratio", label=name, color=f"C{number + len(LABELS)}")
    ratio_axes.axhline(SLIDES_RATIO, color="grey", linestyle=":", label="the slides' 40.15 / 51.40")
    _label_axes(ratio_axes, "batch_size", list(by_size), "centroids / second batch")
    return findings


KMEANS = Study(
    lambda quick: create_case_grid(dim=[2, 5, 10, 30, 100], seed=range(3 if quick else 20)),
    _measure_gaussian_batches,
    _present_gaussian_batches,
)
KMEANS_IMAGES = Study(
    lambda quick: create_case_grid(
        data_set=["mnist", "fashion-mnist"],
        batch_size=[16, 32, 64, 128, 256],
        seed=range(1 if quick else 5),
    ),
    _measure_image_batches,
    _present_image_batches,
)
