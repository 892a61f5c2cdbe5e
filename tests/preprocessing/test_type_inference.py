"""Categories, codes, rare values and bounds are inferred as the data means them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import brenier


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "variants",
    [
        ["NORTH", "north", "South ", " east"],
        ["North\u00a0", "Sou\u200bth", "EAST"],
        ["Nroth", "Sout", "Eastt"],
    ],
)
def test_spelling_variants_are_one_category(variants, rng, linear_fit):
    region = rng.choice(["North", "South", "East"], 900).astype(object)
    region[: 2 * len(variants)] = variants * 2
    frame = pd.DataFrame({"region": region, "x": rng.normal(size=900)})
    model = linear_fit(frame)
    assert set(model.sample(5000, 0).region) == {"North", "South", "East"}
    assert np.isfinite(model.log_prob(frame)).all()


def test_frequent_values_that_differ_in_case_stay_distinct(rng, linear_fit):
    frame = pd.DataFrame({"allele": rng.choice(["AA", "Aa", "aa"], 600), "x": rng.normal(size=600)})
    assert set(linear_fit(frame).sample(500, 0).allele) == {"AA", "Aa", "aa"}


def test_codes_with_leading_zeros_are_categories(rng, linear_fit, tmp_path):
    codes = ["001", "002", "010", "120"]
    frame = pd.DataFrame({"depot": rng.choice(codes, 400), "load": rng.normal(size=400)})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in (frame, tmp_path / "rows.csv"):
        assert set(linear_fit(data).sample(400, 0).depot) == set(codes)


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (1, 0), (5, 7)])
def test_value_too_rare_for_a_subsample_keeps_its_frequency(usual, rare, rng, linear_fit):
    row_count, rare_count = 300_000, 12
    rows = np.column_stack([rng.normal(size=row_count), np.full(row_count, float(usual))])
    rows[:rare_count, 1] = rare
    model = linear_fit(rows)
    assert np.isfinite(model.log_prob(rows[: 2 * rare_count])).all()
    flags = model.sample(5 * row_count, 0)[:, 1]
    assert set(np.unique(flags)) == {usual, rare}
    assert (flags == rare).sum() == pytest.approx(5 * rare_count, rel=0.5)


def test_log_prob_is_finite_past_an_inferred_bound_and_not_past_a_declared_one(rng, linear_fit):
    rows, outside = rng.uniform(size=(2000, 2)), np.array([[-0.01, 0.5], [1.01, 0.5], [-50, 0.5]])
    model = linear_fit(rows)
    log_prob = model.log_prob(outside)
    assert np.isfinite(log_prob).all()
    assert log_prob[2] < log_prob[0] <= log_prob.max() < model.log_prob(rows).min()
    samples = model.sample(20_000, 0)
    assert samples.min() >= 0
    assert samples.max() <= 1
    assert np.isneginf(linear_fit(rows, bounds={0: (0, 1)}).log_prob(outside)).all()


def test_samples_of_a_tiny_table_keep_its_signs_and_scales(rng):
    frame = pd.DataFrame(
        {"count": rng.poisson(1, 20), "flag": rng.integers(0, 2, 20), "size": rng.gamma(1, size=20)}
    )
    samples = brenier.fit(frame.assign(percent=rng.uniform(0, 100, 20))).sample(5000, 0)
    assert samples.percent.max() <= 100
    assert (samples >= 0).all(axis=None)
    assert set(samples.flag) == {0, 1}
    assert samples["count"].dtype == np.int64


def test_extreme_rows_rank_last_and_do_not_change_other_results(rng, linear_fit):
    rows = np.column_stack([rng.lognormal(size=500), rng.normal(size=500)])
    extreme = np.array([[1e12, 0], [1, -1e9], [1e30, 1e30], [-1e6, 0]])
    model = linear_fit(rows)
    log_prob = model.log_prob(np.vstack([rows, extreme]))
    np.testing.assert_allclose(log_prob[:500], model.log_prob(rows))
    assert (log_prob[500:] < log_prob[:500].min()).all()


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_matrix_gives_the_model_of_its_dense_array(convert, rng, linear_fit):
    data, source = rng.poisson([[[1.0]], [[3.0]]], (2, 200, 3)).astype(float)
    expected = linear_fit(data, source).transport(source)
    actual = linear_fit(convert(data), convert(source)).transport(convert(source))
    np.testing.assert_array_equal(actual, expected)


def test_many_categories_raise_no_library_warning(rng, linear_fit, recwarn):
    frame = pd.DataFrame({"side": rng.choice(["a", "b"], 2000), "x": rng.normal(size=2000)})
    frame["city"] = frame.side + rng.integers(40, size=2000).astype(str)
    samples = linear_fit(frame).sample(2000, 0)
    assert (samples.city.str[0] == samples.side).mean() > 0.98
    assert not recwarn.list
