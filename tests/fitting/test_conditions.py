"""Conditions, categories, weights and regions, compared with closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import sqrtm

import brenier
from brenier import BrenierError


def compute_mean(dose):
    return np.column_stack([np.sin(2 * dose), dose**2])


def compute_covariance_root(dose):
    """Return the symmetric square root of the covariance at each dose."""
    return np.moveaxis([[0.8 + 0.4 * dose, 0.3 * dose], [0.3 * dose, 0.7 + 0 * dose]], -1, 0)


def create_dose_table(row_count, seed):
    rng = np.random.default_rng(seed)
    dose, noise = rng.uniform(-1, 1, row_count), rng.standard_normal((row_count, 2))
    rows = compute_mean(dose) + np.einsum("nij,nj->ni", compute_covariance_root(dose), noise)
    return pd.DataFrame({"x": rows[:, 0], "dose": dose, "y": rows[:, 1]}), noise


@pytest.fixture(scope="module")
def conditional_model():
    return brenier.fit(create_dose_table(30_000, 0)[0], given="dose", coordinates="raw", steps=1500)


def test_conditional_gaussian_map_and_density_match_closed_form(conditional_model):
    test_rows, noise = create_dose_table(3000, 1)
    dose = test_rows["dose"].to_numpy()
    transported = conditional_model.transport(noise, given=dose)
    assert np.sqrt(np.mean((transported - test_rows[["x", "y"]].to_numpy()) ** 2)) < 0.04
    expected = (
        stats.norm.logpdf(noise).sum(axis=1) - np.linalg.slogdet(compute_covariance_root(dose))[1]
    )
    assert abs(np.mean(expected - conditional_model.log_prob(test_rows))) < 0.01
    assert np.median(np.abs(expected - conditional_model.log_prob(test_rows))) < 0.06
    assert conditional_model.convexity().min_eigenvalue > 0


def test_conditional_samples_match_moments_and_invalid_conditions_are_rejected(
    conditional_model, tmp_path
):
    generated = conditional_model.sample(20_000, 0, given={"dose": 0.5})
    assert list(generated) == ["x", "dose", "y"]
    np.testing.assert_allclose(
        generated[["x", "y"]].mean(), compute_mean(np.array([0.5]))[0], atol=0.05
    )
    np.testing.assert_allclose(
        sqrtm(generated[["x", "y"]].cov()), compute_covariance_root(np.array([0.5]))[0], atol=0.04
    )
    conditional_model.save(tmp_path / "m")
    assert brenier.load(tmp_path / "m").sample(20_000, 0, 0.5).equals(generated)
    for given, message in [
        (None, "'dose'"),
        ({"dos": 1}, "'dos'"),
        ([1, 2], "2 values"),
        ("a", "number"),
    ]:
        with pytest.raises(BrenierError, match=message):
            conditional_model.sample(5, given=given)
    with pytest.raises(BrenierError, match="No column 'dose'"):
        conditional_model.log_prob(generated[["x", "y"]])


def test_region_contour_rank_and_coverage_equal_level(conditional_model):
    region = conditional_model.region(0.8)
    contour = region.contour(50, given={"dose": 0.2})
    np.testing.assert_allclose(conditional_model.rank(contour), 0.8, atol=1e-6)
    assert region.contains(create_dose_table(5000, 2)[0]).mean() == pytest.approx(0.8, abs=0.025)


def test_calibrated_region_has_nominal_coverage_under_misspecified_model(linear_fit):
    rng = np.random.default_rng(0)
    model, test_rows = (
        linear_fit(rng.normal(size=(500, 2))),
        1.5 * rng.laplace(size=(20_000, 2)) / 2,
    )
    ranks = model.rank(test_rows)
    regions = [model.region(0.9, rng.laplace(size=(19, 2)) * 0.75) for _ in range(400)]
    # With 19 rows the expected coverage is exactly 18/20, and its std 0.065 per region.
    coverage = np.mean([np.mean(ranks <= region.threshold) for region in regions])
    assert coverage == pytest.approx(0.9, abs=0.01)
    wide_region = model.region(0.9, 3 * test_rows[:5000])
    assert wide_region.contains(3 * test_rows[5000:]).mean() == pytest.approx(0.9, abs=0.015)
    with pytest.raises(BrenierError, match="at least 9 "):
        model.region(0.9, test_rows[:8])


def test_data_and_source_weights_yield_reweighted_map():
    """The reweighted source is U[0, 1] and the target is N(1, 0.5²), so T = 1 + Φ⁻¹/2."""
    source = data = stats.norm.ppf((np.arange(40_000) + 0.5) / 40_000)  # No sampling error.
    source_weights = ((source > 0) & (source < 1)) / stats.norm.pdf(source)
    weights = stats.norm.pdf(data, 1, 0.5) / stats.norm.pdf(data)
    model = brenier.fit(data, source, weights=weights, source_weights=source_weights, steps=1500)
    probabilities = np.linspace(0.05, 0.95, 19)
    np.testing.assert_allclose(
        model.transport(probabilities), stats.norm.ppf(probabilities, 1, 0.5), atol=0.04
    )


def test_weights_yield_reweighted_density():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, 40_000)

    def compute_true_density(x):
        return (stats.norm.pdf(x, -1.5, 0.6) + stats.norm.pdf(x, 1.5, 0.6)) / 2

    frame = pd.DataFrame({"x": x, "w": compute_true_density(x) / stats.norm.pdf(x, 0, 2)})
    model = brenier.fit(frame, weights="w", steps=1000)
    test_rows = rng.normal(rng.choice([-1.5, 1.5], 5000), 0.6)
    assert model.schema.column_names == ("x",)
    assert abs(np.mean(np.log(compute_true_density(test_rows)) - model.log_prob(test_rows))) < 0.01


def test_zero_weight_rows_are_ignored_and_invalid_weights_are_rejected(linear_fit):
    rows = np.random.default_rng(0).normal(size=(40, 2))
    padded_rows, weights = np.vstack([rows, [[np.nan, 1e9]] * 40]), np.repeat([1.0, 0], 40)
    expected = linear_fit(rows).log_prob(rows)
    np.testing.assert_allclose(linear_fit(padded_rows, weights=weights).log_prob(rows), expected)
    for invalid_weights, message in [
        (-weights, "negative"),
        (weights * np.nan, "row 1 "),
        (0 * weights, "is 0"),
    ]:
        with pytest.raises(BrenierError, match=message):
            linear_fit(padded_rows, weights=invalid_weights)
    with pytest.raises(BrenierError, match="80 numbers"):
        linear_fit(padded_rows, weights=[1, 2])


def create_animal_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.choice(["cat", "dog", "=1+1"], row_count, p=[0.5, 0.3, 0.2])
    tame = rng.random(row_count) < np.where(kind == "cat", 0.1, 0.8)
    mass = rng.normal(np.where(kind == "dog", 5, -2))
    return pd.DataFrame(
        {"kind": kind, "mass": mass, "name": [f"n{i}" for i in range(row_count)], "tame": tame}
    )


def test_categories_are_sampled_with_joint_frequencies(linear_fit):
    data = create_animal_table(8000)
    model = linear_fit(data)
    generated = model.sample(40_000, 0)
    assert list(generated) == ["kind", "mass", "tame"]
    assert generated["tame"].dtype == bool
    frequencies = [x.groupby(["kind", "tame"]).size() / len(x) for x in (generated, data)]
    np.testing.assert_allclose(*frequencies, atol=0.01)
    np.testing.assert_allclose(generated.groupby("kind")["mass"].mean(), [-2, -2, 5], atol=0.1)
    row = pd.DataFrame({"tame": [True], "MASS": 5.0, "kind": "dog"})
    assert model.log_prob(row)[0] == pytest.approx(np.log(0.3 * 0.8 * stats.norm.pdf(0)), abs=0.05)
    tame_samples = model.sample(10_000, 0, given={"tame": True})
    assert np.mean(tame_samples["kind"] == "cat") == pytest.approx(0.05 / 0.45, abs=0.02)
    with pytest.raises(BrenierError, match=r"'kind'.*'emu'"):
        model.log_prob(row.assign(kind="emu"))
    assert model.log_prob(row.assign(kind=None)).isna().all()
    conditional_on_both = linear_fit(data, given=["kind", "tame"])
    assert conditional_on_both.log_prob(row)[0] == pytest.approx(stats.norm.logpdf(0), abs=0.05)


def test_transport_is_conditional_on_shared_category():
    """Category frequencies differ between source and target, and each category has its own map."""
    rng = np.random.default_rng(0)
    source_categories, target_categories = (
        rng.choice(["B", "T"], 12_000, p=[p, 1 - p]) for p in (0.8, 0.3)
    )

    def apply_true_map(x, kind):
        return np.where(kind == "B", 2 * x + 1, np.sinh(x) / 2)

    source = pd.DataFrame({"kind": source_categories, "x": rng.normal(size=12_000), "run": "a"})
    data = pd.DataFrame(
        {
            "x": apply_true_map(rng.normal(size=12_000), target_categories),
            "kind": target_categories,
            "run": "b",
        }
    )
    transported = brenier.fit(data, source, steps=1200).transport(source)
    assert transported[["kind", "run"]].equals(source[["kind", "run"]])
    errors = np.abs(transported["x"] - apply_true_map(source["x"], source_categories))
    assert errors.groupby(source_categories).median().max() < 0.06


def test_source_without_condition_is_transported_to_any_condition_value(linear_fit):
    rng = np.random.default_rng(0)
    dose = rng.choice([1.0, 2, 4], 6000)
    treated = pd.DataFrame({"x": rng.normal(3 * dose), "dose": dose})
    control = pd.DataFrame({"x": rng.normal(size=3000)})
    for source in (control, control.assign(dose=0)):
        model = linear_fit(treated, source, given="dose")
        transported = model.transport(source, given={"dose": 3})
        np.testing.assert_allclose(transported["x"], control["x"] + 9, atol=0.15)


def test_array_conditions_are_selected_by_column_index(linear_fit):
    rows = create_dose_table(2000, 0)[0].to_numpy()
    model = linear_fit(rows, given=1)
    assert (model.sample(5, given=0.25)[:, 1] == 0.25).all()
    np.testing.assert_allclose(model.rank(rows), model.rank(rows[:, ::2], given=rows[:, 1]))
    np.testing.assert_allclose(model.transport(model.inverse(rows)), rows, atol=1e-6)


def test_rare_categories_and_free_text_are_not_stored_in_model_file(linear_fit, tmp_path):
    data = create_animal_table(2000)[["kind", "mass"]].assign(
        note=["ok"] * 1940 + [f"secret {i}" for i in range(60)]
    )
    data.loc[0, ["kind", "mass"]] = "whale", 3.21
    model = linear_fit(data, coordinates="raw")
    model.save(tmp_path / "m")
    assert b"secret" not in (tmp_path / "m").read_bytes()
    assert b"whale" not in (tmp_path / "m").read_bytes()
    rare, frequent = ({"kind": kind, "note": "ok"} for kind in ("(other)", "cat"))
    assert model.transport([0.0], given=rare) == model.transport([0.0], given=frequent)


def test_given_rare_category_determines_dependent_category(linear_fit):
    rng = np.random.default_rng(0)
    city = rng.choice(["Oslo", "Bergen", "Lyon", "Vik"], 10_000, p=[0.4, 0.3, 0.295, 0.005])
    country = pd.Series(city).map({"Oslo": "NO", "Bergen": "NO", "Lyon": "FR", "Vik": "IS"})
    model = linear_fit(
        pd.DataFrame({"country": country, "city": city, "x": rng.normal(size=10_000)})
    )
    assert np.mean(model.sample(2000, 0, given={"city": "Vik"})["country"] == "IS") > 0.97


def test_given_values_are_aligned_by_name_and_included_in_output(linear_fit):
    data = create_dose_table(500, 0)[0]
    model = linear_fit(data, given=["y", "dose"])
    generated = model.sample(2, given=data.loc[0, ["dose", "y"]])
    np.testing.assert_allclose(generated.loc[1, ["dose", "y"]], data.loc[0, ["dose", "y"]])
    transported = model.transport(data, given={"dose": 0.5})
    assert (transported["dose"] == 0.5).all()
    np.testing.assert_allclose(model.inverse(transported)["x"], data["x"], atol=1e-6)


def test_log_prob_of_written_samples_is_unchanged_in_each_format(linear_fit, tmp_path):
    from brenier.io.writing import write_rows

    model = linear_fit(create_animal_table(500))
    generated = model.sample(50, 0)
    for suffix in ("csv", "parquet", "xlsx", "npz"):
        write_rows(generated, tmp_path / f"generated.{suffix}")
        np.testing.assert_allclose(
            model.log_prob(tmp_path / f"generated.{suffix}"), model.log_prob(generated)
        )


def test_concentrated_weights_reduce_effective_sample_size(linear_fit):
    rows, test_rows = np.random.default_rng(0).normal(size=(2, 3000, 30))
    model = linear_fit(rows, weights=np.where(np.arange(3000) < 20, 1, 1e-6))
    assert model.log_prob(test_rows).mean() > linear_fit(rows[:20]).log_prob(test_rows).mean() - 2


def test_weight_column_is_excluded_from_data_and_source(linear_fit):
    rng = np.random.default_rng(0)
    data, source = (
        pd.DataFrame({"x": rng.normal(size=200), "w": rng.uniform(1, 9, 200)}) for _ in "ab"
    )
    assert linear_fit(data, source, source_weights="w").schema.column_names == ("x",)
    reordered_model = linear_fit(data[["x"]].sort_values("x"), weights=data["w"] * (data["x"] > 0))
    assert reordered_model.sample(1000, 0)["x"].mean() > 0.6


def test_category_combinations_absent_from_source_are_not_used_as_conditions(linear_fit):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.choice(["p", "q"], 400), "x": rng.normal(size=400)})
    source, data = data.assign(b=data["a"]), data.assign(b=rng.choice(["p", "q"], 400))
    assert linear_fit(data, source).conditions.names == ["a"]
    with pytest.raises(BrenierError, match="no rows where"):
        linear_fit(data, source, given=["a", "b"])
