"""The studies that train the slides' WGAN."""

from types import SimpleNamespace

import numpy as np
import pytest

from brenier import optimal_generator
from brenier.studies import consistency, few_shot
from brenier.studies.runner import create_case_grid

FEW_SHOT_SETTINGS = {"dim": 2, "n": 5, "depth": 3, "threshold_factor": 1.5, "steps": 600, "seed": 0}
FEW_SHOT_POINTS = np.random.default_rng([2, 5]).uniform(-1, 1, (5, 2))


def test_shallow_critic_gives_a_larger_w1_and_fewer_modes(run_cases):
    cases = create_case_grid(
        generator_depth=5, critic_depth=[2, 5], component_count=4, steps=600, seed=0
    )
    (shallow, deep), _ = run_cases("depth", cases)
    assert deep["w1"] < shallow["w1"]
    assert shallow["mode_count"] <= deep["mode_count"] == 4


def test_wgan_error_falls_with_sample_size_as_in_theorem_4(run_cases, monkeypatch):
    monkeypatch.setattr(consistency, "W1_ROW_COUNT", 500)
    cases = create_case_grid(method="wgan", capacity=5, n=[10, 3000], steps=600, seed=0)
    (small, large), _ = run_cases("consistency", cases)
    assert large["error"] < small["error"] / 1.5


def test_few_shot_wgan_is_between_the_optimal_and_the_constant_generator(run_cases):
    (result,), _ = run_cases("few-shot", create_case_grid(latent_dim=1, **FEW_SHOT_SETTINGS))
    constant_w1 = np.linalg.norm(FEW_SHOT_POINTS - FEW_SHOT_POINTS.mean(axis=0), axis=1).mean()
    assert result["optimal_w1"] < result["w1"] < constant_w1 / 2


def test_second_latent_dimension_lowers_the_optimal_w1(run_cases, monkeypatch):
    """The claim concerns the optimal generator, so a constant map replaces the trained WGAN."""
    constant_model = SimpleNamespace(transport=lambda latents: np.zeros((len(latents), 2)))
    monkeypatch.setattr(few_shot, "fit_for_study", lambda *args, **options: constant_model)
    cases = create_case_grid(latent_dim=[1, 2], **FEW_SHOT_SETTINGS | {"steps": 1})
    (curve, surface), _ = run_cases("latent", cases)
    assert surface["optimal_w1"] < 0.9 * curve["optimal_w1"]


def test_walk_memorizes_more_than_the_wgan_and_the_simplex_keeps_atoms(run_cases):
    cases = create_case_grid(latent_dim=1, **FEW_SHOT_SETTINGS)
    (result,), findings = run_cases("memorisation", cases)
    walk = FEW_SHOT_POINTS[optimal_generator(FEW_SHOT_POINTS).walk]
    walk_length = np.linalg.norm(np.diff(walk, axis=0), axis=1).sum()
    assert result["atomic_mass"] == pytest.approx(1 - walk_length / result["lipschitz"])
    assert result["reference_within_0.1"] < result["wgan_within_0.1"] < result["atomic_mass"]
    assert "simplex of 8 vertices: threshold 8, atomic mass 0.125." in findings
