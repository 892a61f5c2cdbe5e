"""Applies a trained network to any number of NumPy rows, in network coordinates.

Rows go through in padded chunks of two fixed sizes, so that little is compiled and memory stays
constant. The precision is that of the rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators import Generator, InvertedPotential, Potential, QuadraticPotential
from brenier.generators.base import MAX_BATCHED_HESSIAN_DIM, compute_value_grad_and_hessian
from brenier.generators.conjugate import solve_conjugate
from brenier.generators.linalg import compute_logdet
from brenier.nn import cast_module, use_precision

TOLERANCE = 1e-9  # On the residual ∇ψ(u) − v, relative to 1 + the root mean square of v.
MAX_NEWTON_FIRST_DIM = 3  # Up to this dimension, Newton's method beats L-BFGS from the start.
MAX_NEWTON_DIM = 512  # Up to this one, it finishes the rows that L-BFGS leaves.
CHUNK_SIZE, SMALL_CHUNK_SIZE, HESSIAN_CHUNK_SIZE = 1024, 64, 256
MAX_TANGENT_COUNT = 2048
APPROXIMATE_ITERATION_COUNT = 64

type Box = tuple[np.ndarray, np.ndarray] | None


class Inversion(NamedTuple):
    """A converged row misses its target only if that lies outside the image of the box."""

    points: np.ndarray
    is_converged: np.ndarray
    is_in_range: np.ndarray


def apply_generator(
    generator: Generator, points: np.ndarray, context: np.ndarray | None = None
) -> np.ndarray:
    """Return the image of each point, or NaN where that needs a solve which does not converge."""
    context = points[:, :0] if context is None else context
    if isinstance(generator, InvertedPotential):
        inversion = invert_map(generator.conjugate, points.astype(np.float64), context, None)
        return np.where(inversion.is_converged[:, None], inversion.points, np.nan)
    return _map_chunks(_apply_map, generator, points, context)[0]


def evaluate_potential(potential: Potential, points: np.ndarray, context: np.ndarray) -> np.ndarray:
    if isinstance(potential, InvertedPotential):
        images = apply_generator(potential, points, context)
        return (points * images).sum(axis=1) - evaluate_potential(
            potential.conjugate, images, context
        )
    return _map_chunks(_evaluate, potential, points, context)[0]


def compute_hessian_log_dets(
    potential: Potential, points: np.ndarray, images: np.ndarray, context: np.ndarray
) -> np.ndarray:
    """Return ln det of the Hessian at `points`, or NaN where it is not positive definite.

    `images` holds the gradients at `points`.
    """
    if isinstance(potential, InvertedPotential):
        return -compute_hessian_log_dets(potential.conjugate, images, points, context)
    if isinstance(potential, QuadraticPotential):  # One Hessian serves every row, however wide.
        return np.full(len(points), 2 * np.linalg.slogdet(np.asarray(potential.root, float))[1])
    return _map_chunks(_compute_log_dets, potential, points, context, uses_hessians=True)[0]


def invert_map(
    potential: Potential, targets: np.ndarray, context: np.ndarray, box: Box
) -> Inversion:
    """Solve ∇ψ(u) = v for each row v of `targets`, within `box` if there is one.

    The first pass leaves the slowest rows unconverged, and later passes collect them. Far out,
    Newton's steps zigzag along sharp ridges, which a pass of L-BFGS gets beyond.
    """
    if isinstance(potential, InvertedPotential):  # Its source is Gaussian, so there is no box.
        is_exact = np.ones(len(targets), bool)
        return Inversion(
            apply_generator(potential.conjugate, targets, context), is_exact, is_exact.copy()
        )

    def solve(rows: Any, start: np.ndarray, is_newton: bool, *limits: float) -> list[Any]:
        options: Any = {"memory": None if is_newton else 6, "box": box, "limits": np.array(limits)}
        arrays = targets[rows], context[rows], start
        return _map_chunks(_solve, potential, *arrays, uses_hessians=is_newton, **options)

    dim = targets.shape[1]
    inversion = Inversion(*solve(slice(None), targets, dim <= MAX_NEWTON_FIRST_DIM, 150, 0.03))
    for is_newton in (True, False, True):
        if (rows := ~inversion.is_converged).any():
            results = solve(
                rows, inversion.points[rows], is_newton and dim <= MAX_NEWTON_DIM, 2000, 0
            )
            for array, result in zip(inversion, results, strict=True):
                array[rows] = result
    return inversion


def approximate_inverse(
    potential: Potential, targets: np.ndarray, context: np.ndarray, box: Box
) -> np.ndarray:
    """Return the points after a fixed number of L-BFGS iterations from the origin, in float32.

    The iteration count and the chunk size are constant, so no row's result depends on the others.
    """
    arrays = targets.astype(np.float32), context
    return _map_chunks(
        _solve_approximately, potential, *arrays, max_chunk_size=SMALL_CHUNK_SIZE, box=box
    )[0]


def _map_chunks(
    function: Callable[..., tuple[Array, ...]],
    network: Generator,
    *arrays: np.ndarray,
    uses_hessians: bool = False,
    max_chunk_size: int = CHUNK_SIZE,
    **options: Any,
) -> list[np.ndarray]:
    (row_count, dim), dtype = arrays[0].shape, arrays[0].dtype
    is_large = row_count > 4 * SMALL_CHUNK_SIZE and dim <= MAX_NEWTON_DIM
    size = max_chunk_size if is_large else SMALL_CHUNK_SIZE
    if uses_hessians:
        is_batched = dim <= MAX_BATCHED_HESSIAN_DIM
        size = min(size, HESSIAN_CHUNK_SIZE if is_batched else max(MAX_TANGENT_COUNT // dim, 1))
    results: list[np.ndarray] = []
    with use_precision(dtype):
        network = cast_module(network, dtype.type)
        for start in range(0, max(row_count, 1), size):
            count = min(size, row_count - start)
            chunks = [x[start : start + count].astype(dtype, copy=False) for x in arrays]
            if count < size:
                chunks = [np.resize(x, (size, x.shape[1])) for x in chunks]
            outputs = [np.asarray(x) for x in function(network, *chunks, **options)]
            results = results or [np.empty((row_count, *x.shape[1:]), x.dtype) for x in outputs]
            for result, output in zip(results, outputs, strict=True):
                result[start : start + count] = output[:count]
    return results


@eqx.filter_jit
def _apply_map(generator: Generator, points: Array, context: Array) -> tuple[Array, ...]:
    return (generator.apply_map(points, context),)


@eqx.filter_jit
def _evaluate(potential: Potential, points: Array, context: Array) -> tuple[Array, ...]:
    return (potential.evaluate_batch(points.T, context.T),)


@eqx.filter_jit
def _compute_log_dets(potential: Potential, points: Array, context: Array) -> tuple[Array, ...]:
    return (compute_logdet(compute_value_grad_and_hessian(potential, points.T, context.T)[2]),)


@eqx.filter_jit
def _solve(
    potential: Potential,
    targets: Array,
    context: Array,
    start: Array,
    memory: int | None,
    box: Any,
    limits: Any,
) -> tuple[Array, ...]:
    tolerance = TOLERANCE * (1 + jnp.sqrt((targets**2).mean(axis=1)))
    solution = solve_conjugate(
        potential,
        targets,
        context,
        start,
        tolerance=tolerance,
        memory=memory,
        box=box,
        max_iterations=limits[0],
        max_unconverged_fraction=limits[1],
    )
    return solution.points, solution.error <= tolerance, solution.residual <= 100 * tolerance


@eqx.filter_jit
def _solve_approximately(
    potential: Potential, targets: Array, context: Array, box: Any
) -> tuple[Array, ...]:
    solution = solve_conjugate(
        potential,
        targets,
        context,
        jnp.zeros_like(targets),
        tolerance=-1,
        max_iterations=APPROXIMATE_ITERATION_COUNT,
        memory=6,
        box=box,
    )
    return (solution.points,)
