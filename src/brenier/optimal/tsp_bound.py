"""Held and Karp's lower bound on the shortest Hamiltonian path.

For any penalties π, no path costs less than MST(C_ij + π_i + π_j) + (two smallest π) − 2Σπ.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse import csr_array, dia_array
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree
from scipy.spatial.distance import squareform

_STEPS_PER_ROUND = 25
_CANDIDATE_COUNT = 7


class HeldKarpRelaxation(NamedTuple):
    """A lower bound, and the inputs of a local search over n points and the dummy node n.

    Each node has `penalties` (n + 1,) and neighbor `candidates` (n + 1, k). `tour` is a start.
    """

    bound: float
    penalties: np.ndarray
    candidates: np.ndarray
    tour: np.ndarray


def compute_held_karp_bound(costs: np.ndarray, round_count: int) -> HeldKarpRelaxation:
    """Maximize the bound by subgradient ascent on a sparse graph, verified on all edges."""
    n = len(costs)
    clusters, gaps = _build_cluster_matrix(costs)
    membership, gap_matrix = clusters.T.tocsr(), dia_array((gaps, 0), shape=(len(gaps),) * 2)
    clusters = (clusters @ gap_matrix).tocsr()
    penalties = best_penalties = np.zeros(n)
    bound, momentum = -np.inf, np.zeros(n)
    edges = np.empty(0, dtype=int)
    for round_index, step_size in enumerate(np.append(np.geomspace(0.1, 0.001, round_count), 0)):
        order, parents, parent_costs = _compute_spanning_tree(costs, penalties)
        current_bound = _compute_tree_bound(costs, penalties, order[1:], parents[order[1:]])[0]
        if current_bound > bound:
            bound, best_penalties = current_bound, penalties
        if step_size == 0:
            break
        nodes, neighbors = np.arange(n)[:, None], parents[:, None]
        if round_index % 4 == 0:
            alphas = _compute_alpha_nearness(costs, penalties, order, parents, parent_costs)
            neighbors = np.hstack([neighbors, _select_candidates(alphas)])
            del alphas  # It is as large as `costs`.
        edge_indices = np.minimum(nodes, neighbors) * n + np.maximum(nodes, neighbors)
        edges = np.union1d(edges, edge_indices[nodes != neighbors])
        i, j = np.divmod(edges, n)
        edge_costs, graph = costs[i, j], csr_array((np.ones(len(i)), (i, j)), shape=(n, n))
        for _ in range(_STEPS_PER_ROUND):
            penalized_costs = edge_costs + penalties[i] + penalties[j]
            graph.data = penalized_costs - penalized_costs.min() + 1e-300  # 0 would mean no edge.
            tree = minimum_spanning_tree(graph).tocoo()
            degrees = _compute_tree_bound(costs, penalties, tree.row, tree.col)[1]
            momentum = 0.7 * momentum + 0.3 * (degrees - 2)
            penalties = penalties + step_size * (clusters @ (membership @ momentum).clip(-2, 2))
    return _build_relaxation(costs, bound, best_penalties)


def _build_relaxation(costs: np.ndarray, bound: float, penalties: np.ndarray) -> HeldKarpRelaxation:
    """Add the dummy node, and derive the candidates and a tour from the spanning tree."""
    n = len(costs)
    order, parents, parent_costs = _compute_spanning_tree(costs, penalties)
    alphas = np.pad(_compute_alpha_nearness(costs, penalties, order, parents, parent_costs), (0, 1))
    second_lowest = np.partition(penalties, 1)[1]
    alphas[n] = alphas[:, n] = np.append(penalties - second_lowest, np.inf)
    tree = csr_array((np.ones(n), (np.arange(n), parents)), shape=(n, n))
    tour = depth_first_order(tree, np.argmin(penalties), directed=False, return_predecessors=False)
    penalties, tour = np.append(penalties, -second_lowest), np.append(tour.astype(int), n)
    return HeldKarpRelaxation(bound, penalties, _select_candidates(alphas), tour)


def _build_cluster_matrix(costs: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """Return the point-by-cluster indicator matrix of single linkage, and each cluster's gap.

    Updating a cluster's penalties together, in proportion to its gap, preconditions the ascent:
    it converges as fast on outliers and tight clusters as on uniform points.
    """
    n = len(costs)
    merges = linkage(squareform(costs, checks=False), "single")
    children = merges[:, :2].astype(int)
    heights, sizes = np.append(np.zeros(n), merges[:, 2]), np.append(np.ones(n), merges[:, 3])
    gaps, starts = np.zeros(2 * n - 1), np.zeros(2 * n - 1, dtype=int)
    gaps[children] = merges[:, 2:3] - heights[children]
    for parent, (left, right) in reversed(list(enumerate(children, n))):
        starts[left], starts[right] = starts[parent], starts[parent] + sizes[left]
    selected = np.flatnonzero((gaps > 0.1 * heights) | (sizes == 1))
    leaves = leaves_list(merges)
    rows = [leaves[starts[c] : starts[c] + int(sizes[c])] for c in selected]
    columns = np.repeat(np.arange(len(selected)), sizes[selected].astype(int))
    return csr_array((np.ones(len(columns)), (np.concatenate(rows), columns))), gaps[selected]


def _compute_tree_bound(
    costs: np.ndarray, penalties: np.ndarray, i: np.ndarray, j: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the bound and the degrees of the tree with edges (i, j), joined to the dummy node."""
    degrees = np.bincount(np.concatenate([i, j, np.argpartition(penalties, 1)[:2]]))
    return float(costs[i, j].sum() + penalties @ (degrees - 2)), degrees


def _compute_spanning_tree(costs: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, ...]:
    """Run Prim's algorithm. Return the insertion order, and each node's parent and edge cost."""
    n = len(costs)
    order, parents, parent_costs = np.zeros(n, dtype=int), np.zeros(n, dtype=int), np.zeros(n)
    min_costs, open_penalties, node = np.full(n, np.inf), penalties.copy(), 0
    for k in range(1, n):
        min_costs[node] = open_penalties[node] = np.inf
        new_costs = costs[node] + open_penalties + penalties[node]
        parents[new_costs < min_costs] = node
        np.minimum(min_costs, new_costs, out=min_costs)
        order[k] = node = int(min_costs.argmin())
        parent_costs[node] = min_costs[node]
    return order, parents, parent_costs


def _compute_alpha_nearness(
    costs: np.ndarray,
    penalties: np.ndarray,
    order: np.ndarray,
    parents: np.ndarray,
    parent_costs: np.ndarray,
) -> np.ndarray:
    """Return Helsgaun's α: the increase in the tree's cost if it must contain each edge."""
    max_edge_costs = np.full(costs.shape, -np.inf)
    for k, node in enumerate(order[1:], 1):
        row = np.maximum(max_edge_costs[parents[node], order[:k]], parent_costs[node])
        max_edge_costs[node, order[:k]] = max_edge_costs[order[:k], node] = row
    alphas = np.subtract(costs, max_edge_costs, out=max_edge_costs)
    alphas += penalties
    alphas += penalties[:, None]
    return alphas


def _select_candidates(alphas: np.ndarray) -> np.ndarray:
    return np.array(
        [np.argpartition(row, _CANDIDATE_COUNT - 1)[:_CANDIDATE_COUNT].copy() for row in alphas]
    )
