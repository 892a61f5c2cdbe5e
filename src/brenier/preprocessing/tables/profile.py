"""Infers how a numeric column is recorded: its resolution, point masses and bounds."""

from dataclasses import dataclass

import numpy as np

from brenier.preprocessing.quantiles import MIN_GROUP_SIZE
from brenier.preprocessing.transforms.quantization import is_on_grid

RESOLUTIONS = np.array([float(f"{m}e{e}") for e in range(9, -13, -1) for m in (5, 2.5, 2, 1)])
MIN_ON_GRID_FRACTION = 0.97
MIN_HEAPED_FRACTION = 0.25  # Beyond chance, on a coarser grid, for that grid to count.
MIN_GRID_VALUE_COUNT = 8  # Distinct values, for a resolution that is no power of ten.
MIN_POINT_MASS_COUNT, MIN_POINT_MASS_FRACTION, MAX_POINT_MASS_COUNT = 8, 0.004, 32
MIN_BOUND_EVIDENCE = 5  # Rows that would be expected beyond a bound, were it none.
MAX_ORDINAL_VALUE_COUNT = 60  # Of an integer scale, such as ratings, days or minutes.


@dataclass(frozen=True)
class ColumnProfile:
    """See `ColumnQuantizer`. `is_sharp_bound` says where the density drops at a sample bound."""

    resolution: float
    fine_resolution: float
    fine_fraction: float
    point_masses: np.ndarray
    sample_bounds: np.ndarray
    is_sharp_bound: np.ndarray


def profile_column(x: np.ndarray, row_counts: np.ndarray | None = None) -> ColumnProfile:
    """Return the profile of a varying column. Each `x` represents `row_counts` rows."""
    values, inverse = np.unique(x, return_inverse=True)
    counts = np.bincount(inverse, row_counts)
    resolution, fine_resolution, fine_fraction = _find_resolutions(values, counts)
    point_masses = _find_point_masses(values, counts, resolution)
    low, is_low_sharp = _find_lower_bound(values, counts, resolution, point_masses)
    high, is_high_sharp = _find_lower_bound(-values[::-1], counts[::-1], resolution, -point_masses)
    bounds, is_sharp = np.array([low, 0.0 - high]), np.array([is_low_sharp, is_high_sharp])
    return ColumnProfile(resolution, fine_resolution, fine_fraction, point_masses, bounds, is_sharp)


