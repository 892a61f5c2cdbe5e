"""The conjugate solver: for each row v, the point u that minimizes ψ(u) − u·v, so ∇ψ(u) = v.

Each iteration costs one evaluation per row. A row whose trial step fails the descent test keeps
its point and shortens the step while the other rows advance, so line searches do not block each
other and no row's objective increases.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from brenier.generators.base import (
    Potential,
    compute_value_and_grad,
    compute_value_grad_and_hessian,
)
from brenier.generators.linalg import solve_and_logdet


class Solution(NamedTuple):
    """The solved `points` (n, dim) and their accuracy.

    `residual` is the root mean square of ∇ψ(u) − v. `error` excludes the coordinates at an active
    bound of the box; without a box the two are equal.
    """

    points: Array
    residual: Array
    error: Array
    iteration_count: Array


class _SolverState(NamedTuple):
    """Each array has one column per data row. The histories are those of L-BFGS, newest first."""

    point: Array
    value: Array
    gradient: Array
    step: Array
    point_deltas: tuple[Array, ...]
    gradient_deltas: tuple[Array, ...]
    iteration_count: Array


def solve_conjugate(
    potential: Potential,
    targets: Array,
    context: Array,
    start: Array,
    *,
    tolerance: float | Array,
    max_iterations: int,
    memory: int | None = None,
    box: tuple[Array, Array] | None = None,
    step_tolerance: float | None = None,
    max_unconverged_fraction: float = 0.0,
) -> Solution:
    """Solve ∇ψ(u) = v for each row v of `targets`, from the initial points `start`.

    Args:
        tolerance: the `error` at which a row has converged; a number, or one per row.
        memory: the length of the L-BFGS history, or None for Newton's method.
        box: lower and upper bounds on the points.
        step_tolerance: if set, convergence also requires a next step of at most this size. Inside
            a narrow mode the potential is flat, so a small residual allows a large error in u.
        max_unconverged_fraction: the fraction of rows that may remain unconverged.
    """
    targets, context = targets.T, context.T
    box = None if box is None else (box[0][:, None], box[1][:, None])

    def clip_to_box(point: Array) -> Array:
        return point if box is None else jnp.clip(point, *box)

    def get_inactive_mask(point: Array, gradient: Array) -> Array:
        if box is None:
            return jnp.ones_like(point)
        is_active = ((point <= box[0]) & (gradient > 0)) | ((point >= box[1]) & (gradient < 0))
        return 1 - is_active.astype(point.dtype)

    def run_iteration(state: _SolverState) -> _SolverState:
        point = clip_to_box(state.point + state.step)
        point_delta = point - state.point
        if memory is None:
            value, gradient, hessian = compute_value_grad_and_hessian(potential, point, context)
        else:
            value, gradient = compute_value_and_grad(potential, point, context)
        magnitude = 1 + jnp.abs(value) + _dot_columns(abs(point), abs(targets))
        rounding_error = 32 * jnp.finfo(value.dtype).eps * magnitude
        value, gradient = value - _dot_columns(point, targets), gradient - targets

        mask = get_inactive_mask(point, gradient)
        point_deltas, gradient_deltas = state.point_deltas, state.gradient_deltas
        if memory is None:
            if box is not None:
                hessian = jnp.where(mask * mask[:, None], hessian, jnp.eye(len(mask))[..., None])
            step = -solve_and_logdet(hessian, (mask * gradient)[:, None])[0][:, 0]
        else:
            point_deltas = (point_delta, *point_deltas[:-1])
            gradient_deltas = (gradient - state.gradient, *gradient_deltas[:-1])
            step = -mask * _apply_inverse_hessian(point_deltas, gradient_deltas, mask * gradient)
        step = jnp.where(_dot_columns(step, gradient) < 0, step, -mask * gradient)
        # A Newton step is unbounded where the potential is nearly flat.
        trust_radius = 1 + _compute_rms(point)
        step *= jnp.minimum(1, trust_radius / (_compute_rms(step) + jnp.finfo(step.dtype).tiny))

        old_derivative = _dot_columns(state.gradient, point_delta)
        new_derivative = _dot_columns(gradient, point_delta)
        meets_armijo = value <= state.value + 1e-4 * old_derivative - rounding_error
        # Near the solution, rounding hides the change in value, but not that in the derivative.
        meets_approximate_wolfe = (value <= state.value + rounding_error) & (
            new_derivative <= -0.8 * old_derivative
        )
        is_accepted = (state.iteration_count == 0) | meets_armijo | meets_approximate_wolfe
        secant_root = jnp.nan_to_num(old_derivative / (old_derivative - new_derivative))
        return _SolverState(
            jnp.where(is_accepted, point, state.point),
            jnp.where(is_accepted, value, state.value),
            jnp.where(is_accepted, gradient, state.gradient),
            jnp.where(is_accepted, step, jnp.clip(secant_root, 0.1, 0.5) * state.step),
            point_deltas,
            gradient_deltas,
            state.iteration_count + 1,
        )

    def compute_errors(state: _SolverState) -> Array:
        return _compute_rms(get_inactive_mask(state.point, state.gradient) * state.gradient)

    def should_continue(state: _SolverState) -> Array:
        count = state.iteration_count
        is_unconverged = compute_errors(state) > tolerance
        if step_tolerance is not None:
            # L-BFGS has no curvature estimate until its second evaluation.
            is_unconverged |= (_compute_rms(state.step) > step_tolerance) | (count <= bool(memory))
        has_unconverged_rows = is_unconverged.mean() > max_unconverged_fraction
        return (count == 0) | (has_unconverged_rows & (count < max_iterations))

    zeros = jnp.zeros_like(start.T)
    history = (zeros,) * (memory or 0)
    state = _SolverState(
        clip_to_box(start.T), zeros[0], zeros, zeros, history, history, jnp.array(0)
    )
    state = jax.lax.while_loop(should_continue, run_iteration, state)
    residual = _compute_rms(state.gradient)
    return Solution(state.point.T, residual, compute_errors(state), state.iteration_count)


def _dot_columns(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=0)


def _compute_rms(x: Array) -> Array:
    return jnp.sqrt((x * x).mean(axis=0))


def _apply_inverse_hessian(
    point_deltas: tuple[Array, ...], gradient_deltas: tuple[Array, ...], vector: Array
) -> Array:
    """Apply the L-BFGS two-loop recursion, skipping pairs without positive curvature."""
    pairs = list(zip(point_deltas, gradient_deltas, strict=True))
    curvatures = [_dot_columns(s, y) for s, y in pairs]
    rhos = [jnp.where(curvature > 1e-30, 1 / curvature, 0) for curvature in curvatures]
    alphas = []
    for (s, y), rho in zip(pairs, rhos, strict=True):
        alphas.append(rho * _dot_columns(s, vector))
        vector = vector - alphas[-1] * y
    initial_scale = curvatures[0] / _dot_columns(gradient_deltas[0], gradient_deltas[0])
    vector = vector * jnp.where(rhos[0] > 0, initial_scale, 1)
    for (s, y), rho, alpha in reversed(list(zip(pairs, rhos, alphas, strict=True))):
        vector = vector + (alpha - rho * _dot_columns(y, vector)) * s
    return vector
