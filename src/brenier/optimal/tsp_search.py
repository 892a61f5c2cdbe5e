"""Traveling salesman tours by iterated local search, with 3-opt moves on candidate lists."""

from collections.abc import Iterable

import numpy as np

from brenier.optimal.tsp_bound import HeldKarpRelaxation


def compute_tour_cost(costs: np.ndarray, tour: np.ndarray) -> float:
    """Return the cost of the closed cycle `tour`."""
    return float(costs[tour, np.roll(tour, 1)].sum())


def search_tour(
    costs: np.ndarray,
    relaxation: HeldKarpRelaxation,
    perturbation_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the best tour after `perturbation_count` restarts, or one that meets the bound."""
    n = len(costs)
    tour = _Tour(costs, relaxation)
    tour.optimize_locally(range(n))
    excess = compute_tour_cost(costs, tour.order) - relaxation.bound
    # A perturbation swaps two adjacent segments. Long ones escape optima of clustered points.
    max_lengths = np.geomspace(min(10, n // 2), n // 2, perturbation_count).astype(int)
    offsets = rng.integers(
        1, rng.permutation(max_lengths)[:, None], size=(perturbation_count, 2)
    ).cumsum(1)
    for start, (first, second) in zip(
        rng.integers(n, size=perturbation_count), offsets, strict=True
    ):
        if excess <= tour.tolerance:
            break
        previous_state = tour.order.copy(), tour.positions.copy()
        endpoints = tour.order[(start + np.array([0, 1, first, first + 1, second, second + 1])) % n]
        gain = tour.swap_segments(*endpoints.tolist()) + tour.optimize_locally(endpoints.tolist())
        if gain >= 0:
            excess -= gain
        else:
            tour.order[:], tour.positions[:] = previous_state
    return tour.order


class _Tour:
    """A cyclic `order` and the nodes' `positions` in it. Memoryviews make scalar reads fast."""

    def __init__(self, costs: np.ndarray, relaxation: HeldKarpRelaxation) -> None:
        penalized_costs = (
            costs + relaxation.penalties
        )  # Penalties shift every tour's cost by the same amount.
        penalized_costs += relaxation.penalties[:, None]
        self.size = len(costs)
        self.tolerance = 1e-12 * relaxation.bound
        self.order = relaxation.tour.astype(np.int64)
        self.positions = np.argsort(self.order)
        self._order, self._positions = self.order.data, self.positions.data
        self._costs = [row.data for row in penalized_costs]
        self._neighbors = [
            sorted(zip(row[neighbors].tolist(), neighbors.tolist(), strict=True))
            for row, neighbors in zip(penalized_costs, relaxation.candidates, strict=True)
        ]

    def optimize_locally(self, nodes: Iterable[int]) -> float:
        """Apply improving moves at `nodes` and at every changed node. Return the total gain."""
        pending, total_gain = dict.fromkeys(nodes), 0.0
        while pending:
            gain, changed_nodes = self._apply_improving_move(pending.popitem()[0])
            total_gain += gain
            pending.update(dict.fromkeys(changed_nodes))
        return total_gain

    def swap_segments(self, a: int, b: int, c: int, d: int, e: int, f: int) -> float:
        """Change a b…c d…e f into a d…e b…c f, and return the gain."""
        self._reverse_segment(a, b, e)
        self._reverse_segment(a, e, d)
        self._reverse_segment(e, c, b)
        costs = self._costs
        return costs[a][b] + costs[c][d] + costs[e][f] - costs[a][d] - costs[e][b] - costs[c][f]

    def _reverse_segment(self, before: int, first: int, last: int) -> None:
        """Reverse the segment from `first` to `last` that follows `before` in either direction."""
        i, j = self._positions[first], self._positions[last]
        if self._order[i - 1] != before:
            i, j = j, i
        if i > j:  # The segment wraps around; reversing its complement gives the same cycle.
            i, j = j + 1, i - 1
        segment = self.order[i : j + 1][::-1].copy()
        self.order[i : j + 1] = segment
        self.positions[segment] = np.arange(i, j + 1)

    def _apply_improving_move(self, a: int) -> tuple[float, tuple[int, ...]]:
        """Apply the first improving move that removes a–b, c–d and maybe e–f, adding b–c, d–e."""
        order, positions, costs, neighbors = (
            self._order,
            self._positions,
            self._costs,
            self._neighbors,
        )
        n, tolerance = self.size, self.tolerance
        for direction in (1, -1):
            b = order[(positions[a] + direction) % n]
            origin, ab = positions[b], costs[a][b]
            for bc, c in neighbors[b]:
                if bc >= ab:
                    break
                c_offset = (positions[c] - origin) * direction % n
                if c_offset == 1 or c == a:
                    continue
                for side in (-direction, direction):
                    d = order[(positions[c] + side) % n]
                    partial_gain = ab - bc + costs[c][d]
                    if side != direction and (gain := partial_gain - costs[d][a]) > tolerance:
                        self._reverse_segment(a, b, d)
                        return gain, (a, b, c, d)
                    for de, e in neighbors[d]:
                        if de >= partial_gain:
                            break
                        e_offset = (positions[e] - origin) * direction % n
                        if side != direction:  # After the 2-opt move, a second one from a–d.
                            f = order[
                                (positions[e] + (direction if e_offset < c_offset else -direction))
                                % n
                            ]
                            gain = partial_gain - de + costs[e][f] - costs[f][a]
                            if gain > tolerance and e != a and e != c and f != d:
                                self._reverse_segment(a, b, d)
                                self._reverse_segment(a, d, f)
                                return gain, (a, b, c, d, e, f)
                        elif e_offset < c_offset:  # b–c closes a subtour; removing e–f opens it.
                            f = order[(positions[e] + direction) % n]
                            if partial_gain - de + costs[e][f] - costs[f][a] > tolerance:
                                return self.swap_segments(a, b, e, f, c, d), (a, b, c, d, e, f)
                            f = order[(positions[e] - direction) % n]
                            gain = partial_gain - de + costs[e][f] - costs[f][a]
                            if gain > tolerance and e != b:
                                self._reverse_segment(a, b, f)
                                self._reverse_segment(b, e, c)
                                return gain, (a, b, c, d, e, f)
        return 0.0, ()
