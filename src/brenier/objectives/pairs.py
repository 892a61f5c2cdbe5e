"""The critic's inputs for a potential that maps data to the source: points of the map's graph.

A data row v is paired with its image, and a source row u with its preimage. The two sets of pairs
(u, v) have one distribution exactly if the map is correct. A critic of u alone cannot resolve a
region that the map compresses, nor a critic of v alone one that it stretches.
"""

import jax.numpy as jnp
from jax import Array

from brenier.generators.conjugate import solve_conjugate
from brenier.generators.inverted import InvertedPotential, compute_implicit_tangent
from brenier.generators.linalg import MAX_UNROLLED_SIZE
from brenier.nn import stop_parameter_gradients
from brenier.objectives.base import Batch


def compute_data_pairs(potential: InvertedPotential, batch: Batch, differentiable: bool) -> Array:
    """Return (u, v, context) for each data row v.

    If `differentiable`, a pair moves along the current graph as the parameters move u, since the
    critic estimates a density ratio on that graph only.
    """
    rows, context = batch.data, batch.data_context
    if not differentiable:
        return jnp.hstack([potential.conjugate.apply_map(rows, context), rows, context])
    images, hessians = potential.compute_inverse_and_hessians(rows, context)
    return jnp.hstack([images, rows + compute_implicit_tangent(hessians, images), context])


def compute_source_pairs(potential: InvertedPotential, batch: Batch) -> Array:
    """Return (u, v, context) for each source row u, as constants."""
    conjugate = stop_parameter_gradients(potential.conjugate)
    values = conjugate.evaluate_batch(batch.data.T, batch.data_context.T)
    # The solver starts at the data row that maximizes u·v − conjugate(v).
    start = batch.data[(batch.source @ batch.data.T - values).argmax(axis=1)]
    solution = solve_conjugate(
        conjugate,
        batch.source,
        batch.source_context,
        start,
        tolerance=0.02,
        max_iterations=15,
        memory=None if start.shape[1] < MAX_UNROLLED_SIZE else 3,
        max_unconverged_fraction=0.05,
    )
    return jnp.hstack([batch.source, solution.points, batch.source_context])
