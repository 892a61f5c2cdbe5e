"""A potential that depends arbitrarily on the context, and is convex for each value of it."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Potential
from brenier.generators.convex import STRONG_CONVEXITY
from brenier.nn import InitBatch, NetworkBuilder, apply_mlp, init_layers

EMBEDDING_SIZE = 8
MAX_FULL_MATRIX_DIM = 16
OUTPUT_SCALE = 0.1  # Reduces the effective learning rate, which is tuned for the inner potential.


class ConditionalPotential(Potential):
    """ψ(u, c) = `inner`(A u + t, h) + b·u, where a network of c outputs A, t, b and an embedding h.

    b translates the data, A scales it, and t and h change its shape. Above `MAX_FULL_MATRIX_DIM`,
    A is diagonal.
    """

    convex: ClassVar[bool] = True

    inner: Potential
    layers: tuple[Array, ...]

    @property
    def name(self) -> str:
        return self.inner.name

    def __call__(self, point: Array, context: Array) -> Array:
        return self.evaluate_batch(point[:, None], context[:, None])[0]

    def evaluate_batch(self, points: Array, context: Array) -> Array:
        dim = len(points)
        outputs = OUTPUT_SCALE * jax.vmap(lambda c: apply_mlp(self.layers, c, "silu"), 1, 1)(
            context
        )
        boundaries = np.cumsum([dim, dim, dim, EMBEDDING_SIZE])
        linear_term, shift, log_gain, embedding, shear = jnp.split(outputs, boundaries)
        sheared = points
        if len(shear):
            sheared = points + (shear.reshape(dim, *points.shape) * points).sum(axis=1) / dim
        convex_term = STRONG_CONVEXITY * points**2 / 20  # A may be singular.
        inner = self.inner.evaluate_batch(jnp.exp(log_gain) * sheared + shift, embedding)
        return inner + (linear_term * points + convex_term).sum(axis=0)


def make_conditional(inner: NetworkBuilder, hidden_size: int = 32) -> NetworkBuilder:
    """Return a builder that makes the potential of `inner` conditional if `context_size` > 0."""

    def build_potential(init_batch: InitBatch, rng: np.random.Generator) -> Any:
        if not init_batch.context_size:
            return inner(init_batch, rng)
        dim = init_batch.dim
        output_size = 3 * dim + EMBEDDING_SIZE + dim * dim * (1 < dim <= MAX_FULL_MATRIX_DIM)
        sizes = [init_batch.context_size, hidden_size, hidden_size, output_size]
        layers = init_layers(sizes, rng, scale=1.5, bias_std=0.3)
        potential = inner(init_batch._replace(context_size=EMBEDDING_SIZE), rng)
        return ConditionalPotential(potential, (*layers[:-1], 0.1 * layers[-1]))

    return build_potential
