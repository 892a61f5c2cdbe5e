"""Known densities for the adversarial objectives, and mixtures of narrow, separated modes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp
from scipy.stats import chi2, multivariate_t, norm, special_ortho_group

from benchmarks import problems
from benchmarks.problems import Rows, Sampler, Task

type Density = tuple[Sampler, Callable[[Rows], Rows]]
type Mixture = tuple[Rows, Rows, Rows]  # The means, the stds by column, and the weights.

OBJECTIVES = (
    *("gan", "minimax", "least-squares", "kl", "reverse-kl", "pearson", "hellinger", "js"),
    *("total-variation", "energy-based", "wgan", "wgan-clip", "wgan-gp", "fisher", "sobolev"),
    *("mmd", "mmd-learnt", "sinkhorn"),
)
TEST_ROW_COUNT = 20_000
TAIL_PROBABILITY = chi2.sf(16, 2)  # That of a planar Gaussian beyond 4 stds: 0.03%.


def create_density_task(name: str, seed: int, row_count: int, data_directory: Path | None) -> Task:
    """Return a sample of a known density, scored by KL."""
    if name == "mixture":  # Also scored by JS.
        return problems.create_density_task(name, seed, row_count, data_directory)
    sample_rows, log_prob = DENSITIES[name]()
    rng = np.random.default_rng(seed)
    data, test_rows = sample_rows(row_count, rng), sample_rows(TEST_ROW_COUNT, rng)
    return Task(data, None, lambda model: {"kl": _compute_kl(log_prob, model, test_rows)})


def create_modes_task(name: str, seed: int, row_count: int, data_directory: Path | None) -> Task:
    """Return separated modes, scored by the percentage of mapped Gaussian rows outside all modes.

    `name` is a key of `MIXTURES`, followed by "/source" if a Gaussian sample is the source.
    """
    name, _, has_source = name.partition("/")
    means, stds, _ = mixture = MIXTURES[name]()
    sample_rows, log_prob = _create_mixture_density(lambda: mixture)
    rng = np.random.default_rng(seed)
    data, test_rows = sample_rows(row_count, rng), sample_rows(TEST_ROW_COUNT // 5, rng)

    def compute_metrics(model: Any) -> dict[str, float]:
        rows = model.transport(rng.standard_normal((TEST_ROW_COUNT, data.shape[1])))
        distances = (((rows[:, None] - means) / stds) ** 2).sum(axis=2).min(axis=1)
        outside = 100 * float(np.mean(distances > chi2.isf(TAIL_PROBABILITY, data.shape[1])))
        kl = {} if has_source else {"kl": _compute_kl(log_prob, model, test_rows)}
        return {"outside": outside} | kl

    return Task(data, rng.standard_normal(data.shape) if has_source else None, compute_metrics)


def _compute_kl(log_prob: Callable[[Rows], Rows], model: Any, rows: Rows) -> float:
    return float(np.mean(log_prob(rows) - model.log_prob(rows)))


def _create_mixture_density(create_mixture: Callable[[], Mixture]) -> Density:
    means, stds, weights = create_mixture()

    def sample_rows(n: int, rng: np.random.Generator) -> Rows:
        modes = rng.choice(len(means), n, p=weights)
        return rng.normal(means[modes], stds[modes])

    def log_prob(x: Rows) -> Rows:
        return logsumexp(norm.logpdf(x[:, None], means, stds).sum(axis=2), axis=1, b=weights)

    return sample_rows, log_prob


def _create_equal_modes(means: Rows, std: float) -> Mixture:
    return means, np.full(means.shape, std), np.full(len(means), 1 / len(means))


def _create_random_modes(count: int, dim: int, scale: float, stds: tuple[float, float]) -> Mixture:
    """Return modes with normal means, uniform stds, and weights that fall by a factor of ten."""
    rng, weights = np.random.default_rng(0), np.geomspace(10, 1, count)
    means = rng.normal(0, scale, (count, dim))
    return means, rng.uniform(*stds, means.shape), weights / weights.sum()


def _create_curves(dim: int, center: Callable[[Rows], Rows], std: float) -> Density:
    """Return pairs of columns: a standard normal x, and `center`(x) plus noise of this `std`."""

    def sample_rows(n: int, rng: np.random.Generator) -> Rows:
        x = rng.standard_normal((n, dim // 2))
        return np.hstack([x, rng.normal(center(x), std)])

    def log_prob(rows: Rows) -> Rows:
        x, y = np.hsplit(rows, 2)
        return (norm.logpdf(x) + norm.logpdf(y, center(x), std)).sum(axis=1)

    return sample_rows, log_prob


def _create_student() -> Density:
    distribution = multivariate_t(np.zeros(3), (np.eye(3) + 1) / 2, df=3)
    return lambda n, rng: distribution.rvs(n, random_state=rng), distribution.logpdf


def _create_spiral() -> Mixture:
    angles = np.sqrt(np.linspace(2, 90, 120))
    return _create_equal_modes(angles[:, None] * np.c_[np.cos(angles), np.sin(angles)], 0.45)


def _create_warped_mixture() -> Density:
    """Return three overlapping modes in eight dimensions, with sinh tails along rotated axes."""
    sample_rows, log_prob = _create_mixture_density(
        partial(_create_random_modes, 3, 8, 0.6, (0.3, 0.8))
    )
    rotation = special_ortho_group.rvs(8, random_state=0)

    def compute_log_prob(rows: Rows) -> Rows:
        x = rows @ rotation.T
        return log_prob(np.arcsinh(x)) - np.log1p(x**2).sum(axis=1) / 2

    return lambda n, rng: np.sinh(sample_rows(n, rng)) @ rotation, compute_log_prob


_ANGLES = np.arange(8) * np.pi / 4
MIXTURES: dict[str, Callable[[], Mixture]] = {
    "circle": partial(_create_equal_modes, 10 * np.c_[np.cos(_ANGLES), np.sin(_ANGLES)], 0.3),
    "grid": partial(_create_equal_modes, np.mgrid[:5, :5].reshape(2, -1).T * 2.0, 0.1),
    "line": partial(_create_equal_modes, np.array([[-10.0], [-3], [2], [9]]), 0.2),
    "narrow-2": partial(_create_random_modes, 3, 2, 10, (0.02, 0.1)),
    "narrow-3": partial(_create_random_modes, 10, 3, 8, (0.2, 0.4)),
    "narrow-5": partial(_create_random_modes, 6, 5, 5, (0.2, 0.4)),
    "narrow-12": partial(_create_random_modes, 4, 12, 3, (0.2, 0.4)),
}
DENSITIES: dict[str, Callable[[], Density]] = {
    **problems.DENSITIES,
    "wave": partial(_create_curves, 2, lambda x: np.sin(2.5 * x), 0.2),
    "uneven": partial(
        _create_mixture_density, partial(_create_random_modes, 6, 2, 1.3, (0.05, 0.2))
    ),
    "circle": partial(_create_mixture_density, MIXTURES["circle"]),
    "student-3": _create_student,
    "bend-6": partial(_create_curves, 6, lambda x: 0.7 * x**2, 0.4),
    "modes-10": partial(
        _create_mixture_density, partial(_create_random_modes, 5, 10, 1.2, (0.4, 1.2))
    ),
    "bend-16": partial(_create_curves, 16, lambda x: 0.7 * x**2, 0.4),
    # These two played no part in choosing the defaults.
    "spiral": partial(_create_mixture_density, _create_spiral),
    "warped-8": _create_warped_mixture,
}
