"""The generator interfaces, and a potential's batched derivatives.

Batched potentials take points as columns, of shape (dim, n). A CPU then vectorizes over the points
instead of over a few coordinates, which is up to twice as fast.
"""

from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.errors import BrenierError, require_count

MAX_BATCHED_HESSIAN_DIM = 24  # Above this, a single Hessian saturates the vector instructions.


class Direction(StrEnum):
    """The map that a generator computes in closed form. The opposite one requires a solve."""

    SOURCE_TO_DATA = "source to data"
    DATA_TO_SOURCE = "data to source"


class Generator(eqx.Module):
    """A network that maps source rows to data rows: a `Potential` or an `UnconstrainedGenerator`.

    Attributes:
        convex: whether this is a potential that is convex in the point for all parameter values.
            The convexity of any other potential is checked after the fit.
        direction: that of the stored network. `apply_map` always maps source to data.
    """

    convex: ClassVar[bool] = False
    direction: ClassVar[Direction] = Direction.SOURCE_TO_DATA

    @property
    def name(self) -> str:
        """The name in the fit's record; by default, that of the class."""
        return type(self).__name__

    def __call__(self, point: Array, context: Array) -> Array:
        """Evaluate the network at one `point`. `context` is empty in an unconditional model."""
        raise NotImplementedError

    def apply_map(self, rows: Array, context: Array) -> Array:
        """Map source `rows`, with `context` of shape (n, context_size), to data rows (n, dim)."""
        raise NotImplementedError

    def transform_for_objective(self, rows: Array) -> Array:
        """Map data or generated `rows` to the space in which objectives compare them."""
        return rows


class Potential(Generator):
    """A scalar function ψ whose gradient is the map.

    A subclass defines `__call__`, from a point (dim,) and its context (context_size,) to a scalar.

    Example:
        >>> class Square(Potential):
        ...     convex = True
        ...     def __call__(self, point, context):
        ...         return (point**2).sum()
        >>> Square().apply_map(jnp.ones((1, 2)), jnp.ones((1, 0))).tolist()
        [[2.0, 2.0]]
    """

    def evaluate_batch(self, points: Array, context: Array) -> Array:
        """Return the values (n,) at `points` (dim, n) with `context` (context_size, n)."""
        return jax.vmap(self)(points.T, context.T)

    def apply_map(self, rows: Array, context: Array) -> Array:
        return compute_value_and_grad(self, rows.T, context.T)[1].T


class UnconstrainedGenerator(Generator):
    """A network that is not the gradient of a potential. It supports sampling only.

    A subclass has a `latent_dim` attribute, and defines `__call__` from a point (latent_dim,) and
    its context (context_size,) to a row (dim,).

    Example:
        >>> class Parabola(UnconstrainedGenerator):
        ...     latent_dim: int = 1
        ...     def __call__(self, point, context):
        ...         return jnp.concatenate([point, point**2])
        >>> Parabola().apply_map(jnp.full((1, 1), 3.0), jnp.ones((1, 0))).tolist()
        [[3.0, 9.0]]
    """

    if TYPE_CHECKING:  # mypy would take the abstract variable for the first constructor argument.

        @property
        def latent_dim(self) -> int: ...
    else:
        latent_dim: eqx.AbstractVar[int]

    def apply_map(self, rows: Array, context: Array) -> Array:
        return jax.vmap(self)(rows, context)


class _ModuleWrapper(eqx.Module):
    module: Any

    @property
    def name(self) -> str:
        return type(self.module).__name__

    def __call__(self, point: Array, context: Array) -> Array:
        return self.module(point, context)


class ModulePotential(_ModuleWrapper, Potential):
    """A plain Equinox `module` that returns a scalar."""

    convex: bool = eqx.field(static=True, kw_only=True)  # type: ignore[misc]


class ModuleGenerator(_ModuleWrapper, UnconstrainedGenerator):
    """A plain Equinox `module` that returns a row."""

    latent_dim: int = eqx.field(static=True)


def wrap_module(module: Any, dim: int, context_size: int) -> Generator:
    """Return `module` as a `Generator`, after checking its output shape without evaluating it.

    Args:
        module: a `Generator`, which is returned unchanged, or a plain Equinox module. That is a
            potential if it returns a scalar, and is convex if it has `convex = True`. Otherwise it
            must return a row from `module.latent_dim` inputs.
        dim: the length of a data row in network coordinates.
        context_size: the length of the conditioning vector.

    Raises:
        BrenierError: if `module` returns another shape, or fails on inputs of these shapes.
    """
    candidates: list[Generator] = [module]
    if not isinstance(module, Generator):
        candidates = [ModulePotential(module, convex=bool(getattr(module, "convex", False)))]
        if (latent_dim := getattr(module, "latent_dim", None)) is not None:
            candidates.append(ModuleGenerator(module, latent_dim))
    for generator in candidates:
        input_size, expected_shape = dim, tuple[int, ...]()
        if isinstance(generator, UnconstrainedGenerator):
            require_count("latent_dim", generator.latent_dim)
            input_size, expected_shape = generator.latent_dim, (dim,)
        inputs = np.zeros(input_size, np.float32), np.zeros(context_size, np.float32)
        try:
            shape = eqx.filter_eval_shape(lambda f, *x: jnp.shape(f(*x)), generator, *inputs)
        except (TypeError, ValueError, IndexError) as error:
            outcome = f"raised {error!r}"
        else:
            if shape == expected_shape:
                return generator
            outcome = f"returned shape {shape}"
    raise BrenierError(
        f"The generator {generator.name!r} {outcome} for a point of shape ({input_size},) and a "
        f"context of shape ({context_size},). A potential must map ({dim},) to a scalar; an "
        f"unconstrained generator must have a `latent_dim` and map (latent_dim,) to ({dim},)."
    )


def compute_value_and_grad(
    potential: Potential, points: Array, context: Array
) -> tuple[Array, Array]:
    """Return the values (n,) and the gradients (dim, n)."""
    values, vjp = jax.vjp(lambda u: potential.evaluate_batch(u, context), points)
    return values, vjp(jnp.ones_like(values))[0]


def compute_value_grad_and_hessian(
    potential: Potential, points: Array, context: Array
) -> tuple[Array, Array, Array]:
    """Return the values (n,), the gradients (dim, n) and the Hessians (dim, dim, n)."""
    if len(points) > MAX_BATCHED_HESSIAN_DIM:
        hessians = jax.vmap(jax.hessian(potential), 1, 2)(points, context)
        return *compute_value_and_grad(potential, points, context), hessians
    (values, gradients), jvp = jax.linearize(
        lambda u: compute_value_and_grad(potential, u, context), points
    )
    hessians = jax.lax.map(
        lambda basis_vector: jvp(jnp.broadcast_to(basis_vector[:, None], points.shape))[1],
        jnp.eye(len(points), dtype=points.dtype),
    )
    return values, gradients, hessians
