"""The two objectives that invert the map at every data row: the semi-dual and the likelihood."""

from typing import Any, ClassVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import (
    Potential,
    compute_value_and_grad,
    compute_value_grad_and_hessian,
)
from brenier.generators.conjugate import Solution, solve_conjugate
from brenier.generators.linalg import MAX_UNROLLED_SIZE, compute_logdet, solve_and_logdet
from brenier.nn import InitBatch, apply_mlp, init_layers, stop_parameter_gradients
from brenier.objectives.base import Batch, Metrics, Networks, Objective, UpdateSpec


class Amortizer(eqx.Module):
    """Predicts the conjugate point of a data row, as the solver's initial point."""

    layers: tuple[Array, ...]
    source_std: Array  # Not trained.

    def __call__(self, row: Array, context: Array) -> Array:
        correction = apply_mlp(self.layers, jnp.concatenate([row, context]), "relu")
        return row + jax.lax.stop_gradient(self.source_std) * correction


class ConjugateObjective(Objective):
    """Solves ∇ψ(u) = v for each data row v, and regresses the amortizer on the solutions.

    Attributes:
        tolerance: the root mean square residual at which a row has converged; the data's std is 1.
        max_unconverged_fraction: the fraction of rows that may exceed `tolerance`. Such a row is
            equivalent to a slightly perturbed one.
    """

    requires_convex: ClassVar[bool] = True

    tolerance: float = 0.02
    max_unconverged_fraction: float = 0.1

    def compute_loss(self, networks: Networks, batch: Batch, solutions: Array) -> Array:
        """Return the generator's loss, given the conjugate points `solutions` of the data rows."""
        raise NotImplementedError

    def build_auxiliary_network(self, init_batch: InitBatch, rng: np.random.Generator) -> Amortizer:
        dim, hidden_size = init_batch.dim, min(max(64, init_batch.dim), 256)
        layers = init_layers([dim + init_batch.context_size, hidden_size, hidden_size, dim], rng)
        source_std: Any = init_batch.source_std
        return Amortizer((*layers[:-1], 0.01 * layers[-1]), source_std)

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        return (UpdateSpec(self._compute_joint_loss, ("generator", "auxiliary_network")),)

    def _compute_joint_loss(self, networks: Networks, batch: Batch) -> tuple[Array, Metrics]:
        prediction, solution = _solve_batch(
            networks, batch, self.tolerance, self.max_unconverged_fraction, 30
        )
        loss = self.compute_loss(networks, batch, solution.points)
        metrics = {
            "loss": loss,
            "solver_iterations": solution.iteration_count,
            "unsolved_share": jnp.mean(solution.error > self.tolerance),
        }
        return loss + ((prediction - solution.points) ** 2).sum(axis=1).mean(), metrics

    def solve_validation_batch(self, networks: Networks, batch: Batch) -> Array:
        """Return the conjugate points at `tolerance` / 10, or NaN if over 5% of the rows fail.

        Unconverged rows would bias the validation loss downwards.
        """
        solution = _solve_batch(networks, batch, self.tolerance / 10, 0.005, 100)[1]
        has_failed = jnp.mean(solution.error > self.tolerance) > 0.05
        return jnp.where(has_failed, jnp.nan, solution.points)


def _get_potential(networks: Networks) -> Potential:
    return cast(Potential, networks.generator)  # Guaranteed by `requires_convex`.


def _solve_batch(
    networks: Networks,
    batch: Batch,
    tolerance: float,
    max_unconverged_fraction: float,
    max_iterations: int,
) -> tuple[Array, Solution]:
    """Return the amortizer's prediction, and the solution that starts from it."""
    prediction = jax.vmap(networks.auxiliary_network)(batch.data, batch.data_context)
    return prediction, solve_conjugate(
        stop_parameter_gradients(networks.generator),
        batch.data,
        batch.data_context,
        jax.lax.stop_gradient(prediction),
        tolerance=tolerance,
        max_iterations=max_iterations,
        memory=None if prediction.shape[1] < MAX_UNROLLED_SIZE else 3,
        step_tolerance=4 * tolerance,
        max_unconverged_fraction=max_unconverged_fraction,
    )


