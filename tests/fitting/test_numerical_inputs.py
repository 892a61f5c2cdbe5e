"""Fits with large offsets, mixed scales, exact linear constraints and small samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import brenier
from brenier import BrenierError
from brenier.fitting.validation_split import split_rows
from brenier.preprocessing.moments import compute_moments
from brenier.preprocessing.preconditioning import fit_preconditioner


def create_skewed_rows(row_count, dim=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(3, size=(row_count, dim)) @ (np.eye(dim) + 0.3)


@pytest.fixture(scope="module")
def reference_model():
    return brenier.fit(create_skewed_rows(12_000), steps=1000)


@pytest.mark.parametrize(("scale", "offset"), [(1, [1e9, 0]), (100, 0), ([1e-6, 1e6], 0)])
def test_fit_quality_is_invariant_to_scale_and_offset(reference_model, scale, offset):
    model, test_rows = (
        brenier.fit(create_skewed_rows(12_000) * scale + offset, steps=1000),
        create_skewed_rows(3000, seed=1),
    )
    log_det = np.log(scale * np.ones(2)).sum()
    actual = model.log_prob(test_rows * scale + offset).mean() + log_det
    assert model.record["fallback"] is None
    assert actual == pytest.approx(reference_model.log_prob(test_rows).mean(), abs=0.02)
    samples = (model.sample(20_000, 0) - offset) / scale
    np.testing.assert_allclose(samples.std(axis=0), test_rows.std(axis=0), rtol=0.06)


def test_exact_linear_constraints_are_preserved(reference_model):
    def append_constrained_columns(rows):
        return np.column_stack([rows, np.full(len(rows), 0.1), 2 * rows[:, 0] + 1])

    model, test_rows = (
        brenier.fit(append_constrained_columns(create_skewed_rows(12_000)), steps=1000),
        create_skewed_rows(3000, seed=1),
    )
    samples = model.sample(1000, 0)
    np.testing.assert_array_equal(samples[:, 2], 0.1)
    np.testing.assert_allclose(samples, append_constrained_columns(samples[:, :2]), atol=1e-9)
    # Area on the constraint plane is √5 times that of its projection onto the first two columns.
    expected = reference_model.log_prob(test_rows).mean() - np.log(5) / 2
    assert model.log_prob(append_constrained_columns(test_rows)).mean() == pytest.approx(
        expected, abs=0.03
    )
    assert stats.kstest(model.rank(samples), "uniform").pvalue > 0.01
    invalid_rows = samples[:2] + np.array([[0, 0, 0.001, 0], [0, 0, 0, 0.01]])
    np.testing.assert_array_equal(model.log_prob(invalid_rows), -np.inf)


def test_rows_with_missing_values_score_nan(reference_model):
    frame = pd.DataFrame([[3, 4], [np.nan, 4], [5, 5]], columns=["a", "b"], index=[7, 8, 9])
    scores = reference_model.score(frame)
    assert list(scores.columns) == ["a", "b", "log_prob", "rank"]
    assert list(scores["rank"].isna()) == [False, True, False]
    np.testing.assert_allclose(
        scores["log_prob"][[7, 9]], reference_model.log_prob([[3, 4], [5, 5]])
    )
    assert (
        reference_model.inverse(np.zeros((0, 2))).shape == reference_model.sample(0).shape == (0, 2)
    )


@pytest.mark.parametrize("shape", [(30, 30), (10, 40), (2, 3), (20, 1)])
def test_log_prob_is_finite_for_small_samples(shape):
    rows = np.random.default_rng(0).standard_normal((shape[0] + 200, shape[1]))
    model = brenier.fit(rows[200:])
    assert np.isfinite(model.log_prob(rows[:200])).all()
    if shape[0] >= 10:  # With shrinkage, log_prob is near the true -1.42 nats per column.
        assert model.log_prob(rows[:200]).mean() / shape[1] > -1.75


def test_fit_on_twenty_rows_is_no_worse_than_sample_gaussian():
    log_prob_differences = []
    for seed in range(10):
        rows, test_rows = np.split(create_skewed_rows(520, 4, seed), [20])
        gaussian_log_prob = stats.multivariate_normal(rows.mean(axis=0), np.cov(rows.T)).logpdf(
            test_rows
        )
        log_prob_differences.append(
            np.mean(brenier.fit(rows).log_prob(test_rows) - gaussian_log_prob)
        )
    assert np.mean(log_prob_differences) >= 0


def test_five_source_rows_are_transported_to_target_mean():
    source, data = create_skewed_rows(5, 8), create_skewed_rows(960, 8, seed=1) + 2
    transported = brenier.fit(data, source).transport(source)
    np.testing.assert_allclose(transported.mean(axis=0), data.mean(axis=0))


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1, 2]], "1 row"), (np.zeros((0, 2)), "0 row"), (np.ones((99, 2)), "are equal")],
)
def test_insufficient_data_is_rejected(rows, message):
    with pytest.raises(BrenierError, match=message):
        brenier.fit(rows)


def test_mixed_scales_with_source_require_explicit_coordinates():
    scale = np.array([1e-6, 1, 1e6])
    source, data = create_skewed_rows(40, 3) * scale, create_skewed_rows(40, 3, seed=1) * scale
    with pytest.raises(BrenierError, match=r"'standardized'.*'raw'"):
        brenier.fit(data, source)
    unscaled_model = brenier.fit(data / scale, source / scale, coordinates="standardized")
    transported = brenier.fit(data, source, coordinates="standardized").transport(source)
    np.testing.assert_allclose(transported / scale, unscaled_model.transport(source / scale))


@pytest.mark.parametrize("scale", [[1, 2, 3], [1e-6, 1, 1e6], [1e6, 1e-6, 1]])
def test_raw_preconditioner_equals_optimal_linear_map(scale):
    source, data = (
        create_skewed_rows(2000, 3) * scale,
        create_skewed_rows(2000, 3, seed=1) ** 2 * scale,
    )
    preconditioner = fit_preconditioner(compute_moments(data), compute_moments(source), np.ones(3))
    matrix = preconditioner.source.forward_matrix @ preconditioner.data.inverse_matrix
    transported = preconditioner.data.inverse(preconditioner.source.forward(source, None), None)
    np.testing.assert_allclose(np.cov((transported / scale).T), np.cov((data / scale).T), rtol=1e-5)
    np.testing.assert_allclose(matrix, matrix.T, rtol=1e-6)
    reconstructed = preconditioner.source.inverse(
        preconditioner.data.forward(transported, None), None
    )
    np.testing.assert_allclose(reconstructed / scale, source / scale, atol=1e-6)


def test_shrinkage_preserves_true_low_variance_direction():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((100, 1)) + 1e-3 * rng.standard_normal((100, 3))
    assert np.linalg.svd(compute_moments(rows).covariance_root)[1].min() < 2e-3


def test_duplicate_rows_are_assigned_to_same_split():
    rows = create_skewed_rows(1000)
    rows = np.vstack([rows[:500]] * 3)
    training_indices, validation_indices = split_rows(rows, np.random.default_rng(0))
    assert sorted([*training_indices, *validation_indices]) == list(range(1500))
    assert len(validation_indices) == 300
    assert not set(rows[training_indices, 0]) & set(rows[validation_indices, 0])


def test_constant_column_is_preserved_in_small_sample():
    rows = np.column_stack([create_skewed_rows(20, 5), np.full(20, 1e9)])
    assert np.abs(brenier.fit(rows).sample(100, 0)[:, 5] - 1e9).max() < 0.1


def test_log_prob_is_invariant_to_order_of_selected_column_indices():
    rows = create_skewed_rows(40) * [1, 100]
    np.testing.assert_allclose(
        brenier.fit(rows, columns=[1, 0]).log_prob(rows), brenier.fit(rows).log_prob(rows)
    )
