"""The interfaces of a preprocessor's steps.

A step computes in the namespace of its input. JAX arrays make it traceable. NumPy arrays run the
same code on the host in float64 and compile nothing, which keeps small fits and commands fast.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

type Tensor = Any
"""A NumPy array, a JAX array or a JAX tracer."""


class Step(eqx.Module):
    """A map of rows `(n, d)` toward network coordinates, given their context `(n, k)`."""

    @abstractmethod
    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mapped rows, and each row's log absolute Jacobian determinant."""

    @abstractmethod
    def inverse(self, y: Tensor, context: Tensor) -> Tensor: ...

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        return self.forward_and_log_det(x, context)[0]

    def is_in_domain(self, x: Tensor, context: Tensor) -> Tensor:
        """Return which rows satisfy the step's declared bounds and exact constraints."""
        return get_namespace(x).ones(len(x), dtype=bool)

    def describe(self) -> dict[str, list[int]]:
        """Return, by label, the indices of the columns that a model's summary lists."""
        return {}

    def is_well_formed(self, input_dim: int, context_size: int) -> bool:
        """Return whether the shapes read from a file are consistent, without evaluating."""
        return True


class Transform(Step):
    """A bijection from its domain onto all rows of its output dimension."""


class LossyStep(Step):
    """A step that is no bijection. By default it is the identity, except on samples and batches."""

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        return x, get_namespace(x).zeros(len(x))

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        return y

    def dequantize(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return training rows with noise that spreads each value over its bin."""
        return x

    def quantize(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return sampled rows as the data records them, and which of them to reject."""
        return x, np.zeros(len(x), bool)


class ScalarTransform(eqx.Module):
    """An increasing bijection of the real line, applied to each element."""

    @abstractmethod
    def forward_and_log_det(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mapped values and the logarithms of the derivatives."""

    @abstractmethod
    def inverse(self, y: Tensor) -> Tensor: ...


def get_namespace(x: Tensor) -> Any:
    return jnp if isinstance(x, jax.Array) else np


def replace_columns(x: Tensor, columns: Mapping[int, Tensor]) -> Tensor:
    """Return a floating-point copy of `x` with the given columns, by index."""
    if isinstance(x, jax.Array):
        return jnp.stack([columns.get(j, x[:, j]) for j in range(x.shape[1])], axis=1)
    result = np.array(x, np.float64, order="F")
    for index, values in columns.items():
        result[:, index] = values
    return result
