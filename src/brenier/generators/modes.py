"""A potential whose gradient jumps between separated modes."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from brenier.generators.base import Potential
from brenier.nn import InitBatch, NetworkBuilder
from brenier.preprocessing.clusters import (
    MIN_SEPARATION,
    compute_cluster_means,
    find_separated_clusters,
)

# The widths of the transitions between cells, in source stds. The first carries most of each jump.
# The others extend a mode past the image of its cell, and so approximate Gaussian tails.
TRANSITION_WIDTHS = np.array([3e-4, 2e-3, 0.012, 0.07])
INITIAL_WIDTH_FRACTION = 0.7  # The fraction of a mode's std that is not left to those transitions.
MAX_TAIL_JUMP = 2.4  # That of each wide transition, in source stds; about four mode stds.
MIN_MODE_SCALE = 1e-3


class SeparatedModesPotential(Potential):
    """ψ(u) = `scale` · (`inner`(`gain` · u) + Σⱼ wⱼ tⱼ logsumexp(P u / tⱼ)), with Σⱼ wⱼ = 1.

    P holds one affine component for each mode, which is the largest in that mode's cell of the
    source. All temperatures tⱼ share P, so their transitions coincide and no mass is mapped to
    intermediate points. `inner` shapes the modes. `scale` is a mode's std over its cell's, so that
    optimizer steps are relative to the width of a mode. Only `inner`, P and `tail_logits` are
    trained; the last set the weights of all temperatures but the lowest, up to `max_tail_weight`.
    """

    convex: ClassVar[bool] = True

    inner: Potential
    components: Array
    temperatures: Array
    tail_logits: Array
    max_tail_weight: Array
    scale: Array
    gain: Array

    @property
    def name(self) -> str:
        return self.inner.name

    def __call__(self, point: Array, context: Array) -> Array:
        return self.evaluate_batch(point[:, None], context[:, None])[0]

    def evaluate_batch(self, points: Array, context: Array) -> Array:
        scale, gain, temperatures = jax.lax.stop_gradient(
            (self.scale, self.gain[:, None], self.temperatures[:, None])
        )
        logits = self.components[:, :-1] @ points + self.components[:, -1:]
        maximum = jax.lax.stop_gradient(logits.max(axis=0))
        totals = jnp.exp((logits - maximum) / temperatures[:, None]).sum(axis=1)
        weights = jax.lax.stop_gradient(self.max_tail_weight) * jax.nn.sigmoid(self.tail_logits)
        weights = jnp.append(1 - weights.sum(), weights)
        jumps = maximum + weights @ (temperatures * jnp.log(totals))
        return scale * (self.inner.evaluate_batch(gain * points, context) + jumps)


def add_separated_modes(
    inner: NetworkBuilder,
    otherwise: NetworkBuilder | None = None,
    min_separation: float = MIN_SEPARATION,
    max_mode_std: float = np.inf,
) -> Any:
    """Return a builder that wraps the potential of `inner` if the data has separated modes.

    The cells start at the semi-discrete optimal transport from the source to the modes' centers.
    Other data, data with conditions, and data with a mode whose root mean square std exceeds
    `max_mode_std` get the potential of `otherwise`; by default, of `inner`.
    """

    def build_potential(init_batch: InitBatch, rng: np.random.Generator) -> Any:
        data = np.float64(init_batch.data[: init_batch.distinct_row_count])
        if (
            init_batch.context_size
            or not (labels := find_separated_clusters(data, min_separation)).any()
        ):
            return (otherwise or inner)(init_batch, rng)
        source = np.float64(init_batch.source)
        centers, masses = compute_cluster_means(data, labels), np.bincount(labels) / len(labels)
        variances = compute_cluster_means((data - centers[labels]) ** 2, labels).mean(axis=1)
        if variances.max() > max_mode_std**2:
            return (otherwise or inner)(init_batch, rng)
        assignments = _solve_offsets(source, centers, masses)[1]
        cell_centers = assignments.T @ source / assignments.sum(axis=0)[:, None]
        mode_std = INITIAL_WIDTH_FRACTION * (data - centers[labels]).std(axis=0)
        cell_std = (source - cell_centers[assignments.argmax(axis=1)]).std(axis=0)
        cell_std = np.maximum(cell_std, mode_std + MIN_MODE_SCALE * init_batch.source_std)
        ratios = np.maximum(mode_std / cell_std, MIN_MODE_SCALE)
        scale = np.linalg.norm(ratios * cell_std) / np.linalg.norm(cell_std)
        slopes = (centers - ratios * cell_centers) / scale
        gap = np.median(np.sort(np.linalg.norm(slopes[:, None] - slopes, axis=2))[:, 1])
        ratio_across_gaps = np.average(ratios, weights=slopes.var(axis=0) + 1e-12)
        tail_count, tail_jump = (
            len(TRANSITION_WIDTHS) - 1,
            MAX_TAIL_JUMP * ratio_across_gaps / scale,
        )
        arrays: dict[str, Any] = {
            "components": np.column_stack([slopes, _solve_offsets(source, slopes, masses)[0]]),
            "temperatures": TRANSITION_WIDTHS * max(gap, 1),
            "tail_logits": np.full(tail_count, -0.5),
            "max_tail_weight": np.array(tail_jump / (gap + tail_count * tail_jump)),
            "scale": np.array(scale),
            "gain": np.sqrt(ratios / scale),
        }
        return SeparatedModesPotential(inner(init_batch, rng), **arrays)

    return build_potential


def _solve_offsets(
    source: np.ndarray, slopes: np.ndarray, masses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find offsets such that affine component k is the largest on `masses[k]` of the `source`.

    Returns them with the soft assignment of each source row, from annealed Sinkhorn iterations.
    """
    from scipy.special import softmax

    products, offsets = source @ slopes.T, np.zeros(len(masses))
    for temperature in products.std(axis=1).mean() * np.geomspace(1, 0.01, 200):
        assignments = softmax((products + offsets) / temperature, axis=1) + 1e-12
        offsets += temperature * np.log(masses / assignments.mean(axis=0))
    return offsets, assignments
