"""Numerical generators: several initializations on a coarse mesh, then refinement of the best."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist

from brenier.optimal.maps import PiecewiseLinearMap
from brenier.optimal.mesh import Mesh, solve_uniform_source_plan
from brenier.optimal.walk import Walk

_MAX_PAIR_COUNT = 1_500_000  # Simplices × points, in a transport problem that is solved repeatedly.
_PERTURBATION_COUNT = 24


class Candidate(NamedTuple):
    """An upper bound on the W1 of a generator that satisfies the Lipschitz constraint, and it."""

    w1: float
    map: PiecewiseLinearMap


class GeneratorProblem(NamedTuple):
    """Points (n, d) in principal coordinates, their weights, and the Lipschitz constant."""

    points: np.ndarray
    weights: np.ndarray
    lipschitz_constant: float

    def optimize_path(self, walk: Walk, rng: np.random.Generator) -> Candidate:
        """Return the best path initialized from `walk`, from projections and from reorderings."""
        point_count, dim = self.points.shape
        lengths, visits = walk.compute_visit_lengths() + 1e-300, walk.visits
        visit_masses = lengths / np.bincount(visits, lengths)[visits] * self.weights[visits]
        axes = np.vstack([np.eye(1, dim), rng.normal(size=(2, dim))])
        orders = np.argsort(axes @ self.points.T)
        routes = [(visits, visit_masses), *((order, self.weights[order]) for order in orders)]
        mesh = Mesh(64, 1)
        plans = [_build_sequential_plan(mesh, *route) for route in routes]
        best = select_best([self._optimize_from_plan(mesh, plan) for plan in plans])
        for _ in range(_PERTURBATION_COUNT if point_count <= mesh.size else 0):
            plan = mesh.solve_plan(best.map.vertices, self.points, self.weights)
            order = _perturb_order(np.argsort(np.arange(mesh.size) @ plan / self.weights), rng)
            plan = _build_sequential_plan(mesh, order, self.weights[order])
            best = select_best([best, self._optimize_from_plan(mesh, plan)])
        best = self._refine_candidate(best, [Mesh(256, 1), Mesh(1024, 1)])
        # Near the threshold the optimum is close to the walk, which a coarse mesh cannot resolve.
        size = min(max(1024, 32 * len(visits)), 1_000_000 // dim)
        if size < 2 * len(visits):
            return best
        mesh = Mesh(size, 1)
        plan = _build_sequential_plan(mesh, visits, visit_masses)
        return select_best([best, self._optimize_from_plan(mesh, plan, round_count=10)])

    def optimize_surface(self, rng: np.random.Generator) -> Candidate:
        """Return the best surface initialized on the principal plane, at several angles."""
        mesh = Mesh(12, 2)
        planar_points = np.pad(self.points[:, :2], ((0, 0), (0, 1)))[:, :2]
        centroids = mesh.centroid_matrix @ mesh.nodes - 0.5
        candidates = []
        for angle in [0, np.pi / 4, *rng.uniform(0, np.pi / 2, 2)]:
            rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            costs = cdist(centroids, planar_points @ rotation, "sqeuclidean")
            plan = solve_uniform_source_plan(costs, self.weights)
            candidates.append(self._optimize_from_plan(mesh, plan))
        best = self._refine_candidate(select_best(candidates), [Mesh(24, 2), Mesh(48, 2)])
        # Each grid subdivides the last, so this is the same map, with a tighter bound on its W1.
        if self._is_within_pair_limit(mesh := Mesh(96, 2)):
            values = best.map(mesh.nodes)
            plan = mesh.solve_plan(values, self.points, self.weights)
            return best._replace(w1=self._compute_plan_cost(mesh, values, plan))
        return best

    def _is_within_pair_limit(self, mesh: Mesh) -> bool:
        return len(mesh.simplices) * len(self.points) <= _MAX_PAIR_COUNT

    def _compute_plan_cost(self, mesh: Mesh, values: np.ndarray, plan: coo_array) -> float:
        return float(plan.data @ mesh.compute_plan_distances(values, self.points, plan))

    def _optimize_from_plan(self, mesh: Mesh, plan: coo_array, round_count: int = 8) -> Candidate:
        """Initialize each node at the barycentric projection of its simplices, and optimize."""
        node_plan = mesh.centroid_matrix.T @ plan
        values = node_plan @ self.points / node_plan.sum(1)[:, None]
        return self._optimize_values(mesh, values, plan, round_count)

    def _refine_candidate(self, best: Candidate, meshes: list[Mesh]) -> Candidate:
        for mesh in filter(self._is_within_pair_limit, meshes):
            values = best.map(mesh.nodes)
            plan = mesh.solve_plan(values, self.points, self.weights)
            best = select_best([best, self._optimize_values(mesh, values, plan, round_count=6)])
        return best

    def _optimize_values(
        self, mesh: Mesh, values: np.ndarray, plan: coo_array, round_count: int
    ) -> Candidate:
        update_plan = self._is_within_pair_limit(mesh)
        values, plan = mesh.optimize_values(values, *self, plan, round_count, update_plan)
        return Candidate(self._compute_plan_cost(mesh, values, plan), mesh.build_map(values))


def select_best(candidates: list[Candidate]) -> Candidate:
    """Return the first of `candidates` with the lowest W1."""
    return min(candidates, key=lambda candidate: candidate.w1)


def _perturb_order(order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Split `order` into three segments, and join them in a random order and direction."""
    segments = np.split(order, np.sort(rng.integers(len(order), size=2)))
    return np.concatenate([segments[k][:: rng.choice([1, -1])] for k in rng.permutation(3)])


def _build_sequential_plan(mesh: Mesh, visits: np.ndarray, masses: np.ndarray) -> coo_array:
    """Return the plan that assigns consecutive latent intervals of length `masses` to `visits`."""
    breakpoints, times = np.cumsum(masses)[:-1].clip(max=1), mesh.nodes[:, 0]
    edges = np.union1d(breakpoints, times)
    indices = (
        np.searchsorted(times, edges[:-1], "right") - 1,
        visits[np.searchsorted(breakpoints, edges[:-1], "right")],
    )
    return coo_array((np.diff(edges), indices), shape=(mesh.size, visits.max() + 1))
