"""What the plots share: colors, subplots, escaped labels and axis limits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from brenier.errors import BrenierError, format_name_list

DATA_COLOR, MODEL_COLOR, SOURCE_COLOR = "#6b7785", "#d55e00", "#0072b2"
COLORS = {"data": DATA_COLOR, "model": MODEL_COLOR, "source": SOURCE_COLOR}
SMALL_AXES_INCHES, LARGE_AXES_INCHES = (2.7, 2.2), (4.0, 3.1)
BIN_COUNT = 30


def create_subplots(
    count: int, size: tuple[float, float] = SMALL_AXES_INCHES
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` axes of `size` inches, in up to three columns."""
    column_count = min(count, 3)
    row_count = -(-count // column_count)
    figure = Figure((size[0] * column_count, size[1] * row_count), layout="constrained")
    subplots = [figure.add_subplot(row_count, column_count, k + 1) for k in range(count)]
    for axes in subplots:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    return figure, subplots


def format_label(text: object, max_length: int = 24) -> str:
    """Truncate a user's text, and escape it so that Matplotlib does not parse it as mathtext."""
    label = "".join(c if c.isprintable() else " " for c in str(text))
    label = label if len(label) <= max_length else label[: max_length - 1] + "…"
    return label.replace("$", r"\$")


def require_subset(requested: Sequence[str], available: Sequence[str]) -> None:
    if not requested or not set(requested) <= set(available):
        raise BrenierError(
            f"Cannot plot [{format_name_list(requested)}]; "
            f"choose among {format_name_list(available)}."
        )


def configure_axis(axes: Axes, axis_name: str, label: str, columns: list[np.ndarray]) -> np.ndarray:
    """Label the "x" or "y" axis, limit it to the central 99% of `columns`, and return bin edges.

    The scale is logarithmic if the first column, which is the data's, is positive and very skewed.
    """
    minimum, median, upper_quantile = np.quantile(columns[0], [0, 0.5, 0.99])
    is_log = minimum > 0 and upper_quantile > 6 * median
    visible = [x[x >= minimum / 2] if is_log else x for x in columns]
    quantiles = np.array([np.quantile(x, [0.005, 0.995]) for x in visible if len(x)])
    low, high = quantiles.min(), quantiles.max()
    if high - low <= 1e-12 * abs(high):
        low, high = low - max(0.5, 1e-9 * abs(low)), high + max(0.5, 1e-9 * abs(high))
    create_grid: Any = np.geomspace if is_log else np.linspace
    edges = create_grid(low, high, BIN_COUNT - 1)
    outer, inner = edges[[0, -1]], edges[[1, -2]]
    limits = outer**2 / inner if is_log else 2 * outer - inner
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    if is_log:
        axes.set(**{f"{axis_name}scale": "log"})
        axis.set_major_locator(LogLocator(numticks=5))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
    else:
        axes.ticklabel_format(axis="x" if axis_name == "x" else "y", scilimits=(-3, 5))
    axes.set(**{f"{axis_name}label": format_label(label), f"{axis_name}lim": tuple(limits)})
    return create_grid(limits[0], limits[1], BIN_COUNT + 1)
