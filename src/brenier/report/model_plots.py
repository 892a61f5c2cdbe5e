"""Plots of a model's displacements, ranks, distances to the closest record, and training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from brenier.errors import BrenierError
from brenier.generators import UnconstrainedGenerator
from brenier.model import Model
from brenier.report.comparison import Comparison
from brenier.report.generation import transport_sample
from brenier.report.plotting import (
    DATA_COLOR,
    LARGE_AXES_INCHES,
    MODEL_COLOR,
    SOURCE_COLOR,
    configure_axis,
    create_subplots,
    format_label,
    require_subset,
)

MAX_ARROW_COUNT, MAX_COLUMN_COUNT, NOISE_ROW_COUNT = 120, 10, 500
DISPLACEMENT_VIEWS = ("arrows", "columns")
_HISTORY_LABELS = {"held_out": "validation loss", "unsolved_share": "unconverged fraction"}


def plot_displacements(comparison: Comparison, views: Sequence[str] = DISPLACEMENT_VIEWS) -> Figure:
    """Plot how the map displaces rows. Noise is scaled to the data's means and standard deviations.

    Args:
        comparison: a result of `compare`, for a potential on a table.
        views: "arrows" shows rows in the two columns with the largest displacements; "columns"
            shows the median and the 10th and 90th percentiles for up to ten columns.

    Returns:
        A figure with one subplot per view.

    Raises:
        BrenierError: for images, an unconstrained generator, noise with fewer columns than the
            data, or an unknown view.

    Example:
        >>> from brenier.report import compare
        >>> len(plot_displacements(compare(model, model.sample(40, seed=0))).axes)
        2
    """
    comparison.modality.require_plot("plot_displacements")
    require_subset(views, DISPLACEMENT_VIEWS)
    names, (before, after) = comparison.column_names, _get_displacement_endpoints(comparison)
    displacements = (after - before) / comparison.scaler.scale
    order = np.argsort(-(displacements**2).mean(axis=0))[:MAX_COLUMN_COUNT]
    figure, subplots = create_subplots(len(views), LARGE_AXES_INCHES)
    for axes, view in zip(subplots, views, strict=True):
        if view == "columns":
            low, median, high = np.quantile(displacements[:, order], [0.1, 0.5, 0.9], axis=0)
            positions, error_bars = -np.arange(len(order)), (median - low, high - median)
            axes.axvline(0, color=DATA_COLOR, lw=0.8)
            axes.errorbar(median, positions, None, error_bars, "o", color=MODEL_COLOR)
            axes.set_yticks(positions, [format_label(names[j], 14) for j in order])
            axes.set_xlabel("displacement / std of the data")
        elif len(order) == 1:
            axes.scatter(before, after, 8, MODEL_COLOR, lw=0, rasterized=True)
            axes.axline((before[0, 0], before[0, 0]), slope=1, color=DATA_COLOR, lw=0.8)
            axes.set(xlabel=f"{format_label(names[0])}, before", ylabel="after")
        else:
            for axis_name, j in zip("xy", order[:2], strict=True):
                columns = [rows[:, j] for rows in (comparison.reference.values, before, after)]
                configure_axis(axes, axis_name, names[j], columns)
            x, y = (np.stack([before[:, j], after[:, j]])[:, :MAX_ARROW_COUNT] for j in order[:2])
            axes.plot(x, y, color=DATA_COLOR, lw=0.5, alpha=0.6)
            axes.scatter(x[0], y[0], s=9, c=SOURCE_COLOR, lw=0, zorder=3, label="before")
            axes.scatter(x[1], y[1], s=9, c=MODEL_COLOR, lw=0, zorder=3, label="after")
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return figure


def _get_displacement_endpoints(comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    model, reference = comparison.model, comparison.reference.values
    if isinstance(model.generator, UnconstrainedGenerator):
        raise BrenierError("An unconstrained generator has no displacements; use another plot.")
    if comparison.source is not None:
        return comparison.source.values, comparison.generated.values
    noise = model.transport_map.require_noise("plot_displacements")
    if noise.dim != reference.shape[1]:
        raise BrenierError("The noise has fewer columns than the data, so it has no displacements.")
    points = noise.sample(NOISE_ROW_COUNT, np.random.default_rng(comparison.seed))
    source = replace(comparison.generated.take(np.arange(NOISE_ROW_COUNT)), values=points)
    before = reference.mean(axis=0) + reference.std(axis=0) * (points - noise.mean) / noise.std
    return before, transport_sample(model, source).values


def compute_coverage(comparison: Comparison, levels: np.ndarray) -> list[np.ndarray]:
    """Return the fractions of generated and of reference rows in central regions of `levels`."""
    thresholds = np.quantile(comparison.ranks[0], levels)
    return [np.searchsorted(np.sort(x), thresholds, "right") / len(x) for x in comparison.ranks]


def plot_ranks(comparison: Comparison) -> Figure:
    """Plot the coverage of the model's central regions: of the data, against that of its samples.

    Args:
        comparison: a result of `compare`, for a convex potential from noise onto a table.

    Returns:
        A figure with the coverage curve, and the 95% band of an exact model.

    Raises:
        BrenierError: for images, or if the model has no `rank`.

    Example:
        >>> from brenier.report import compare
        >>> plot_ranks(compare(model, model.sample(40, seed=0))).axes[0].get_ylabel()
        'coverage of the data'
    """
    comparison.modality.require_plot("plot_ranks")
    expected, actual = compute_coverage(comparison, np.linspace(0, 1, 101))
    margin = 1.36 * np.sqrt(sum(1 / len(ranks) for ranks in comparison.ranks))
    figure, (axes,) = create_subplots(1, LARGE_AXES_INCHES)
    x = np.array([0, 1])
    axes.fill_between(x, x - margin, x + margin, color=DATA_COLOR, alpha=0.25, lw=0, label="chance")
    axes.plot(expected, actual, color=MODEL_COLOR, label="observed")
    axes.set(xlim=(0, 1), xlabel="coverage of generated rows")
    axes.set(ylim=(0, 1), ylabel="coverage of the data")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure


def plot_copying(comparison: Comparison) -> Figure:
    """Plot the distances to the closest training row or, without `train`, row of the data.

    Args:
        comparison: a result of `compare`.

    Returns:
        A figure with the cumulative distributions for generated and for real rows.

    Example:
        >>> from brenier.report import compare
        >>> figure = plot_copying(compare(model, model.sample(40, seed=0)))
        >>> [line.get_label() for line in figure.axes[0].lines]
        ['data, leave-one-out', 'model']
    """
    nearest = comparison.nearest_records
    distances = nearest.reference_distances, nearest.generated_distances
    figure, (axes,) = create_subplots(1, LARGE_AXES_INCHES)
    label = "held-out data" if nearest.is_held_out else "data, leave-one-out"
    axes.ecdf(distances[0], color=DATA_COLOR, lw=2.5, label=label)
    axes.ecdf(distances[1], color=MODEL_COLOR, label="model")
    limit = max(np.quantile(x, 0.97) for x in distances) or 1
    axes.set(xlim=(-limit / 50, limit), xlabel="distance to the closest record")
    axes.set_ylabel("cumulative fraction")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, fontsize=9)
    return figure


def list_history_keys(model: Model) -> list[str]:
    """Return the metrics of the training history that are not always 0, validation loss first."""
    keys = {key: None for entry in model.record["history"] for key in entry if entry[key]}
    return sorted((key for key in keys if key != "step"), key=lambda key: key != "held_out")


def plot_training(model: Model, keys: Sequence[str] | None = None) -> Figure:
    """Plot the metrics of `model.record["history"]` by step, and mark the selected step.

    Args:
        model: a trained model.
        keys: the names of the metrics. By default, all that are not always 0.

    Returns:
        A figure with one subplot per metric.

    Raises:
        BrenierError: if the model has no training history, or if a key is not in it.

    Example:
        >>> plot_training(model)  # This model is a closed-form Gaussian fit.
        Traceback (most recent call last):
        brenier.errors.BrenierError: This model was not trained, so it has no history to plot.
    """
    if not (available_keys := list_history_keys(model)):
        raise BrenierError("This model was not trained, so it has no history to plot.")
    keys = available_keys if keys is None else keys
    require_subset(keys, available_keys)
    history, selected_step = model.record["history"], model.record["kept_step"]
    figure, subplots = create_subplots(len(keys))
    for axes, key in zip(subplots, keys, strict=True):
        values = np.array([entry.get(key) for entry in history], float)
        axes.plot([entry["step"] for entry in history], values, ".-", color=MODEL_COLOR)
        if selected_step:
            axes.axvline(selected_step, color=DATA_COLOR, ls=":")
        axes.set_title(format_label(_HISTORY_LABELS.get(key, key.replace("_", " "))), fontsize=10)
        axes.set_xlabel("step")
    return figure