def _find_resolutions(values: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """Return the resolution that values heap on, the one of nearly all, and its own fraction."""
    iqr = np.subtract(*np.quantile(values, [0.75, 0.25], weights=counts, method="inverted_cdf"))
    candidates = RESOLUTIONS[values[-1] - values[0] >= RESOLUTIONS * (1 - 1e-6)]
    if len(values) > 2 * MIN_GRID_VALUE_COUNT:  # A point mass must not suggest or hide a grid.
        values, counts = (np.delete(x, [0, int(counts.argmax()), -1]) for x in (values, counts))
    if counts.sum() > 1024:
        probabilities = (np.arange(1024) + 0.5) / 1024
        quantiles = values[np.searchsorted(np.cumsum(counts) / counts.sum(), probabilities)]
        values, counts = np.unique(quantiles, return_counts=True)
    on_grid = is_on_grid(values, candidates[:, None])
    fractions = on_grid @ counts / counts.sum()
    has_many = on_grid.sum(axis=1) >= MIN_GRID_VALUE_COUNT
    is_decimal = np.isin(candidates, [float(f"1e{-k}") for k in range(13)])
    holds_all = (fractions >= MIN_ON_GRID_FRACTION) & has_many | on_grid.all(axis=1) & is_decimal
    fine = float(candidates[holds_all.argmax()]) if holds_all.any() else 0.0
    chance = (fine / candidates).clip(1e-3, 0.999)
    excess = (fractions - chance) / (1 - chance)
    is_significant = (fractions - chance) ** 2 * counts.sum() > 25 * chance * (1 - chance)
    is_heaped = has_many & is_significant & (excess >= MIN_HEAPED_FRACTION)
    is_heaped &= (2 * fine <= candidates) & (candidates < iqr / 2)
    if not is_heaped.any():
        return fine, fine, 0.0
    best = np.where(is_heaped, -excess * np.log(chance), 0).argmax()
    return float(candidates[best]), fine, float(1 - excess[best])


def _find_point_masses(values: np.ndarray, counts: np.ndarray, resolution: float) -> np.ndarray:
    """Return the values that are far more frequent than their neighbors."""
    is_frequent = counts >= max(MIN_POINT_MASS_COUNT, MIN_POINT_MASS_FRACTION * counts.sum())
    is_frequent[[0, -1]] = counts[[0, -1]] >= MIN_POINT_MASS_COUNT
    # A repeated value far from all the others, such as −999 or 99, is a sentinel.
    gaps, length = values[[1, -1]] - values[[0, -2]], values[-1] - values[0]
    is_sentinel = (counts[[0, -1]] >= MIN_GROUP_SIZE) & (gaps > 0.75 * length) & (len(values) > 3)
    indices = np.array([0, len(values) - 1])[is_sentinel].tolist()
    is_frequent[indices] = False
    for i in np.flatnonzero(is_frequent):
        first, last = np.searchsorted(values, values[i] + 1.01 * resolution * np.array([-1, 1]))
        adjacent_count = np.append(counts[first:i], counts[i + 1 : last]).max(initial=0)
        nearby_count = np.median(np.append(counts[max(i - 3, 0) : i], counts[i + 1 : i + 4]))
        expected = max(adjacent_count, nearby_count if len(values) > MAX_POINT_MASS_COUNT else 0)
        if counts[i] > 3 * expected + 4 * expected**0.5:
            indices.append(i)
    return np.sort(values[sorted(indices, key=lambda i: -counts[i])[:MAX_POINT_MASS_COUNT]])


def _find_lower_bound(
    values: np.ndarray, counts: np.ndarray, resolution: float, point_masses: np.ndarray
) -> tuple[float, bool]:
    """Return the lowest value that a sample should have, and whether the density drops there."""
    from scipy.special import ndtr

    def extrapolate_count(outer: float, inner: float) -> float:
        return outer * min(outer / max(inner, 1), 1)

    lowest, is_adjacent = float(values[0]), values[1] - values[0] < 1.5 * resolution
    is_binary = len(values) == 2 and (
        counts.sum() > 50 and (counts[0] >= MIN_GROUP_SIZE or is_adjacent)
    )
    if lowest in point_masses or is_binary:
        return lowest, True
    if is_adjacent and extrapolate_count(counts[0], counts[1]) >= 2 * MIN_BOUND_EVIDENCE:
        return lowest, True
    mean = np.average(values, weights=counts)
    std = np.sqrt(np.average((values - mean) ** 2, weights=counts))
    bound, is_sharp = -np.inf, False
    for natural in [0.0] if lowest >= 0 else [-1.0, -100.0] if values[-1] <= 0 else [-1.0]:
        if natural > lowest or is_sharp:
            continue
        would_be_crossed = bool(counts.sum() * ndtr((natural - mean) / std) >= MIN_BOUND_EVIDENCE)
        if natural == 0:
            bound, is_sharp = natural, would_be_crossed
        elif lowest - natural < (0.02 + 2 / counts.sum()) * -natural:
            # Fractions, percentages and correlations come close to their bound. So may a thin
            # tail, by chance, and then the outermost counts predict few rows beyond it.
            bands = (natural * (1 - width * np.arange(3)) for width in (0.02, 0.1))
            pairs = (np.histogram(values, band, weights=counts)[0] for band in bands)
            bound = natural
            is_sharp = would_be_crossed and any(
                extrapolate_count(*pair) >= MIN_BOUND_EVIDENCE for pair in pairs
            )
        elif natural == -1 and values[-1] <= 0:  # The mirror image of a fraction.
            bound = natural
    return bound if is_sharp else max(bound, _find_ordinal_bound(values, counts)), is_sharp


def _find_ordinal_bound(values: np.ndarray, counts: np.ndarray) -> float:
    """Return the lowest value of an integer scale, unless that would disclose an isolated row."""
    if len(values) > MAX_ORDINAL_VALUE_COUNT or (values != values.round()).any():
        return -np.inf
    if counts[0] >= MIN_GROUP_SIZE:
        return float(values[0])
    if values[-1] - values[1] <= MAX_ORDINAL_VALUE_COUNT:
        return float(max(values[0], values[1] - 3))
    return -np.inf
