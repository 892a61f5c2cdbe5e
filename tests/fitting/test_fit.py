"""Trained maps compared with closed forms; validation, fallback and option errors of a fit."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import brenier
from brenier import BrenierError
from brenier.objectives import SemiDual
from brenier.presets import PRESETS, FitConfig, create_convex_gan_config
from brenier.studies.mixtures import create_paper_mixture
from brenier.training import OptimizerConfig, TrainingConfig

MAP_MATRIX, SHIFT = np.array([[2.0, 1], [1, 2]]), np.array([3.0, 4])


def create_gaussian_samples(row_count, seed=0):
    """Sample N(0, diag(1, 4)) and its image N((3, 4), [[8, 10], [10, 17]]) under the affine map."""
    source, preimages = np.random.default_rng(seed).standard_normal((2, row_count, 2)) * [1, 2]
    return source, preimages @ MAP_MATRIX + SHIFT


def compute_unexplained_variance(actual, expected):
    return ((actual - expected) ** 2).sum(axis=1).mean() / expected.var(axis=0).sum()


def test_default_fit_recovers_gaussian_map_and_density():
    source, data = create_gaussian_samples(50_000)
    model = brenier.fit(data, source, steps=100)
    assert compute_unexplained_variance(model.transport(source), source @ MAP_MATRIX + SHIFT) < 3e-4
    assert model.record["fallback"]  # The Gaussian baseline is already optimal.
    density = brenier.fit(data, steps=100).log_prob([3, 4])[0]
    assert density == pytest.approx(-np.log(12 * np.pi), abs=0.02)


@pytest.mark.parametrize("generator", ["convex", "icnn"])
def test_network_learns_gaussian_map_without_preconditioning(generator):
    source, data = create_gaussian_samples(20_000)
    training_config = TrainingConfig(1000, learning_rate=2e-2, optimizer=OptimizerConfig(True))
    config = FitConfig(SemiDual(), create_convex_gan_config(1).generator, training_config)
    model = brenier.fit(data, source, preset=config, generator=generator)
    assert compute_unexplained_variance(model.transport(source), source @ MAP_MATRIX + SHIFT) < 2e-3


@pytest.mark.parametrize(
    "options",
    [{"objective": "dual", "steps": 3000}, {"objective": "gan", "steps": 3000}],
    ids=["dual", "gan"],
)
def test_one_dimensional_map_matches_closed_form(options):
    def apply_true_map(u):
        return (np.sqrt(1 + 8 * u) - 1) / 2  # From U[0, 1] to the density ½ + x.

    data = apply_true_map(np.random.default_rng(0).random(50_000))
    model = brenier.fit(data, noise="unit-cube", **options)
    probabilities = np.linspace(0.0005, 0.9995, 1000)
    assert model.record["fallback"] is None
    np.testing.assert_allclose(
        model.transport(probabilities), apply_true_map(probabilities), atol=0.015
    )
    assert np.mean((model.transport(probabilities) - probabilities) ** 2) == pytest.approx(
        1 / 120, rel=0.1
    )


def test_likelihood_learns_separated_modes():
    mixture, rng = create_paper_mixture(), np.random.default_rng(0)
    model = brenier.fit(mixture.sample(30_000, rng), effort="quick")
    test_rows = mixture.sample(10_000, rng)
    assert model.record["objective"] == "likelihood"
    assert 0 < np.mean(mixture.log_prob(test_rows) - model.log_prob(test_rows)) < 0.03
    assert stats.kstest(model.rank(test_rows), "uniform").statistic < 0.02
    distant_rows = 100 * rng.standard_normal((100, 2))
    np.testing.assert_allclose(
        model.transport(model.inverse(distant_rows)), distant_rows, atol=1e-5
    )


def create_degenerate_rows(distribution, rng, row_count=12_000):
    noise = rng.standard_normal((row_count, 2))
    if distribution == "separated_modes":
        return (
            0.01 * noise
            + rng.integers(3, size=(row_count, 1)) * [1, -1]
            + [0, 1] * rng.integers(2, size=(row_count, 1))
        )
    angle = rng.uniform(0, 2 * np.pi, row_count)
    return np.column_stack([np.cos(angle), np.sin(angle)]) + 1e-4 * noise


@pytest.mark.parametrize("objective", ["dual", "likelihood"])
@pytest.mark.parametrize("distribution", ["separated_modes", "thin_manifold"])
def test_training_does_not_diverge(objective, distribution):
    rng = np.random.default_rng(0)
    data, test_rows = (
        create_degenerate_rows(distribution, rng),
        create_degenerate_rows(distribution, rng, 2000),
    )
    model = brenier.fit(data, objective=objective, steps=1000)
    assert model.record["rollbacks"] == 0
    assert model.record["kept_step"] > 500
    distance = brenier.wasserstein(model.sample(2000, seed=0), test_rows)
    assert distance.value < distance.gaussian / 2
    assert np.isfinite(model.log_prob(test_rows)).all()


def test_map_is_accurate_for_ill_conditioned_source():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    stds = np.geomspace(1, 1e-4, 6)

    def apply_true_map(x):
        return (np.tanh(2 * x @ rotation.T) + 0.2 * x @ rotation.T) @ rotation

    source, preimages = rng.standard_normal((2, 20_000, 6)) * stds @ rotation
    model = brenier.fit(apply_true_map(preimages), source, steps=800)
    transported = model.transport(source)
    assert model.record["rollbacks"] == 0
    assert compute_unexplained_variance(transported, apply_true_map(source)) < 0.005
    std_ratios = (transported @ rotation.T).std(axis=0) / (apply_true_map(source) @ rotation.T).std(
        axis=0
    )
    np.testing.assert_allclose(std_ratios, 1, atol=0.25)
    np.testing.assert_allclose(model.inverse(transported[:200]), source[:200], atol=1e-6)


def test_small_sample_fit_is_refitted_on_all_rows_and_reproducible():
    data = np.random.default_rng(0).exponential(size=(1500, 2))
    models = [brenier.fit(data, coordinates="standardized", seed=seed) for seed in (1, 1, 2)]
    samples, same_seed_samples, other_seed_samples = (model.sample(50, 0) for model in models)
    np.testing.assert_array_equal(samples, same_seed_samples)
    assert not np.array_equal(samples, other_seed_samples)
    assert "trained again on all rows" in models[0].summary()


def test_warm_start_is_selected_when_later_training_degrades_model(tmp_path):
    data = np.random.default_rng(0).exponential(size=(20_000, 1))
    model = brenier.fit(data, objective="mmd", warm_start=True, steps=np.int64(30), learning_rate=3)
    assert model.record["kept_step"] == model.record["steps"] - 30  # The end of the warm start.
    assert model.record["fallback"] is None
    assert stats.kstest(model.sample(20_000, 0)[:, 0], "expon").statistic < 0.03
    model.save(tmp_path / "model")


def test_model_with_source_rejects_density_methods_and_interpolates():
    source, data = create_gaussian_samples(20)
    model = brenier.fit(data, source)
    for method_name, argument in (("sample", 3), ("log_prob", data), ("rank", data)):
        with pytest.raises(BrenierError, match="Use transport"):
            getattr(model, method_name)(argument)
    interpolated = model.interpolate(3, source[0], source[1])
    np.testing.assert_allclose(interpolated[[0, 2]], model.transport(source[:2]))


def test_unconstrained_generator_interpolates_and_rejects_log_prob(tmp_path):
    data = create_degenerate_rows("thin_manifold", np.random.default_rng(0))
    options = {"objective": "mmd", "noise": "cube", "steps": 500}
    model = brenier.fit(data, generator="free", latent_dim=1, **options)
    interpolated = model.interpolate(200, [-1], [1])
    assert np.median(np.abs(np.linalg.norm(interpolated, axis=1) - 1)) < 0.1
    with pytest.raises(BrenierError, match="only samples"):
        model.log_prob(data)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(brenier.load(tmp_path / "model").sample(5, 0), model.sample(5, 0))


class CoshPotential(eqx.Module):
    convex = True
    log_scale: np.ndarray
    activation: object = jnp.cosh

    def __call__(self, point, given):
        return (jnp.exp(self.log_scale) * self.activation(point)).sum()


def test_custom_potential_trains_saves_and_loads(tmp_path):
    data = np.sinh(np.random.default_rng(0).standard_normal((20_000, 1)))
    model = brenier.fit(
        data, generator=CoshPotential(np.zeros(1)), coordinates="standardized", steps=500
    )
    np.testing.assert_allclose(model.transport([-2.0, 1.0]), np.sinh([-2, 1]), atol=0.1)
    model.save(tmp_path / "model")
    with pytest.raises(BrenierError, match="network=module"):
        brenier.load(tmp_path / "model")
    loaded = brenier.load(tmp_path / "model", network=CoshPotential(np.zeros(1)))
    np.testing.assert_array_equal(loaded.log_prob(data[:9]), model.log_prob(data[:9]))


def test_paper_mixture_preset_matches_section_5_1():
    config = PRESETS["paper-mixture"]
    training_config, penalty = config.training, config.penalty
    assert (training_config.steps * training_config.batch_size, training_config.learning_rate) == (
        1000 * 60_000,
        1e-3,
    )
    assert (penalty.gamma, penalty.kappa, penalty.pairs) == (0.1, 0.1, 20)
    assert (training_config.critic_resets.interval, training_config.critic_resets.last_step) == (
        50 * 60,
        500 * 60,
    )
    runs = []
    data = create_paper_mixture().sample(2000, np.random.default_rng(0))
    model = brenier.fit(data, preset="paper-mixture", steps=200, gamma=0, progress=runs.append)
    assert [len(layer) for layer in model.network.layers] == [16, 32, 64, 32, 1]
    assert [len(layer) for layer in runs[-1].networks.auxiliary_network.layers] == [128, 64, 1]
    assert model.record["held_out_rows"] == 0
    assert not model.convexity().guaranteed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "wgann"}, "choose one of auto, dual"),
        ({"generator": "recu", "objective": "dual"}, "convex by construction"),
        ({"objective": "likelihood", "noise": "cube"}, "needs Gaussian noise"),
        ({"gamma": 1}, "can only adjust a penalty"),
        ({"generator": "recu", "pairs": 0}, "pairs is 0"),
        ({"latent_dim": 1}, "needs the generator 'free'"),
        ({"critic": "plain"}, "has no critic"),
        ({"time_budget": -1}, "time_budget is -1"),
        ({"steps": 1.5}, "steps is 1.5"),
        ({"objective": "wgan", "critic": "plain"}, "1-Lipschitz critic"),
        ({"preset": "paper-mixture", "latent_dim": 3}, "needs the generator 'free'"),
        ({"batch_size": 10**9}, "past the limit"),
        ({"generator": "free", "warm_start": True}, "warm_start needs"),
        ({"seed": -1}, "seed is -1"),
        ({"generator": CoshPotential(np.zeros(3))}, "must map .2,. to a scalar"),
        ({"source": np.eye(2), "noise": "cube"}, "not both"),
    ],
)
def test_invalid_options_raise_specific_errors(options, message):
    with pytest.raises(BrenierError, match=message):
        brenier.fit(create_gaussian_samples(100)[1], **options)
