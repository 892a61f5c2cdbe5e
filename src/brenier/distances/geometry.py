"""Shared numerics of the distances: normalization, and pairwise costs without cancellation."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

MAX_SCANNED_PAIR_COUNT = 400_000_000
"""The most pairs of rows that an optional refinement of a bound iterates over: a few seconds."""


def normalize_samples(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return both samples in float64, centered alike and divided by a scale, and that scale."""
    a, b = (np.asarray(rows, dtype=np.float64).reshape(len(rows), -1) for rows in (a, b))
    center = np.median(b[:: 1 + len(b) // 1000], axis=0)
    a, b = a - center, b - center
    max_abs = max(a.max(), -a.min(), b.max(), -b.min())
    scale = float(np.ldexp(0.5, np.frexp(max_abs)[1]))  # Division by a power of two is exact.
    a /= scale
    b /= scale
    return a, b, scale


def have_equal_rows(
    a: np.ndarray,
    b: np.ndarray,
    a_weights: np.ndarray | None = None,
    b_weights: np.ndarray | None = None,
) -> bool:
    """Return whether the samples have the same rows with the same weights, in any order."""
    if a_weights is not None or b_weights is not None:
        a, b = (
            np.column_stack([np.ones(len(rows)) if w is None else w / w.max(), rows])
            for rows, w in ((a, a_weights), (b, b_weights))
        )
    if a.shape != b.shape or not np.array_equal(np.sort(a[:, 0]), np.sort(b[:, 0])):
        return False
    return np.array_equal(a[np.lexsort(a.T)], b[np.lexsort(b.T)])


def subsample_uniformly(rows: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most `size` of `rows`, sampled without replacement."""
    return rows if len(rows) <= size else rows[rng.choice(len(rows), size, replace=False)]


def compute_cost_matrix(a: np.ndarray, b: np.ndarray, p: int = 1) -> np.ndarray:
    """Return the (n, m) matrix of |a_i − b_j|^p, for `p` of 1 or 2. Equal rows give exactly 0."""
    if a.shape[1] > 32:  # A matrix product is then much faster than taking differences.
        a_norms, b_norms = (a**2).sum(axis=1), (b**2).sum(axis=1)
        squares = a @ (-2 * b.T)
        squares += a_norms[:, None]
        squares += b_norms
        is_imprecise = squares <= 1e-5 * a_norms[:, None]
        for i in np.flatnonzero(is_imprecise.any(axis=1)):
            squares[i, is_imprecise[i]] = cdist(a[i : i + 1], b[is_imprecise[i]], "sqeuclidean")[0]
    else:
        squares = cdist(a, b, "sqeuclidean")
    return np.sqrt(squares, out=squares) if p == 1 else squares


def iterate_distance_chunks(a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the distance matrix in chunks of rows of `a`, to bound the memory."""
    chunk_size = max(1, min(4_000_000 // len(b), 128))  # Short chunks stay in the CPU's cache.
    for start in range(0, len(a), chunk_size):
        yield compute_cost_matrix(a[start : start + chunk_size], b)
