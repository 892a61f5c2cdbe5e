"""Quasi-random noise across the segments of its Sobol sequence."""

import numpy as np

from brenier.generators import noise


def test_sobol_segments_are_distinct_balanced_and_resumable(monkeypatch):
    monkeypatch.setattr(noise, "SOBOL_SEGMENT_LENGTH", noise.SOBOL_SKIP_CHUNK_SIZE + 2048)

    def create_sampler():
        return noise.SobolSampler(noise.Noise("unit-cube", 2), np.random.default_rng(0))

    sampler, batches = create_sampler(), []
    for _ in range(7):
        resumed = create_sampler()
        resumed.set_state(sampler.get_state())
        batches.append(sampler.sample(1024))
        np.testing.assert_array_equal(resumed.sample(1024), batches[-1])
    assert sampler.get_state()[0] == 3
    assert len(np.unique(batches)) == np.size(batches)
    # Independent points would have a standard error of 0.009.
    np.testing.assert_allclose(np.mean(batches, axis=1), 0.5, atol=1e-3)
