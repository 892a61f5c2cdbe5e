"""Plotting functions shared by the demo and the studies."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brenier.storage.paths import write_atomically


def save_figure(figure: Figure, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=90)


def create_axes_grid(
    figure: Figure, row_count: int, column_count: int, width: float = 4, height: float = 3.3
) -> Any:
    """Resize `figure` to hold a grid of axes of `width` × `height` inches each, and return it."""
    figure.set_size_inches(width * column_count, height * row_count)
    return figure.subplots(row_count, column_count)


def compute_histogram(points: np.ndarray, limit: float, bin_count: int = 100) -> np.ndarray:
    """Return the counts of (n, 2) `points` on [−limit, limit]², indexed by y and then x."""
    edges = np.linspace(-limit, limit, bin_count + 1)
    return np.histogram2d(points[:, 1], points[:, 0], (edges, edges))[0].astype(int)


def create_square_grid(low: float, high: float, size: int) -> np.ndarray:
    """Return `size`² evenly spaced points of [low, high]², with x varying fastest."""
    ticks = np.linspace(low, high, size)
    return np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)


def create_midpoint_grid(size: int, dim: int) -> np.ndarray:
    """Return the midpoints of the `size`^`dim` equal bins of the unit cube, for quadrature."""
    ticks = (np.arange(size) + 0.5) / size
    return np.stack(np.meshgrid(*[ticks] * dim), axis=-1).reshape(-1, dim)


def plot_field(axes: Axes, values: Any, limit: float, title: str, **style: Any) -> Any:
    """Draw `values` of a square grid over [−limit, limit]² as an image, and return the image."""
    size = round(np.size(values) ** 0.5)
    axes.set_title(title, fontsize=10)
    extent = (-limit, limit, -limit, limit)
    style = {"cmap": "magma"} | style
    return axes.imshow(np.reshape(values, (size, size)), origin="lower", extent=extent, **style)


def plot_trend(
    axes: Axes, groups: dict[Any, list[dict[str, Any]]], key: str, **style: Any
) -> np.ndarray:
    """Plot each group's median of `key` with its range as an error bar, and return the medians."""
    values = [[x[key] for x in results if key in x] or [np.nan] for results in groups.values()]
    low, median, high = (np.array([f(x) for x in values]) for f in (min, np.median, max))
    axes.errorbar(
        list(groups), median, (median - low, high - median), marker="o", capsize=2, **style
    )
    return median


def fit_power_law_exponent(x: Any, y: Any) -> float:
    """Return the least-squares slope of ln `y` against ln `x`."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])
