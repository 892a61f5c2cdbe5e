"""The certified lower bounds on W1, against the exact distance."""

import numpy as np
import pytest

from brenier import BrenierError, wasserstein
from brenier.evaluation import critic
from brenier.evaluation.critic import neural_ipm


def sample_uneven_modes(rng, means, row_count):
    modes = rng.choice(len(means), row_count, p=rng.dirichlet(np.ones(len(means))))
    stds = rng.uniform(0.05, 0.4, (len(means), 1))
    return means[modes] + stds[modes] * rng.normal(size=(row_count, 2))


@pytest.mark.parametrize("variant", ["shared modes", "distinct modes", "weights", "outlier"])
def test_critic_bound_is_within_one_percent_on_uneven_separated_modes(variant):
    rng = np.random.default_rng(7)
    means = rng.uniform(-5, 5, (12, 2))
    a = sample_uneven_modes(rng, means[:6], 500)
    b = sample_uneven_modes(rng, means[6:] if variant == "distinct modes" else means[:6], 400)
    weights = np.exp(2 * rng.normal(size=len(a))) if variant == "weights" else None
    if variant == "outlier":
        a[0] = b[0] = 1e6
    expected = wasserstein(a, b, a_weights=weights).value
    result = wasserstein(a, b, method="critic", a_weights=weights)
    assert 0.99 * expected < result.value == result.lower <= expected <= result.upper
    assert result.floor < result.value


def test_critic_bound_skips_refinement_above_pair_limit(monkeypatch):
    monkeypatch.setattr(critic, "MAX_SCANNED_PAIR_COUNT", 3)
    monkeypatch.setattr(critic, "compute_dual_bound", None)
    a = np.tile([[0.0, 0], [3, 4]], (500, 1))
    weights = np.tile([3.0, 1], 500), np.tile([1.0, 3], 500)
    bound = critic.compute_critic_bound(a, a, np.random.default_rng(0), weights)
    assert 0.99 * 2.5 < bound <= 2.5 * (1 + 1e-9)


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (np.ones((3, 1)), {}, "shapes"),
        (np.ones((0, 2)), {}, "shapes"),
        (np.full((3, 2), np.nan), {}, "NaN"),
        (np.ones((3, 2)), {"depth": 0}, "depth is 0"),
        (np.ones((3, 2)), {"width": 3}, "even"),
        (np.ones((3, 2)), {"constraint": "none"}, "constraint is"),
    ],
)
def test_neural_ipm_rejects_invalid_arguments(b, options, message):
    with pytest.raises(BrenierError, match=message):
        neural_ipm(np.eye(2), b, np.random.default_rng(0), **options)
