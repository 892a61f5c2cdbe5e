"""The distances that need no training, against closed forms and invariants."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from brenier import BrenierError
from brenier.distances import bounds, exact, neighbors, sinkhorn
from brenier.distances.bounds import compute_wasserstein_bounds
from brenier.distances.energy import compute_energy_distance
from brenier.distances.exact import compute_exact_wasserstein
from brenier.distances.gaussian import (
    apply_gaussian_map,
    compute_gaussian_w2,
    sample_fitted_gaussian,
)
from brenier.distances.geometry import compute_cost_matrix
from brenier.distances.neighbors import compute_nearest_distances, compute_precision_recall
from brenier.distances.sinkhorn import compute_sinkhorn_divergence
from brenier.distances.sliced import compute_sliced_wasserstein
from brenier.distances.weights import resample_indices, subsample_rows


def sample_normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def create_midpoints(n):
    return (np.arange(n)[:, None] + 0.5) / n


DISTANCES = {
    "w1": compute_exact_wasserstein,
    "w2": lambda a, b: compute_exact_wasserstein(a, b, 2),
    "sliced": lambda a, b: compute_sliced_wasserstein(a, b, 1, np.random.default_rng(0)),
    "sinkhorn": lambda a, b: compute_sinkhorn_divergence(a, b) ** 0.5,
    "energy": compute_energy_distance,
}


@pytest.mark.parametrize("d", [1, 3, 40])
@pytest.mark.parametrize("distance", DISTANCES.values(), ids=DISTANCES)
class TestEveryDistance:
    def test_is_zero_for_identical_samples(self, distance, d):
        a = sample_normal(50, d)
        assert distance(a, a[::-1]) == 0
        assert distance(np.full((7, d), 0.1), np.full((11, d), 0.1)) == 0

    def test_is_scale_equivariant_and_translation_invariant(self, distance, d):
        a, b = sample_normal(40, d), 1 + 2 * sample_normal(55, d, 1)
        expected, offset = distance(a, b), 1e9 * np.eye(d)[0]
        assert distance(a + offset, b + offset) == pytest.approx(expected, rel=1e-5)
        for factor in (1e-100, 100, 1e100):
            assert distance(factor * a, factor * b) / factor == pytest.approx(expected, rel=1e-5)

    def test_is_symmetric(self, distance, d):
        a, b = sample_normal(40, d), 1 + 2 * sample_normal(55, d, 1)
        assert distance(a, b) == pytest.approx(distance(b, a), rel=1e-3)


@pytest.mark.parametrize("p", [1, 2])
def test_exact_distance_equals_minimum_assignment_cost(p):
    a, b = sample_normal(6, 3), sample_normal(6, 3, 1)
    expected = (cdist(a, b) ** p)[range(6), list(permutations(range(6)))].mean(axis=1).min()
    assert compute_exact_wasserstein(a, b, p) ** p == pytest.approx(expected, rel=1e-12)


def test_exact_distance_matches_known_linear_map():
    a = sample_normal(200, 2) * [1, 2]
    b = a @ [[2, 1], [1, 2]] + [3, 4]  # A convex function's gradient, so an optimal map.
    expected = np.sqrt(((a - b) ** 2).sum(axis=1).mean())
    assert compute_exact_wasserstein(a, b, 2) == pytest.approx(expected, rel=1e-12)
    assert compute_gaussian_w2(a, b) == pytest.approx(expected, rel=1e-9)


def test_univariate_distance_is_exact_above_row_limit():
    target = (np.sqrt(1 + 8 * create_midpoints(150_001)) - 1) / 2
    assert compute_exact_wasserstein(create_midpoints(200_000), target, 2) ** 2 == pytest.approx(
        1 / 120, rel=1e-6
    )


@pytest.mark.parametrize("d", [1, 2])
def test_exact_distance_treats_weights_as_repeated_rows(d):
    a, b, counts = sample_normal(20, d), sample_normal(15, d, 1), np.arange(20) % 4
    expected = compute_exact_wasserstein(np.repeat(a, counts, axis=0), b)
    a[counts == 0] = 1e30
    assert compute_exact_wasserstein(a, b, a_weights=counts) == pytest.approx(expected, rel=1e-12)
    assert compute_exact_wasserstein(b, a, b_weights=counts / 7) == pytest.approx(
        expected, rel=1e-12
    )
    assert compute_exact_wasserstein(a, a[::-1], 2, counts / 7, counts[::-1] / 3) == 0


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1, np.inf], [0, 0], [1, 1, 1]])
def test_invalid_weights_raise(weights):
    with pytest.raises(BrenierError, match="a_weights"):
        compute_exact_wasserstein(sample_normal(2, 2), sample_normal(3, 2), a_weights=weights)


def test_shared_outlier_does_not_reduce_precision():
    a, b, offset = sample_normal(200, 2), sample_normal(200, 2, 1), [[1e8, 0]]
    with_outlier = compute_exact_wasserstein(np.vstack([a, offset]), np.vstack([b, offset]), 2)
    assert 201 * with_outlier**2 == pytest.approx(
        200 * compute_exact_wasserstein(a, b, 2) ** 2, rel=1e-6
    )


def test_unconverged_solvers_raise(monkeypatch):
    monkeypatch.setattr(exact, "_MAX_PIVOT_COUNT", 5)
    monkeypatch.setattr(sinkhorn, "_MAX_ROUND_COUNT", 1)
    for distance in (compute_exact_wasserstein, compute_sinkhorn_divergence):
        with pytest.raises(BrenierError, match="did not"):
            distance(sample_normal(50, 2), sample_normal(50, 2, 1))


def test_high_dimensional_cost_matrix_avoids_cancellation():
    a = 1000 + sample_normal(30, 50)
    b = np.vstack([a[:5], a[5:10] + 1e-6, sample_normal(5, 50)])
    np.testing.assert_allclose(compute_cost_matrix(a, b), cdist(a, b), rtol=1e-9)


@pytest.mark.parametrize("p", [1, 2])
def test_sliced_distance_is_lower_bound_and_exact_for_translation(p):
    a, b, rng = sample_normal(100, 3), sample_normal(80, 3, 1) ** 2, np.random.default_rng(0)
    assert compute_sliced_wasserstein(a, a + np.array([1, 2, 2]), p, rng) == pytest.approx(3)
    assert 0.5 < compute_sliced_wasserstein(a, b, p, rng) / compute_exact_wasserstein(a, b, p) < 1


def test_sinkhorn_matches_the_gaussian_closed_form():
    z = stats.norm.ppf(create_midpoints(400))
    z /= z.std()
    assert compute_sinkhorn_divergence(z, 1 + 2 * z, epsilon=1) == pytest.approx(1.992309, abs=1e-3)


@pytest.mark.parametrize("p", [1, 2])
def test_sinkhorn_converges_with_outliers_and_single_points(p):
    a, b = sample_normal(150, 2), sample_normal(120, 2, 1)
    a[:2], b[0] = 1e6, 1e6
    expected = compute_exact_wasserstein(a, b, p) ** p
    assert compute_sinkhorn_divergence(a, b, p) == pytest.approx(expected, rel=0.05)
    assert compute_sinkhorn_divergence(
        np.zeros((3, 2)), np.tile([3, 4], (5, 1)), p
    ) == pytest.approx(5**p)


def test_energy_distance_matches_scipy_for_collinear_rows():
    x, y = sample_normal(70, 1), 1 + sample_normal(90, 1, 1)
    expected = stats.energy_distance(x[:, 0], y[:, 0]) ** 2
    assert compute_energy_distance(x, y) == pytest.approx(expected)
    assert compute_energy_distance(x * [0.6, 0.8], y * [0.6, 0.8]) == pytest.approx(expected)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("n, m, d", [(300, 300, 2), (301, 170, 3), (5, 260, 2), (40, 30, 100)])
def test_tightened_bounds_are_nested_around_exact_distance(monkeypatch, n, m, d, p):
    monkeypatch.setattr(bounds, "_MAX_SOLVED_PAIR_COUNT", 30_000)  # Forces several chunks.
    rng = np.random.default_rng(0)
    a = sample_normal(n, d)
    for b in (sample_normal(m, d, 1), 3 + rng.standard_t(2, (m, d)), rng.integers(2, size=(m, d))):
        loose, tight = (
            compute_wasserstein_bounds(a, b, p, np.random.default_rng(0), tighten)
            for tighten in (0, 1)
        )
        ordered_values = np.array(
            [loose[0], tight[0], compute_exact_wasserstein(a, b, p), tight[1], loose[1]]
        )
        assert (np.diff(ordered_values) > -1e-9).all()


@pytest.mark.parametrize("p", [1, 2])
def test_bounds_are_equal_for_translation(p):
    a = sample_normal(5000, 3)
    actual = compute_wasserstein_bounds(
        a, a[::-1] + np.array([1, 2, 2]), p, np.random.default_rng(0)
    )
    assert actual == pytest.approx((3, 3))


def test_gaussian_samples_preserve_moments_and_linear_constraints():
    x = sample_normal(500, 2) * [1e-6, 1e6]
    rows = np.column_stack([x, np.full(500, 0.1), 2 * x[:, 0]])
    samples = sample_fitted_gaussian(rows, 20_000, np.random.default_rng(1))
    np.testing.assert_allclose(samples[:, :2].std(axis=0), x.std(axis=0), rtol=0.03)
    np.testing.assert_allclose(samples[:, 3], 2 * samples[:, 0], atol=1e-15)
    assert (samples[:, 2] == 0.1).all()


@pytest.mark.parametrize("d", [2, 40])
def test_nearest_distances_are_exact_far_from_the_origin(d):
    pool = 1e9 + sample_normal(100, d)
    rows = np.vstack([pool[:10], 1e9 + sample_normal(20, d, 1)])
    np.testing.assert_allclose(compute_nearest_distances(rows, pool), cdist(rows, pool).min(axis=1))


def test_dropped_mode_lowers_recall_but_not_precision():
    modes = sample_normal(400, 2) + 50 * (np.arange(400) % 2)[:, None]
    precision, recall = compute_precision_recall(sample_normal(400, 2, 1), modes)
    assert precision > 0.95
    assert 0.45 < recall <= 0.5


@pytest.mark.parametrize("p", [1, 2])
def test_integer_weights_equal_repeated_rows(p):
    a, b, rng = sample_normal(30, 3), 1 + 2 * sample_normal(20, 3, 1), np.random.default_rng(0)
    weights = rng.integers(1, 5, 30), rng.integers(1, 5, 20)
    x, y = np.repeat(a, weights[0], axis=0), np.repeat(b, weights[1], axis=0)
    assert compute_gaussian_w2(a, b, weights) == pytest.approx(compute_gaussian_w2(x, y))
    assert compute_sinkhorn_divergence(a, b, p, weights=weights) == pytest.approx(
        compute_sinkhorn_divergence(x, y, p)
    )
    assert compute_sliced_wasserstein(a, b, p, np.random.default_rng(0), weights) == pytest.approx(
        compute_sliced_wasserstein(x, y, p, np.random.default_rng(0))
    )


@pytest.mark.parametrize("tighten", [False, True])
@pytest.mark.parametrize("p", [1, 2])
def test_bounds_hold_under_very_uneven_weights(p, tighten, monkeypatch):
    monkeypatch.setattr(bounds, "_MAX_SOLVED_PAIR_COUNT", 30_000)
    a, b = sample_normal(300, 3), sample_normal(200, 3, 1)
    weights = np.exp(6 * a[:, 0]), np.exp(-b[:, 1])
    lower, upper = compute_wasserstein_bounds(a, b, p, np.random.default_rng(0), tighten, weights)
    expected = compute_exact_wasserstein(a, b, p, *weights)
    assert 0.7 * expected < lower <= expected <= upper * (1 + 1e-9) < 1.3 * expected


def test_subsample_rows_preserves_expected_weights():
    weights, rng = np.array([20, 3, 2, 1, 1, 0.5, 0.5]), np.random.default_rng(0)
    samples = [subsample_rows(np.arange(7), weights, 3, rng) for _ in range(2000)]
    assert all(len(set(rows)) == 3 for rows, _ in samples)
    mean = np.mean([np.bincount(rows, new_weights, 7) for rows, new_weights in samples], axis=0)
    assert mean == pytest.approx(weights, abs=0.15)


def test_resample_indices_follows_weights_with_few_duplicates():
    x, rng = sample_normal(20_000, 1)[:, 0], np.random.default_rng(0)
    indices = resample_indices(len(x), np.exp(x), rng)  # Tilts N(0, 1) into N(1, 1).
    assert stats.kstest(x[indices], stats.norm(1).cdf).statistic < 0.03
    assert len(set(indices)) > 0.94 * len(indices) > 3000
    assert sorted(resample_indices(50, np.ones(50), rng)) == list(range(50))


def test_gaussian_map_recovers_positive_definite_affine_map():
    a, matrix = sample_normal(50, 2) @ [[1, 2], [0, 1]], np.array([[2, 1], [1, 3]])
    assert apply_gaussian_map(a, (a @ matrix + 5)[::-1]) == pytest.approx(a @ matrix + 5)


def test_chunked_neighbor_search_matches_brute_force(monkeypatch):
    monkeypatch.setattr(neighbors, "_CHUNK_ELEMENT_COUNT", 21)
    a, b = sample_normal(9, 3), sample_normal(50, 3, 1)
    indices, distances = neighbors.find_nearest_neighbors(a, b, 2)
    assert (indices == np.argsort(cdist(a, b))[:, :2]).all()
    assert distances == pytest.approx(np.sort(cdist(a, b))[:, :2])
