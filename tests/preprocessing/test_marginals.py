"""Marginal transforms: resolution, bounds, point masses and density normalization."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from brenier import BrenierError
from brenier.preprocessing.tables.profile import profile_column

COLUMN_SAMPLERS = {
    "skewed": lambda rng, row_count: rng.lognormal(size=row_count),
    "heavy_tailed": lambda rng, row_count: rng.standard_t(2, row_count),
    "negative": lambda rng, row_count: -rng.exponential(size=row_count),
    "proportion": lambda rng, row_count: rng.beta(0.7, 0.7, row_count),
    "counts": lambda rng, row_count: rng.poisson(1.5, row_count) * 1.0,
    "binary": lambda rng, row_count: (rng.random(row_count) < 0.1) * 1.0,
    "likert": lambda rng, row_count: rng.integers(1, 6, row_count) * 1.0,
    "prices": lambda rng, row_count: rng.gamma(2, 10, row_count).round(2),
    "zero_inflated": lambda rng, row_count: (
        rng.gamma(2, size=row_count) * (rng.random(row_count) < 0.6)
    ),
    "censored": lambda rng, row_count: np.minimum(rng.normal(50, 10, row_count).round(), 58),
    "interior_point_mass": lambda rng, row_count: (
        rng.normal(size=row_count) * (rng.random(row_count) < 0.7)
    ),
    "doses": lambda rng, row_count: rng.choice([0.1, 1, 10], row_count),
    "large_offset": lambda rng, row_count: 1e9 + rng.exponential(size=row_count),
}
parametrize_distributions = pytest.mark.parametrize("distribution", COLUMN_SAMPLERS)


def create_column(distribution, row_count=4000, seed=0):
    return COLUMN_SAMPLERS[distribution](np.random.default_rng(seed), row_count)


def get_splines(model):
    return model.coordinates.data.steps[-2].splines


@parametrize_distributions
def test_splines_are_monotone_and_invertible_with_correct_log_det(linear_fit, distribution):
    (spline,) = get_splines(linear_fit(create_column(distribution), coordinates="marginal"))
    gaussian_values = np.linspace(-4, 4, 2001)
    x = spline.inverse(gaussian_values)
    assert (np.diff(x) >= 0).all()
    actual, log_det = spline.forward_and_log_det(x)
    np.testing.assert_allclose(
        actual, gaussian_values, atol=2e-3 if distribution == "large_offset" else 1e-5
    )
    ratio = np.gradient(x, gaussian_values) * np.exp(log_det)
    # Finite differences are inaccurate across the bin edges of a point mass.
    assert np.mean(np.abs(ratio - 1) < 0.02) > 0.97


@parametrize_distributions
def test_samples_preserve_marginal_resolution_bounds_and_point_masses(linear_fit, distribution):
    data, test_rows = create_column(distribution), create_column(distribution, 20_000, seed=1)
    generated = linear_fit(data).sample(20_000, 0)[:, 0]
    assert stats.ks_2samp(generated, test_rows).statistic < 0.035
    values, counts = np.unique(test_rows, return_counts=True)
    for value, count in zip(values[counts > 1000], counts[counts > 1000], strict=True):
        assert np.mean(generated == value) == pytest.approx(count / 20_000, abs=0.03)
    if (data == data.round(2)).all():
        assert (generated == generated.round(2)).all()
    assert generated.min() >= 0 or data.min() < 0
    upper_bounds = {"negative": 0, "proportion": 1, "binary": 1, "likert": 5, "censored": 58}
    assert generated.max() <= upper_bounds.get(distribution, np.inf)


@pytest.mark.parametrize(
    "distribution",
    [distribution for distribution in COLUMN_SAMPLERS if distribution != "large_offset"],
)
def test_density_integrates_to_one_in_original_units(linear_fit, distribution):
    model = linear_fit(create_column(distribution))
    edges = model.transport(np.linspace(-4.5, 4.5, 3001)[:, None])[:, 0]
    bin_edges = get_splines(model)[0].bins
    edges = np.union1d(edges, bin_edges[(bin_edges > edges[0]) & (bin_edges < edges[-1])])
    mass = np.exp(model.log_prob((edges[1:] + edges[:-1]) / 2)) @ np.diff(edges)
    assert mass == pytest.approx(1, abs=0.01)


def test_log_prob_of_counts_matches_poisson_pmf(linear_fit):
    actual = np.exp(linear_fit(create_column("counts", 50_000)).log_prob([0, 1, 2, 3]))
    np.testing.assert_allclose(actual, stats.poisson(1.5).pmf([0, 1, 2, 3]), rtol=0.08)


def test_auto_coordinates_transform_only_non_gaussian_columns(linear_fit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"normal": rng.normal(size=4000), "skewed": create_column("skewed", seed=1)}
    )
    assert "transformed  'skewed'\n" in linear_fit(frame).summary()
    assert linear_fit(frame[["normal"]]).coordinates.kind == "standardized"
    assert "'normal', 'skewed'\ncoord" in linear_fit(frame, coordinates="marginal").summary()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("resolution", [100, 5, 1, 0.25, 0.01])
def test_profile_column_detects_resolution(resolution, dtype):
    x = (np.random.default_rng(0).normal(200, 30, 2000).round() * resolution).astype(dtype)
    assert profile_column(x.astype(np.float64)).resolution == resolution


def test_continuous_columns_have_zero_resolution():
    rng = np.random.default_rng(0)
    for scale in (1e-6, 1, 1e6):
        assert profile_column(scale * rng.normal(size=2000)).resolution == 0


def test_log_prob_is_robust_to_heavy_tails_and_one_outlier(linear_fit):
    rng = np.random.default_rng(0)
    gaussian_rows, test_rows = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (2, 3000))
    expected = linear_fit(gaussian_rows).log_prob(test_rows).mean()
    for coordinates in ("auto", "raw"):
        model = linear_fit(np.vstack([gaussian_rows, [1e6, 0]]), coordinates=coordinates)
        assert model.log_prob(test_rows).mean() == pytest.approx(expected, abs=0.02)
        assert -np.inf < model.log_prob([1e4, 0])[0] < -15
    heavy_tailed_rows, test_rows = rng.standard_t(2, (2, 5000, 2))
    model = linear_fit(heavy_tailed_rows)
    assert model.log_prob(test_rows).mean() == pytest.approx(-2 * stats.t(2).entropy(), abs=0.06)
    assert np.mean(np.abs(model.sample(50_000, 0)) > 10) == pytest.approx(0.01, rel=0.4)
    assert -np.inf < model.log_prob([1e8, 0])[0] < -30


def test_transport_map_is_robust_to_one_outlier(linear_fit):
    source, data = np.random.default_rng(0).normal(size=(2, 3000, 2))
    transported = linear_fit(np.vstack([2 * data + 1, [1e6, 0]]), source).transport(source)
    np.testing.assert_allclose(transported, 2 * source + 1, atol=0.3)


def test_declared_bounds_are_validated_and_restrict_support(linear_fit):
    frame = pd.DataFrame({"age": np.random.default_rng(0).uniform(18, 65, 2000)})
    model = linear_fit(frame, bounds={"age": (18, 65)})
    assert model.sample(20_000, 0)["age"].between(18, 65).all()
    assert list(np.isfinite(model.log_prob([17, 18, 65, 66]))) == [False, True, True, False]
    unbounded_model = linear_fit(frame - 18, bounds={"age": (-np.inf, np.inf)})
    assert unbounded_model.sample(20_000, 0)["age"].min() < 0
    for bounds, message in [
        ({"age": (20, None)}, "outside"),
        ({"x": (0, 1)}, "'x'"),
        ({"age": 3}, "low"),
    ]:
        with pytest.raises(BrenierError, match=message):
            linear_fit(frame, bounds=bounds)


def test_integer_sum_constraint_is_preserved(linear_fit):
    frame = pd.DataFrame({"a": create_column("counts"), "b": create_column("likert", seed=1)})
    frame.insert(1, "total", frame["a"] + frame["b"])
    model = linear_fit(frame)
    generated = model.sample(5000, 0)
    assert (generated.dtypes == np.int64).all()
    assert generated["total"].equals(generated["a"] + generated["b"])
    assert list(np.isfinite(model.log_prob([[1, 3, 2], [1, 4, 2]]))) == [True, False]


def test_sampled_proportions_are_nonnegative_and_sum_to_one(linear_fit):
    generated = linear_fit(np.random.default_rng(0).dirichlet([1, 2, 3], 3000)).sample(5000, 0)
    assert generated.min() >= 0
    np.testing.assert_allclose(generated.sum(axis=1), 1)


def test_source_and_data_use_same_marginal_transforms(linear_fit):
    source, data = np.random.default_rng(0).lognormal(size=(2, 5000, 1))
    model = linear_fit(2 * data, source, coordinates="marginal")
    transported = model.transport(source)
    assert np.median(np.abs(np.log(transported / source / 2))) < 0.05
    np.testing.assert_allclose(model.inverse(transported), source, rtol=1e-6)
    assert np.isfinite(model.transport([1, -1])).all()
    bounded_model = linear_fit(2 * data, source, coordinates="marginal", bounds={0: (0, None)})
    with pytest.raises(BrenierError, match=r"Rows 2 .* bounds"):
        bounded_model.transport([1, -1])


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_have_finite_log_prob_and_invertible_map(linear_fit, seed):
    rng = np.random.default_rng(seed)
    row_count, distributions = (
        int(rng.choice([5, 30, 80, 1000])),
        rng.choice(list(COLUMN_SAMPLERS), 3),
    )
    rows = np.column_stack(
        [COLUMN_SAMPLERS[k](rng, row_count) * 10.0 ** rng.integers(-6, 7) for k in distributions]
    )
    model = linear_fit(rows, coordinates=str(rng.choice(["auto", "marginal", "standardized"])))
    generated = model.sample(200, 0)
    assert np.isfinite(model.log_prob(rows)).all()
    assert np.isfinite(model.log_prob(generated)).all()
    tolerance = 1e-3 * rows.std(axis=0) + 1e-12 * np.abs(rows).max(axis=0)
    assert (np.abs(model.transport(model.inverse(rows)) - rows) <= tolerance).all()


def test_quantization_preserves_sum_of_columns_with_different_resolutions(linear_fit):
    a, b = create_column("counts"), create_column("zero_inflated", seed=1).round(2)
    generated = linear_fit(np.column_stack([a, b, a + b])).sample(5000, 0)
    np.testing.assert_allclose(generated[:, 0] + generated[:, 1], generated[:, 2], atol=1e-9)


def test_imbalanced_binary_columns_and_sentinel_values_are_preserved(linear_fit):
    rng = np.random.default_rng(1)
    binary_column, rating = rng.random(2000) < 0.02, np.append(rng.integers(1, 6, 1994), [99] * 6)
    generated = linear_fit(np.column_stack([binary_column, rating])).sample(40_000, 0)
    assert set(generated[:, 0]) == {0, 1}
    assert generated[:, 0].mean() == pytest.approx(binary_column.mean(), rel=0.2)
    assert generated[:, 1].max() == 99
    assert np.isin(generated[:, 1], [1, 2, 3, 4, 5, 99]).mean() > 0.99


def test_outlier_is_neither_stored_in_spline_nor_amplified_in_samples(linear_fit):
    model = linear_fit(np.append(np.random.default_rng(1).normal(size=2000), 987654.321))
    spline = get_splines(model)[0]
    assert abs(spline.inverse(spline.spline.knot_outputs[-1:])[0] / 987654.321 - 1) > 0.01
    generated = np.abs(model.sample(100_000, 0))
    assert generated.max() < 1e8
    assert np.mean(generated > 10) < 0.001


def test_inferred_upper_bound_does_not_restrict_density_support(linear_fit):
    rng = np.random.default_rng(0)
    x = rng.choice([-0.6, 0.6], 5000) + rng.normal(0, 0.1, 5000)
    x[0] = 0.995
    assert linear_fit(x).log_prob([1.01])[0] > -30
    assert -np.inf < linear_fit(create_column("proportion")).log_prob([1.01])[0] < -30
    assert -np.inf < linear_fit(rng.uniform(0, 100, 300)).log_prob([101])[0] < -30


def test_all_columns_are_transformed_in_small_mostly_skewed_table(linear_fit):
    rng = np.random.default_rng(0)
    mildly_skewed, normal = rng.gamma(10, size=(150, 3)) - 10, rng.normal(size=(150, 6))
    assert all(get_splines(linear_fit(np.hstack([rng.lognormal(size=(150, 3)), mildly_skewed]))))
    assert linear_fit(normal).coordinates.kind == "standardized"
