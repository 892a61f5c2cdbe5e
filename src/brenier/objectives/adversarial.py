"""Objectives with a critic: the alternating updates, and the family of f-divergences."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import softplus

from brenier.critics import (
    GroupSortNetwork,
    build_conv_critic,
    build_dense_critic,
    build_gated_critic,
)
from brenier.errors import require_choice
from brenier.generators import Generator, InvertedPotential, SeparatedModesPotential
from brenier.nn import InitBatch
from brenier.objectives.base import (
    Batch,
    Metrics,
    Networks,
    Objective,
    UpdateSpec,
    compute_energy_terms,
    compute_real_and_generated,
)
from brenier.objectives.pairs import compute_data_pairs, compute_source_pairs

type Critic = Callable[[Array], Array]
MAX_FOURIER_DIM = 3  # In more dimensions, Fourier features add noise and no resolution.
MODE_FREQUENCY_SCALE = 1.3  # In units of the reciprocal width of a separated mode.


class Adversarial(Objective):
    """Updates the critic on every step, and the generator on every `critic_steps`-th step.

    A subclass must define `compute_critic_loss`. For an `InvertedPotential`, the `real` and
    `generated` rows are the source pairs and the data pairs of `objectives.pairs`.
    """

    critic_steps: int = eqx.field(default=1, kw_only=True)

    def compute_critic_loss(
        self, critic: Any, real: Array, generated: Array, uniform: Array
    ) -> tuple[Array, Metrics]:
        raise NotImplementedError

    def compute_generator_loss(self, critic: Any, real: Array, generated: Array) -> Array:
        return -apply_critic(critic, generated).mean()

    def build_auxiliary_network(self, init_batch: InitBatch, rng: np.random.Generator) -> Any:
        if isinstance(init_batch.generator, InvertedPotential):  # A pair has `dim` more columns.
            init_batch = init_batch._replace(context_size=init_batch.context_size + init_batch.dim)
        return self.wrap_critic(self.build_critic(init_batch, rng))

    def build_critic(self, init_batch: InitBatch, rng: np.random.Generator) -> Any:
        """Build the default critic."""
        if init_batch.image_spec is not None:
            return build_conv_critic(init_batch, rng)
        if isinstance(init_batch.generator, SeparatedModesPotential):
            scale = MODE_FREQUENCY_SCALE / float(init_batch.generator.scale)
            return build_gated_critic(
                init_batch, rng, hidden_size=32, depth=2, frequency_scale=scale
            )
        if isinstance(init_batch.generator, InvertedPotential):
            return build_gated_critic(init_batch, rng, frequency_scale=8 / max(init_batch.dim, 2))
        frequency_count = 32 if init_batch.dim <= MAX_FOURIER_DIM else 0
        return build_dense_critic(init_batch, rng, frequency_count=frequency_count)

    def wrap_critic(self, critic: Any) -> Any:
        """Return the auxiliary network: `critic`, with any state that the objective needs."""
        return critic

    def constrain_auxiliary_network(self, network: Any, metrics: Metrics) -> Any:
        return network.project_weights() if isinstance(network, GroupSortNetwork) else network

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        return (
            UpdateSpec(self._compute_critic_update_loss, ("auxiliary_network",)),
            UpdateSpec(self._compute_generator_update_loss, ("generator",), self.critic_steps),
        )

    def compute_validation_terms(self, networks: Networks, batch: Batch) -> tuple[Array, ...]:
        if not isinstance(networks.generator, InvertedPotential):
            return super().compute_validation_terms(networks, batch)
        # `apply_map` solves to machine precision, which would cost more than the training.
        generated = compute_source_pairs(networks.generator, batch)[:, batch.data.shape[1] :]
        return compute_energy_terms(jnp.hstack([batch.data, batch.data_context]), generated)

    def _compute_critic_update_loss(
        self, networks: Networks, batch: Batch
    ) -> tuple[Array, Metrics]:
        rows = _compute_critic_inputs(networks.generator, batch, differentiable=False)
        loss, metrics = self.compute_critic_loss(networks.auxiliary_network, *rows, batch.uniform)
        return loss, metrics | {"critic_loss": loss}

    def _compute_generator_update_loss(
        self, networks: Networks, batch: Batch
    ) -> tuple[Array, Metrics]:
        rows = _compute_critic_inputs(networks.generator, batch, differentiable=True)
        loss = self.compute_generator_loss(networks.auxiliary_network, *rows)
        return loss, {"loss": loss}


def _compute_critic_inputs(
    generator: Generator, batch: Batch, differentiable: bool
) -> tuple[Array, Array]:
    if isinstance(generator, InvertedPotential):
        data_pairs = compute_data_pairs(generator, batch, differentiable)
        return compute_source_pairs(generator, batch), data_pairs
    return compute_real_and_generated(generator, batch)


def apply_critic(critic: Critic, rows: Array) -> Array:
    """Return the critic's first output at each row."""
    return jax.vmap(critic)(rows)[:, 0]


