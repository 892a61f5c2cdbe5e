"""Plots of single columns and of pairs, for generated and real rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.stats import rankdata

from brenier.errors import BrenierError
from brenier.report.comparison import Comparison
from brenier.report.plotting import (
    BIN_COUNT,
    COLORS,
    DATA_COLOR,
    MODEL_COLOR,
    SOURCE_COLOR,
    configure_axis,
    create_subplots,
    format_label,
    require_subset,
)

MAX_COLUMN_COUNT, MAX_PAIR_COUNT, MAX_CATEGORY_COUNT = 12, 8, 8
MAX_CORRELATED_COLUMN_COUNT, MAX_POINT_COUNT = 500, 700
_HISTOGRAM_STYLES: list[dict[str, Any]] = [
    {"color": DATA_COLOR, "fill": True, "alpha": 0.4},
    {"color": MODEL_COLOR, "lw": 1.6},
    {"color": SOURCE_COLOR, "ls": ":", "lw": 1.4},
]


def plot_marginals(
    comparison: Comparison, columns: Sequence[str] | None = None, legend: bool = True
) -> Figure:
    """Plot histograms of numerical columns and frequencies of categories.

    Args:
        comparison: a result of `compare`, for a table.
        columns: their names. By default, the 12 with the largest error.
        legend: whether to draw a legend.

    Returns:
        A figure with one subplot per column.

    Raises:
        BrenierError: for images, or if a name is not a modelled column.

    Example:
        >>> from brenier.report import compare
        >>> figure = plot_marginals(compare(model, model.sample(40, seed=0)), ["column 1"])
        >>> figure.axes[0].get_xlabel()
        'column 1'
    """
    comparison.modality.require_plot("plot_marginals")
    errors = comparison.column_errors
    columns = list(errors)[:MAX_COLUMN_COUNT] if columns is None else columns
    require_subset(columns, list(errors))
    figure, subplots = create_subplots(len(columns))
    for axes, name in zip(subplots, columns, strict=True):
        title = f"error {errors[name]:.0%}"
        if name not in comparison.column_names:
            _draw_frequencies(axes, comparison, name)
        elif (clipped_fraction := _draw_histograms(axes, comparison, name)) > 0.02:
            title += f", {clipped_fraction:.0%} off the axis"
        axes.set_title(title, fontsize=9, loc="right", color=DATA_COLOR)
    if legend:
        _add_legend(figure, list(COLORS)[: 3 if comparison.source else 2])
    return figure


def plot_pairs(
    comparison: Comparison, pairs: Sequence[tuple[str, str]] | None = None, legend: bool = True
) -> Figure:
    """Draw scatter plots of pairs of numerical columns.

    Args:
        comparison: a result of `compare`, for a table.
        pairs: of column names. By default eight: alternately, those with the largest error in rank
            correlation and the most correlated.
        legend: whether to draw a legend.

    Returns:
        A figure with one subplot per pair.

    Raises:
        BrenierError: for images or a single column, or if a name is not a numerical column.

    Example:
        >>> from brenier.report import compare
        >>> (axes,) = plot_pairs(compare(model, model.sample(40, seed=0))).axes
        >>> axes.get_xlabel(), axes.get_ylabel()
        ('column 0', 'column 1')
    """
    comparison.modality.require_plot("plot_pairs")
    pairs, names = select_pairs(comparison) if pairs is None else pairs, comparison.column_names
    if not pairs:
        raise BrenierError("There is no pair of columns to plot; use plot_marginals.")
    require_subset([name for pair in pairs for name in pair], names)
    samples = comparison.reference.values, comparison.generated.values
    count = min(*map(len, samples), MAX_POINT_COUNT)
    figure, subplots = create_subplots(len(pairs), (2.7, 2.6))
    for axes, pair in zip(subplots, pairs, strict=True):
        indices = list(map(names.index, pair))
        # The sets are interleaved, so that neither hides the other.
        x, y = np.stack([rows[:count, indices] for rows in samples], axis=1).reshape(-1, 2).T
        size, colors = 7 if count > 200 else 16, [DATA_COLOR, MODEL_COLOR] * count
        axes.scatter(x, y, s=size, c=colors, alpha=0.6, lw=0, rasterized=True)
        for axis_name, j in zip("xy", indices, strict=True):
            configure_axis(axes, axis_name, names[j], [rows[:, j] for rows in samples])
    if legend:
        _add_legend(figure, ["data", "model"])
    return figure


def select_pairs(comparison: Comparison) -> list[tuple[str, str]]:
    """Return the default `pairs` of `plot_pairs`."""
    names, ranges = comparison.column_names, np.ptp(comparison.reference.values, axis=0)
    nonconstant = {name: j for j, name in enumerate(names) if ranges[j]}
    indices = [nonconstant[name] for name in comparison.column_errors if name in nonconstant]
    indices = sorted(indices[:MAX_CORRELATED_COLUMN_COUNT])
    expected, actual = (
        _compute_rank_correlations(sample.values[:, indices])
        for sample in (comparison.reference, comparison.generated)
    )
    i, j = np.triu_indices(len(indices), 1)
    orders = [np.argsort(-abs(x[i, j]))[:MAX_PAIR_COUNT] for x in (expected - actual, expected)]
    selected = list(dict.fromkeys(np.column_stack(orders).ravel().tolist()))[:MAX_PAIR_COUNT]
    return [(names[indices[i[k]]], names[indices[j[k]]]) for k in selected]


def _compute_rank_correlations(rows: np.ndarray) -> np.ndarray:
    ranks = rankdata(rows, axis=0) - (len(rows) + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=0).clip(1e-12)
    return ranks.T @ ranks


def _draw_histograms(axes: Axes, comparison: Comparison, name: str) -> float:
    """Draw one histogram per set, and return the fraction of generated rows outside the axis."""
    index = comparison.column_names.index(name)
    samples = filter(None, (comparison.reference, comparison.generated, comparison.source))
    columns = [sample.values[:, index] for sample in samples]
    edges = configure_axis(axes, "x", name, columns)
    if len(columns[0]) < 5 * BIN_COUNT:
        edges = edges[::3]
    distinct = np.unique(columns[0])
    if 1 < len(distinct) < len(columns[0]) / 2:
        edges = _align_edges(edges, distinct)
        edges = edges[edges > 0] if axes.get_xscale() == "log" else edges
        axes.set_xlim(edges[0], edges[-1])
    widths = np.diff(axes.xaxis.get_transform().transform(edges))
    for column, style in zip(columns, _HISTOGRAM_STYLES, strict=False):
        axes.stairs(np.histogram(column, edges)[0] / len(column) / widths, edges, **style)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    return float(np.mean((columns[1] < edges[0]) | (columns[1] > edges[-1])))


def _align_edges(edges: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Move `edges` to midpoints of the grid of `distinct` values, to avoid aliasing."""
    resolution, origin = np.diff(distinct).min(), distinct[0]
    offsets = np.unique(np.round((edges - origin) / resolution - 0.5) + 0.5)
    return origin + resolution * (offsets if len(offsets) > 2 else np.array([-0.5, 0.5, 1.5]))


