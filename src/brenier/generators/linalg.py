"""Batched solves and determinants of positive definite matrices, with the batch axis last."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

# Up to these sizes, Gauss-Jordan elimination is unrolled, or is one loop over all the matrices.
# Both are faster than a LAPACK call per matrix.
MAX_UNROLLED_SIZE, MAX_ELIMINATION_SIZE = 4, 24


def solve_and_logdet(matrices: Array, right_hand_sides: Array) -> tuple[Array, Array]:
    """Return A⁻¹B and ln det A for `matrices` A (d, d, n) and `right_hand_sides` B (d, m, n).

    The log-determinant is NaN unless the matrix is positive definite.
    """
    size = len(matrices)
    if size > MAX_ELIMINATION_SIZE:
        factors = jnp.linalg.cholesky(jnp.moveaxis(matrices, 2, 0))
        solutions = cho_solve((factors, True), jnp.moveaxis(right_hand_sides, 2, 0))
        logdets = 2 * jnp.log(jnp.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        return jnp.moveaxis(solutions, 0, 2), logdets

    def eliminate_column(system: Array, _: None) -> tuple[Array, Array]:
        """Eliminate the first column with the first row, then rotate both to the end."""
        pivot_row = system[0] / system[0, 0]
        reduced = jnp.concatenate([system[1:] - system[1:, :1] * pivot_row, pivot_row[None]])
        return jnp.roll(reduced, -1, axis=1), system[0, 0]

    system = jnp.concatenate([matrices, right_hand_sides], axis=1)
    unroll = size <= MAX_UNROLLED_SIZE
    system, pivots = jax.lax.scan(eliminate_column, system, length=size, unroll=unroll)
    return system[:, :-size], jnp.log(pivots).sum(axis=0)


def compute_logdet(matrices: Array) -> Array:
    return solve_and_logdet(matrices, matrices[:, :0])[1]
