"""A critic of gated linear units, whose products represent a smooth log-density ratio well."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.critics.dense import append_fourier_features, init_frequencies
from brenier.nn import InitBatch, apply_affine, init_layer


class GatedCritic(eqx.Module):
    """Residual units a · b / √(1 + b²), for affine a and b, on [x, sin Ωx, cos Ωx]; Ω is fixed."""

    frequencies: Array
    layers: tuple[Array, ...]

    def __call__(self, row: Array) -> Array:
        x = append_fourier_features(self.frequencies, row)
        for index, layer in enumerate(self.layers[:-1]):
            a, b = jnp.split(apply_affine(layer, x), 2)
            gated = a * b * jax.lax.rsqrt(1 + b * b)
            x = x + gated if index else gated
        return apply_affine(self.layers[-1], x)


def build_gated_critic(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    hidden_size: int = 48,
    depth: int = 3,
    frequency_count: int = 32,
    frequency_scale: float = 4.0,
) -> GatedCritic:
    input_size = init_batch.dim + init_batch.context_size
    frequencies = init_frequencies(frequency_count, input_size, frequency_scale, rng)
    sizes = [input_size + 2 * frequency_count, *[hidden_size] * (depth - 1)]
    layers: Any = [init_layer(size, 2 * hidden_size, rng) for size in sizes]
    layers.append(init_layer(hidden_size, 1, rng, scale=0.1))
    return GatedCritic(frequencies, tuple(layers))
