"""The error decompositions of the paper and the slides, measured on a known distribution.

A trained critic underestimates a supremum and a trained generator overestimates an infimum, so
each term records whether it is a bound or an estimate. Bounds hold up to Monte Carlo error, and a
sum of these terms is not a certified bound.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

from brenier.critics import build_dense_critic
from brenier.distances.exact import compute_exact_wasserstein
from brenier.errors import require_count
from brenier.evaluation.critic import (
    CRITIC_TRAINING_CONFIG,
    compute_critic_outputs,
    neural_ipm,
    train_critic,
)
from brenier.fitting import fit_for_study
from brenier.objectives import GAN, Likelihood, Sinkhorn
from brenier.presets import create_convex_gan_config, create_slides_wgan_config

POPULATION_ROW_COUNT = 100_000
W1_ROW_COUNT = 2000
MAX_CRITIC_LOGIT = np.log(99)  # The paper's critics are in [D_min, 1 − D_min]; here D_min is 0.01.


class Distribution(Protocol):
    """A distribution with a known density and a scale of about 1, such as a `GaussianMixture`."""

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray: ...

    def log_prob(self, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class ErrorTerm:
    """The measured value of a term, and its relation to the true value."""

    value: float
    status: Literal["upper bound", "lower bound", "estimate"]


def density_js(truth: Distribution, model: Any, rng: np.random.Generator, n: int = 20_000) -> float:
    """Estimate the Jensen–Shannon divergence by Monte Carlo, from both densities.

    Args:
        truth: The true distribution.
        model: A fitted model with a density.
        rng: The generator of the samples.
        n: The number of samples of each distribution.

    Returns:
        The divergence in nats: 0 for equal distributions, ln 2 for disjoint ones.

    Raises:
        BrenierError: If `model` has no density.

    Example:
        >>> import brenier
        >>> from brenier.studies.mixtures import GaussianMixture
        >>> truth, rng = GaussianMixture(np.zeros((1, 2)), 1.0), np.random.default_rng(0)
        >>> model = brenier.fit(truth.sample(10, rng) + 100)
        >>> round(density_js(truth, model, rng, n=100), 3)
        0.693
    """
    kl_terms = []
    for sign, rows in ((1, truth.sample(n, rng)), (-1, model.sample(n, _draw_seed(rng)))):
        log_ratio = sign * (truth.log_prob(rows) - model.log_prob(rows))
        kl_terms.append(np.log(2) - np.logaddexp(0, -log_ratio).mean())
    return float(np.mean(kl_terms))


def brenier_gan_errors(
    truth: Distribution, n: int, *, restarts: int = 3, steps: int = 4000, seed: int = 0
) -> dict[str, ErrorTerm]:
    """Measure Proposition 4 of the paper: JS ≤ generator + discriminator + 2 · sample + training.

    Args:
        truth: A distribution with `sample(count, rng)` and `log_prob(rows)`.
        n: The number of training rows.
        restarts: The number of fits; at least 2.
        steps: The number of training steps of each fit.
        seed: The seed of the rows and the fits.

    Returns:
        The terms "generator", "discriminator", "sample" and "training", and "total": the largest
        JS divergence of the fitted convex potentials.

    Raises:
        BrenierError: If `restarts` is less than 2.

    Example:
        >>> from brenier.studies.mixtures import create_paper_mixture
        >>> terms = brenier_gan_errors(create_paper_mixture(), 1000)  # doctest: +SKIP
        >>> terms["generator"].status  # doctest: +SKIP
        'upper bound'
    """
    require_count("restarts", restarts, minimum=2)
    rng, config = np.random.default_rng(seed), create_convex_gan_config(steps)
    rows = truth.sample(n, rng)
    real_train, real_test = (truth.sample(POPULATION_ROW_COUNT, rng) for _ in range(2))
    latent = rng.standard_normal(rows.shape)
    critic_config = replace(CRITIC_TRAINING_CONFIG, steps=steps // 2, auxiliary_learning_rate=5e-3)

    def train_discriminator(real: np.ndarray, fake: np.ndarray) -> Any:
        return train_critic(GAN(smoothing=0), real, fake, rng, build_dense_critic, critic_config)

    divergences, discriminator_errors, sample_errors, empirical_losses = [], [], [], []
    for _ in range(restarts):
        model = fit_for_study(rows, config, _draw_seed(rng))
        fake_train = model.sample(POPULATION_ROW_COUNT, _draw_seed(rng))
        fake_test = model.sample(POPULATION_ROW_COUNT, _draw_seed(rng))
        divergences.append(density_js(truth, model, rng))
        critic = train_discriminator(real_train, fake_train)
        population_loss = _compute_gan_loss(critic, real_test, fake_test)
        discriminator_errors.append(divergences[-1] - np.log(2) - population_loss)
        generated = model.transport(latent)
        critic = train_discriminator(rows, generated)
        empirical_losses.append(_compute_gan_loss(critic, rows, generated))
        test_loss = _compute_gan_loss(critic, real_test, fake_test)
        sample_errors.append(abs(empirical_losses[-1] - test_loss))
    training = replace(config.training, learning_rate=1e-2)
    likelihood_config = replace(config, objective=Likelihood(), training=training)
    likelihood_model = fit_for_study(real_train, likelihood_config, _draw_seed(rng))
    likelihood_js = density_js(truth, likelihood_model, rng)
    worst_index = int(np.argmax(divergences))
    return {
        "generator": ErrorTerm(min(likelihood_js, *divergences), "upper bound"),
        "discriminator": ErrorTerm(float(max(discriminator_errors)), "estimate"),
        "sample": ErrorTerm(max(sample_errors), "lower bound"),
        "training": ErrorTerm(empirical_losses[worst_index] - min(empirical_losses), "estimate"),
        "total": ErrorTerm(divergences[worst_index], "estimate"),
    }


def wgan_errors(
    truth: Distribution,
    n: int,
    *,
    generator_depth: int = 4,
    critic_depth: int = 5,
    restarts: int = 3,
    steps: int = 6000,
    seed: int = 0,
) -> dict[str, ErrorTerm]:
    """Measure the slides' W1 ≤ approximation + optimization + estimation, and their T_P.

    The worst of `restarts` fits replaces each supremum over minimizers. Every W1 is between two
    samples, so it includes up to "floor", the W1 between two samples of `truth`.

    Args:
        truth: A distribution with `sample(count, rng)` and `log_prob(rows)`.
        n: The number of training rows.
        generator_depth: The depth of the generator network.
        critic_depth: The depth of the GroupSort critic.
        restarts: The number of fits; at least 2.
        steps: The number of training steps of each fit.
        seed: The seed of the rows and the fits.

    Returns:
        The terms "approximation", "optimization", "estimation", "T_P", "total" and "floor".

    Raises:
        BrenierError: If `restarts` is less than 2.

    Example:
        >>> from brenier.studies.mixtures import create_paper_mixture
        >>> terms = wgan_errors(create_paper_mixture(), 1000)  # doctest: +SKIP
        >>> terms["approximation"].status  # doctest: +SKIP
        'upper bound'
    """
    require_count("restarts", restarts, minimum=2)
    rng = np.random.default_rng(seed)
    config = create_slides_wgan_config(generator_depth, critic_depth, steps)
    rows, population, reference = (
        truth.sample(count, rng) for count in (n, POPULATION_ROW_COUNT, W1_ROW_COUNT)
    )
    training = replace(config.training, steps=steps // 4, learning_rate=5e-3)
    objective = Sinkhorn(epsilon=0.02, power=1)
    sinkhorn_config = replace(config, objective=objective, critic=None, training=training)

    fits = [(rows, config)] * restarts + [(population, config)] * restarts
    samples = [
        fit_for_study(data, fit_config, _draw_seed(rng)).sample(W1_ROW_COUNT, _draw_seed(rng))
        for data, fit_config in [*fits, (population, sinkhorn_config)]
    ]
    distances = [compute_exact_wasserstein(x, reference) for x in samples]
    ipms = [neural_ipm(x, reference, rng, depth=critic_depth, width=30) for x in samples]
    empirical_w1, population_w1 = max(distances[:restarts]), max(distances[restarts:-1])
    noise_floor = compute_exact_wasserstein(truth.sample(W1_ROW_COUNT, rng), reference)
    return {
        "approximation": ErrorTerm(min(distances), "upper bound"),
        "optimization": ErrorTerm(population_w1 - min(distances), "estimate"),
        "estimation": ErrorTerm(empirical_w1 - population_w1, "estimate"),
        "T_P": ErrorTerm(float(np.subtract(distances, ipms).max()), "estimate"),
        "total": ErrorTerm(empirical_w1, "estimate"),
        "floor": ErrorTerm(noise_floor, "estimate"),
    }


def _compute_gan_loss(critic: Any, real: np.ndarray, fake: np.ndarray) -> float:
    """Return L of the paper's equations (1) and (3)."""
    real_logits, fake_logits = (
        compute_critic_outputs(critic, rows).clip(-MAX_CRITIC_LOGIT, MAX_CRITIC_LOGIT)
        for rows in (real, fake)
    )
    return float(np.logaddexp(0, -real_logits).mean() + np.logaddexp(0, fake_logits).mean()) / -2


def _draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
