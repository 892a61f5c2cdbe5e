"""Standard generators: a quadratic, an input-convex network and a multilayer perceptron."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Potential, UnconstrainedGenerator
from brenier.generators.convex import STRONG_CONVEXITY
from brenier.nn import InitBatch, apply_affine, apply_mlp, init_layer, init_layers


class QuadraticPotential(Potential):
    """ψ(u) = ½|`root` u|² + `shift`·u, whose gradient is an affine map."""

    convex: ClassVar[bool] = True
    name: ClassVar[str] = "quadratic"

    root: Array
    shift: Array

    def __call__(self, point: Array, context: Array) -> Array:
        return ((self.root @ point) ** 2 / 2 + self.shift * point).sum()


class ICNN(Potential):
    """The input-convex network of Amos et al. (2017) with softplus units, plus a quadratic."""

    convex: ClassVar[bool] = True
    name: ClassVar[str] = "icnn"

    root: Array
    input_layers: tuple[Array, ...]
    log_hidden_weights: tuple[Array, ...]

    def __call__(self, point: Array, context: Array) -> Array:
        x = jnp.concatenate([point, context])
        z = apply_affine(self.input_layers[0], x)
        for layer, log_weights in zip(self.input_layers[1:], self.log_hidden_weights, strict=True):
            z = apply_affine(layer, x) + jax.nn.softplus(z) @ jnp.exp(log_weights).T
        return z[0] + ((point @ self.root.T) ** 2 + STRONG_CONVEXITY * point**2).sum() / 2


def build_icnn(
    init_batch: InitBatch, rng: np.random.Generator, *, hidden_size: int = 64, depth: int = 3
) -> ICNN:
    input_size, sizes = init_batch.dim + init_batch.context_size, [hidden_size] * depth + [1]
    arrays: dict[str, Any] = {
        "root": 0.7 * np.eye(init_batch.dim),
        "input_layers": tuple(
            init_layer(input_size, size, rng, 2 * (size > 1), bias_std=1) for size in sizes
        ),
        "log_hidden_weights": tuple(
            rng.normal(-np.log(hidden_size), 0.5, (size, hidden_size)) for size in sizes[1:]
        ),
    }
    return ICNN(**arrays)


class MLPGenerator(UnconstrainedGenerator):
    """A multilayer perceptron from latent noise to rows, ending in a tanh if `bounded`."""

    name: ClassVar[str] = "free"

    layers: tuple[Array, ...]
    latent_dim: int = eqx.field(static=True)
    activation: str = eqx.field(static=True, default="leaky_relu")
    bounded: bool = eqx.field(static=True, default=False)

    def __call__(self, point: Array, context: Array) -> Array:
        row = apply_mlp(self.layers, jnp.concatenate([point, context]), self.activation)
        return jnp.tanh(row) if self.bounded else row


def build_vanilla_generator(init_batch: InitBatch, rng: np.random.Generator) -> MLPGenerator:
    """Build the paper's baseline generator for images."""
    latent_dim = init_batch.source.shape[1]
    sizes = [latent_dim + init_batch.context_size, 128, 256, 512, 1024, init_batch.dim]
    return MLPGenerator(init_layers(sizes, rng), latent_dim, bounded=True)


def build_mlp_generator(
    init_batch: InitBatch, rng: np.random.Generator, *, hidden_size: int = 64, depth: int = 3
) -> MLPGenerator:
    """Build a generator with `depth` hidden layers of `hidden_size` leaky ReLU units."""
    latent_dim = init_batch.source.shape[1]
    sizes = [latent_dim + init_batch.context_size, *[hidden_size] * depth, init_batch.dim]
    return MLPGenerator(init_layers(sizes, rng, scale=1.2, bias_std=0.2), latent_dim)
