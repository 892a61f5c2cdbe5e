"""`optimal_generator`: merge duplicates, find the walk, and select the applicable construction."""

from dataclasses import replace
from typing import Any

import numpy as np

from brenier.errors import BrenierError, log_warning, require_count, require_positive
from brenier.optimal.bounds import compute_detour_bound, compute_projection_bound
from brenier.optimal.maps import PiecewiseLinearPath
from brenier.optimal.optimize import GeneratorProblem, select_best
from brenier.optimal.result import OptimalGenerator
from brenier.optimal.univariate import solve_univariate_generator
from brenier.optimal.walk import Walk, find_shortest_walk
from brenier.preprocessing.inputs import ColumnSelection
from brenier.preprocessing.reading import read_numeric_sample

MAX_POINT_COUNT = 5000


def optimal_generator(
    points: Any,
    lipschitz: float | None = None,
    *,
    latent_dim: int = 1,
    columns: ColumnSelection = None,
    seed: int = 0,
) -> OptimalGenerator:
    """Compute a K-Lipschitz map of uniform noise whose distribution is close to `points` in W1.

    For collinear points and `latent_dim=1` it is the exact optimum. Other points get the
    shortest-walk generator if K is at least its threshold. Below the threshold, and for
    `latent_dim=2`, the generator is optimized numerically.

    Args:
        points: An array (n,) or (n, d), a data frame or a table's path. Duplicate rows are merged.
        lipschitz: The Lipschitz constant K, in the points' units. None means the threshold.
        latent_dim: 1 for noise on [0, 1], 2 for noise on [0, 1]².
        columns: The columns to use; by default all.
        seed: The seed of the searches. The same seed gives the same generator.

    Returns:
        The generator, with its W1 and bounds on the W1 of the best K-Lipschitz generator.

    Raises:
        BrenierError: If an argument is invalid, or there are over 5,000 distinct points, unless
            they are collinear and `latent_dim` is 1.

    Example:
        >>> generator = optimal_generator([0, 1, 3], lipschitz=6)
        >>> round(generator.w1 * 24, 9), generator.threshold
        (5.0, 4.5)
    """
    require_count("seed", seed, minimum=0)
    require_count("latent_dim", latent_dim)
    if latent_dim > 2:
        raise BrenierError(f"latent_dim is {latent_dim!r}; give 1 or 2.")
    table = read_numeric_sample(points, input_role="points", columns=columns, min_row_count=1)
    unique_points, weights, sorted_order = _merge_duplicate_rows(table.values)
    is_single_point = len(unique_points) == 1
    if lipschitz is not None:
        require_positive("lipschitz", lipschitz, allow_zero=is_single_point)

    # The solvers work on points of about unit range, so that squares do not overflow or underflow.
    scale = _compute_scale(unique_points)
    normalized = (unique_points - unique_points[0]) / scale
    rounding_error = np.spacing(np.abs(unique_points).max()) / scale
    line_order = _find_collinear_order(normalized, sorted_order, rounding_error)
    is_collinear = line_order is not None
    if len(normalized) > MAX_POINT_COUNT and (not is_collinear or latent_dim == 2):
        raise BrenierError(
            f"There are {len(normalized):,} distinct points; the limit is {MAX_POINT_COUNT:,} "
            "unless they are collinear and latent_dim is 1. Pass a subsample or a single column."
        )
    if lipschitz is not None and not is_single_point and not 1e-12 <= lipschitz / scale <= 1e100:
        raise BrenierError(
            f"lipschitz is {lipschitz!r}, outside the range that float64 supports for these "
            f"points; give a value from {1e-12 * scale:.2g} to {1e100 * scale:.2g}."
        )
    rng = np.random.default_rng(seed)
    if line_order is None:
        walk = find_shortest_walk(normalized, rng)
    else:
        step_lengths = np.linalg.norm(np.diff(unique_points[line_order], axis=0) / scale, axis=1)
        walk = Walk(line_order, step_lengths, float(step_lengths @ step_lengths))
    point_lengths = np.bincount(walk.visits, walk.compute_visit_lengths())
    threshold = float((point_lengths / weights).max())
    lipschitz_constant = threshold if lipschitz is None else float(lipschitz) / scale

    # Build the walk generator, at the threshold if K is below it. The other cases modify it.
    walk_constant = 1.0 if is_single_point else max(lipschitz_constant, threshold)
    atoms = weights - point_lengths / walk_constant
    atoms[atoms < 1e-14 * weights] = 0
    w1 = walk.cost / (4 * walk_constant) * scale
    generator = OptimalGenerator(
        kind="closed-form" if is_collinear else "shortest-walk",
        points=unique_points,
        weights=weights,
        names=table.schema.column_names,
        latent_dim=int(latent_dim),
        lipschitz=lipschitz_constant * scale,
        threshold=threshold * scale,
        w1=w1,
        lower=w1,
        lower_label="exact optimum",
        walk=walk.visits,
        walk_cost=walk.cost * scale * scale,
        walk_gap=walk.gap,
        atoms=atoms,
        map=_build_walk_path(walk, unique_points, atoms, walk_constant),
    )
    is_below_threshold = lipschitz_constant < threshold * (1 - 1e-12)
    if is_collinear and is_below_threshold:
        generator = _solve_collinear_below_threshold(generator, lipschitz_constant, scale)
    if is_single_point or (is_collinear and latent_dim == 1):
        return generator
    needs_path = is_below_threshold and not is_collinear
    return _optimize_and_bound(generator, normalized, walk, scale, needs_path, rng)


