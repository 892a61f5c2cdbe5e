"""Objectives on the pairwise distances of two batches: MMD and the Sinkhorn divergence."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.critics import build_dense_critic
from brenier.nn import InitBatch
from brenier.objectives.adversarial import Adversarial
from brenier.objectives.base import (
    Batch,
    Metrics,
    Networks,
    Objective,
    UpdateSpec,
    compute_real_and_generated,
    compute_squared_distances,
)


def compute_squared_mmd(a: Array, b: Array, bandwidths: tuple[float, ...]) -> Array:
    """Return the unbiased MMD² for the mean of the kernels exp(−|x − y|² / (2 dim bandwidth²))."""

    def compute_mean_kernel(x: Array, y: Array) -> Array:
        distances = compute_squared_distances(x, y) / x.shape[1]
        total = jnp.sum(sum(jnp.exp(distances / (-2 * bandwidth**2)) for bandwidth in bandwidths))
        is_same = x is y
        return (total / len(bandwidths) - is_same * len(x)) / (len(x) * (len(y) - is_same))

    return compute_mean_kernel(a, a) + compute_mean_kernel(b, b) - 2 * compute_mean_kernel(a, b)


class MMD(Objective):
    """The maximum mean discrepancy under a fixed kernel. It needs no critic."""

    name: ClassVar[str] = "mmd"

    bandwidths: tuple[float, ...] = (0.1, 0.3, 1.0)

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        return (UpdateSpec(self._compute_loss, ("generator",)),)

    def _compute_loss(self, networks: Networks, batch: Batch) -> tuple[Array, Metrics]:
        real, generated = compute_real_and_generated(networks.generator, batch)
        loss = compute_squared_mmd(real, generated, self.bandwidths)
        return loss, {"loss": loss}


class LearnedMMD(Adversarial):
    """Li et al. (2017): MMD on the rows, concatenated with bounded features from a critic."""

    name: ClassVar[str] = "mmd-learnt"

    bandwidths: tuple[float, ...] = (0.3, 1.0)

    def build_critic(self, init_batch: InitBatch, rng: np.random.Generator) -> Any:
        return build_dense_critic(init_batch, rng, hidden_sizes=(64, 64), output_size=4)

    def compute_critic_loss(
        self, critic: Any, real: Array, generated: Array, uniform: Array
    ) -> tuple[Array, Metrics]:
        return -self.compute_generator_loss(critic, real, generated), {}

    def compute_generator_loss(self, critic: Any, real: Array, generated: Array) -> Array:
        # Including the rows among the features keeps the kernel characteristic.
        a, b = (jnp.hstack([rows, jnp.tanh(jax.vmap(critic)(rows))]) for rows in (real, generated))
        return compute_squared_mmd(a, b, self.bandwidths)


class Sinkhorn(Objective):
    """OT(P, Q) − ½OT(P, P) − ½OT(Q, Q), with OT = min E|x − y|^power + ε KL(π ‖ P⊗Q).

    Attributes:
        epsilon: ε, per dimension.
        tolerance: the allowed total error in the plan's marginals.
    """

    name: ClassVar[str] = "sinkhorn"

    epsilon: float = 0.05
    tolerance: float = 0.01
    power: int = 2

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        return (UpdateSpec(self._compute_loss, ("generator",)),)

    def _compute_loss(self, networks: Networks, batch: Batch) -> tuple[Array, Metrics]:
        real, generated = compute_real_and_generated(networks.generator, batch)
        pairs = ((real, generated), (real, real), (generated, generated))
        costs, errors = zip(*(self._compute_transport_cost(*pair) for pair in pairs), strict=True)
        loss = costs[0] - (costs[1] + costs[2]) / 2
        return loss, {"loss": loss, "unsolved_share": jnp.mean(jnp.stack(errors) > self.tolerance)}

    def _compute_transport_cost(self, a: Array, b: Array) -> tuple[Array, Array]:
        """Return OT(a, b) and the remaining marginal error."""
        epsilon = self.epsilon * a.shape[1]
        costs = compute_squared_distances(a, b)
        costs = (costs if self.power == 2 else (costs + 1e-6) ** (self.power / 2)) / epsilon
        fixed_costs = jax.lax.stop_gradient(costs)

        def compute_c_transform(costs: Array, potential: Array) -> Array:
            return jnp.log(len(potential)) - jax.nn.logsumexp(potential - costs, axis=1)

        def run_iterations(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            """Run one log-domain iteration, then nine cheaper ones on the stabilized kernel."""
            f = compute_c_transform(fixed_costs, state[0])
            g = compute_c_transform(fixed_costs.T, f)
            kernel = jnp.exp(f[:, None] + g - fixed_costs)

            def update_scaling(_: Array, scaling: Array) -> Array:
                return len(a) / ((len(b) / (kernel @ scaling)) @ kernel)

            previous = jax.lax.fori_loop(0, 8, update_scaling, jnp.ones_like(g))
            scaling = update_scaling(state[2], previous)
            return g + jnp.log(scaling), jnp.abs(previous / scaling - 1).mean(), state[2] + 1

        state = (jnp.zeros_like(fixed_costs[0]), jnp.array(jnp.inf, costs.dtype), jnp.array(0))
        g, error, _ = jax.lax.while_loop(
            lambda state: (state[1] > self.tolerance) & (state[2] < 50), run_iterations, state
        )
        # At the solution, the gradient flows through the costs alone (Danskin's theorem).
        return epsilon * (compute_c_transform(costs, g).mean() + g.mean()), error
