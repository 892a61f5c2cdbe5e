"""Searches for negative curvature, by the lowest eigenvalue of a potential's Hessian."""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Potential

KRYLOV_DIM = 48  # The Lanczos step count. Up to this dimension the full Hessian is formed instead.
MAX_LANCZOS_RESTARTS = 20
SEARCH_START_COUNT = 32
SEARCH_STEP_COUNT = 40
MAX_FULL_SEARCH_DIM = 512  # Above this the search has 1/8 of the starts and 1/4 of the steps.


@dataclass(frozen=True)
class ConvexityResult:
    """The result of a convexity check.

    Attributes:
        guaranteed: whether the potential is convex by construction.
        min_eigenvalue: the lowest Hessian eigenvalue found, after a search from the worst points.
        negative_share: the fraction of the checked source points with a negative eigenvalue.
        worst_point: the location of `min_eigenvalue`.
    """

    guaranteed: bool
    min_eigenvalue: float
    negative_share: float
    worst_point: tuple[float, ...]

    @property
    def passed(self) -> bool:
        """Whether convexity is guaranteed, or no negative curvature was found."""
        return self.guaranteed or self.min_eigenvalue > 0


def compute_curvature(
    potential: Potential, point: Array, context: Array, direction: Array
) -> Array:
    """Return the second derivative along `direction`."""
    hvp = jax.jvp(lambda u: jax.grad(potential)(u, context), (point,), (direction,))[1]
    return (hvp * direction).sum()


def compute_lowest_eigenpair(
    potential: Potential,
    point: Array,
    context: Array,
    initial_vector: Array,
    max_restarts: int = MAX_LANCZOS_RESTARTS,
) -> tuple[Array, Array]:
    """Return the Hessian's lowest eigenvalue at `point`, and its unit eigenvector.

    Above `KRYLOV_DIM` dimensions, Lanczos runs from `initial_vector` and restarts until the
    residual is 1e-3 of the spectral radius. Its estimate is never below the true eigenvalue.
    """
    if len(point) <= KRYLOV_DIM:
        values, vectors = jnp.linalg.eigh(jax.hessian(potential)(point, context))
        return values[0], vectors[:, 0]
    apply_hessian = jax.linearize(lambda u: jax.grad(potential)(u, context), point)[1]

    def extend_basis(i: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        basis, hvps, vector = state
        for _ in range(2):  # The second orthogonalization removes the first one's rounding error.
            vector = vector - (basis @ vector) @ basis
            vector = vector / jnp.maximum(jnp.linalg.norm(vector), 1e-18)
        hvp = apply_hessian(vector)
        # If the Krylov subspace is invariant, the perturbation supplies a new direction.
        perturbation = jnp.sin((i + 1.0) * (1 + jnp.arange(len(point))) ** 1.5).astype(point.dtype)
        scale = jnp.finfo(point.dtype).eps * jnp.abs(hvp).max() + 1e-15
        return basis.at[i].set(vector), hvps.at[i].set(hvp), hvp + 10 * scale * perturbation

    def run_lanczos(state: tuple[Array, ...]) -> tuple[Array, ...]:
        _, vector, _, restart_count = state
        zeros = jnp.zeros((KRYLOV_DIM, len(point)), point.dtype)
        basis, hvps, _ = jax.lax.fori_loop(0, KRYLOV_DIM, extend_basis, (zeros, zeros, vector))
        values, vectors = jnp.linalg.eigh(basis @ hvps.T)
        vector = vectors[:, 0] @ basis
        residual = jnp.linalg.norm(vectors[:, 0] @ hvps - values[0] * vector)
        return values[0], vector, residual > 1e-3 * jnp.abs(values).max(), restart_count + 1

    state: Any = (jnp.zeros((), point.dtype), initial_vector, jnp.array(True), jnp.array(0))
    return jax.lax.while_loop(lambda s: s[2] & (s[3] < max_restarts), run_lanczos, state)[:2]


def check_convexity(
    potential: Potential,
    points: np.ndarray,
    context: np.ndarray,
    box: tuple[np.ndarray, np.ndarray],
) -> tuple[float, float, tuple[np.ndarray, np.ndarray]]:
    """Compute the lowest eigenvalue at `points`, then minimize it within `box` from the worst ones.

    Returns:
        The fraction of `points` with a negative eigenvalue, the lowest eigenvalue found, and the
        point and context at which it was found.
    """
    initial_vectors = np.random.default_rng(0).standard_normal(points.shape)
    negative_fraction, min_eigenvalue, point, row_index = _search_lowest_eigenvalue(
        potential, points, context, initial_vectors, box
    )
    location = np.asarray(point), context[int(row_index)]
    return float(negative_fraction), float(min_eigenvalue), location


@eqx.filter_jit
def _search_lowest_eigenvalue(
    potential: Potential, points: Any, contexts: Any, initial_vectors: Any, box: Any
) -> tuple[Array, ...]:
    values, vectors = jax.lax.map(
        lambda row: compute_lowest_eigenpair(potential, *row),
        (points, contexts, initial_vectors),
        batch_size=64,
    )
    is_reduced = points.shape[1] > MAX_FULL_SEARCH_DIM

    def minimize_eigenvalue(point: Array, context: Array, value: Array, vector: Array) -> Any:
        def take_step(_: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            point, value, vector, step_size = state
            gradient = jax.grad(compute_curvature, argnums=1)(potential, point, context, vector)
            step = step_size * (box[1] - box[0]) * gradient / (jnp.abs(gradient).max() + 1e-300)
            trial = jnp.clip(point - step, *box)
            eigenpair = compute_lowest_eigenpair(potential, trial, context, vector, 2)
            accepted = (trial, *eigenpair, 1.5 * step_size)
            rejected = (point, value, vector, step_size / 2)
            is_lower = eigenpair[0] < value
            return jax.tree.map(lambda a, b: jnp.where(is_lower, a, b), accepted, rejected)

        state = (point, value, vector, jnp.asarray(0.02, point.dtype))
        step_count = SEARCH_STEP_COUNT // (4 if is_reduced else 1)
        return jax.lax.fori_loop(0, step_count, take_step, state)[:2]

    indices = jnp.argsort(values)[: SEARCH_START_COUNT // (8 if is_reduced else 1)]
    minimizers, minima = jax.vmap(minimize_eigenvalue)(
        points[indices], contexts[indices], values[indices], vectors[indices]
    )
    return jnp.mean(values < 0), minima.min(), minimizers[minima.argmin()], indices[minima.argmin()]
