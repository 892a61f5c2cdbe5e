"""Integral probability metrics: the maximum of E D(real) − E D(generated) over critics D."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.critics import DenseCritic, build_dense_critic, build_groupsort_critic
from brenier.errors import BrenierError
from brenier.nn import InitBatch
from brenier.objectives.adversarial import (
    Adversarial,
    apply_critic,
    compute_outputs_and_squared_gradients,
)
from brenier.objectives.base import Metrics


def _compute_mean_difference(critic: Any, real: Array, generated: Array) -> Array:
    outputs = apply_critic(critic, jnp.concatenate([real, generated]))
    return outputs[: len(real)].mean() - outputs[len(real) :].mean()


class WGAN(Adversarial):
    """The Wasserstein GAN with a critic that is 1-Lipschitz by construction."""

    name: ClassVar[str] = "wgan"

    def build_critic(self, init_batch: InitBatch, rng: np.random.Generator) -> Any:
        return build_groupsort_critic(init_batch, rng)

    def compute_critic_loss(
        self, critic: Any, real: Array, generated: Array, uniform: Array
    ) -> tuple[Array, Metrics]:
        return -_compute_mean_difference(critic, real, generated), {}

    def wrap_critic(self, critic: Any) -> Any:
        if type(self) is WGAN and isinstance(critic, DenseCritic):
            raise BrenierError(
                "objective='wgan' needs a 1-Lipschitz critic; choose critic='groupsort', or the "
                "objective 'wgan-clip' or 'wgan-gp'."
            )
        return critic


class ClippedWGAN(WGAN):
    """Arjovsky et al. (2017): each weight of the critic is clipped to ± `max_weight`."""

    name: ClassVar[str] = "wgan-clip"

    max_weight: float = 0.1

    def build_critic(self, init_batch: InitBatch, rng: np.random.Generator) -> Any:
        return build_dense_critic(
            init_batch, rng, activation="leaky_relu", frequency_count=0, bias_std=0.05
        )

    def constrain_auxiliary_network(self, network: Any, metrics: Metrics) -> Any:
        weights, static = eqx.partition(network, eqx.is_inexact_array)
        weights = jax.tree.map(lambda w: w.clip(-self.max_weight, self.max_weight), weights)
        return eqx.combine(weights, static)


class PenalisedWGAN(Adversarial):
    """Gulrajani et al. (2017): penalizes (|∇D| − 1)² between real and generated rows.

    The penalty does not bound the Lipschitz constant, so the mean difference can exceed W1.

    Args:
        weight: the weight of the gradient penalty.

    Example:
        >>> PenalisedWGAN(weight=10).name
        'wgan-gp'
    """

    name: ClassVar[str] = "wgan-gp"

    weight: float = 10.0

    def compute_critic_loss(
        self, critic: Any, real: Array, generated: Array, uniform: Array
    ) -> tuple[Array, Metrics]:
        interpolated = real + uniform[:, None] * (generated - real)
        norms = jnp.sqrt(compute_outputs_and_squared_gradients(critic, interpolated)[1] + 1e-12)
        difference = _compute_mean_difference(critic, real, generated)
        return self.weight * ((norms - 1) ** 2).mean() - difference, {"gap": difference}


class _CriticWithMultiplier(eqx.Module):
    critic: Any
    multiplier: Any

    def __call__(self, row: Array) -> Array:
        return self.critic(row)


class Fisher(Adversarial):
    """Mroueh and Sercu (2017): the critic's mean square Ω is constrained to 1.

    The constraint is an augmented Lagrangian, λ(Ω − 1) + (ρ/2)(Ω − 1)², with λ ← λ + ρ(Ω − 1).
    """

    name: ClassVar[str] = "fisher"

    rho: float = 0.03

    def compute_outputs_and_constraint(self, critic: Any, rows: Array) -> tuple[Array, Array]:
        """Return the critic's output at each row, and the row's contribution to Ω."""
        outputs = apply_critic(critic, rows)
        return outputs, outputs**2

    def wrap_critic(self, critic: Any) -> Any:
        return _CriticWithMultiplier(critic, np.zeros(()))

    def compute_critic_loss(
        self, critic: Any, real: Array, generated: Array, uniform: Array
    ) -> tuple[Array, Metrics]:
        rows = jnp.concatenate([real, generated])
        outputs, constraint_terms = self.compute_outputs_and_constraint(critic, rows)
        difference = outputs[: len(real)].mean() - outputs[len(real) :].mean()
        violation = constraint_terms.mean() - 1
        coefficient = jax.lax.stop_gradient(critic.multiplier) + self.rho * violation / 2
        return coefficient * violation - difference, {"gap": difference, "excess": violation}

    def constrain_auxiliary_network(self, network: Any, metrics: Metrics) -> Any:
        critic = super().constrain_auxiliary_network(network.critic, metrics)
        return _CriticWithMultiplier(critic, network.multiplier + self.rho * metrics["excess"])


class Sobolev(Fisher):
    """Mroueh et al. (2018): as `Fisher`, with Ω the mean squared norm of the critic's gradient."""

    name: ClassVar[str] = "sobolev"

    def compute_outputs_and_constraint(self, critic: Any, rows: Array) -> tuple[Array, Array]:
        return compute_outputs_and_squared_gradients(critic, rows)
