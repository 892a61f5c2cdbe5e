"""Nearest-neighbor search, and the precision and recall that are defined by it."""

import numpy as np

from brenier.distances.geometry import iterate_distance_chunks, normalize_samples

NEIGHBOR_COUNT = 5
_CHUNK_ELEMENT_COUNT = 2**23  # Of the pool, so that a large one is never copied whole.


def find_nearest_neighbors(
    rows: np.ndarray, pool: np.ndarray | None = None, k: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of each row's `k` nearest rows in `pool`.

    Both are (n, k), nearest first. A duplicate is at distance exactly 0. Without a `pool`, each
    row is compared with the other `rows`.
    """
    if pool is None:
        return _search_pool(rows, None, k)
    chunk_size = max(k, _CHUNK_ELEMENT_COUNT // np.size(pool[0]))
    results = {
        start: _search_pool(rows, pool[start : start + chunk_size], k)
        for start in range(0, len(pool), chunk_size)
    }
    indices = np.hstack([start + result[0] for start, result in results.items()])
    distances = np.hstack([result[1] for result in results.values()])
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, nearest, 1), np.take_along_axis(distances, nearest, 1)


def compute_nearest_distances(rows: np.ndarray, pool: np.ndarray | None = None) -> np.ndarray:
    """Return each row's distance to its nearest neighbor; see `find_nearest_neighbors`."""
    return find_nearest_neighbors(rows, pool)[1][:, 0]


def _search_pool(
    rows: np.ndarray, pool: np.ndarray | None, k: int
) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    rows, candidates, scale = normalize_samples(rows, rows if pool is None else pool)
    # A k-d tree prunes little beyond a few columns, and is then slower than brute force.
    algorithm = "kd_tree" if rows.shape[1] <= 8 else "brute"
    search = NearestNeighbors(algorithm=algorithm).fit(candidates)
    indices = search.kneighbors(None if pool is None else rows, min(k, len(candidates)), False)
    distances = [np.linalg.norm(rows - candidates[column], axis=1) for column in indices.T]
    return indices, scale * np.column_stack(distances)


def compute_precision_recall(
    samples: np.ndarray, reference: np.ndarray, k: int = NEIGHBOR_COUNT
) -> tuple[float, float]:
    """Return the fraction of `samples` in the support of `reference`, and the reverse.

    A set's support is the union of the balls from each of its rows to the `k`-th nearest other
    row, so each set needs more than `k` rows.
    """
    samples, reference, _ = normalize_samples(samples, reference)
    return _compute_coverage(samples, reference, k), _compute_coverage(reference, samples, k)


def _compute_coverage(rows: np.ndarray, centers: np.ndarray, k: int) -> float:
    chunks = iterate_distance_chunks(centers, centers)
    radii = np.concatenate([np.partition(chunk, k)[:, k].copy() for chunk in chunks])
    radii *= 1 + 1e-9  # Ties, which are common in quantized data, count as inside.
    chunks = iterate_distance_chunks(rows, centers)
    return float(sum((chunk <= radii).any(axis=1).sum() for chunk in chunks) / len(rows))
