"""Dense and convolutional layers.

A layer is one matrix whose last column is the bias. Weights are sampled with NumPy, which avoids
compiling JAX's random number generator in each fit.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "leaky_relu": lambda x: jnp.where(x > 0, x, 0.2 * x),
    "silu": jax.nn.silu,
    "requ": lambda x: jax.nn.relu(x) ** 2,
    "recu": lambda x: jax.nn.relu(x) ** 3,
}


def apply_affine(layer: Array, x: Array) -> Array:
    if layer.size > 2**16:  # Slicing the bias off a large matrix costs more than extending x.
        return layer @ jnp.append(x, 1)
    return x @ layer[:, :-1].T + layer[:, -1]


def apply_mlp(layers: Sequence[Array], x: Array, activation: str) -> Array:
    """Apply a multilayer perceptron whose last layer is linear."""
    for layer in layers[:-1]:
        x = ACTIVATIONS[activation](apply_affine(layer, x))
    return apply_affine(layers[-1], x)


def apply_convolution(layer: Array, image: Array, stride: int) -> Array:
    """Convolve an `image` of shape (height, width, channels) with a kernel of side 2 * `stride`.

    This is a matrix product on patches: inside a loop on a CPU, the gradient of XLA's convolution
    took 40 times as long.
    """
    height, width = (-(-side // stride) + 1 for side in image.shape[:2])
    total_padding = (height * stride - image.shape[0], width * stride - image.shape[1], 0)
    start_padding = (stride // 2, stride // 2, 0)
    padded = jnp.pad(image, [(a, b - a) for a, b in zip(start_padding, total_padding, strict=True)])
    tiles = padded.reshape(height, stride, width, -1).swapaxes(1, 2).reshape(height, width, -1)
    quadrants = [tiles[:-1, :-1], tiles[:-1, 1:], tiles[1:, :-1], tiles[1:, 1:]]
    return jnp.concatenate(quadrants, axis=-1) @ layer[:, :-1].T + layer[:, -1]


def init_layer(
    input_size: int,
    output_size: int,
    rng: np.random.Generator,
    scale: float = 1,
    bias_std: float = 0,
) -> np.ndarray:
    """Sample normal weights of variance `scale`² / `input_size`, and normal biases."""
    weights = rng.normal(0, scale / input_size**0.5, (output_size, input_size))
    return np.column_stack([weights, rng.normal(0, bias_std, output_size)])


def init_layers(
    sizes: Sequence[int], rng: np.random.Generator, scale: float = 1, bias_std: float = 0
) -> tuple[Any, ...]:
    return tuple(init_layer(a, b, rng, scale, bias_std) for a, b in pairwise(sizes))


def stop_parameter_gradients(module: Any) -> Any:
    """Return `module` with `stop_gradient` applied to each of its arrays."""
    return jax.tree.map(lambda x: jax.lax.stop_gradient(x) if eqx.is_array(x) else x, module)
