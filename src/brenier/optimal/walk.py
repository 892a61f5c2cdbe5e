"""The shortest covering walk: it visits every point, and minimizes the sum of squared steps.

Points may repeat, so it is the shortest Hamiltonian path with free endpoints under shortest-path
costs, with each edge expanded. A dummy node at cost 0 from all others turns that path into a
traveling salesman tour.
"""

from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist, squareform

from brenier.optimal.tsp_bound import compute_held_karp_bound
from brenier.optimal.tsp_exact import OPTIMALITY_TOLERANCE, solve_tour_exactly
from brenier.optimal.tsp_search import compute_tour_cost, search_tour

MAX_EXACT_POINT_COUNT = 100
_MAX_ENUMERATED_POINT_COUNT = 7
_PRUNING_NEIGHBOR_COUNT = 24


@dataclass(frozen=True, eq=False)
class Walk:
    """The indices of the visited points, the step lengths, and a bound on every walk's cost."""

    visits: np.ndarray
    step_lengths: np.ndarray
    cost_lower_bound: float

    @property
    def cost(self) -> float:
        """The sum of squared step lengths."""
        return float(self.step_lengths @ self.step_lengths)

    @property
    def gap(self) -> float:
        """The relative optimality gap; 0 if the walk is proven shortest."""
        excess = self.cost - self.cost_lower_bound
        is_proven = excess <= 2 * OPTIMALITY_TOLERANCE * self.cost
        return 0.0 if is_proven else excess / self.cost_lower_bound

    def compute_visit_lengths(self) -> np.ndarray:
        """Return, for each visit, half of the incoming step plus half of the outgoing step."""
        return (np.append(0, self.step_lengths) + np.append(self.step_lengths, 0)) / 2


def find_shortest_walk(points: np.ndarray, rng: np.random.Generator) -> Walk:
    """Return the best walk found for n ≥ 2 distinct `points` (n, d) of about unit range."""
    costs, predecessors = _compute_shortest_paths(points)
    order, lower_bound = _find_shortest_hamiltonian_path(costs, rng)
    if order[0] > order[-1]:
        order = order[::-1]
    visits = [order[0]]
    for current, target in pairwise(order):
        while current != target:
            current = predecessors[target, current]
            visits.append(current)
    step_lengths = np.linalg.norm(np.diff(points[visits], axis=0), axis=1)
    return Walk(np.array(visits, dtype=int), step_lengths, lower_bound)


def _compute_shortest_paths(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the all-pairs shortest-path costs and predecessors under squared distances."""
    edge_costs = squareform(pdist(points, "sqeuclidean").clip(min=1e-300))  # 0 would mean no edge.
    is_needed = np.empty(edge_costs.shape, dtype=bool)
    for i, row in enumerate(edge_costs):
        # Dropping edges with a cheaper detour through a near neighbor leaves little more than the
        # Gabriel graph, in any dimension and for degenerate positions too.
        partition = np.argpartition(row, min(_PRUNING_NEIGHBOR_COUNT, len(row) - 1))
        neighbors = partition[:_PRUNING_NEIGHBOR_COUNT]
        is_needed[i] = row <= (row[neighbors, None] + edge_costs[neighbors]).min(0)
    edge_costs *= is_needed & is_needed.T
    graph = csr_array(edge_costs)
    method = "D" if graph.nnz < edge_costs.size / 4 else "FW"
    costs, predecessors = shortest_path(graph, method, return_predecessors=True)
    return np.minimum(costs, costs.T, out=edge_costs), predecessors


def _find_shortest_hamiltonian_path(
    costs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Return the best order of the nodes found, and a lower bound on the cost of every order."""
    n = len(costs)
    if n <= _MAX_ENUMERATED_POINT_COUNT:
        orders = np.array(list(permutations(range(n))))
        totals = costs[orders[:, :-1], orders[:, 1:]].sum(1)
        return orders[np.argmax(totals <= totals.min() * (1 + 1e-14))], float(totals.min())
    use_exact_solver = n <= MAX_EXACT_POINT_COUNT
    relaxation = compute_held_karp_bound(costs, round_count=4 if use_exact_solver else 40)
    costs = np.pad(costs, (0, 1))
    tour, bound = search_tour(costs, relaxation, min(16 * n, 40_000), rng), relaxation.bound
    if use_exact_solver and compute_tour_cost(costs, tour) > bound * (1 + OPTIMALITY_TOLERANCE):
        tour, exact_bound = solve_tour_exactly(costs, tour)
        bound = max(bound, exact_bound)
    return np.roll(tour, -np.argmax(tour))[1:], bound
