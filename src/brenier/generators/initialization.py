"""Approximate cluster centers and principal axes, for data-dependent initialization."""

import warnings

import numpy as np


def compute_k_means(
    rows: np.ndarray,
    initial_centers: int | np.ndarray,
    rng: np.random.Generator,
    iteration_count: int = 10,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers and each row's cluster index. An empty cluster keeps its center.

    `initial_centers` is an array of centers, or the number of random rows to use as such.
    """
    # scikit-learn's KMeans gave the same centers, but added 0.3 s of CPU time to each fit for its
    # import (SciPy's: 0.02 s), and took twice as long on 4,096 rows of two columns.
    from scipy.cluster.vq import kmeans2

    if isinstance(initial_centers, int):
        initial_centers = rng.choice(rows, initial_centers, initial_centers > len(rows))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # For empty clusters.
        return kmeans2(rows, initial_centers, iteration_count, minit="matrix")


def compute_principal_axes(
    rows: np.ndarray, axis_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the leading `axis_count` unit axes of centered `rows`, and the stds along them.

    Subspace iteration needs no dim × dim matrix. Axes beyond dim are zero, and so are those beyond
    a third of the row count, which would span the rows themselves.
    """
    shape = (rows.shape[1], min(axis_count, len(rows) // 3))
    basis = rng.standard_normal(shape).astype(rows.dtype)
    for _ in range(4):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    scores = rows @ basis
    variances, rotation = np.linalg.eigh(scores.T @ scores / max(len(rows), 1))
    padding = (0, axis_count - len(variances))
    axes = np.pad(rotation.T @ basis.T, (padding, (0, 0)))
    return axes, np.pad(variances.clip(0), padding) ** 0.5
