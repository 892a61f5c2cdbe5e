"""The plot of an optimal generator and its points."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from brenier.optimal.maps import PiecewiseLinearPath
from brenier.optimal.result import OptimalGenerator

_MAX_VERTEX_COUNT = 20_000
_GENERATOR_COLOR, _POINT_COLOR = "tab:blue", "0.15"


def plot_generator(generator: OptimalGenerator) -> Figure:
    """Plot the generator's image with the points, and G against its latent value.

    Points with more than two columns are projected on their first two principal axes.

    Args:
        generator: A result of `optimal_generator`.

    Returns:
        A Matplotlib figure with two panels, which is not registered with pyplot.

    Example:
        >>> from brenier import optimal_generator
        >>> figure = plot_generator(optimal_generator([0, 1, 3]))
        >>> figure.axes[1].get_ylabel()
        'G(u)'
    """
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    origin, axes, labels = _compute_projection(generator)
    points = (generator.points - origin) @ axes
    vertices = generator.map.vertices
    if isinstance(generator.map, PiecewiseLinearPath) and len(vertices) > _MAX_VERTEX_COUNT:
        times = np.linspace(0, 1, _MAX_VERTEX_COUNT)
        vertices = generator.map(times[:, None])
    elif isinstance(generator.map, PiecewiseLinearPath):
        times = generator.map.times
    vertices = (vertices - origin) @ axes

    if len(labels) == 1:
        _plot_cdfs(left, generator, points[:, 0])
    else:
        _plot_plane(left, generator, points, vertices)
        left.set_ylabel(labels[1], parse_math=False)
    left.set_xlabel(labels[0], parse_math=False)
    if not isinstance(generator.map, PiecewiseLinearPath):
        _plot_latent_square(right, generator)
    else:
        _plot_against_latent(right, times, vertices, labels)
    relation = "≤" if generator.kind == "optimised" else "="
    bound = f", lower bound {generator.lower:.4g}" if generator.lower < generator.upper else ""
    figure.suptitle(
        f"{generator.title}\nK = {generator.lipschitz:.4g} (threshold {generator.threshold:.4g}), "
        f"W1 {relation} {generator.w1:.4g}{bound}"
    )
    figure.legend(
        *left.get_legend_handles_labels(), loc="outside lower left", ncols=3, frameon=False
    )
    return figure


def _compute_projection(generator: OptimalGenerator) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the origin, the (d, 1 or 2) axes and the labels of the plotted coordinates."""
    dim = generator.points.shape[1]
    if dim <= 2:
        names = generator.names or [f"column {k + 1}" for k in range(dim)]
        return np.zeros(dim), np.eye(dim), list(names)
    origin = generator.weights @ generator.points
    centered = np.vstack([generator.points - origin, np.zeros(dim)])  # Two rows give two axes.
    axes = np.linalg.svd(centered, full_matrices=False)[2][:2].T
    return origin, axes, ["principal axis 1", "principal axis 2"]


def _plot_cdfs(panel: Axes, generator: OptimalGenerator, x: np.ndarray) -> None:
    order = np.argsort(x)
    selected = np.unique(np.linspace(0, len(x) - 1, _MAX_VERTEX_COUNT).astype(int))
    sorted_x, cdf = x[order][selected], np.cumsum(generator.weights[order])[selected]
    panel.step(
        np.append(sorted_x[0], sorted_x),
        np.append(0, cdf),
        _POINT_COLOR,
        where="post",
        lw=1,
        label="points",
    )
    values = np.sort(generator(_create_latent_grid(generator.latent_dim))[:, 0])
    panel.plot(values, np.linspace(0, 1, len(values)), _GENERATOR_COLOR, lw=2, label="generator")
    panel.set_ylabel("distribution function")


def _plot_plane(
    panel: Axes, generator: OptimalGenerator, points: np.ndarray, vertices: np.ndarray
) -> None:
    if vertices.ndim == 2:
        panel.plot(
            *vertices.T, _GENERATOR_COLOR, lw=1.5 if len(points) < 300 else 0.7, label="generator"
        )
    else:
        lines = [*vertices, *vertices.swapaxes(0, 1)]
        grid = np.vstack([np.vstack([line, [np.nan, np.nan]]) for line in lines])
        panel.plot(*grid.T, _GENERATOR_COLOR, lw=0.5, alpha=0.7, label="image of the latent grid")
    selected = slice(None, None, 1 + len(points) // _MAX_VERTEX_COUNT)
    x, y = points[selected].T
    size = float(np.clip(1000 / len(points), 1, 20))
    if generator.atoms is not None:
        areas = 12 * size * (generator.atoms / generator.weights.max())[selected]
        panel.scatter(x, y, s=areas, c="tab:orange", alpha=0.5, lw=0, label="atoms, by area")
    panel.scatter(x, y, s=size, c=_POINT_COLOR, lw=0, zorder=3, label="points")
    panel.set_aspect("equal", adjustable="datalim")


def _plot_against_latent(
    panel: Axes, times: np.ndarray, vertices: np.ndarray, labels: list[str]
) -> None:
    lines = [panel.plot(times, column)[0] for column in vertices.T]
    for text in panel.legend(lines, labels).get_texts():
        text.set_parse_math(False)
    panel.set(xlabel="latent value u", ylabel="G(u)", xlim=(0, 1))


def _plot_latent_square(panel: Axes, generator: OptimalGenerator) -> None:
    """Color the latent square by the distance from G(u) to the nearest point."""
    from scipy.spatial import KDTree

    scale = np.ptp(generator.points, axis=0).max()
    distances = (
        KDTree(generator.points / scale).query(generator(_create_latent_grid(2)) / scale)[0] * scale
    )
    side_length = round(len(distances) ** 0.5)
    image = panel.imshow(
        distances.reshape(side_length, side_length).T, "Blues", origin="lower", extent=(0, 1, 0, 1)
    )
    panel.figure.colorbar(image, label="distance from G(u) to the nearest point")
    panel.set(xlabel="latent value u₁", ylabel="latent value u₂")


def _create_latent_grid(latent_dim: int) -> np.ndarray:
    side_length = round(_MAX_VERTEX_COUNT ** (1 / latent_dim))
    return (np.indices((side_length,) * latent_dim).reshape(latent_dim, -1).T + 0.5) / side_length
