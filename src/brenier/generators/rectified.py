"""The paper's potentials: fully connected networks of rectified cubic or quadratic units."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Potential
from brenier.nn import InitBatch, apply_mlp, init_layers

EXPONENTS = {"requ": 2, "recu": 3}
SCALING_ROW_COUNT = 512


class RectifiedPotential(Potential):
    """A network of ReCU, max(x, 0)³, or ReQU, max(x, 0)², units. It need not be convex."""

    layers: tuple[Array, ...]
    activation: str = eqx.field(static=True)

    @property
    def name(self) -> str:
        return self.activation

    def __call__(self, point: Array, context: Array) -> Array:
        return apply_mlp(self.layers, jnp.concatenate([point, context]), self.activation)[0]


def build_rectified_potential(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    activation: str = "recu",
    hidden_sizes: Sequence[int] = (16, 32, 64, 32),
    preactivation_mean: float = 0.3,
    preactivation_std: float = 0.15,
    ridge: float | None = 1e-3,
) -> RectifiedPotential:
    """Initialize each unit to `preactivation_mean` and `preactivation_std` over the source rows.

    Four cubic layers form a polynomial of degree 81, which vanishes or overflows under standard
    initializations. Unless `ridge` is None, the last layer is then a ridge regression on the convex
    quadratic whose gradient matches the data's mean and total variance.
    """
    source, data = init_batch.source, init_batch.data
    layers = init_layers([source.shape[1] + init_batch.context_size, *hidden_sizes, 1], rng)
    moments = [(preactivation_mean, preactivation_std)] * len(hidden_sizes)
    x = _calibrate_hidden_layers(layers, init_batch, activation, moments)
    if ridge is not None:
        centered = source - source.mean(axis=0)
        curvature = np.sqrt(data.var(axis=0).sum() / centered.var(axis=0).sum())
        quadratic = curvature * (centered**2).sum(axis=1) / 2 + centered @ data.mean(axis=0)
        x -= x.mean(axis=0)
        gram = x.T @ x
        regularized = gram + ridge * np.trace(gram) * np.eye(len(gram))
        layers[-1][0, :-1] = np.linalg.solve(regularized, x.T @ quadratic)
    return RectifiedPotential(layers, activation)


def build_rectified_image_potential(
    init_batch: InitBatch,
    rng: np.random.Generator,
    *,
    activation: str = "recu",
    hidden_sizes: Sequence[int] = (1050, 1096, 512, 128),
    first_moments: tuple[float, float] = (0.0, 0.15),
    later_moments: tuple[float, float] = (0.32, 0.04),
) -> RectifiedPotential:
    """Initialize a wide potential whose gradient has roughly the covariance of the data.

    The gradient is a combination of the first layer's weight vectors, so those are drawn with the
    data's covariance. `first_moments` and `later_moments` are the (mean, std) of the preactivations
    in the first and the other hidden layers. A small std makes a layer nearly linear; otherwise it
    multiplies the whole gradient by a random factor, which varies an image's contrast.
    """
    data, dim = init_batch.data - init_batch.data.mean(axis=0), init_batch.dim
    layers = init_layers([dim + init_batch.context_size, *hidden_sizes, 1], rng)
    coefficients = rng.standard_normal((hidden_sizes[0], len(data)), np.float32)
    layers[0][:, :dim] = coefficients @ data / np.linalg.norm(data)
    moments = [first_moments] + [later_moments] * (len(hidden_sizes) - 1)
    _calibrate_hidden_layers(layers, init_batch, activation, moments)
    source: Any = init_batch.source[:SCALING_ROW_COUNT]
    context: Any = np.zeros((len(source), init_batch.context_size), np.float32)
    generated = _apply_map(RectifiedPotential(layers, activation), source, context)
    layers[-1][:] *= data.std() / np.sqrt(np.var(np.asarray(generated), axis=0).mean())
    return RectifiedPotential(layers, activation)


_apply_map = eqx.filter_jit(RectifiedPotential.apply_map)


def _calibrate_hidden_layers(
    layers: tuple[Any, ...],
    init_batch: InitBatch,
    activation: str,
    moments: list[tuple[float, float]],
) -> np.ndarray:
    """Set each hidden layer's preactivation (mean, std) in place; return the last activations."""
    x = np.pad(init_batch.source.astype(np.float64), ((0, 0), (0, init_batch.context_size)))
    for layer, (mean, std) in zip(layers[:-1], moments, strict=True):
        preactivations = x @ layer[:, :-1].T
        scale = std / preactivations.std(axis=0)
        layer[:, :-1] *= scale[:, None]
        layer[:, -1] = mean - scale * preactivations.mean(axis=0)
        x = np.maximum(scale * preactivations + layer[:, -1], 0) ** EXPONENTS[activation]
    return x
