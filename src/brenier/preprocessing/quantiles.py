"""Quantiles that a model may store, since none is the value of a single row."""

import numpy as np

MIN_GROUP_SIZE = 3
"""A model stores a value only if at least this many rows have it."""


def compute_safe_quantiles(
    sorted_values: np.ndarray, probabilities: np.ndarray, ranks: np.ndarray | None = None
) -> np.ndarray:
    """Return quantiles that each average neighboring values, and that ignore the outermost ones.

    `ranks` holds each value's cumulative probability, and is evenly spaced by default.
    """
    count = len(sorted_values)
    indices = np.arange(count)
    positions = np.interp(
        probabilities, (indices + 0.5) / count if ranks is None else ranks, indices
    )
    margin = min(MIN_GROUP_SIZE - 0.5, (count - 1) / 2)
    positions = positions.clip(margin, count - 1 - margin)
    below, above = (np.interp(positions + d, indices, sorted_values) for d in (-0.5, 0.5))
    return below + (above - below) / 2
