"""Penalties that encourage, and cannot guarantee, a convex potential."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from brenier.errors import require_count, require_positive
from brenier.generators.base import Potential
from brenier.generators.convexity import compute_curvature, compute_lowest_eigenpair
from brenier.nn import stop_parameter_gradients


class Penalty(eqx.Module):
    """`gamma` times a measure of how far the potential is from `kappa`-strongly convex.

    The measure is a mean over `pairs` pairs of newly sampled source points.
    """

    gamma: float
    kappa: float
    pairs: int

    def __check_init__(self) -> None:
        require_positive("gamma", self.gamma, allow_zero=True)
        require_positive("kappa", self.kappa, allow_zero=True)
        require_count("pairs", self.pairs, maximum=2**16)

    def __call__(self, potential: Potential, points: Array, context: Array) -> Array:
        """Return the measure, without the factor `gamma`, on `2 * pairs` points."""
        raise NotImplementedError


class Midpoint(Penalty):
    """The paper's equation (24): the mean of ReLU(φ(m) − (φ(u) + φ(u′))/2 + κ|u − u′|²/8).

    m is the midpoint of u and u′. The Jensen gap depends on the Hessian's trace, not on its
    lowest eigenvalue, so a zero penalty does not imply convexity.
    """

    gamma: float = 0.1
    kappa: float = 0.1
    pairs: int = 20

    def __call__(self, potential: Potential, points: Array, context: Array) -> Array:
        a, b = jnp.split(points, 2)
        triples = jnp.concatenate([a, b, (a + b) / 2])
        values = jax.vmap(potential)(triples, jnp.tile(context[: len(a)], (3, 1))).reshape(3, -1)
        gap = values[2] - (values[0] + values[1]) / 2
        return jax.nn.relu(gap + self.kappa / 8 * ((a - b) ** 2).sum(axis=1)).mean()


class Curvature(Penalty):
    """The mean of ReLU(κ − λ) over the points, where λ is the Hessian's lowest eigenvalue."""

    gamma: float = 1.0
    kappa: float = 0.1
    pairs: int = 32

    def __call__(self, potential: Potential, points: Array, context: Array) -> Array:
        def compute_eigenvalue(point: Array, context: Array, initial_vector: Array) -> Array:
            direction = compute_lowest_eigenpair(
                stop_parameter_gradients(potential), point, context, initial_vector, max_restarts=1
            )[1]
            return compute_curvature(potential, point, context, direction)

        initial_vectors = points - jnp.roll(points, 1, axis=0)
        eigenvalues = jax.vmap(compute_eigenvalue)(points, context, initial_vectors)
        return jax.nn.relu(self.kappa - eigenvalues).mean()