def compute_outputs_and_squared_gradients(critic: Critic, rows: Array) -> tuple[Array, Array]:
    """Return the critic's first output at each row, and the squared norm of its gradient."""
    outputs, gradients = jax.vmap(jax.value_and_grad(lambda row: critic(row)[0]))(rows)
    return outputs, (gradients**2).sum(axis=1)


class LossTerms(NamedTuple):
    """Pointwise functions of the critic's raw output.

    The critic's loss is the mean of `real` on the data plus the mean of `generated` on generated
    rows. The generator's loss is the mean of `generator` on generated rows.
    """

    real: Callable[[Array], Array]
    generated: Callable[[Array], Array]
    generator: Callable[[Array], Array]


def _create_f_gan_terms(
    activation: Callable[[Array], Array], composite: Callable[[Array], Array]
) -> LossTerms:
    """Return the non-saturating losses of Nowozin et al. (2016), from g and f*∘g."""
    return LossTerms(lambda a: -activation(a), composite, lambda b: -activation(b))


def _compute_safe_exp(x: Array) -> Array:
    """Return exp(x), extended linearly above x = 5, since disjoint samples would overflow it."""
    return jnp.exp(jnp.minimum(x, 5)) * (1 + jax.nn.relu(x - 5))


# The cross-entropies include the factor ½ of the paper's equation (3).
_CROSS_ENTROPY = (lambda a: softplus(-a) / 2, lambda b: softplus(b) / 2)
DIVERGENCES = {
    "gan": LossTerms(*_CROSS_ENTROPY, lambda b: softplus(-b) / 2),
    "minimax": LossTerms(*_CROSS_ENTROPY, lambda b: -softplus(b) / 2),
    "least-squares": LossTerms(
        lambda a: (a - 1) ** 2 / 2, lambda b: b**2 / 2, lambda b: (b - 1) ** 2 / 2
    ),
    "kl": _create_f_gan_terms(lambda v: v, lambda v: _compute_safe_exp(v - 1)),
    "reverse-kl": _create_f_gan_terms(lambda v: -_compute_safe_exp(-v), lambda v: v - 1),
    "pearson": _create_f_gan_terms(lambda v: v, lambda v: v**2 / 4 + v),
    "hellinger": _create_f_gan_terms(
        lambda v: 1 - _compute_safe_exp(-v), lambda v: _compute_safe_exp(v) - 1
    ),
    "js": _create_f_gan_terms(
        lambda v: np.log(2) - softplus(-v), lambda v: softplus(v) - np.log(2)
    ),
    "total-variation": _create_f_gan_terms(lambda v: jnp.tanh(v) / 2, lambda v: jnp.tanh(v) / 2),
    # Zhao et al. (2017) with margin 1; the energy is the square of the output.
    "energy-based": LossTerms(jnp.square, lambda b: jax.nn.relu(1 - b**2), jnp.square),
}


class GAN(Adversarial):
    """A GAN whose losses are means of pointwise functions of the critic's output.

    Args:
        name: a key of `DIVERGENCES`. "gan" is the non-saturating cross-entropy.
        smoothing: the weight of the critic's squared gradient norm at real and generated rows.
        saturating: whether the generator maximizes the critic's loss, as in the minimax game.
        smoothed_fraction: the fraction of each batch at which that gradient is computed.

    Raises:
        BrenierError: if `name` is unknown.

    Example:
        >>> GAN("kl", saturating=True).name
        'kl'
    """

    name: str = "gan"
    smoothing: float = 1e-3
    saturating: bool = False
    smoothed_fraction: float = 1.0

    def __check_init__(self) -> None:
        require_choice("name", self.name, DIVERGENCES)

    def compute_critic_loss(
        self, critic: Any, real: Array, generated: Array, uniform: Array
    ) -> tuple[Array, Metrics]:
        rows = jnp.concatenate([real, generated])
        outputs, squared_norms = compute_outputs_and_squared_gradients(critic, rows)
        if self.smoothed_fraction < 1:
            row_count = int(np.ceil(self.smoothed_fraction * len(real)))
            rows = jnp.concatenate([real[:row_count], generated[:row_count]])
            squared_norms = compute_outputs_and_squared_gradients(critic, rows)[1]
        terms = DIVERGENCES[self.name]
        loss = (
            terms.real(outputs[: len(real)]).mean() + terms.generated(outputs[len(real) :]).mean()
        )
        return (loss + self.smoothing * squared_norms.mean() if self.smoothing else loss), {}

    def compute_generator_loss(self, critic: Any, real: Array, generated: Array) -> Array:
        terms, outputs = DIVERGENCES[self.name], apply_critic(critic, generated)
        return (-terms.generated(outputs) if self.saturating else terms.generator(outputs)).mean()
