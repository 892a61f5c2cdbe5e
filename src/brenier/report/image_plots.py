"""Plots of an image model."""

from typing import cast

import numpy as np
from matplotlib.figure import Figure

from brenier.errors import require_count
from brenier.evaluation.panel import select_quantile_indices, tile_rows
from brenier.preprocessing.images.schema import ImageSchema
from brenier.report.comparison import Comparison
from brenier.report.plotting import LARGE_AXES_INCHES, require_subset

GRID_COLUMN_COUNT, GRID_ROW_COUNT = 8, 4


def plot_images(comparison: Comparison, which: str = "model") -> Figure:
    """Plot a grid of up to 32 random images.

    Args:
        comparison: a result of `compare`, for images.
        which: "model", "data", or "source" for the images that the model transported.

    Returns:
        A figure with the grid.

    Raises:
        BrenierError: for a table, or if `which` is not one of the comparison's sets.

    Example:
        >>> import brenier
        >>> images = np.random.default_rng(0).integers(256, size=(8, 4, 4), dtype=np.uint8)
        >>> image_model = brenier.fit(images, generator="free", objective="mmd", steps=1)
        >>> comparison = brenier.report.compare(image_model, images)
        >>> len(plot_images(comparison, "data").axes)
        1
    """
    comparison.modality.require_plot("plot_images")
    samples = {"model": comparison.generated, "data": comparison.reference}
    samples |= {"source": comparison.source} if comparison.source else {}
    require_subset([which], list(samples))
    rows = samples[which].values[: GRID_ROW_COUNT * GRID_COLUMN_COUNT]
    split_indices = range(GRID_COLUMN_COUNT, len(rows), GRID_COLUMN_COUNT)
    return _plot_grid(comparison, np.split(rows, split_indices))


def plot_interpolation(comparison: Comparison, paths: int = GRID_ROW_COUNT) -> Figure:
    """Plot the images of paths between pairs of noise points or of source images.

    Args:
        comparison: a result of `compare`, for images.
        paths: the number of paths.

    Returns:
        A figure with one path in each row of a grid.

    Raises:
        BrenierError: for a table, or if `paths` is not a positive integer.

    Example:
        >>> import brenier
        >>> images = np.random.default_rng(0).integers(256, size=(8, 4, 4), dtype=np.uint8)
        >>> image_model = brenier.fit(images, generator="free", objective="mmd", steps=1)
        >>> comparison = brenier.report.compare(image_model, images)
        >>> len(plot_interpolation(comparison, paths=1).axes)
        1
    """
    comparison.modality.require_plot("plot_interpolation")
    require_count("paths", paths)
    model, source, grid_rows = comparison.model, comparison.source, []
    schema = cast(ImageSchema, model.schema)
    for k in range(paths):
        start = end = None
        if source is not None:
            start, end = schema.unflatten(source.values.take([2 * k, 2 * k + 1], 0, mode="wrap"))
        images = model.interpolate(GRID_COLUMN_COUNT, start, end, seed=comparison.seed + k)
        grid_rows.append(schema.flatten(images))
    return _plot_grid(comparison, grid_rows)


def plot_nearest(comparison: Comparison) -> Figure:
    """Plot generated images above their nearest training images, by increasing distance.

    Args:
        comparison: a result of `compare`, for images. Without `train`, the data is searched.

    Returns:
        A figure with a grid of two rows, at evenly spaced quantiles of the distance.

    Raises:
        BrenierError: for a table.

    Example:
        >>> import brenier
        >>> images = np.random.default_rng(0).integers(256, size=(8, 4, 4), dtype=np.uint8)
        >>> image_model = brenier.fit(images, generator="free", objective="mmd", steps=1)
        >>> comparison = brenier.report.compare(image_model, images)
        >>> len(plot_nearest(comparison).axes)
        1
    """
    comparison.modality.require_plot("plot_nearest")
    nearest = comparison.nearest_records
    indices = select_quantile_indices(nearest.generated_distances, GRID_COLUMN_COUNT)
    grid_rows = [comparison.generated.values[indices], nearest.nearest_rows[indices]]
    return _plot_grid(comparison, grid_rows)


def _plot_grid(comparison: Comparison, grid_rows: list[np.ndarray]) -> Figure:
    image = tile_rows(cast(ImageSchema, comparison.model.schema), grid_rows)
    width = LARGE_AXES_INCHES[0]
    figure = Figure((width, width * min(image.shape[0] / image.shape[1], 2)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image, "gray", vmin=0, vmax=np.iinfo(image.dtype).max, interpolation="nearest")
    axes.set_axis_off()
    return figure
