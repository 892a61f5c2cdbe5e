"""Exact traveling salesman tours: an integer program with lazy subtour elimination cuts."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import LinearConstraint, linprog, milp
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import connected_components, depth_first_order

from brenier.optimal.tsp_search import compute_tour_cost

OPTIMALITY_TOLERANCE = 1e-9  # A tour with a smaller relative gap is proven shortest.
_SCALED_TOUR_COST = 1e5  # Costs are scaled because the solver's tolerances are absolute.
_MAX_ROUND_COUNT = 60


def solve_tour_exactly(costs: np.ndarray, tour: np.ndarray) -> tuple[np.ndarray, float]:
    """Return a tour no worse than `tour`, and a lower bound: its cost, unless a limit is hit."""
    n = len(costs)
    cost_scale = compute_tour_cost(costs, tour) / _SCALED_TOUR_COST
    i, j = np.triu_indices(n, 1)
    edge_costs = costs[i, j] / cost_scale
    degrees = csr_array((np.ones(2 * len(i)), (np.append(i, j), np.tile(np.arange(len(i)), 2))))
    cuts, cut_bounds = csr_array((0, len(i))), np.empty(0)
    bound, active, is_integral = 0.0, np.arange(len(i)), False
    for _ in range(_MAX_ROUND_COUNT):
        if is_integral:
            constraints = [
                LinearConstraint(degrees[:, active], 2, 2),
                LinearConstraint(cuts[:, active], ub=cut_bounds),
            ]
            options = {"mip_rel_gap": 0, "node_limit": 2000}
            solution = milp(
                edge_costs[active],
                integrality=1,
                bounds=(0, 1),
                constraints=constraints,
                options=options,
            )
        else:
            solution = linprog(
                edge_costs[active],
                cuts[:, active],
                cut_bounds,
                degrees[:, active],
                np.full(n, 2),
                (0, 1),
            )
        if not solution.success:
            break
        bound = max(bound, solution.mip_dual_bound if is_integral else solution.fun)
        if bound >= _SCALED_TOUR_COST * (1 - OPTIMALITY_TOLERANCE):
            break
        adjacency = np.zeros((n, n))
        adjacency[i[active], j[active]] = solution.x.round() if is_integral else solution.x
        if not is_integral:  # An edge whose reduced cost exceeds the gap is in no better tour.
            active = active[
                solution.lower.marginals <= _SCALED_TOUR_COST * (1 + 1e-6) - solution.fun
            ]
        subsets = [g if 2 * g.sum() <= n else ~g for g in _find_subtours(adjacency + adjacency.T)]
        if subsets:
            cuts = vstack([cuts, csr_array([g[i] & g[j] for g in subsets])], format="csr")
            cut_bounds = np.append(cut_bounds, [g.sum() - 1 for g in subsets])
        elif is_integral:
            tour = depth_first_order(adjacency, 0, directed=False, return_predecessors=False)
            break
        else:
            is_integral = True
    return tour, bound * cost_scale


def _find_subtours(adjacency: np.ndarray) -> Iterator[np.ndarray]:
    """Yield masks of node subsets whose cut weight is below 2 (Stoer and Wagner)."""
    count, labels = connected_components(csr_array(adjacency > 1e-6), directed=False)
    if count > 1:
        yield from (labels == label for label in range(count))
        return
    subsets = np.eye(len(adjacency), dtype=bool)
    while len(adjacency) > 1:
        connectivity, previous, last = np.zeros(len(adjacency)), 0, 0
        for _ in range(len(adjacency) - 1):
            connectivity += adjacency[last]
            connectivity[last] = -np.inf
            previous, last = last, int(connectivity.argmax())
        if connectivity[last] < 2 - 1e-4:
            yield subsets[last].copy()
        subsets[previous] |= subsets[last]
        adjacency[previous] += adjacency[last]
        adjacency[:, previous] += adjacency[:, last]
        is_remaining = np.arange(len(adjacency)) != last
        subsets, adjacency = subsets[is_remaining], adjacency[is_remaining][:, is_remaining]
