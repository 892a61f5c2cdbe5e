"""Statements of the paper and the slides, on finite classes where every supremum is exact."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from brenier import optimal_generator
from brenier.critics import build_groupsort_network
from brenier.distances.exact import compute_exact_wasserstein
from brenier.studies import error_decomposition
from brenier.studies.error_decomposition import evaluate_inequality
from brenier.studies.plotting import create_midpoint_grid

SUPPORT = create_midpoint_grid(3, 2)


def sample_finite_problem(seed, n):
    """Return a distribution on `SUPPORT`, the empirical one of `n` draws, and 30 generated ones."""
    rng = np.random.default_rng(seed)
    target = rng.dirichlet(np.full(len(SUPPORT), 2))
    return target, rng.multinomial(n, target) / n, rng.dirichlet(np.full(len(SUPPORT), 2), 30)


@pytest.fixture(scope="module")
def critic_outputs():
    """The outputs on `SUPPORT` of 20 random GroupSort critics."""
    rng, apply_critic = np.random.default_rng(0), jax.jit(lambda f: jax.vmap(f)(SUPPORT)[:, 0])
    return np.array([apply_critic(build_groupsort_network([2, 4, 1], rng)) for _ in range(20)])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n", [5, 500])
def test_theorem_3_and_the_key_inequality_of_the_slides(n, seed, critic_outputs):
    target, empirical, generated = sample_finite_problem(seed, n)

    def compute_ipm(p, q):
        return np.abs((p - q) @ critic_outputs.T).max(axis=-1)

    w1 = np.array([compute_exact_wasserstein(SUPPORT, SUPPORT, 1, target, q) for q in generated])
    ipm, empirical_ipm = compute_ipm(target, generated), compute_ipm(empirical, generated)
    terms = {
        "optimization": w1[ipm.argmin()] - w1.min(),
        "estimation": w1[empirical_ipm.argmin()] - w1[ipm.argmin()],
        "T_P": (w1 - ipm).max(),
        "sample IPM": compute_ipm(target, empirical),
    }
    assert np.all(ipm <= w1 + 1e-6)
    assert 0 <= terms["optimization"] <= terms["T_P"]
    left, right = evaluate_inequality("slides", terms)
    assert 0 <= left <= right
    assert right == pytest.approx(2 * terms["T_P"] + 2 * terms["sample IPM"])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n", [5, 500])
def test_lemma_3_and_proposition_4_of_the_paper(n, seed):
    target, empirical, generated = sample_finite_problem(seed, n)
    optimal_discriminators = target / (target + generated)

    def compute_losses(p, discriminators):
        """Return L(G, D) of equation (1), indexed by generator and discriminator."""
        return (np.log(discriminators) @ p + generated @ np.log1p(-discriminators).T) / 2

    js = jensenshannon(target[None], generated, axis=1) ** 2
    assert compute_losses(target, optimal_discriminators).max(axis=1) == pytest.approx(
        js - np.log(2)
    )
    losses, empirical_losses = (
        compute_losses(p, optimal_discriminators[:15]) for p in (target, empirical)
    )
    for index, generator_js in enumerate(js):
        terms = {
            "total": generator_js,
            "generator": js.min(),
            "discriminator": (js - np.log(2) - losses.max(axis=1)).max(),
            "sample": np.abs(losses - empirical_losses).max(),
            "training": empirical_losses[index].max() - empirical_losses.max(axis=1).min(),
        }
        left, right = evaluate_inequality("paper", terms)
        assert left <= right


@pytest.mark.parametrize("dim", [2, 5])
def test_walk_generator_has_the_w1_of_the_slides_second_proposition_1(dim):
    points = np.random.default_rng(dim).random((8, dim))
    walk = optimal_generator(points).walk
    lengths = np.linalg.norm(np.diff(points[walk], axis=0), axis=1)
    adjacent_lengths = np.convolve(lengths, [0.5, 0.5])
    lipschitz = len(points) * np.bincount(walk, adjacent_lengths).max()  # The smallest K allowed.
    assert optimal_generator(points).threshold == pytest.approx(lipschitz)
    generated = optimal_generator(points, 1.001 * lipschitz)(create_midpoint_grid(4000, 1))
    expected_w1 = (lengths**2).sum() / (4 * 1.001 * lipschitz)
    assert compute_exact_wasserstein(generated, points) == pytest.approx(expected_w1, rel=1e-3)


def test_errors_study_reports_both_sides_of_the_key_inequality(run_cases, monkeypatch):
    terms = {"optimization": 0.01, "estimation": 0.02, "T_P": 0.1}
    terms = {name: SimpleNamespace(value=value, status="estimate") for name, value in terms.items()}
    monkeypatch.setattr(error_decomposition, "wgan_errors", lambda *args, **options: terms)
    monkeypatch.setattr(error_decomposition, "neural_ipm", lambda a, b, rng, **options: 1 / len(a))
    _, findings = run_cases("errors", [{"document": "slides", "n": 20, "restarts": 2, "steps": 1}])
    assert "the left side is 0.030 and the right side 0.300" in findings
