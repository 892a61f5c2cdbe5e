"""The floating-point precision of computations and parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import equinox as eqx
import jax
import numpy as np


@contextmanager
def use_precision(dtype: Any) -> Iterator[None]:
    """Compute in `dtype` in the current thread, with full-precision matrix products on a GPU."""
    with jax.enable_x64(dtype == np.float64), jax.default_matmul_precision("highest"):
        yield


def cast_module(module: Any, dtype: type) -> Any:
    """Return `module` with its floating-point arrays cast to `dtype` and placed on the device."""

    def cast_leaf(leaf: Any) -> Any:
        return jax.device_put(np.asarray(leaf, dtype)) if eqx.is_inexact_array(leaf) else leaf

    return jax.tree.map(cast_leaf, module)
