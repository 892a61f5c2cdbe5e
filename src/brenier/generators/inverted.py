"""A potential that is stored as its convex conjugate, whose gradient maps data to the source."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Direction, Potential, compute_value_grad_and_hessian
from brenier.generators.conjugate import solve_conjugate
from brenier.generators.linalg import solve_and_logdet
from brenier.nn import InitBatch, NetworkBuilder, stop_parameter_gradients

MAX_ITERATIONS = 200


class InvertedPotential(Potential):
    """ψ(u) = max over v of u·v − `conjugate`(v), so that ∇ψ is the inverse of ∇`conjugate`.

    The inverse map and the density are closed forms in `conjugate`. The value and the map each
    solve for v, and are differentiated implicitly: the map once, and the value three times.
    """

    convex: ClassVar[bool] = True
    direction: ClassVar[Direction] = Direction.DATA_TO_SOURCE

    conjugate: Potential

    @property
    def name(self) -> str:
        return self.conjugate.name

    def __call__(self, point: Array, context: Array) -> Array:
        return self.evaluate_batch(point[:, None], context[:, None])[0]

    def evaluate_batch(self, points: Array, context: Array) -> Array:
        solutions = self.apply_map(points.T, context.T).T
        return (points * solutions).sum(axis=0) - self.conjugate.evaluate_batch(solutions, context)

    def apply_map(self, rows: Array, context: Array) -> Array:
        targets = jax.lax.stop_gradient(rows)
        solutions = solve_conjugate(
            stop_parameter_gradients(self.conjugate),
            targets,
            jax.lax.stop_gradient(context),
            targets,
            tolerance=jnp.finfo(rows.dtype).eps ** 0.6 * (1 + jnp.abs(targets).mean(axis=1)),
            max_iterations=MAX_ITERATIONS,
        ).points
        images, hessians = self.compute_inverse_and_hessians(solutions, context)
        return solutions + compute_implicit_tangent(hessians, rows - images)

    def compute_inverse_and_hessians(self, rows: Array, context: Array) -> tuple[Array, Array]:
        """Return the source points (n, dim) of data `rows`, and that map's Jacobians there."""
        _, gradients, hessians = compute_value_grad_and_hessian(self.conjugate, rows.T, context.T)
        return gradients.T, hessians


def compute_implicit_tangent(hessians: Array, residuals: Array) -> Array:
    """Return zeros (n, dim) whose derivative is `hessians`⁻¹ times that of `residuals`."""
    identity = jnp.broadcast_to(
        jnp.eye(len(hessians), dtype=hessians.dtype)[..., None], hessians.shape
    )
    inverses = solve_and_logdet(jax.lax.stop_gradient(hessians), identity)[0]
    return (inverses * (residuals - jax.lax.stop_gradient(residuals)).T).sum(axis=1).T


def make_inverted(inner: NetworkBuilder) -> NetworkBuilder:
    """Return a builder whose convex potential, that of `inner`, maps the data to the source."""

    def build_potential(init_batch: InitBatch, rng: np.random.Generator) -> Any:
        swapped = init_batch._replace(source=init_batch.data, data=init_batch.source)
        return InvertedPotential(inner(swapped, rng))

    return build_potential
