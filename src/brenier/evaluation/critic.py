"""Critics trained between two fixed samples, and the lower bounds on W1 that they certify."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from brenier.critics import build_groupsort_critic
from brenier.distances.duality import compute_dual_bound
from brenier.distances.geometry import MAX_SCANNED_PAIR_COUNT, normalize_samples
from brenier.distances.weights import UNIFORM_WEIGHTS, WeightPair
from brenier.errors import BrenierError, require_count
from brenier.generators import UnconstrainedGenerator
from brenier.model.inference import apply_generator
from brenier.nn import InitBatch, NetworkBuilder, cast_module, use_precision
from brenier.objectives import WGAN, Adversarial, Objective, UpdateSpec
from brenier.objectives.base import Metrics
from brenier.training import ArrayDataset, OptimizerConfig, RunStatus, TrainingConfig, train

CRITIC_TRAINING_CONFIG = TrainingConfig(
    steps=3000,
    batch_size=256,
    auxiliary_learning_rate=2e-2,
    auxiliary_optimizer=OptimizerConfig(soap=True),
    averaging_fraction=0,
    validation_count=4,
)


class IdentityGenerator(UnconstrainedGenerator):
    """An unconstrained generator that applies `function` to each row; by default the identity."""

    function: Any = None
    latent_dim: int = 0

    def __call__(self, point: Array, context: Array) -> Array:
        return point if self.function is None else self.function(point)


class _CriticOnlyObjective(Objective):
    """An adversarial objective without its generator updates."""

    adversarial: Adversarial

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        updates = self.adversarial.get_updates()
        return tuple(update for update in updates if "generator" not in update.network_names)

    def constrain_auxiliary_network(self, network: Any, metrics: Metrics) -> Any:
        return self.adversarial.constrain_auxiliary_network(network, metrics)


def train_critic(
    objective: Adversarial,
    real: np.ndarray,
    fake: np.ndarray,
    rng: np.random.Generator,
    build_critic: NetworkBuilder | None = None,
    config: TrainingConfig = CRITIC_TRAINING_CONFIG,
    weights: WeightPair = UNIFORM_WEIGHTS,
) -> Any:
    """Return a critic trained on two (n, d) samples. `build_critic` defaults to the objective's."""
    init_batch = InitBatch(fake, real, np.ones(real.shape[1]))
    data = ArrayDataset(real, np.arange(len(real)), weights=weights[0])
    source = ArrayDataset(fake, np.arange(len(fake)), weights=weights[1])

    def build_network(rng: np.random.Generator) -> Any:
        return objective.wrap_critic((build_critic or objective.build_critic)(init_batch, rng))

    critic_objective = _CriticOnlyObjective(objective)
    run = train(critic_objective, IdentityGenerator(), build_network, source, data, config, rng)
    if run.status is RunStatus.INTERRUPTED:
        raise KeyboardInterrupt  # The loop caught it, but there is no partial result to save.
    return run.networks.auxiliary_network


def compute_critic_outputs(critic: Any, rows: np.ndarray) -> np.ndarray:
    """Return the critic's first output at each row, in float64."""
    return apply_generator(IdentityGenerator(critic), np.asarray(rows, np.float64))[:, 0]


def neural_ipm(
    a: np.ndarray,
    b: np.ndarray,
    rng: np.random.Generator,
    *,
    depth: int = 6,
    width: int = 32,
    constraint: str = "spectral",
    steps: int = CRITIC_TRAINING_CONFIG.steps,
    weights: WeightPair = UNIFORM_WEIGHTS,
) -> float:
    """Compute the integral probability metric of a GroupSort critic, in time linear in the rows.

    Args:
        a: An (n, d) array.
        b: An (m, d) array.
        rng: The generator of the initial weights and the batches.
        depth: The number of linear layers.
        width: The number of units in each hidden layer; even.
        constraint: "spectral" for orthonormal matrices, or "rows" for rows of norm 1.
        steps: The number of training steps.
        weights: Positive weights for the rows of `a` and of `b`; None means uniform.

    Returns:
        The difference between the critic's means over all rows of `a` and of `b`, divided by the
        product of its exact matrix norms. It is a lower bound on W1 however training went.

    Raises:
        BrenierError: If an option is invalid, or `a` and `b` are not finite, non-empty arrays with
            the same columns.

    Example:
        >>> a = np.array([[0.0, 0.0], [1.0, 0.0]])
        >>> bound = neural_ipm(a, a + [3, 4], np.random.default_rng(0), steps=200)
        >>> round(bound, 1)
        5.0
    """
    for name, count in {"depth": depth, "width": width, "steps": steps}.items():
        require_count(name, count)
    if np.shape(a)[1:] != np.shape(b)[1:] or not (np.size(a) and np.size(b)):
        raise BrenierError(
            f"a and b have shapes {np.shape(a)} and {np.shape(b)}; expected (n, d) and (m, d)."
        )
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        raise BrenierError("a or b contains NaN or infinity; remove those rows.")
    a, b, scale = normalize_samples(a, b)
    options = {"depth": depth - 1, "hidden_size": width, "constraint": constraint}
    return scale * _fit_lipschitz_critic(a, b, rng, steps, weights, **options)[0]


def compute_critic_bound(
    a: np.ndarray, b: np.ndarray, rng: np.random.Generator, weights: WeightPair = UNIFORM_WEIGHTS
) -> float:
    """Return a lower bound on W1 from a GroupSort critic, refined by c-transforms if affordable.

    The network finds the potential's offsets between modes. Its capacity cannot resolve the
    sampling noise, which dominates its error on small samples; the refinement does.
    """
    a, b, scale = normalize_samples(a, b)
    steps = int(np.clip((len(a) + len(b)) // 14, 400, CRITIC_TRAINING_CONFIG.steps))
    bound, b_outputs = _fit_lipschitz_critic(a, b, rng, steps, weights)
    if len(a) * len(b) <= MAX_SCANNED_PAIR_COUNT:
        bound = max(bound, compute_dual_bound(a, b, -b_outputs, weights))
    return scale * bound


def _fit_lipschitz_critic(
    a: np.ndarray,
    b: np.ndarray,
    rng: np.random.Generator,
    steps: int,
    weights: WeightPair,
    **critic_options: Any,
) -> tuple[float, np.ndarray]:
    """Train a 1-Lipschitz f on normalized samples. Return E f(a) − E f(b) ≥ 0, and f(b)."""
    rms = np.sqrt((np.mean(a**2) + np.mean(b**2)) / 2)
    if rms == 0:
        return 0.0, np.zeros(len(b))
    a, b = a / rms, b / rms
    build_critic = partial(build_groupsort_critic, **critic_options)
    config = replace(CRITIC_TRAINING_CONFIG, steps=steps)
    critic = train_critic(WGAN(), a, b, rng, build_critic, config, weights)
    with use_precision(np.float64):
        lipschitz_bound = cast_module(critic, np.float64).compute_lipschitz_bound()
    a_outputs, b_outputs = (
        rms * compute_critic_outputs(critic, x) / lipschitz_bound for x in (a, b)
    )
    gap = np.average(a_outputs, weights=weights[0]) - np.average(b_outputs, weights=weights[1])
    return float(abs(gap)), np.sign(gap) * b_outputs
