"""A fully connected critic, with optional Fourier features that resolve fine detail."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.nn import InitBatch, apply_mlp, init_layers


class DenseCritic(eqx.Module):
    """A network on [x, sin Ωx, cos Ωx], where the matrix Ω is fixed and may have no rows."""

    frequencies: Array
    layers: tuple[Array, ...]
    activation: str = eqx.field(static=True)

    def __call__(self, row: Array) -> Array:
        features = append_fourier_features(self.frequencies, row)
        return apply_mlp(self.layers, features, self.activation)


def append_fourier_features(frequencies: Array, row: Array) -> Array:
    """Return [x, sin Ωx, cos Ωx] for the `row` x. The `frequencies` Ω are not trained."""
    if not len(frequencies):
        return row
    phases = row @ jax.lax.stop_gradient(frequencies).T
    return jnp.concatenate([row, jnp.sin(phases), jnp.cos(phases)])


def init_frequencies(count: int, input_size: int, scale: float, rng: np.random.Generator) -> Any:
    """Return `count` normal Fourier frequencies, with std `scale` / √`input_size`."""
    return rng.normal(0, scale / input_size**0.5, (count, input_size))


def build_dense_critic(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    hidden_sizes: Sequence[int] = (64, 64, 64),
    activation: str = "silu",
    frequency_count: int = 32,
    frequency_scale: float = 4.0,
    output_size: int = 1,
    scale: float = 1.0,
    bias_std: float = 0.0,
) -> DenseCritic:
    input_size = init_batch.dim + init_batch.context_size
    frequencies = init_frequencies(frequency_count, input_size, frequency_scale, rng)
    sizes = [input_size + 2 * frequency_count, *hidden_sizes, output_size]
    return DenseCritic(frequencies, init_layers(sizes, rng, scale, bias_std), activation)
