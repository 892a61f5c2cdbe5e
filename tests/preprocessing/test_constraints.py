"""Exact and approximate linear constraints between columns."""

import numpy as np
import pandas as pd
import pytest

import brenier


def create_invoices(row_count=2000, seed=0):
    rng = np.random.default_rng(seed)
    net, shipping = rng.gamma(2, 50, row_count), rng.gamma(2, 5, row_count)
    return pd.DataFrame({"net": net, "shipping": shipping, "total": net + shipping}).round(2)


def compute_residual_cents(table):
    return (100 * (table.total - table.net - table.shipping)).round()


def test_sum_up_to_rounding_preserves_residuals_and_marginals(tmp_path):
    table = create_invoices()
    brenier.fit(table, effort="quick").save(tmp_path / "model")
    generated = brenier.load(tmp_path / "model").sample(20_000, seed=0)
    np.testing.assert_allclose(generated.mean(), table.mean(), rtol=0.03)
    np.testing.assert_allclose(generated.std(), table.std(), rtol=0.06)
    assert (compute_residual_cents(generated).abs() <= 1).mean() > 0.99
    assert (compute_residual_cents(generated) == 0).mean() == pytest.approx(
        (compute_residual_cents(table) == 0).mean(), abs=0.04
    )


@pytest.mark.parametrize("total_error", [1, 5000])
def test_sum_constraint_is_detected_despite_one_invalid_total(linear_fit, total_error):
    table = create_invoices()
    table["total"] = (table.net + table.shipping).round(2)
    table.loc[7, "total"] += total_error
    model = linear_fit(table)
    assert (compute_residual_cents(model.sample(5000, seed=0)) == 0).mean() > 0.98
    scores = model.log_prob(table)
    assert np.isfinite(scores).all() and scores.idxmin() == 7


def test_approximate_and_exact_constraints_are_both_satisfied(linear_fit):
    table = create_invoices()
    table["tax"] = (0.08 * table.net).round(2)
    table["total"] = (table.net + table.shipping + table.tax).round(2)
    model = linear_fit(table)
    generated = model.sample(5000, seed=0)
    np.testing.assert_allclose(
        generated.total, generated.net + generated.shipping + generated.tax, atol=1e-9
    )
    assert (generated.tax - 0.08 * generated.net).abs().max() < 0.007
    assert np.isfinite(model.log_prob(table)).all()
    invalid_rows = table[:3].assign(tax=table.tax + 1, total=table.total + 1)
    assert np.isneginf(model.log_prob(invalid_rows)).all()


def test_small_integer_difference_is_not_treated_as_rounding_error(linear_fit):
    rng = np.random.default_rng(0)
    start = rng.integers(365, size=3000)
    table = pd.DataFrame({"start": start, "end": start + rng.integers(3, size=3000)})
    generated = linear_fit(table).sample(20_000, seed=0)
    fractions = (generated.end - generated.start).value_counts(normalize=True)
    np.testing.assert_allclose(fractions[[0, 1, 2]], 1 / 3, atol=0.04)


def test_density_integrates_to_one_with_approximate_constraint(linear_fit):
    rng = np.random.default_rng(0)
    x = rng.gamma(2, 50, 3000)
    model = linear_fit(np.column_stack([x, 2 * x + rng.laplace(size=3000)]))
    assert "," not in model.describe()["derived"]
    x, residual = (a.ravel() for a in np.meshgrid(np.arange(-4, 900, 4.0), np.arange(-15, 15, 0.1)))
    rows = np.column_stack([x, 2 * x + residual])
    density = np.exp(model.log_prob(rows))
    assert density.sum() * 4 * 0.1 == pytest.approx(1, abs=0.02)
    high_density_rows = rows[density > 1e-4][::50]
    np.testing.assert_allclose(
        model.transport(model.inverse(high_density_rows)), high_density_rows, atol=1e-5
    )


def test_log_linear_dependence_is_not_detected_as_linear_constraint(linear_fit):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, 3000)
    model = linear_fit(np.column_stack([x, x * rng.lognormal(0, 0.02, 3000)]))
    assert "derived" not in model.describe()


@pytest.mark.parametrize("max_unit_count", [200, 2000])
@pytest.mark.parametrize("seed", range(3))
def test_rounded_cost_is_derived_from_integer_count(linear_fit, max_unit_count, seed):
    units = np.random.default_rng(seed).integers(1, max_unit_count, 2000)
    table = pd.DataFrame({"units": units, "cost": (1.379 * units).round(2)})
    generated = linear_fit(table).sample(500, 0)
    assert (generated.cost - 1.379 * generated.units).abs().max() < 0.007


@pytest.mark.parametrize("seed", range(3))
def test_log_prob_is_finite_when_linear_constraint_is_approximate(linear_fit, seed):
    rng = np.random.default_rng(seed)
    count = np.ceil(rng.lognormal(1.5, 1, 20_000))
    rows = np.column_stack([count, (count * rng.normal(2.5, 0.02, 20_000)).round(2)])
    assert np.isfinite(linear_fit(rows[:200]).log_prob(rows)).all()


def test_derived_column_has_no_point_mass_at_its_bound(linear_fit):
    rng = np.random.default_rng(0)
    a = rng.lognormal(3, 1.5, 2000)
    generated = linear_fit(np.column_stack([a, abs(a + rng.normal(size=2000))])).sample(
        5000, seed=0
    )
    assert generated.min() > 0