class SemiDual(ConjugateObjective):
    """Minimizes E ψ(u) + E ψ*(v), whose minimizer is the Brenier potential."""

    name: ClassVar[str] = "dual"

    def compute_loss(self, networks: Networks, batch: Batch, solutions: Array) -> Array:
        points = jnp.concatenate([batch.source, solutions])
        context = jnp.concatenate([batch.source_context, batch.data_context])
        values = _get_potential(networks).evaluate_batch(points.T, context.T)
        at_source, at_solutions = jnp.split(values, [len(batch.source)])
        return at_source.mean() + ((solutions * batch.data).sum(axis=1) - at_solutions).mean()

    def compute_validation_terms(self, networks: Networks, batch: Batch) -> tuple[Array, ...]:
        potential = _get_potential(networks)

        def compute_values(points: Array, context: Array) -> Array:
            """Subtract ψ(0, c), which cancels between the two sides and would add variance."""
            values = potential.evaluate_batch(points.T, context.T)
            return values - (
                potential.evaluate_batch(0 * points.T, context.T) if context.size else 0
            )

        solutions = self.solve_validation_batch(networks, batch)
        products = (solutions * batch.data).sum(axis=1)
        conjugate_values = products - compute_values(solutions, batch.data_context)
        return compute_values(batch.source, batch.source_context), conjugate_values


class Likelihood(ConjugateObjective):
    """Maximizes the exact log-density of the data under the pushforward of Gaussian noise by ∇ψ.

    Attributes:
        dual_weight: the weight of an added semi-dual loss. It penalizes mass far from the data,
            to which the likelihood is insensitive.
    """

    name: ClassVar[str] = "likelihood"

    dual_weight: float = 0.0

    def compute_loss(self, networks: Networks, batch: Batch, solutions: Array) -> Array:
        source_std = jax.lax.stop_gradient(networks.auxiliary_network.source_std)
        loss = _compute_mean_nll(networks.generator, solutions.T, batch.data_context.T, source_std)
        if self.dual_weight:
            return loss + self.dual_weight * SemiDual().compute_loss(networks, batch, solutions)
        return loss

    def compute_validation_terms(self, networks: Networks, batch: Batch) -> tuple[Array, ...]:
        points, context = self.solve_validation_batch(networks, batch).T, batch.data_context.T
        hessians = compute_value_grad_and_hessian(_get_potential(networks), points, context)[2]
        noise_nll = _compute_noise_nll(points, networks.auxiliary_network.source_std)
        return (noise_nll + compute_logdet(hessians),)


def _compute_noise_nll(points: Array, source_std: Array) -> Array:
    """Return the negative log-density of Gaussian noise, up to a constant."""
    return ((points / source_std[:, None]) ** 2).sum(axis=0) / 2


@eqx.filter_custom_vjp
def _compute_mean_nll(
    potential: Potential, points: Array, context: Array, source_std: Array
) -> Array:
    """Return the mean negative log-density of the rows whose conjugate points are `points`.

    The gradient includes the implicit dependence of `points` on the parameters. The custom rule
    computes the Hessians once, where autodiff would compute them twice.
    """
    return _compute_mean_nll_forward(None, potential, points, context, source_std)[0]


@_compute_mean_nll.def_fwd
def _compute_mean_nll_forward(
    _: Any, potential: Potential, points: Array, context: Array, source_std: Array
) -> tuple[Array, Any]:
    def compute_terms(potential: Potential, points: Array) -> tuple[Array, Array]:
        noise_nll = _compute_noise_nll(points, source_std)
        return noise_nll, compute_value_grad_and_hessian(potential, points, context)[2]

    (noise_nll, hessians), vjp = eqx.filter_vjp(compute_terms, potential, points)
    identity = jnp.broadcast_to(jnp.eye(len(points))[..., None], hessians.shape)
    inverses, logdets = solve_and_logdet(hessians, identity.astype(hessians.dtype))
    row_weights = jnp.full_like(noise_nll, 1 / len(noise_nll))
    explicit_gradient, point_gradient = vjp((row_weights, row_weights * inverses))
    adjoint = -(inverses * point_gradient).sum(axis=1)
    implicit_gradient = eqx.filter_grad(
        lambda f: (adjoint * compute_value_and_grad(f, points, context)[1]).sum()
    )(potential)
    return (noise_nll + logdets).mean(), eqx.apply_updates(explicit_gradient, implicit_gradient)


@_compute_mean_nll.def_bwd
def _compute_mean_nll_backward(gradient: Any, cotangent: Array, *_: Any) -> Any:
    return jax.tree.map(lambda x: cotangent * x, gradient)
