"""Groups of rows that are separated by gaps of negligible density."""

import numpy as np

MIN_SEPARATION = 4.5  # The distance between two centers, over the sum of the stds along it.
MIN_CLUSTER_SIZE = 5
MAX_CLUSTER_COUNT = 128
ROWS_PER_INITIAL_CLUSTER = 8


def find_separated_clusters(rows: np.ndarray, min_separation: float = MIN_SEPARATION) -> np.ndarray:
    """Return each row's cluster index, from 0. All are 0 if no gap separates the `rows`.

    Each pair of clusters is separated along the line between its centers, by `min_separation`.
    A fine k-means partition is merged until that holds, so touching or interlocking shapes form
    one cluster. The result is deterministic, and repeated rows count once.
    """
    from scipy.sparse.csgraph import connected_components

    rows, inverse = np.unique(np.asarray(rows, np.float64), axis=0, return_inverse=True)
    rows -= rows.mean(axis=0)
    labels = _partition_rows(rows)
    while labels.any():
        separations = _compute_separations(rows, labels)
        is_closest = separations == separations.min(axis=1, keepdims=True)
        cluster_count, merged = connected_components(is_closest & (separations < min_separation))
        if cluster_count == len(merged):
            break
        labels = merged[labels]
    return labels[inverse]


def compute_cluster_means(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of the `rows` of each label, for labels 0, 1, ... without omissions."""
    membership = labels == np.arange(labels.max() + 1)[:, None]
    return membership @ rows / membership.sum(axis=1, keepdims=True)


def _partition_rows(rows: np.ndarray) -> np.ndarray:
    """Return k-means++ labels, without clusters of fewer than `MIN_CLUSTER_SIZE` rows."""
    rng, squared_norms = np.random.default_rng(0), (rows**2).sum(axis=1)
    indices, distances = [0], np.full(len(rows), np.inf)
    for _ in range(min(len(rows) // ROWS_PER_INITIAL_CLUSTER, MAX_CLUSTER_COUNT)):
        to_last = squared_norms - 2 * rows @ rows[indices[-1]] + squared_norms[indices[-1]]
        distances = np.minimum(distances, to_last.clip(np.finfo(float).tiny))
        indices.append(rng.choice(len(rows), p=distances / distances.sum()))

    def assign_rows(centers: np.ndarray) -> np.ndarray:
        nearest = ((centers**2).sum(axis=1) - 2 * rows @ centers.T).argmin(axis=1)
        return np.unique(nearest, return_inverse=True)[1]

    centers = rows[indices]
    for _ in range(3):
        labels = assign_rows(centers)
        centers = compute_cluster_means(rows, labels)
    while (sizes := np.bincount(labels)).min() < min(MIN_CLUSTER_SIZE, len(rows)):
        is_retained = sizes >= min(MIN_CLUSTER_SIZE, int(sizes.max()))
        is_retained[sizes.argmin()] = False
        labels = assign_rows(compute_cluster_means(rows, labels)[is_retained])
    return labels


def _compute_separations(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the separation of each pair of clusters, with infinity on the diagonal."""
    centers = compute_cluster_means(rows, labels)
    residuals = rows - centers[labels]
    projections = residuals @ centers.T
    projections -= projections[np.arange(len(rows)), labels, None]
    scaled_stds = np.sqrt(compute_cluster_means(projections**2, labels))  # Times the distance.
    # In many dimensions, the sampling error of two centers would pass for a distance.
    variances = compute_cluster_means((residuals**2).sum(axis=1, keepdims=True), labels)[:, 0]
    squared_norms = (centers**2).sum(axis=1) - variances / (np.bincount(labels) - 1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * centers @ centers.T
    np.fill_diagonal(squared_distances, np.inf)
    return squared_distances / (scaled_stds + scaled_stds.T + 1e-100)
