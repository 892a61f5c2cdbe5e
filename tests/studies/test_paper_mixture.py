"""The studies of the paper's preset, on short runs."""

import pytest

from brenier.studies import paper_mixture

PAPER_CASE = paper_mixture.PAPER_OPTIONS | {"steps": 300, "seed": 0}


@pytest.fixture(autouse=True)
def draw_fewer_samples(monkeypatch):
    monkeypatch.setattr(paper_mixture, "JS_SAMPLE_COUNT", 50_000)


def test_paper_penalty_is_nearly_zero_on_a_nonconvex_potential(run_cases):
    (result,), findings = run_cases("mixture", [PAPER_CASE])
    assert result["final_penalty"] < 1e-3
    assert result["nonconvex_fraction"] > 0.05
    assert "Does not hold: gamma 0.1 makes it convex." in findings
    assert "Holds: the critic ends within 0.05 of 0.5." in findings


def test_curvature_penalty_removes_the_nonconvexity_that_the_midpoint_penalty_leaves(run_cases):
    curvature_case = PAPER_CASE | {"penalty": "curvature", "gamma": 10, "pairs": 32}
    (midpoint, curvature), _ = run_cases("penalty", [PAPER_CASE, curvature_case])
    assert curvature["nonconvex_fraction"] < midpoint["nonconvex_fraction"] / 10


def test_js_is_insensitive_to_the_noise_cube(run_cases):
    cases = [PAPER_CASE, PAPER_CASE | {"noise": "unit-cube"}]
    (centred, unit), _ = run_cases("sensitivity", cases)
    assert unit["js"] == pytest.approx(centred["js"], abs=0.05)