def _draw_frequencies(axes: Axes, comparison: Comparison, name: str) -> None:
    frequencies = comparison.compute_frequencies(name)
    category_count = frequencies.shape[1]
    categories = comparison.model.conditions.get_column(name).decode(np.arange(category_count))
    for disclosure in comparison.stored_categories:
        if name in disclosure.column_names:
            categories[list(disclosure.codes)] = "(hidden)"
    codes = np.argsort(-frequencies.max(axis=0))[:MAX_CATEGORY_COUNT]
    positions = -np.arange(len(codes))
    axes.barh(positions + 0.2, frequencies[0, codes], 0.4, color=DATA_COLOR, alpha=0.4)
    axes.barh(positions - 0.2, frequencies[1, codes], 0.4, color=MODEL_COLOR)
    labels = [format_label("(missing)" if x is None else x, 12) for x in categories[codes]]
    axes.set_yticks(positions, labels)
    suffix = f", top {len(codes)}" if category_count > len(codes) else ""
    axes.set_xlabel(format_label(name, 16) + suffix)


def _add_legend(figure: Figure, labels: list[str]) -> None:
    figure.legend(
        handles=[Line2D([], [], color=COLORS[label], lw=4, label=label) for label in labels],
        loc="outside upper center",
        ncols=3,
        frameon=False,
        fontsize=9,
        handlelength=1,
        columnspacing=1,
    )
