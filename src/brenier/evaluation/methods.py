"""The methods of `wasserstein`, one table entry each."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from brenier.distances.bounds import compute_wasserstein_bounds
from brenier.distances.exact import compute_exact_wasserstein
from brenier.distances.geometry import have_equal_rows
from brenier.distances.sinkhorn import compute_sinkhorn_divergence
from brenier.distances.sliced import compute_sliced_wasserstein
from brenier.distances.weights import WeightPair, subsample_rows
from brenier.errors import BrenierError

MAX_AUTO_EXACT_PAIR_COUNT = 25_000_000
MAX_AUTO_EXACT_ROW_COUNT = 20_000
SUBSAMPLE_ROW_COUNT = 3000
SINKHORN_ROW_COUNT = 1000

type Estimator[T] = Callable[[np.ndarray, np.ndarray, int, np.random.Generator, WeightPair], T]
"""A function of (a, b, p, rng, weights)."""


class BoundedEstimate(NamedTuple):
    """An estimate of W_p, between deterministic bounds on the samples' exact W_p."""

    value: float
    lower: float
    upper: float


class Method(NamedTuple):
    """An estimator, and the description of its value when its bounds differ.

    Attributes:
        averages_baselines: whether the noise floor and the Gaussian baseline of small inputs are
            averaged over several draws.
    """

    estimate_distance: Estimator[BoundedEstimate]
    label: str
    averages_baselines: bool = True


def choose_method(a: np.ndarray, b: np.ndarray) -> str:
    """Return the method that "auto" means: "exact" if that takes seconds."""
    n, m = len(a), len(b)
    is_small = n * m <= MAX_AUTO_EXACT_PAIR_COUNT and max(n, m) <= MAX_AUTO_EXACT_ROW_COUNT
    return "exact" if is_small or a.shape[1] == 1 else "subsample"


def _solve_exactly(
    a: np.ndarray, b: np.ndarray, p: int, rng: np.random.Generator, weights: WeightPair
) -> BoundedEstimate:
    value = compute_exact_wasserstein(a, b, p, *weights)
    return BoundedEstimate(value, value, value)


def _estimate_within_bounds(
    estimator: Estimator[float],
    a: np.ndarray,
    b: np.ndarray,
    p: int,
    rng: np.random.Generator,
    weights: WeightPair,
    tighten: bool = False,
) -> BoundedEstimate:
    """Return the bounds on W_p, and the value of `estimator` clipped to them."""
    if a.shape[1] == 1:
        return _solve_exactly(a, b, p, rng, weights)
    if have_equal_rows(a, b, *weights):
        return BoundedEstimate(0.0, 0.0, 0.0)
    lower, upper = compute_wasserstein_bounds(a, b, p, rng, tighten, weights)
    value = lower if lower == upper else estimator(a, b, p, rng, weights)
    return BoundedEstimate(min(max(value, lower), upper), lower, upper)


def _estimate_by_subsampling(
    a: np.ndarray, b: np.ndarray, p: int, rng: np.random.Generator, weights: WeightPair
) -> float:
    a, a_weights = subsample_rows(a, weights[0], SUBSAMPLE_ROW_COUNT, rng)
    b, b_weights = subsample_rows(b, weights[1], SUBSAMPLE_ROW_COUNT, rng)
    return compute_exact_wasserstein(a, b, p, a_weights, b_weights)


def _estimate_by_sinkhorn(
    a: np.ndarray, b: np.ndarray, p: int, rng: np.random.Generator, weights: WeightPair
) -> float:
    a, a_weights = subsample_rows(a, weights[0], SINKHORN_ROW_COUNT, rng)
    b, b_weights = subsample_rows(b, weights[1], SINKHORN_ROW_COUNT, rng)
    return compute_sinkhorn_divergence(a, b, p, weights=(a_weights, b_weights)) ** (1 / p)


def _estimate_by_critic(
    a: np.ndarray, b: np.ndarray, p: int, rng: np.random.Generator, weights: WeightPair
) -> BoundedEstimate:
    from brenier.evaluation.critic import compute_critic_bound  # Only this method needs JAX.

    if p != 1:
        raise BrenierError("The method 'critic' bounds W1 only; choose p=1 or another method.")
    if have_equal_rows(a, b, *weights):
        return BoundedEstimate(0.0, 0.0, 0.0)
    upper = compute_wasserstein_bounds(a, b, p, rng, weights=weights)[1]
    lower = min(compute_critic_bound(a, b, rng, weights), upper)  # They cross only by rounding.
    return BoundedEstimate(lower, lower, upper)


METHODS = {
    "exact": Method(_solve_exactly, "exact"),
    "subsample": Method(
        partial(_estimate_within_bounds, _estimate_by_subsampling, tighten=True),
        f"estimate from exact transport on at most {SUBSAMPLE_ROW_COUNT:,} rows a side",
    ),
    "sliced": Method(
        partial(_estimate_within_bounds, compute_sliced_wasserstein), "sliced estimate"
    ),
    "sinkhorn": Method(
        partial(_estimate_within_bounds, _estimate_by_sinkhorn),
        f"Sinkhorn estimate on at most {SINKHORN_ROW_COUNT:,} rows a side",
    ),
    "critic": Method(
        _estimate_by_critic, "certified lower bound from a critic", averages_baselines=False
    ),
}
