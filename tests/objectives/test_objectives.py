"""Each objective's value at its optimal critic, for P = N(0, 1) and Q = N(1, 2²)."""

from dataclasses import replace
from functools import partial

import equinox as eqx
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import brenier
from brenier import objectives
from brenier.critics import build_dense_critic, build_groupsort_network
from brenier.distances.exact import compute_exact_wasserstein
from brenier.evaluation.critic import (
    CRITIC_TRAINING_CONFIG,
    compute_critic_outputs,
    neural_ipm,
    train_critic,
)
from brenier.evaluation.error_terms import density_js
from brenier.generators import ModuleGenerator, build_convex_potential, make_conditional
from brenier.nn import InitBatch, cast_module, use_precision
from brenier.objectives import GAN
from brenier.objectives.kernel import compute_squared_mmd
from brenier.studies.mixtures import GaussianMixture, create_random_mixture
from brenier.training import OptimizerConfig


def create_quantile_samples(n):
    """Return evenly spaced quantiles of P and of Q, whose sample means have negligible error."""
    quantiles = stats.norm.ppf((np.arange(n)[:, None] + 0.5) / n).astype(np.float32)
    return quantiles, np.random.default_rng(0).permutation(1 + 2 * quantiles)


REAL, GENERATED = create_quantile_samples(100_000)
build_small_critic = partial(
    build_dense_critic, hidden_sizes=(32, 32), frequency_count=0, bias_std=1
)


def train_and_evaluate_critic(
    objective, critic=build_small_critic, steps=2000, real=REAL, generated=GENERATED
):
    config = replace(
        CRITIC_TRAINING_CONFIG,
        steps=steps,
        auxiliary_learning_rate=1e-2,
        auxiliary_optimizer=OptimizerConfig(),
    )
    rng = np.random.default_rng(0)
    critic = train_critic(objective, real, generated, rng, critic, config)
    uniform = rng.random(len(REAL), np.float32)
    return critic, *eqx.filter_jit(objective.compute_critic_loss)(critic, real, generated, uniform)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gan", 1.129944 / 2),
        ("least-squares", 0.195629),
        ("kl", -0.443147),
        ("pearson", -0.744026),
        ("hellinger", -0.298389),
        ("js", -0.256350),
        ("total-variation", -0.390066),
        ("energy-based", 0.609934),
    ],
)
def test_divergences_reach_their_closed_forms(name, expected):
    objective = GAN(name, smoothing=0)
    critic, actual, _ = train_and_evaluate_critic(objective)
    assert actual == pytest.approx(expected, rel=0.02)
    minimax = GAN(name, saturating=True).compute_generator_loss(critic, REAL, GENERATED)
    if name in ("kl", "js"):  # −E f*(g(b)) at the optimal critic.
        assert minimax == pytest.approx({"kl": -1, "js": np.log(2) - 0.594822}[name], abs=0.02)
    generator_losses = {"gan": {"minimax": -0.594822 / 2, "gan": 1.901675 / 2}}
    generator_losses["least-squares"] = {"least-squares": 0.219859}
    for variant, value in generator_losses.get(name, {}).items():
        actual = GAN(variant).compute_generator_loss(critic, REAL, GENERATED)
        assert actual == pytest.approx(value, rel=0.1 if variant == "gan" else 0.02)


class Parabola(eqx.Module):
    terms: np.ndarray

    def __call__(self, row):
        return self.terms[0] + row * (self.terms[1] + row * self.terms[2])


def test_reverse_kl_reaches_its_closed_form():
    """Q has mass beyond every sample of P, where a flexible critic is unbounded below.

    A parabola is not, though it overshoots for the same reason. With P and Q swapped, any critic
    finds KL(P‖Q).
    """
    objective = GAN("reverse-kl", smoothing=0)
    actual = train_and_evaluate_critic(objective, lambda *_: Parabola(np.zeros(3)))[1]
    assert actual == pytest.approx(-1.306853, rel=0.15)
    swapped = train_and_evaluate_critic(objective, real=GENERATED, generated=REAL)[1]
    assert swapped == pytest.approx(-0.443147, rel=0.02)


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        (objectives.PenalisedWGAN(), 1.28325),
        (objectives.Fisher(), 0.932700),
        (objectives.Sobolev(), 1.420867),
    ],
    ids=["gradient penalty", "fisher", "sobolev"],
)
def test_constrained_ipms_reach_their_closed_forms(objective, expected):
    assert train_and_evaluate_critic(objective, steps=4000)[2]["gap"] == pytest.approx(
        expected, rel=0.03
    )


@pytest.mark.parametrize("constraint", ["spectral", "rows"])
def test_groupsort_approaches_w1_from_below(constraint):
    actual = neural_ipm(
        REAL.astype(float), GENERATED.astype(float), np.random.default_rng(0), constraint=constraint
    )
    assert 0.99 * 1.166631 < actual <= 1.166631


def test_clipped_ipm_divided_by_lipschitz_bound_is_below_w1():
    objective = objectives.ClippedWGAN()
    critic, loss, _ = train_and_evaluate_critic(objective, critic=None, steps=300)
    assert max(np.abs(layer).max() for layer in critic.layers) <= np.float32(objective.max_weight)
    norms = np.prod([np.linalg.norm(layer[:, :-1], 2) for layer in critic.layers])
    assert 0.1 < -loss / norms <= 1.166631


