"""Positive, relative row weights, and subsampling that preserves the weighted distribution."""

import numpy as np

from brenier.distances.geometry import subsample_uniformly

type WeightPair = tuple[np.ndarray | None, np.ndarray | None]
"""The row weights of two samples; None means uniform."""

UNIFORM_WEIGHTS: WeightPair = (None, None)
_MAX_DUPLICATE_FRACTION = 0.05


def get_weights_or_ones(rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return np.ones(len(rows)) if weights is None else weights


def subsample_rows(
    rows: np.ndarray, weights: np.ndarray | None, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return at most `size` distinct rows, and weights whose expectations equal `weights`.

    Rows above a weight threshold are unchanged. The others are sampled in proportion to their
    weights, and take the threshold as their new weight.
    """
    if weights is None or len(rows) <= size:
        return subsample_uniformly(rows, size, rng), weights
    order = np.argsort(-weights)
    thresholds = np.cumsum(weights[order][::-1])[::-1][:size] / np.arange(size, 0, -1)
    heavy_count = int(np.argmax(weights[order[:size]] <= thresholds))
    heavy, light = order[:heavy_count], order[heavy_count:]
    sampled = light[_sample_systematically(weights[light], size - heavy_count, rng)]
    selected = np.concatenate([heavy, sampled])
    return rows[selected], np.maximum(weights[selected], thresholds[heavy_count])


def resample_indices(
    count: int, weights: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return shuffled indices into `count` rows that, unweighted, follow the weighted distribution.

    There are as many as keep duplicates to about `_MAX_DUPLICATE_FRACTION`. Duplicates are
    adjacent, so that a split by position leaves them on the same side.
    """
    if weights is None:
        return rng.permutation(count)
    fractions = np.sort(weights)[::-1] / weights.sum()
    threshold = ((np.cumsum(fractions) - _MAX_DUPLICATE_FRACTION) / np.arange(1, count + 1)).max()
    return _sample_systematically(weights, min(int(1 / threshold), count), rng)


def _sample_systematically(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return `size` shuffled indices, each occurring within one of its expected count."""
    order = rng.permutation(len(weights))
    cumulative = np.cumsum(weights[order])
    resampling_points = (np.arange(size) + rng.random()) * (cumulative[-1] / size)
    return order[np.searchsorted(cumulative[:-1], resampling_points, side="right")]
