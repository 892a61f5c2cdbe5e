"""A convolutional critic for images."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.errors import BrenierError
from brenier.nn import ACTIVATIONS, InitBatch, apply_convolution, apply_mlp, init_layer, init_layers

MAX_FINAL_FEATURE_MAP_SIDE = 4
MAX_CHANNEL_COUNT = 128


class ConvCritic(eqx.Module):
    """Strided convolutions down to about 4 × 4, then dense layers."""

    kernels: tuple[Array, ...]
    layers: tuple[Array, ...]
    size: tuple[int, int, int] = eqx.field(static=True)
    strides: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, row: Array) -> Array:
        return apply_mlp(self.layers[-1:], self.compute_features(row), "leaky_relu")

    def compute_features(self, row: Array) -> Array:
        """Return the activations of the last hidden layer."""
        x, activation = row[: np.prod(self.size)].reshape(self.size), ACTIVATIONS["leaky_relu"]
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            x = activation(apply_convolution(kernel, x, stride))
        return activation(apply_mlp(self.layers[:-1], jnp.ravel(x), "leaky_relu"))


def build_conv_critic(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    channel_count: int = 32,
    first_stride: int = 4,
    hidden_sizes: Sequence[int] = (128,),
    output_size: int = 1,
) -> ConvCritic:
    """Build a critic whose first layer has `channel_count` channels.

    Each later convolution halves the height and width and doubles the channel count.
    """
    if init_batch.image_spec is None:
        raise BrenierError("critic='conv' needs images; choose another critic for a table.")
    height, width, input_channels = init_batch.image_spec.size
    kernels: list = []
    strides: list[int] = []
    while not kernels or max(height, width) > MAX_FINAL_FEATURE_MAP_SIDE:
        stride = first_stride if not kernels and min(height, width) >= 24 else 2
        strides.append(stride)
        kernels.append(init_layer(4 * stride**2 * input_channels, channel_count, rng, scale=1.3))
        height, width = -(-height // stride), -(-width // stride)
        input_channels, channel_count = channel_count, min(2 * channel_count, MAX_CHANNEL_COUNT)
    sizes = [height * width * input_channels, *hidden_sizes, output_size]
    layers = init_layers(sizes, rng, scale=1.2)
    return ConvCritic(tuple(kernels), layers, init_batch.image_spec.size, tuple(strides))
