"""Ranks of quantized rows, calibrated on the model's own samples.

A saturated pixel only bounds its logit, so a sampled image does not determine the noise that
generated it, and the norm of its preimage does not have the noise's distribution. The rank of such
a row is instead the probability that a sample has a preimage of smaller norm. By the probability
integral transform this is uniform for samples, even if the preimages are approximate.
"""

from dataclasses import dataclass

import jax
import numpy as np

from brenier.model import inference
from brenier.model.transport_map import TransportMap

# The sample count times the generator's parameter count, to which the time is proportional.
CALIBRATION_COST = 2**31
SAMPLE_COUNT_RANGE = (512, 2048)
CALIBRATION_SEED = 0x72616E6B  # Not 0, so that a user's samples are independent of these.


@dataclass(frozen=True, eq=False)
class RankCalibration:
    """A quantile mapping from the preimage norms of quantized samples to their noise's ranks.

    Attributes:
        log_norms: the logarithms of those norms, sorted.
        rank_logits: the logits of those ranks, sorted separately.
    """

    transport_map: TransportMap
    log_norms: np.ndarray
    rank_logits: np.ndarray

    @classmethod
    def fit(cls, transport_map: TransportMap) -> RankCalibration:
        """Draw samples of an unconditional model, with a fixed seed and evenly spaced ranks."""
        noise, data = transport_map.require_noise("rank"), transport_map.coordinates.data
        parameter_count = sum(map(np.size, jax.tree.leaves(transport_map.generator)))
        count = int(np.clip(CALIBRATION_COST // parameter_count, *SAMPLE_COUNT_RANGE))
        rng = np.random.default_rng(CALIBRATION_SEED)
        ranks = (np.arange(count) + 0.5) / count
        directions = noise.sample(count, rng) - noise.mean
        source_rows = noise.compute_points_at_rank(directions, ranks[:, None], noise.dim)
        context = source_rows[:, :0]
        points = transport_map.generate_points(source_rows, context, np.float32)
        rows = data.decode_samples(points, context, rng)[0]
        # Other samples get exact ranks, so this subset's ranks make the mixture uniform.
        is_quantized = data.schema.is_quantized(rows)
        if is_quantized.sum() > 1:
            rows, ranks = rows[is_quantized], ranks[is_quantized]
        log_norms = np.sort(_estimate_log_norms(transport_map, rows))
        return cls(transport_map, log_norms, np.log(ranks / (1 - ranks)))

    def compute_ranks(self, rows: np.ndarray) -> np.ndarray:
        """Return the rank of each quantized row. The tails are extrapolated as logistic."""
        from scipy.special import expit

        log_norms = _estimate_log_norms(self.transport_map, rows)
        excess = log_norms - log_norms.clip(self.log_norms[0], self.log_norms[-1])
        slope = self.rank_logits.std() / max(self.log_norms.std(), 1e-12)
        logits = np.interp(log_norms, self.log_norms, self.rank_logits) + slope * excess
        # A row that the model generates repeatedly has an interval of ranks: draw from it.
        start, stop = (self.log_norms.searchsorted(log_norms, side) for side in ("left", "right"))
        is_tied = stop - start > 1
        indices = np.random.default_rng(CALIBRATION_SEED).integers(start[is_tied], stop[is_tied])
        logits[is_tied] = self.rank_logits[indices]
        data = self.transport_map.coordinates.data
        return np.where(data.encode_with_log_det(rows, rows[:, :0]).is_in_domain, expit(logits), 1)


def _estimate_log_norms(transport_map: TransportMap, rows: np.ndarray) -> np.ndarray:
    context = rows[:, :0]
    targets = transport_map.coordinates.data.encode(rows, context)
    potential = transport_map.require_potential("rank")
    points = inference.approximate_inverse(potential, targets, context, transport_map.box)
    centered = transport_map.coordinates.source.decode(points, context).astype(np.float64)
    centered -= transport_map.require_noise("rank").mean
    return np.log(np.linalg.norm(centered, axis=1).clip(1e-30))