def test_mmd_and_sinkhorn_closed_forms():
    real, generated = create_quantile_samples(2000)
    assert jax.jit(compute_squared_mmd, static_argnums=2)(real, generated, (1.0,)) == pytest.approx(
        0.15947, 0.01
    )
    batch = objectives.Batch(generated, generated[:, :0], real, real[:, :0], real[:, 0])
    networks = objectives.Networks(
        ModuleGenerator(lambda point, context: point, latent_dim=1), None
    )
    update = objectives.Sinkhorn(epsilon=1, tolerance=1e-3).get_updates()[0]
    assert eqx.filter_jit(update.loss)(networks, batch)[0] == pytest.approx(1.992309, rel=0.005)
    # Features that are all zero leave the learnt kernel equal to a fixed one on the rows.
    learnt = objectives.LearnedMMD(bandwidths=(0.5**0.5,))
    assert learnt.compute_generator_loss(lambda row: 0 * row, real, generated) == pytest.approx(
        0.15947, 0.01
    )


def test_mmd_gradient_is_accurate_in_float32_for_nearly_equal_rows():
    batches = np.random.default_rng(0).normal(size=(200, 2, 32, 1)).astype(np.float32)
    batches[:, 0, 1] = batches[:, 0, 0] + 1e-4
    compute_gradient = jax.jit(jax.grad(partial(compute_squared_mmd, bandwidths=(0.1,))))
    gradients = []
    for dtype in (np.float32, np.float64):
        with use_precision(dtype):
            gradients.append(np.array([compute_gradient(*x.astype(dtype)) for x in batches]))
    np.testing.assert_allclose(*gradients, atol=1e-5)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["spectral", "rows"]), st.floats(0, 3), st.integers(0, 10**6))
def test_lipschitz_bound_holds_for_any_weights(constraint, perturbation_std, seed):
    rng = np.random.default_rng(seed)
    network = build_groupsort_network([3, 8, 8, 1], rng, constraint)
    network = jax.tree.map(lambda w: w + perturbation_std * rng.normal(size=w.shape), network)
    a = rng.normal(size=(500, 3))
    b = a + 0.01 * rng.normal(size=a.shape)
    with use_precision(np.float64):
        network = cast_module(network, np.float64)
        bound, projected_bound = (
            network.compute_lipschitz_bound(),
            network.project_weights().compute_lipschitz_bound(),
        )
    difference_quotients = np.abs(
        compute_critic_outputs(network, a) - compute_critic_outputs(network, b)
    ) / np.linalg.norm(a - b, axis=1)
    assert difference_quotients.max() <= bound * (1 + 1e-9)
    assert projected_bound <= 1 + 1e-9


def test_critic_method_is_a_close_lower_bound():
    rng = np.random.default_rng(0)
    a, b = (1e9 + 50 * create_random_mixture(4, rng).sample(1000, rng) for _ in range(2))
    actual, exact = brenier.wasserstein(a, b, method="critic"), compute_exact_wasserstein(a, b)
    assert 0.98 * exact < actual.value == actual.lower <= exact <= actual.upper
    assert brenier.wasserstein(a, a, method="critic").value == 0
    with pytest.raises(brenier.BrenierError, match="W1 only"):
        brenier.wasserstein(a, b, p=2, method="critic")


@pytest.mark.parametrize("shift", [0.1, 1, 3, 30])
def test_js_lies_within_the_bounds_of_lemma_5(shift):
    truth, other = GaussianMixture(np.zeros((1, 1)), 1), GaussianMixture(np.full((1, 1), shift), 4)
    model = type("Model", (), {"log_prob": other.log_prob})()
    model.sample = lambda n, seed: other.sample(n, np.random.default_rng(seed))
    x = np.linspace(-15, 50, 65_001)[:, None]
    p, q = np.exp(truth.log_prob(x)), np.exp(other.log_prob(x))
    delta = ((p - q) ** 2 / (p + q)).sum() * 0.001
    actual = density_js(truth, model, np.random.default_rng(0), n=400_000)
    assert delta / 4 <= actual <= np.log(2) / 2 * delta + 1e-6
    if shift == 1:
        assert actual == pytest.approx(0.256350 / 2, rel=0.01)


@pytest.mark.parametrize("dim", [2, 5])
def test_likelihood_gradient_matches_finite_differences(dim):
    rng = np.random.default_rng(0)
    rows, context = rng.normal(size=(40, dim)), rng.normal(size=(40, 2))
    init_batch = InitBatch(rows, rows, np.full(dim, 1.3), 2)
    build_potential = make_conditional(
        partial(
            build_convex_potential,
            hidden_size=4,
            logsumexp_count=2,
            component_count=3,
            quadratic_components=True,
        )
    )
    objective = objectives.Likelihood(tolerance=1e-10, max_unconverged_fraction=0)
    batch = objectives.Batch(rows, context, rows, context, rows[:, 0])
    with use_precision(np.float64):
        potential = cast_module(build_potential(init_batch, rng), np.float64)
        amortizer = cast_module(objective.build_auxiliary_network(init_batch, rng), np.float64)
        direction = jax.tree.map(lambda w: rng.normal(size=w.shape), potential)
        direction = eqx.tree_at(lambda p: p.inner.gain, direction, np.zeros(dim))

        def compute_loss(distance):
            perturbed = jax.tree.map(lambda w, m: w + distance * m, potential, direction)
            networks = objectives.Networks(perturbed, amortizer)
            solutions = jax.lax.stop_gradient(objective.solve_validation_batch(networks, batch))
            return objective.compute_loss(networks, batch, solutions)

        compute_value_and_grad = jax.jit(jax.value_and_grad(compute_loss))
        expected = float(compute_value_and_grad(1e-5)[0] - compute_value_and_grad(-1e-5)[0]) / 2e-5
        assert float(compute_value_and_grad(0.0)[1]) == pytest.approx(expected, rel=1e-4)
