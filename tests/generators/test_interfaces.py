"""Plain Equinox modules are classified by their output shape, and by no attribute alone."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

from brenier import BrenierError
from brenier.generators import (
    ModuleGenerator,
    ModulePotential,
    QuadraticPotential,
    UnconstrainedGenerator,
    wrap_module,
)

ROWS, CONTEXT = np.array([[1.0, 2.0]]), np.array([[3.0]])


class Square(eqx.Module):
    def __call__(self, point, context):
        return context[0] * (point**2).sum()


class ConvexSquareWithLatentDim(Square):
    convex = True
    latent_dim: int = 5


class Projection(eqx.Module):
    matrix: np.ndarray
    latent_dim: int | None = 2

    def __call__(self, point, context):
        return jnp.dot(self.matrix, point)


@pytest.mark.parametrize(
    ("module", "is_convex"), [(Square(), False), (ConvexSquareWithLatentDim(), True)]
)
def test_scalar_module_is_a_potential(module, is_convex):
    generator = wrap_module(module, dim=2, context_size=1)
    assert isinstance(generator, ModulePotential) and generator.module is module
    assert (generator.convex, generator.name) == (is_convex, type(module).__name__)
    np.testing.assert_allclose(generator.apply_map(ROWS, CONTEXT), 6 * ROWS)


def test_module_that_returns_a_row_is_an_unconstrained_generator():
    generator = wrap_module(Projection(np.ones((3, 2))), dim=3, context_size=1)
    assert isinstance(generator, ModuleGenerator)
    assert (generator.latent_dim, generator.convex, generator.name) == (2, False, "Projection")
    np.testing.assert_allclose(generator.apply_map(ROWS, CONTEXT), [[3, 3, 3]])


def test_generator_is_returned_unchanged():
    potential = QuadraticPotential(np.eye(2), np.zeros(2))
    assert wrap_module(potential, dim=2, context_size=0) is potential


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Projection(np.ones((4, 2))), r"returned shape \(4,\)"),
        (Projection(np.ones((3, 3)), latent_dim=None), r"returned shape \(3,\)"),
        (Projection(np.ones((3, 5))), "raised TypeError"),
        (Projection(np.ones((3, 2)), latent_dim=-1), "latent_dim is -1"),
        (Square(), "raised IndexError"),
        (QuadraticPotential(np.eye(2), np.zeros(2)), "'quadratic' raised"),
    ],
)
def test_wrong_shape_is_rejected(module, message):
    with pytest.raises(BrenierError, match=message):
        wrap_module(module, dim=3, context_size=0)


def test_unconstrained_generator_requires_latent_dim():
    class Incomplete(UnconstrainedGenerator):
        pass

    with pytest.raises(TypeError, match="latent_dim"):
        Incomplete()
