"""A certified lower bound on W1, by refining an approximate Kantorovich potential.

Any f on the rows of `a` and g on the rows of `b` with f_i + g_j ≤ |a_i − b_j| give
W1 ≥ E f + E g. The c-transform f_i = min_j |a_i − b_j| − g_j satisfies that for every g, and is the
restriction of a 1-Lipschitz function. So the optimization of g affects only the bound's tightness.
"""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from brenier.distances.geometry import compute_cost_matrix, iterate_distance_chunks
from brenier.distances.weights import UNIFORM_WEIGHTS, WeightPair, get_weights_or_ones

MAX_CENTROID_COUNT = 2048  # A power of two, so that the groups are the nodes of one tree level.
_INITIAL_EPSILON = 0.1  # Relative to the median cost.
_FINAL_EPSILON = 0.005  # Relative to the bound.
_MAX_ROUND_COUNT = 10
_EVALUATIONS_PER_ROUND = 20


def compute_dual_bound(
    a: np.ndarray, b: np.ndarray, b_potential: np.ndarray, weights: WeightPair = UNIFORM_WEIGHTS
) -> float:
    """Return a lower bound on the W1 of normalized samples, starting from g = `b_potential` (m,).

    g is optimized between centroids of the rows, and then extended to all rows by c-transforms.
    Time is proportional to n × m; memory is not.
    """
    a_pooling, u = _build_pooling_matrix(a, weights[0])
    b_pooling, v = _build_pooling_matrix(b, weights[1])
    a_centroids = a_pooling @ a
    costs = compute_cost_matrix(a_centroids, b_pooling @ b)
    f = _optimize_potential(costs, b_pooling @ b_potential, u, v)
    g = np.concatenate([(c - f).min(axis=1) for c in iterate_distance_chunks(b, a_centroids)])

    # Two more c-transforms, of g and of its result, share one pass over all pairs.
    f_chunks, final_g = [], np.full(len(b), np.inf)
    for chunk in iterate_distance_chunks(a, b):
        f_chunks.append((chunk - g).min(axis=1))
        chunk -= f_chunks[-1][:, None]
        np.minimum(final_g, chunk.min(axis=0), out=final_g)
    f = np.concatenate(f_chunks)
    return float(np.average(f, weights=weights[0]) + np.average(final_g, weights=weights[1]))


def _build_pooling_matrix(
    rows: np.ndarray, weights: np.ndarray | None
) -> tuple[csr_array, np.ndarray]:
    """Return the matrix that averages `rows` within the nodes of a k-d tree, and their masses.

    Unlike a random subsample, the centroids keep the mass of each mode.
    """
    order = KDTree(rows, leafsize=1).indices
    nodes = np.arange(len(rows)) * min(len(rows), MAX_CENTROID_COUNT) // len(rows)
    weights = get_weights_or_ones(rows, weights)[order]
    masses = np.bincount(nodes, weights)
    return csr_array((weights / masses[nodes], (nodes, order))), masses / masses.sum()


def _optimize_potential(
    costs: np.ndarray, g: np.ndarray, a_weights: np.ndarray, b_weights: np.ndarray
) -> np.ndarray:
    """Improve `g` on the entropic semi-dual at decreasing ε, and return its c-transform f.

    Overwrites `costs`.
    """
    epsilon = max(_INITIAL_EPSILON * float(np.median(costs.flat[::101])), 1e-12)
    # The reduced costs are near 0 wherever they matter, so float32 is enough for the updates.
    costs -= g
    f = costs.min(axis=1)
    costs -= f[:, None]
    slack = costs.min(axis=0)
    costs -= slack
    initial_bound = a_weights @ f + b_weights @ (g + slack)
    reduced_costs, update = costs.astype(np.float32), np.zeros(len(g), np.float32)
    for _ in range(_MAX_ROUND_COUNT):
        logits = update - reduced_costs
        row_maxima = logits.max(axis=1)
        bound = initial_bound + b_weights @ update - a_weights @ row_maxima
        logits -= row_maxima[:, None]
        logits /= epsilon
        kernel = np.exp(np.maximum(logits, -50, out=logits), out=logits)  # Avoids subnormals.
        update += epsilon * _maximize_semi_dual(kernel, a_weights, b_weights)
        if epsilon < _FINAL_EPSILON * bound:
            break
        epsilon /= 3
    return f + (reduced_costs - update).min(axis=1)


def _maximize_semi_dual(
    kernel: np.ndarray, a_weights: np.ndarray, b_weights: np.ndarray
) -> np.ndarray:
    """Return the update of g/ε after a few L-BFGS steps.

    Sinkhorn's iteration costs the same per step, but needs far more steps to correct the offsets
    between separated modes. The box keeps the clipped entries of `kernel` negligible.
    """

    def compute_loss_and_gradient(update: np.ndarray) -> tuple[float, np.ndarray]:
        scaling = b_weights * np.exp(update)
        row_sums = (kernel @ scaling.astype(np.float32)).astype(np.float64)
        marginal = scaling * ((a_weights / row_sums).astype(np.float32) @ kernel)
        return a_weights @ np.log(row_sums) - b_weights @ update, marginal - b_weights

    return minimize(
        compute_loss_and_gradient,
        np.zeros(len(b_weights)),
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds(-15, 15),
        options={"maxfun": _EVALUATIONS_PER_ROUND, "ftol": 0, "gtol": 0},
    ).x