def _merge_duplicate_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the unique rows in order of first occurrence, their weights, and their argsort."""
    order = np.argsort(rows[:, 0]) if rows.shape[1] == 1 else np.lexsort(rows.T[::-1])
    sorted_rows = rows[order]
    run_starts = np.flatnonzero(np.append(True, (sorted_rows[1:] != sorted_rows[:-1]).any(1)))
    first_indices = np.minimum.reduceat(order, run_starts)
    counts = np.zeros(len(rows))
    counts[first_indices] = np.diff(run_starts, append=len(rows))
    is_first = counts > 0
    return rows[is_first], counts[is_first] / len(rows), (np.cumsum(is_first) - 1)[first_indices]


def _compute_scale(points: np.ndarray) -> float:
    """Return a power of two near the largest column range, so that division by it is exact."""
    if (max_abs := np.abs(points).max()) > 1e290:
        raise BrenierError(f"points has a magnitude of {max_abs:.3g}; rescale to below 1e290.")
    return float(np.ldexp(1.0, np.frexp(np.ptp(points, axis=0).max())[1]))


def _find_collinear_order(
    points: np.ndarray, sorted_order: np.ndarray, rounding_error: float
) -> np.ndarray | None:
    """Return the order of `points` along a line, or None if they are not collinear."""
    if points.shape[1] == 1 or len(points) <= 2:
        return sorted_order
    positions = points[:, np.ptp(points, axis=0).argmax()]
    first, last = positions.argmin(), positions.argmax()
    fractions = (positions - positions[first]) / (positions[last] - positions[first])
    residuals = points - points[first] - fractions[:, None] * (points[last] - points[first])
    is_collinear = np.abs(residuals).max() <= min(4 * rounding_error, 1e-6)
    return np.argsort(positions) if is_collinear else None


def _build_walk_path(
    walk: Walk, points: np.ndarray, atoms: np.ndarray, lipschitz_constant: float
) -> PiecewiseLinearPath:
    """Return the path along `walk` that divides each atom equally among its point's visits."""
    durations = np.zeros(2 * len(walk.visits))
    durations[1::2] = (atoms / np.bincount(walk.visits))[walk.visits]
    durations[2::2] = walk.step_lengths / lipschitz_constant
    times = np.cumsum(durations).clip(max=1)
    times[-1] = 1
    return PiecewiseLinearPath(times, np.repeat(points[walk.visits], 2, axis=0))


def _solve_collinear_below_threshold(
    generator: OptimalGenerator, lipschitz_constant: float, scale: float
) -> OptimalGenerator:
    """Replace the closed form in `generator` by the optimum of the quadratic program."""
    points, weights = generator.points[generator.walk], generator.weights[generator.walk]
    direction = (points[-1] - points[0]) / scale
    direction /= np.linalg.norm(direction)
    positions = np.maximum.accumulate((points - points[0]) / scale @ direction)
    path, atoms, w1 = solve_univariate_generator(positions, weights, lipschitz_constant)
    # Offsets from the next point are 0 at each atom, so the atoms equal the points exactly.
    anchors = np.searchsorted(positions, path.vertices[:, 0]).clip(max=len(positions) - 1)
    vertices = points[anchors] + (path.vertices - positions[anchors, None]) * scale * direction
    return replace(
        generator,
        kind="exact-programme",
        w1=w1 * scale,
        lower=w1 * scale,
        atoms=np.bincount(generator.walk, atoms),
        map=PiecewiseLinearPath(path.times, vertices),
    )


def _optimize_and_bound(
    generator: OptimalGenerator,
    normalized_points: np.ndarray,
    walk: Walk,
    scale: float,
    needs_path: bool,
    rng: np.random.Generator,
) -> OptimalGenerator:
    """Optimize numerically if `needs_path` or the latent dimension is 2, and add a lower bound."""
    weights, lipschitz_constant = generator.weights, generator.lipschitz / scale
    center = weights @ normalized_points
    axes = np.linalg.svd(normalized_points - center, full_matrices=False)[2]
    problem = GeneratorProblem((normalized_points - center) @ axes.T, weights, lipschitz_constant)

    # The path comes first so that, for a given seed, latent dimension 2 is never worse than 1.
    candidates = [problem.optimize_path(walk, rng)] if needs_path else []
    if generator.latent_dim == 2:
        candidates.append(problem.optimize_surface(rng))
        generator = replace(generator, kind="optimised", atoms=None)
    if candidates:
        w1, best_map = select_best(candidates)
        if needs_path or w1 * scale < generator.w1:
            vertices = generator.points[0] + (center + best_map.vertices @ axes) * scale
            best_map = replace(best_map, vertices=vertices)
            generator = replace(
                generator, kind="optimised", w1=w1 * scale, atoms=None, map=best_map
            )
    if generator.latent_dim == 2 and isinstance(generator.map, PiecewiseLinearPath):
        log_warning(
            "latent_dim is 2, but no surface had a lower W1 than the best path, so the generator "
            "ignores its second input."
        )

    bound = compute_projection_bound(*problem, generator.latent_dim, rng)
    label = "optima of projections"
    detour_bound = compute_detour_bound(walk.cost_lower_bound, weights, lipschitz_constant)
    if generator.latent_dim == 1 and detour_bound > bound:
        bound, label = detour_bound, "shortest walk less detours"
    return replace(generator, lower=min(bound * scale, generator.w1), lower_label=label)
