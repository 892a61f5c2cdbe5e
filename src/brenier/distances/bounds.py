"""Deterministic bounds on the exact W_p between samples that are too large for the exact solver."""

from itertools import pairwise

import numpy as np

from brenier.distances.exact import Coupling, compute_monotone_coupling, compute_optimal_cost
from brenier.distances.gaussian import compute_gaussian_w2
from brenier.distances.geometry import (
    MAX_SCANNED_PAIR_COUNT,
    normalize_samples,
    subsample_uniformly,
)
from brenier.distances.neighbors import compute_nearest_distances
from brenier.distances.sliced import DIRECTION_COUNT, compute_projected_distances
from brenier.distances.weights import UNIFORM_WEIGHTS, WeightPair, get_weights_or_ones

_MAX_SOLVED_PAIR_COUNT = 16_000_000  # Summed over all chunks.
_MIN_SOLVED_CHUNK_SIZE = 64  # Solving smaller chunks improves the bound too little for its time.


def compute_wasserstein_bounds(
    a: np.ndarray,
    b: np.ndarray,
    p: int,
    rng: np.random.Generator,
    tighten: bool = False,
    weights: WeightPair = UNIFORM_WEIGHTS,
) -> tuple[float, float]:
    """Return (lower, upper) bounds on W_p that hold for every `rng`.

    Lower: W_p is at least the Euclidean norm of its values along orthonormal axes (Jensen's
    inequality), and W2 is at least that between the fitted Gaussians. Upper: the cost of the
    coupling that pairs the leaves of the samples' k-d trees in order. Both need only sorting.
    `tighten` adds the nearest-neighbor lower bound and solves the coupling exactly within chunks.
    """
    a, b, scale = normalize_samples(a, b)
    axes, singular_values = _compute_principal_axes(a, b, rng)
    u, v = get_weights_or_ones(a, weights[0]), get_weights_or_ones(b, weights[1])
    shift_aligned_axes = np.linalg.qr(np.column_stack([u @ a / u.sum() - v @ b / v.sum(), axes])).Q
    lower_bounds = [
        float(np.linalg.norm(compute_projected_distances(a, b, p, basis, weights)))
        for basis in (axes, shift_aligned_axes)
    ]
    if p == 2:
        lower_bounds.append(compute_gaussian_w2(a, b, weights))
    if tighten and len(a) * len(b) <= MAX_SCANNED_PAIR_COUNT:
        for rows, pool, mass in ((a, b, u), (b, a, v)):
            nearest_cost = mass @ compute_nearest_distances(rows, pool) ** p / mass.sum()
            lower_bounds.append(nearest_cost ** (1 / p))

    split_axes = _choose_split_axes(singular_values, depth=min(len(a), len(b)).bit_length())
    a_order = _argsort_by_kd_tree(a, u, axes, split_axes)
    b_order = _argsort_by_kd_tree(b, v, axes, split_axes)
    a, b, coupling = a[a_order], b[b_order], compute_monotone_coupling(u[a_order], v[b_order])
    max_row_count = max(len(a), len(b))
    chunk_count = 1 << (max_row_count**2 // _MAX_SOLVED_PAIR_COUNT).bit_length()
    if tighten and chunk_count <= max(1, max_row_count // _MIN_SOLVED_CHUNK_SIZE):
        cost = _compute_chunkwise_optimal_cost(a, b, p, coupling, chunk_count)
    else:
        cost = _compute_coupling_cost(a, b, p, coupling)
    upper = cost ** (1 / p)
    return scale * min(float(max(lower_bounds)), upper), scale * upper


def _compute_principal_axes(
    a: np.ndarray, b: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading within-sample principal axes, as columns, and their singular values."""
    subsamples = [subsample_uniformly(rows, 1000, rng) for rows in (a, b)]
    pooled = np.concatenate([rows - rows.mean(axis=0) for rows in subsamples])
    _, singular_values, axes = np.linalg.svd(pooled, full_matrices=False)
    return axes[:DIRECTION_COUNT].T, singular_values[:DIRECTION_COUNT]


def _choose_split_axes(singular_values: np.ndarray, depth: int) -> list[int]:
    """Return, for each tree level, the index of the axis along which its nodes are widest."""
    extents = singular_values[:, None] / 2.0 ** np.arange(depth)
    return (np.argsort(-extents, axis=None, kind="stable")[:depth] // depth).tolist()


def _argsort_by_kd_tree(
    rows: np.ndarray, weights: np.ndarray, axes: np.ndarray, split_axes: list[int]
) -> np.ndarray:
    """Return the leaf order of a k-d tree that splits each node at its weighted median."""
    order = np.arange(len(rows))
    ranks = {axis: np.argsort(np.argsort(rows @ axes[:, axis])) for axis in set(split_axes)}
    for level, axis in enumerate(split_axes):
        cumulative = np.cumsum(weights[order])
        nodes = ((cumulative - weights[order] / 2) * 2**level / cumulative[-1]).astype(np.int64)
        order = order[np.argsort(nodes * len(rows) + ranks[axis][order])]
    return order


def _compute_coupling_cost(
    a: np.ndarray, b: np.ndarray, p: int, coupling: Coupling, chunk_size: int = 16_384
) -> float:
    i, j, mass = coupling
    chunks = (slice(start, start + chunk_size) for start in range(0, len(mass), chunk_size))
    return float(sum(mass[c] @ np.linalg.norm(a[i[c]] - b[j[c]], axis=1) ** p for c in chunks))


def _compute_chunkwise_optimal_cost(
    a: np.ndarray, b: np.ndarray, p: int, coupling: Coupling, chunk_count: int
) -> float:
    """Return the cost of a monotone `coupling` after solving each of its chunks exactly."""
    edges = np.linspace(0, len(coupling[0]), chunk_count + 1).round().astype(int)
    cost = 0.0
    for start, stop in pairwise(np.unique(edges)):
        i, j, mass = (array[start:stop] for array in coupling)
        marginals = np.bincount(i - i[0], mass), np.bincount(j - j[0], mass)
        a_chunk, b_chunk = a[i[0] : i[-1] + 1], b[j[0] : j[-1] + 1]
        cost += mass.sum() * compute_optimal_cost(a_chunk, b_chunk, p, *marginals)
    return cost
