"""The interface between an objective and the training loop."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators import Generator
from brenier.nn import InitBatch

type Metrics = dict[str, Array]


class Batch(NamedTuple):
    """One step's rows in network coordinates. Row weights were applied when sampling them.

    Attributes:
        uniform: one uniform random number per data row, for objectives that need randomness.
    """

    source: Array
    source_context: Array
    data: Array
    data_context: Array
    uniform: Array


class Networks(NamedTuple):
    """The generator, and the network trained with it: a critic, an amortizer or None."""

    generator: Generator
    auxiliary_network: Any


class UpdateSpec(NamedTuple):
    """One optimizer update within a step.

    Attributes:
        loss: returns a scalar and a dictionary of scalar metrics for the training history.
        network_names: the fields of `Networks` to update.
        interval: the update runs on every `interval`-th step.
    """

    loss: Callable[[Networks, Batch], tuple[Array, Metrics]]
    network_names: tuple[str, ...]
    interval: int = 1


class Objective(eqx.Module):
    """Defines losses, and never updates parameters. A subclass must define `get_updates`.

    Attributes:
        requires_convex: whether the generator must be convex by construction.
    """

    requires_convex: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """The name in the fit's record; by default, that of the class."""
        return type(self).__name__

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        """Return the updates of one step, in order."""
        raise NotImplementedError

    def build_auxiliary_network(self, init_batch: InitBatch, rng: np.random.Generator) -> Any:
        """Return a newly initialized auxiliary network, or None if the objective has none."""
        return None

    def constrain_auxiliary_network(self, network: Any, metrics: Metrics) -> Any:
        """Return the auxiliary `network` to use after an update that reported `metrics`."""
        return network

    def compute_validation_terms(self, networks: Networks, batch: Batch) -> tuple[Array, ...]:
        """Return arrays of one value per row, whose means sum to the validation loss.

        The default applies to any generator: an energy distance between generated and real rows,
        with a logarithmic kernel so that errors at both small and large scales contribute.
        """
        return compute_energy_terms(*compute_real_and_generated(networks.generator, batch))


def compute_energy_terms(real: Array, generated: Array) -> tuple[Array, ...]:
    """Return the default validation terms; see `Objective.compute_validation_terms`."""

    def compute_mean_distances(a: Array, b: Array) -> Array:
        distances = jnp.log1p(100 * compute_squared_distances(a, b) / a.shape[1])
        return distances.sum(axis=1) / (len(b) - (a is b))

    terms = [
        compute_mean_distances(a, b) - compute_mean_distances(a, a)
        for a, b in ((generated, real), (real, generated))
    ]
    # Each row also enters the other rows' terms, which doubles its influence on the loss.
    return tuple(2 * term - term.mean() for term in terms)


def compute_real_and_generated(generator: Generator, batch: Batch) -> tuple[Array, Array]:
    """Return the data rows and the generated rows of a batch, each with its context appended.

    Args:
        generator: maps the source rows.
        batch: the rows of one step.

    Returns:
        Two arrays of shape (n, dim + context_size), after `generator.transform_for_objective`.

    Example:
        >>> from brenier.generators import QuadraticPotential
        >>> rows, context = jnp.ones((1, 1)), jnp.ones((1, 0))
        >>> generator = QuadraticPotential(root=jnp.eye(1), shift=jnp.ones(1))
        >>> batch = Batch(rows, context, rows, context, jnp.zeros(1))
        >>> [x.tolist() for x in compute_real_and_generated(generator, batch)]
        [[[1.0]], [[2.0]]]
    """
    real = generator.transform_for_objective(batch.data)
    mapped = generator.apply_map(batch.source, batch.source_context)
    generated = generator.transform_for_objective(mapped)
    return jnp.hstack([real, batch.data_context]), jnp.hstack([generated, batch.source_context])


def compute_squared_distances(a: Array, b: Array) -> Array:
    """Return |x − y|² for each row x of `a` and y of `b`."""
    distances = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    # The clamp of negative rounding errors must stay out of the derivative. Where x is nearly y,
    # the three terms' gradients cancel, and with `jnp.maximum` the compiled float32 ones did not.
    return distances - jax.lax.stop_gradient(jnp.minimum(distances, 0))
