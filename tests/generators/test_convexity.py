"""The convexity check and the penalties, on potentials whose curvature is known."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import brenier
from brenier.generators import Potential
from brenier.generators.noise import Noise
from brenier.nn import ACTIVATIONS, use_precision
from brenier.objectives import Curvature, Midpoint
from tests.model.builders import create_model


class QuadraticForm(Potential):
    """½ uᵀHu, plus a narrow Gaussian of height `bump_height` at (0.5, ..., 0.5)."""

    hessian: np.ndarray
    bump_height: float = 0.0

    def __call__(self, point, context):
        bump = self.bump_height * jnp.exp(-((point - 0.5) ** 2).sum() / (2 * 0.02**2))
        return point @ self.hessian @ point / 2 + bump


def create_cube_model(potential, dim):
    noise = Noise("cube", dim)
    return create_model(potential, noise)


def create_saddle(dim):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(dim, dim)))[0]
    return QuadraticForm(rotation * np.r_[-0.1, np.linspace(0.5, 3, dim - 1)] @ rotation.T)


@pytest.mark.parametrize("dim", [2, 100])
def test_convexity_check_finds_single_negative_eigenvalue(dim):
    model = create_cube_model(create_saddle(dim), dim)
    result = model.convexity()
    assert (result.guaranteed, result.negative_share) == (False, 1)
    assert result.min_eigenvalue == pytest.approx(-0.1, abs=1e-3)


def test_lanczos_converges_when_all_eigenvalues_are_equal():
    assert create_cube_model(
        QuadraticForm(2 * np.eye(100)), 100
    ).convexity().min_eigenvalue == pytest.approx(2)


def test_search_finds_minimum_eigenvalue_in_small_region():
    result = create_cube_model(QuadraticForm(np.eye(2), bump_height=3 * 0.02**2), 2).convexity()
    assert result.negative_share < 0.01
    assert result.min_eigenvalue == pytest.approx(1 - 3, abs=0.01)
    np.testing.assert_allclose(result.worst_point, 0.5, atol=0.005)


@pytest.mark.parametrize("method_name", ["log_prob", "rank", "inverse"])
def test_methods_that_require_convexity_reject_saddle(method_name):
    with pytest.raises(brenier.BrenierError, match=r"curves downwards at 100\.0%"):
        getattr(create_cube_model(create_saddle(2), 2), method_name)(np.zeros((1, 2)))


def compute_penalty(penalty, potential, dim, point_count):
    points = np.random.default_rng(0).random((point_count, dim), np.float32)
    return float(
        eqx.filter_jit(penalty)(jax.tree.map(jnp.asarray, potential), points, points[:, :0])
    )


def test_midpoint_penalty_of_a_flat_potential():
    actual = compute_penalty(Midpoint(kappa=0.3), QuadraticForm(np.zeros((5, 5))), 5, 200_000)
    assert actual == pytest.approx(0.3 * 5 / 48, rel=0.01)


def test_midpoint_penalty_is_zero_only_if_curvature_reaches_kappa():
    assert compute_penalty(Midpoint(kappa=0.9), QuadraticForm(np.eye(3)), 3, 2000) < 1e-7
    assert compute_penalty(
        Midpoint(kappa=1.5), QuadraticForm(np.eye(3)), 3, 200_000
    ) == pytest.approx(1.5 / 48, 0.01)


def test_only_curvature_penalty_detects_saddle_in_high_dimension():
    assert compute_penalty(Midpoint(kappa=0), create_saddle(60), 60, 2000) == 0
    assert compute_penalty(Curvature(kappa=0.2), create_saddle(60), 60, 8) == pytest.approx(
        0.3, abs=1e-3
    )


def test_recu_identities_of_proposition_8():
    x, y = np.random.default_rng(0).uniform(-3, 3, (2, 1000))
    with use_precision(np.float64):

        def compute_cube(t):
            return np.asarray(ACTIVATIONS["recu"](t) - ACTIVATIONS["recu"](-t))

        product = (
            compute_cube(x + y + 1)
            - compute_cube(x + y - 1)
            - compute_cube(x - y + 1)
            + compute_cube(x - y - 1)
        )
        identity = compute_cube(x + 6**-0.5) + compute_cube(x - 6**-0.5) - 2 * compute_cube(x)
    np.testing.assert_allclose(product, 24 * x * y, atol=1e-11)
    np.testing.assert_allclose(identity, x, atol=1e-11)


def test_density_bounds_of_lemma_6():
    """A Hessian between 1/M and M gives a density between M^−d and M^d."""
    noise = Noise("unit-cube", 2)
    potential = QuadraticForm(
        np.diag([1.0, 1.4]), bump_height=0.5 * 0.02**2
    )  # Eigenvalues in [0.5, 2].
    model = create_model(potential, noise)
    points = np.vstack([noise.sample(500, np.random.default_rng(0)), [0.5, 0.5]])
    density = np.exp(model.log_prob(model.transport(points)))
    assert 2**-2 <= density.min() <= density.max() <= 2**2
    assert density[-1] == pytest.approx(1 / (0.5 * 0.9))
