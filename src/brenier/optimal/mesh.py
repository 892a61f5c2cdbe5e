"""A piecewise linear generator on a regular latent grid, and its convex update.

A plan transports the mass of each simplex (a segment or a triangle) to the points. Its cost uses
the root mean square distance, which is at least the mean distance, so it is an upper bound on W1.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array
from scipy.sparse.linalg import splu
from scipy.spatial.distance import cdist

from brenier.distances.exact import solve_transport_plan
from brenier.optimal.maps import PiecewiseLinearMap, PiecewiseLinearPath, PiecewiseLinearSurface

_ADMM_STEPS_PER_FACTORIZATION = 12
_ADMM_PENALTY = 2.0  # In units of W1/K².


class Mesh:
    """A grid with `size` steps on each latent axis. Values (node_count, d) define a generator."""

    def __init__(self, size: int, latent_dim: int) -> None:
        self.size, self.latent_dim = size, latent_dim
        self.nodes = np.indices((size + 1,) * latent_dim).reshape(latent_dim, -1).T / size
        first_corners = np.flatnonzero((self.nodes < 1).all(1))[:, None]
        offsets = [[0, 1]] if latent_dim == 1 else [[0, 1, size + 2], [0, size + 1, size + 2]]
        self.simplices = np.vstack([first_corners + offset for offset in offsets])
        corners, select = self.simplices.T, self._build_selection_matrix
        # Consecutive corners are one step apart along one axis, so differences give the Jacobian.
        self._jacobian_matrix = size * (select(corners[1:]) - select(corners[:-1]))
        self._corner_matrix = select(corners)
        self.centroid_matrix = csr_array(sum(map(select, corners)) / (latent_dim + 1))

    def build_map(self, values: np.ndarray) -> PiecewiseLinearMap:
        """Return the map that takes `values` at the nodes."""
        if self.latent_dim == 1:
            return PiecewiseLinearPath(self.nodes[:, 0], values)
        return PiecewiseLinearSurface(values.reshape(self.size + 1, self.size + 1, -1))

    def compute_lipschitz_constant(self, values: np.ndarray) -> float:
        """Return the largest spectral norm of the Jacobian on any simplex."""
        shape = self.latent_dim, len(self.simplices), -1
        jacobians = (self._jacobian_matrix @ values).reshape(shape)
        gram_matrices = np.einsum("acd,bcd->cab", jacobians, jacobians)
        return float(np.sqrt(np.linalg.eigvalsh(gram_matrices).max()))

    def solve_plan(self, values: np.ndarray, points: np.ndarray, weights: np.ndarray) -> coo_array:
        """Return the optimal plan from the simplices to `points`."""
        means, variances = self._compute_moments(values)
        costs = np.sqrt(cdist(means, points, "sqeuclidean") + variances[:, None])
        return solve_uniform_source_plan(costs, weights)

    def compute_plan_distances(
        self, values: np.ndarray, points: np.ndarray, plan: coo_array
    ) -> np.ndarray:
        """Return the root mean square distance of each entry of `plan`."""
        means, variances = self._compute_moments(values)
        return np.sqrt(((means[plan.row] - points[plan.col]) ** 2).sum(1) + variances[plan.row])

    def optimize_values(
        self,
        values: np.ndarray,
        points: np.ndarray,
        weights: np.ndarray,
        lipschitz_constant: float,
        plan: coo_array,
        round_count: int,
        update_plan: bool = True,
    ) -> tuple[np.ndarray, coo_array]:
        """Alternate updates of `plan` and `values`. The result satisfies `lipschitz_constant`.

        Each update of `values` majorizes the distances by a quadratic and takes ADMM steps on it
        under the Lipschitz constraint. The last updates increase the ADMM penalty, so that the
        final rescaling onto the constraint barely changes the cost.
        """
        corner_count, centroid_matrix = self.latent_dim + 1, self.centroid_matrix
        adjoint = self._jacobian_matrix.T.tocsr()
        laplacian = adjoint @ self._jacobian_matrix
        projected = self._project_jacobians(self._jacobian_matrix @ values, lipschitz_constant)
        multipliers = np.zeros_like(projected)
        penalty_factors = np.append(np.ones(2 * round_count), np.geomspace(2, 1e4, 8))
        smoothings = np.append(np.geomspace(0.3, 0.01, 2 * round_count), np.full(8, 0.01))
        for step, (factor, smoothing) in enumerate(zip(penalty_factors, smoothings, strict=True)):
            if update_plan and step % 2 == 0 and 0 < step <= 2 * round_count:
                plan = self.solve_plan(values, points, weights)
            distances = self.compute_plan_distances(values, points, plan)
            cost = plan.data @ distances + 1e-12
            entries = len(self.simplices) * plan.data / np.hypot(distances, smoothing * cost)
            coefficients = csr_array((entries, (plan.row, plan.col)), shape=plan.shape)
            totals = coefficients.sum(1)
            node_totals = self._corner_matrix.T @ np.tile(totals, corner_count)
            centroid_term = corner_count * centroid_matrix.T @ diags_array(totals) @ centroid_matrix
            hessian = (diags_array(node_totals) / corner_count + centroid_term) / (corner_count + 1)
            rho = _ADMM_PENALTY * factor * min(cost / lipschitz_constant, 0.3) / lipschitz_constant
            rho = min(rho, 1e11 * totals.mean() / self.size**2)  # Above it the system is singular.
            solve = splu((hessian + rho * laplacian).tocsc(), permc_spec="MMD_AT_PLUS_A").solve
            linear_term = centroid_matrix.T @ (coefficients @ points)
            for _ in range(_ADMM_STEPS_PER_FACTORIZATION):
                values = solve(linear_term + adjoint @ (rho * projected - multipliers))
                jacobians = self._jacobian_matrix @ values
                overrelaxed = 1.6 * jacobians - 0.6 * projected + multipliers / rho
                projected = self._project_jacobians(overrelaxed, lipschitz_constant)
                multipliers = rho * (overrelaxed - projected)
        center, actual_constant = values.mean(0), self.compute_lipschitz_constant(values)
        shrinkage = lipschitz_constant / max(actual_constant, lipschitz_constant)
        return center + (values - center) * shrinkage, plan

    def _build_selection_matrix(self, node_indices: np.ndarray) -> csr_array:
        entries = np.ones(node_indices.size), (np.arange(node_indices.size), node_indices.ravel())
        return csr_array(entries, shape=(node_indices.size, len(self.nodes)))

    def _compute_moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and total variance of the generator on each simplex."""
        means, corner_count = self.centroid_matrix @ values, self.latent_dim + 1
        squares = ((values[self.simplices] - means[:, None]) ** 2).sum((1, 2))
        return means, squares / (corner_count * (corner_count + 1))

    def _project_jacobians(self, jacobians: np.ndarray, max_norm: float) -> np.ndarray:
        """Return the nearest Jacobians with no singular value above `max_norm`."""
        if self.latent_dim == 1:
            norms = np.linalg.norm(jacobians, axis=1, keepdims=True)
            return jacobians * (max_norm / norms.clip(min=max_norm))
        # The Gram matrix of the columns a and b has the eigenvalues half_trace ± half_gap.
        a, b = np.split(jacobians, 2)
        aa, bb, ab = (np.einsum("cd,cd->c", x, y) for x, y in ((a, a), (b, b), (a, b)))
        half_trace, half_gap = (aa + bb) / 2, np.hypot((aa - bb) / 2, ab)
        major_scale = max_norm / np.sqrt((half_trace + half_gap).clip(min=max_norm**2))
        minor_scale = max_norm / np.sqrt((half_trace - half_gap).clip(min=max_norm**2))
        mean_scale = (major_scale + minor_scale) / 2
        anisotropy = (major_scale - minor_scale) / (2 * half_gap).clip(min=1e-300)
        diagonal, off_diagonal = anisotropy * (aa - bb) / 2, (anisotropy * ab)[:, None]
        projected_a = (mean_scale + diagonal)[:, None] * a + off_diagonal * b
        projected_b = (mean_scale - diagonal)[:, None] * b + off_diagonal * a
        return np.vstack([projected_a, projected_b])


def solve_uniform_source_plan(costs: np.ndarray, weights: np.ndarray) -> coo_array:
    """Return the optimal plan from equal masses on the rows of `costs` to column `weights`."""
    masses = np.full(len(costs), 1 / len(costs))
    return coo_array(solve_transport_plan(costs / costs.max(), masses, weights))
