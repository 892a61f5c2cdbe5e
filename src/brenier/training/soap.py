"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each matrix's gradient covariances."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array


class _Moments(NamedTuple):
    """One parameter's state. A covariance and a basis are None for an axis left unrotated."""

    first: Array
    second: Array  # Stored in the rotated basis.
    covariances: tuple[Array | None, ...]
    bases: tuple[Array | None, ...]


def scale_by_soap(
    b1: float = 0.9, b2: float = 0.99, refresh_interval: int = 40, max_axis_size: int = 260
) -> optax.GradientTransformation:
    """Rotate matrix axes of at most `max_axis_size` entries. Other parameters get plain Adam.

    The bases are recomputed every `refresh_interval` steps.
    """

    def init_moments(parameter: Array) -> _Moments:
        is_matrix = parameter.ndim == 2
        sizes = [n if is_matrix and 1 < n <= max_axis_size else 0 for n in parameter.shape]
        return _Moments(
            jnp.zeros_like(parameter),
            jnp.zeros_like(parameter),
            tuple(jnp.zeros((n, n), parameter.dtype) if n else None for n in sizes),
            tuple(jnp.eye(n, dtype=parameter.dtype) if n else None for n in sizes),
        )

    def update_moments(gradient: Array, moments: _Moments) -> _Moments:
        covariances = tuple(
            None if c is None else b2 * c + jnp.tensordot(gradient, gradient, (1 - i, 1 - i))
            for i, c in enumerate(moments.covariances)
        )
        second = b2 * moments.second + (1 - b2) * _rotate_axes(gradient, moments.bases) ** 2
        return _Moments(
            b1 * moments.first + (1 - b1) * gradient, second, covariances, moments.bases
        )

    def update_state(gradients: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        count, moments = state[0] + 1, state[1]
        leaves, structure = jax.tree.flatten(gradients)
        moments = [update_moments(*pair) for pair in zip(leaves, moments, strict=True)]
        steps = []
        for m in moments:
            mean = _rotate_axes(m.first, m.bases) / (1 - b1**count)
            step = mean / (jnp.sqrt(m.second / (1 - b2**count)) + 1e-12)
            steps.append(_rotate_axes(step, tuple(b if b is None else b.T for b in m.bases)))
        is_refresh_step = (count % refresh_interval == 0) | (count == refresh_interval // 4)
        moments = jax.lax.cond(
            is_refresh_step, lambda: [_refresh_bases(m) for m in moments], lambda: moments
        )
        return jax.tree.unflatten(structure, steps), (count, moments)

    def init_state(params: Any) -> Any:
        return jnp.zeros((), jnp.int32), [init_moments(leaf) for leaf in jax.tree.leaves(params)]

    return optax.GradientTransformation(init_state, update_state)


def _rotate_axes(matrix: Array, bases: tuple[Array | None, ...]) -> Array:
    for axis, basis in enumerate(bases):
        if basis is not None:
            matrix = matrix @ basis if axis else basis.T @ matrix
    return matrix


def _refresh_bases(moments: _Moments) -> _Moments:
    """Recompute the bases, and transform the second moments to them."""
    bases = tuple(
        None if c is None else jax.lax.linalg.eigh(c, symmetrize_input=False)[0]
        for c in moments.covariances
    )
    squared_overlaps = tuple(
        None if a is None or b is None else (a.T @ b) ** 2
        for a, b in zip(moments.bases, bases, strict=True)
    )
    return _Moments(
        moments.first, _rotate_axes(moments.second, squared_overlaps), moments.covariances, bases
    )
