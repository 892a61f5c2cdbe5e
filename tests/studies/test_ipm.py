"""The studies of the neural IPM."""

import numpy as np
import pytest

from brenier.studies import ipm
from brenier.studies.plotting import fit_power_law_exponent
from brenier.studies.runner import compute_median, create_case_grid, select_results

SETTINGS = {"row_count": 256, "depth": [2, 5], "steps": 200}


def test_ipm_is_below_w1_and_closer_with_a_deeper_critic(run_cases):
    results, _ = run_cases("ipm", create_case_grid(component_count=9, seed=range(2), **SETTINGS))
    ratios = np.reshape([result["ipm"] / result["w1"] for result in results], (2, 2))
    assert np.all((ratios > 0.7) & (ratios <= 1))
    assert np.all(ratios[:, 0] < ratios[:, 1])


def test_envelope_is_exact_for_a_quadratic_and_contains_noisy_points():
    x = np.linspace(0.1, 2, 20)
    curve, lower, upper = ipm.fit_envelope(x, x + 0.3 * x**2)
    assert [*curve.coef, lower, upper] == pytest.approx([0, 1, 0.3, 1, 1])
    y = x * np.random.default_rng(0).uniform(1, 1.5, 20)
    curve, lower, upper = ipm.fit_envelope(x, y)
    assert np.all((lower * curve(x) <= y + 1e-12) & (y <= upper * curve(x) + 1e-12))


def test_critic_gap_falls_with_depth_as_in_theorem_3(run_cases):
    cases = create_case_grid(constraint="spectral", seed=0, **SETTINGS)
    (shallow, deep), _ = run_cases("critic-gap", cases)
    assert 0 <= deep["gap"] < shallow["gap"] / 2


def test_ipm_of_a_sample_obeys_the_bound_and_rate_of_proposition_1(run_cases, monkeypatch):
    """In 16 dimensions the IPM falls as n^−1/2, and W1 hardly at all."""
    monkeypatch.setattr(ipm, "POPULATION_ROW_COUNT", 20_000)
    sizes = [32, 512]
    results, _ = run_cases("ipm-rate", create_case_grid(dim=16, n=sizes, steps=300, seed=range(2)))
    assert all(0 < result["ipm"] < result["bound"] for result in results)
    ipm_exponent, w1_exponent = (
        fit_power_law_exponent(
            sizes, [compute_median(select_results(results, n=n), key) for n in sizes]
        )
        for key in ("ipm", "w1")
    )
    assert ipm_exponent == pytest.approx(-0.5, abs=0.1)
    assert w1_exponent > -0.15
