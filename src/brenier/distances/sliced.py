"""Wasserstein distances between one-dimensional projections, which sorting solves exactly."""

import numpy as np

from brenier.distances.exact import compute_monotone_coupling, compute_univariate_cost
from brenier.distances.geometry import have_equal_rows, normalize_samples
from brenier.distances.weights import UNIFORM_WEIGHTS, WeightPair, get_weights_or_ones

DIRECTION_COUNT = 64


def compute_sliced_wasserstein(
    a: np.ndarray,
    b: np.ndarray,
    p: int,
    rng: np.random.Generator,
    weights: WeightPair = UNIFORM_WEIGHTS,
) -> float:
    """Return √d times the root mean square of W_p along random directions.

    The directions form orthonormal bases, which are complete for d ≤ `DIRECTION_COUNT`. The result
    is then at most W_p, with equality if one sample is a translation of the other.
    """
    a, b, scale = normalize_samples(a, b)
    if have_equal_rows(a, b, *weights):
        return 0.0
    dim = a.shape[1]
    basis_size = min(dim, DIRECTION_COUNT)
    basis_count = DIRECTION_COUNT // basis_size if dim > 1 else 1
    bases = np.linalg.qr(rng.normal(size=(basis_count, dim, basis_size))).Q
    distances = compute_projected_distances(a, b, p, np.hstack(list(bases)), weights)
    return scale * float(np.sqrt(dim * np.mean(distances**2)))


def compute_projected_distances(
    a: np.ndarray, b: np.ndarray, p: int, axes: np.ndarray, weights: WeightPair = UNIFORM_WEIGHTS
) -> np.ndarray:
    """Return the exact W_p between the samples' projections on each column of `axes` (d, k)."""
    if weights[0] is not None or weights[1] is not None:
        u, v = get_weights_or_ones(a, weights[0]), get_weights_or_ones(b, weights[1])
        costs = [compute_univariate_cost(a @ axis, b @ axis, p, u, v) for axis in axes.T]
    else:
        i, j, mass = compute_monotone_coupling(np.ones(len(a)), np.ones(len(b)))
        differences = (np.sort(a @ axis)[i] - np.sort(b @ axis)[j] for axis in axes.T)
        costs = [mass @ np.abs(difference) ** p for difference in differences]
    return np.array(costs) ** (1 / p)
