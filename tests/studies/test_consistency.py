"""The Brenier GAN and the optimal generator as the sample size grows."""

from functools import partial

import numpy as np
import pytest

from brenier.studies import consistency
from brenier.studies.runner import create_case_grid


def test_brenier_gan_js_falls_with_sample_size_as_in_theorem_1(run_cases, monkeypatch):
    estimate_js = partial(consistency.density_js, n=1000)
    monkeypatch.setattr(consistency, "density_js", estimate_js)
    cases = create_case_grid(method="brenier", capacity=8, n=[20, 3000], steps=400, seed=0)
    (small, large), _ = run_cases("consistency", cases)
    assert large["error"] < small["error"] / 1.5


def test_map_converges_to_the_brenier_map_as_in_remark_14(run_cases):
    (small, large), _ = run_cases("map-error", create_case_grid(n=[20, 3000], steps=400, seed=0))
    assert large["error"] < small["error"] / 3
    assert large["error"] < (2 / 120) / 10  # The identity's error is W2² = 2/120.


@pytest.mark.parametrize(("lipschitz", "limit"), [(1.5, 0), (0.5, 1 / 8)])
def test_optimal_generator_reaches_the_limit_of_theorem_5(lipschitz, limit, run_cases):
    """Below K = 1 the best generator of U[0, 1] is ½ + K(u − ½), at W1 = (1 − K)/4."""
    cases = create_case_grid(
        method="optimal", distribution="uniform", lipschitz=lipschitz, n=3000, seed=0
    )
    (result,), _ = run_cases("consistency", cases)
    assert result["error"] == pytest.approx(limit, abs=0.01)


def test_curve_stays_away_from_the_square_as_in_theorem_6(run_cases):
    """A curve of length K has an area of at most 2Kr + πr² within r, which bounds W1 below."""
    cases = create_case_grid(method="optimal", distribution="square", lipschitz=4, n=10, seed=0)
    (result,), _ = run_cases("consistency", cases)
    radii = np.linspace(0, 1, 1001)
    assert result["error"] > np.trapezoid((1 - 8 * radii - np.pi * radii**2).clip(0), radii) > 0.06
