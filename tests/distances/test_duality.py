"""The dual bound on W1: valid for every initial potential, and tight for a reasonable one."""

import numpy as np
import pytest

from brenier.distances import duality
from brenier.distances.duality import compute_dual_bound
from brenier.distances.exact import compute_exact_wasserstein


@pytest.mark.parametrize("max_centroid_count", [16, 2048])
@pytest.mark.parametrize("potential_scale", [0, 1, 1e3])
@pytest.mark.parametrize(("n", "m", "d"), [(1, 1, 2), (1, 9, 1), (150, 90, 2), (40, 60, 50)])
def test_bound_is_valid_for_any_potential_and_weights(
    n, m, d, potential_scale, max_centroid_count, monkeypatch
):
    monkeypatch.setattr(duality, "MAX_CENTROID_COUNT", max_centroid_count)
    rng = np.random.default_rng(0)
    a, b = rng.standard_t(1, (n, d)), rng.integers(3, size=(m, d)).astype(float)
    for weights in [(None, None), (np.exp(20 * rng.normal(size=n)), rng.random(m))]:
        bound = compute_dual_bound(a, b, potential_scale * rng.normal(size=m), weights)
        assert bound <= compute_exact_wasserstein(a, b, 1, *weights) * (1 + 1e-9)


@pytest.mark.parametrize("max_centroid_count", [128, 2048])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_bound_is_tight_from_linear_potential(is_weighted, max_centroid_count, monkeypatch):
    monkeypatch.setattr(duality, "MAX_CENTROID_COUNT", max_centroid_count)
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(400, 2)) * [1, 2], rng.normal(size=(300, 2)) * [1, 0.3] + [1, 0]
    weights = (np.exp(a[:, 1] / 2), rng.random(300)) if is_weighted else (None, None)
    expected = compute_exact_wasserstein(a, b, 1, *weights)
    assert 0.99 * expected < compute_dual_bound(a, b, b[:, 0], weights) <= expected


@pytest.mark.parametrize("seed", range(4))
def test_bound_is_tight_from_zero_potential_when_modes_are_shared(seed):
    rng = np.random.default_rng(seed)
    means = rng.uniform(-5, 5, (6, 2))
    modes = [rng.choice(6, 300, p=rng.dirichlet(np.ones(6))) for _ in range(2)]
    a, b = (means[indices] + rng.normal(0, 0.1, (300, 2)) for indices in modes)
    expected = compute_exact_wasserstein(a, b)
    assert 0.99 * expected < compute_dual_bound(a, b, np.zeros(300)) <= expected
