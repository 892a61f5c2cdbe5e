"""`wasserstein`: values, bounds, noise floors and options."""

import json

import numpy as np
import pandas as pd
import pytest

from brenier import BrenierError, wasserstein
from brenier.evaluation import methods


def sample_normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("method", ["subsample", "sliced", "sinkhorn"])
def test_estimate_is_labeled_and_within_bounds(method, p):
    a, b = sample_normal(90, 3), 2 + 2 * sample_normal(70, 3, 1)
    expected, result = wasserstein(a, b, p), wasserstein(a, b, p, method)
    assert expected.exact and expected.method == "exact" and "estimate" not in str(expected)
    assert result.lower <= expected.value <= result.upper * (1 + 1e-12)
    assert result.lower <= result.value <= result.upper
    assert result.value == pytest.approx(expected.value, rel=0.15)
    assert "estimate" in str(result) and not result.exact
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


@pytest.mark.parametrize("method", methods.METHODS)
def test_distance_is_zero_for_identical_and_constant_samples(method):
    a, p = sample_normal(30, 2), 1 if method == "critic" else 2
    identical = wasserstein(a, a[::-1], p, method)
    assert (identical.value, identical.lower, identical.upper) == (0, 0, 0)
    constant = wasserstein(np.full((9, 2), 0.1), np.full((4, 2), 0.1), p, method)
    assert (constant.value, constant.upper, constant.floor, constant.gaussian) == (0, 0, 0, 0)


def test_distance_is_translation_invariant():
    a, b, offset = sample_normal(60, 2), 1 + sample_normal(50, 2, 1), np.array([1e9, 0])
    original, translated = wasserstein(a, b), wasserstein(a + offset, b + offset)
    for name in ("value", "floor", "gaussian"):
        assert getattr(translated, name) == pytest.approx(getattr(original, name), rel=1e-5)


@pytest.mark.parametrize("d, expected, tolerance", [(2, 0.33, 0.15), (100, 12.2, 0.01)])
def test_noise_floor_ignores_difference_of_means(d, expected, tolerance):
    result = wasserstein(sample_normal(200, d) + 50, sample_normal(200, d, 1))
    assert result.floor == pytest.approx(expected, rel=tolerance)


def test_noise_floor_matches_unequal_sample_sizes():
    null_distances = [
        wasserstein(sample_normal(10, 20, s), sample_normal(200, 20, s + 9)).value for s in range(3)
    ]
    floor = wasserstein(sample_normal(10, 20, 4), sample_normal(200, 20, 5)).floor
    assert floor == pytest.approx(np.mean(null_distances), rel=0.05)


def test_bounds_enclose_known_distance_of_large_samples(monkeypatch):
    monkeypatch.setattr(methods, "SUBSAMPLE_ROW_COUNT", 300)
    a = sample_normal(10_000, 2)
    b = (a * [2, 1] + [1, 0])[::-1]
    expected = np.sqrt(np.mean((a[:, 0] + 1) ** 2))
    method = methods.METHODS[methods.choose_method(a, b)]
    result = method.estimate_distance(a, b, 2, np.random.default_rng(0), (None, None))
    assert (
        0.99 * expected < result.lower <= expected <= result.upper * (1 + 1e-12) < 1.02 * expected
    )


def test_univariate_distance_is_exact_at_any_size():
    a = sample_normal(120_000, 1)[:, 0]
    result = wasserstein(a, a + 2)
    assert result.exact and result.value == pytest.approx(2)


def test_exact_method_raises_above_pair_limit():
    with pytest.raises(BrenierError, match=r"100,000,000 pairs.*'auto'"):
        wasserstein(sample_normal(10_001, 2), sample_normal(10_000, 2, 1), method="exact")


@pytest.mark.parametrize("option", [{"p": 3}, {"p": "1"}, {"method": "fast"}, {"seed": -1}])
def test_invalid_options_raise(option):
    with pytest.raises(BrenierError, match=f"^{next(iter(option))} is"):
        wasserstein(sample_normal(5, 2), sample_normal(5, 2), **option)


def test_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(sample_normal(20, 3), columns=["x", "y", "z"])
    (frame + np.array([3, 4, 12]))[["z", "y", "x"]].to_csv(tmp_path / "b.csv", index=False)
    assert wasserstein(frame, tmp_path / "b.csv").value == pytest.approx(13)
    assert wasserstein(frame, tmp_path / "b.csv", columns=["x", "y"]).value == pytest.approx(5)


@pytest.mark.parametrize("method", ["exact", "subsample", "sliced", "sinkhorn"])
def test_weighted_bounds_enclose_distance_of_repeated_rows(method, monkeypatch):
    monkeypatch.setattr(methods, "SUBSAMPLE_ROW_COUNT", 30)
    a, b = sample_normal(60, 2), sample_normal(50, 2, 1)
    u, v = (3 * a[:, 0]).clip(0).astype(int), 1 + 4 * (b[:, 0] < 0)
    expected = wasserstein(np.repeat(a, u, axis=0), np.repeat(b, v, axis=0), 2).value
    a[u == 0] = 1e6
    result = wasserstein(a, b, 2, method, a_weights=u, b_weights=v)
    assert result.lower * (1 - 1e-9) <= expected <= result.upper * (1 + 1e-9)
    assert result.value == pytest.approx(expected, rel=1e-9 if method == "exact" else 0.15)
    assert wasserstein(b, b, 2, method, b_weights=v).lower > 0.2


@pytest.mark.parametrize("d", [2, 30])
def test_weighted_noise_floor_matches_distance_under_null(d):
    def compute_tilted_distance(seed):
        a = sample_normal(100, d, seed)
        return wasserstein(
            a, sample_normal(300, d, seed + 50) + np.eye(d)[0], a_weights=np.exp(a[:, 0])
        )

    result = [compute_tilted_distance(seed) for seed in range(4)]
    assert np.mean([x.floor for x in result]) == pytest.approx(
        np.mean([x.value for x in result]), rel=0.2 if d == 2 else 0.04
    )
