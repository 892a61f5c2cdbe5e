"""The initial state of the potential for separated modes."""

import equinox as eqx
import numpy as np
import pytest

from brenier.generators import QuadraticPotential, SeparatedModesPotential, add_separated_modes
from brenier.nn import InitBatch, cast_module

CENTERS = np.array([[-1.0, 0, 0], [1, 0.5, 0], [0, -2, 0]])
MASSES = np.array([0.6, 0.3, 0.1])
STDS = np.array([0.01, 0.01, 0.5])


def build_potential(source, data, context_size=0, **options):
    build = add_separated_modes(
        lambda batch, rng: QuadraticPotential(np.eye(3), np.zeros(3)), **options
    )
    return build(InitBatch(source, data, np.ones(3), context_size), np.random.default_rng(0))


def sample_modes(rng):
    return rng.normal(rng.choice(CENTERS, 2000, p=MASSES), STDS)


@pytest.mark.parametrize("source_has_modes", [False, True])
def test_initial_map_reaches_each_mode_with_its_mass_and_width(source_has_modes):
    rng = np.random.default_rng(0)
    source = sample_modes(rng) + 0.3 if source_has_modes else rng.normal(size=(2000, 3))
    potential = cast_module(build_potential(source, sample_modes(rng)), np.float32)
    rows = np.asarray(eqx.filter_jit(potential.apply_map)(source, source[:, :0]))
    distances = np.linalg.norm((rows[:, None] - CENTERS)[..., :2], axis=2)
    assert np.bincount(distances.argmin(axis=1)) / 2000 == pytest.approx(MASSES, abs=0.03)
    assert np.mean(distances.min(axis=1) > 0.25) < (0.05 if source_has_modes else 0.005)
    assert rows[:, 2].std() == pytest.approx(0.5, rel=0.4)


def test_other_data_keeps_the_inner_potential():
    rng = np.random.default_rng(0)
    source, data = rng.normal(size=(2, 2000, 3))
    assert isinstance(build_potential(source, sample_modes(rng)), SeparatedModesPotential)
    assert isinstance(build_potential(source, data), QuadraticPotential)
    assert isinstance(
        build_potential(source, sample_modes(rng), context_size=1), QuadraticPotential
    )
    assert isinstance(
        build_potential(source, sample_modes(rng), max_mode_std=0.2), QuadraticPotential
    )
