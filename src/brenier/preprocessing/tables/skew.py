"""Decides whether the user's units can carry a map between two samples with long tails."""

import numpy as np

from brenier.errors import format_name_list, log_warning
from brenier.preprocessing.moments import compute_moments
from brenier.preprocessing.preconditioning import compute_gaussian_map_matrix
from brenier.preprocessing.sample import Sample
from brenier.preprocessing.tables.marginals import MIN_ROW_COUNT

MAX_STD_RATIO = 1000  # Between two columns. Beyond it, the cost in the user's units is ambiguous.
LONG_TAIL_SKEWNESS = 2
MAX_NEGATIVE_FRACTION = 0.1  # Of the source rows, that the Gaussian map may send below zero.


def needs_marginal_coordinates(data: Sample, source: Sample) -> bool:
    """Return whether the columns are like raw intensities, and warn of other skewed columns.

    A few large values then dominate the cost, and many transported rows turn negative.
    """
    if min(len(data.values), len(source.values)) < MIN_ROW_COUNT:
        return False
    data, source = (
        x.take(np.arange(0, len(x.values), -(-x.values.size // 2**21))) for x in (data, source)
    )
    if (fraction := _estimate_negative_fraction(data, source)) > MAX_NEGATIVE_FRACTION:
        log_warning(
            "Most columns are positive with long tails, and in your units a linear map sends "
            f"{fraction:.0%} of the rows below zero. Using coordinates 'marginal'; choose 'raw' "
            "for the map that is optimal in your units."
        )
        return True
    if len(skewed := np.flatnonzero(abs(_compute_skewness(data.values)) > LONG_TAIL_SKEWNESS + 1)):
        log_warning(
            f"Column(s) {format_name_list([data.schema.value_names[j] for j in skewed], 4)} are "
            "strongly skewed. In your units the long tail dominates the map, and transported rows "
            "may cross zero; coordinates 'marginal' usually serves such columns better."
        )
    return False


def _estimate_negative_fraction(data: Sample, source: Sample) -> float:
    """Return the fraction of rows that the Gaussian map makes negative, for skewed columns."""
    y, x = (np.asarray(sample.values, np.float64) for sample in (data, source))
    varies = (np.ptp(y, axis=0) > 0) & (np.ptp(x, axis=0) > 0)
    y, x = y[:, varies], x[:, varies]
    is_long = (y > 0).all(axis=0) & (x > 0).all(axis=0)
    is_long &= np.maximum(_compute_skewness(y), _compute_skewness(x)) > LONG_TAIL_SKEWNESS
    if 2 * is_long.sum() <= len(is_long):
        return 0
    end, start = compute_moments(y, data.weights), compute_moments(x, source.weights)
    std = np.hypot(end.std, start.std)
    if std.max() > MAX_STD_RATIO * std.min() or not (end.std * start.std).all():
        return 0
    transported = end.mean + (x - start.mean) @ compute_gaussian_map_matrix(start, end)
    return float(np.average((transported[:, is_long] < 0).any(axis=1), weights=source.weights))


def _compute_skewness(rows: np.ndarray) -> np.ndarray:
    centered = rows - rows.mean(axis=0, dtype=np.float64)
    return np.mean((centered / centered.std(axis=0).clip(1e-300)) ** 3, axis=0)
