"""The initialization of the image presets' potential, and their pixel scale."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import brenier
from brenier.generators import build_rectified_image_potential
from brenier.nn import InitBatch
from brenier.presets import PRESETS


@pytest.mark.parametrize("activation", ["recu", "requ"])
def test_initial_samples_have_the_span_and_total_variance_of_the_data(activation):
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.standard_normal((16, 3)))[0]
    data = 7 + 5 * rng.standard_normal((512, 3)) @ basis.T
    source = rng.uniform(-1, 1, (512, 16))
    potential = build_rectified_image_potential(
        InitBatch(source, data, source.std(axis=0)),
        rng,
        activation=activation,
        hidden_sizes=(32, 16, 8),
    )
    samples = np.asarray(potential.apply_map(source, source[:, :0]))
    np.testing.assert_allclose(samples @ basis @ basis.T, samples, atol=1e-3)
    assert samples.var(axis=0).sum() == pytest.approx(data.var(axis=0).sum(), rel=1e-3)


def test_image_preset_is_invariant_to_pixel_contrast_and_brightness():
    config = PRESETS["paper-mnist"]
    config = replace(config, generator=partial(config.generator, hidden_sizes=(8,)))
    images = np.random.default_rng(0).uniform(0.45, 0.55, (32, 2, 2))
    first, second = (
        brenier.fit(x, preset=config, steps=3, batch_size=8).sample(20, seed=0)
        for x in (images, images / 2 + 0.4)
    )
    np.testing.assert_allclose(first / 2 + 0.4, second, atol=1e-4)
