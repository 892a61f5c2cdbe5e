"""Every method of a model whose potential is stored from data to source, or has separated modes."""

import numpy as np
import pandas as pd
import pytest

import brenier
from brenier.generators import Direction, SeparatedModesPotential


def sample_parabola(row_count, seed):
    """Return rows of y = x² + c + noise, and their log-densities given c."""
    c, x, noise = np.random.default_rng(seed).normal(size=(3, row_count))
    log_prob = -(x**2 + noise**2) / 2 - np.log(2 * np.pi * 0.4)
    return pd.DataFrame({"x": x, "y": x**2 + c + 0.4 * noise, "c": c}), log_prob


@pytest.fixture(scope="module")
def model():
    rows = sample_parabola(5000, 0)[0]
    return brenier.fit(rows, given="c", objective="gan", coordinates="raw", steps=700)


def test_gan_learns_a_conditional_curve_from_data_to_noise(model):
    rows, log_prob = sample_parabola(250, 1)
    assert model.generator.direction is Direction.DATA_TO_SOURCE
    assert np.mean(log_prob - model.log_prob(rows)) < 0.3  # The best Gaussian has 1.3.
    samples = model.sample(250, seed=0, given={"c": 1.0})
    assert np.median(abs(samples.y - samples.x**2 - 1)) == pytest.approx(0.27, abs=0.1)


def test_map_inverse_potential_and_density_agree(model):
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(20, 3)), columns=["x", "y", "c"])
    rows = model.transport(noise)
    np.testing.assert_allclose(model.inverse(rows), noise, atol=1e-6)

    def differentiate(function):
        steps = 1e-4 * np.eye(3)[:2]
        return np.stack([function(noise + h) - function(noise - h) for h in steps], -1) / 2e-4

    np.testing.assert_allclose(differentiate(model.potential), rows[["x", "y"]], atol=1e-3)
    jacobians = differentiate(model.transport)[:, :2]
    squared_norms = noise.x**2 + noise.y**2
    expected = -squared_norms / 2 - np.log(2 * np.pi * np.linalg.det(jacobians))
    np.testing.assert_allclose(model.log_prob(rows), expected, atol=1e-3)
    np.testing.assert_allclose(model.rank(rows), 1 - np.exp(-squared_norms / 2), atol=1e-6)


def test_direction_is_saved(model, tmp_path):
    model.save(tmp_path / "model.brenier")
    loaded, rows = brenier.load(tmp_path / "model.brenier"), sample_parabola(20, 3)[0]
    assert loaded.generator.direction is Direction.DATA_TO_SOURCE
    np.testing.assert_array_equal(loaded.log_prob(rows), model.log_prob(rows))


def test_default_fit_leaves_the_gaps_between_modes_empty(tmp_path):
    rng = np.random.default_rng(0)
    centers = rng.normal(0, 10, (3, 5))
    rows = rng.normal(rng.choice(centers, 1500, p=[0.7, 0.2, 0.1]), 0.2)
    brenier.fit(rows, steps=100).save(tmp_path / "model.brenier")
    model = brenier.load(tmp_path / "model.brenier")
    assert isinstance(model.generator, SeparatedModesPotential)
    distances = np.linalg.norm(model.sample(4000, seed=0)[:, None] - centers, axis=2)
    assert np.mean(distances.min(axis=1) > 1.5) < 0.01
    assert np.bincount(distances.argmin(axis=1)) / 4000 == pytest.approx([0.7, 0.2, 0.1], abs=0.04)
