"""Fits the spline that makes one column standard normal."""

import numpy as np

from brenier.preprocessing.quantiles import compute_safe_quantiles
from brenier.preprocessing.transforms.marginal import GaussianizingSpline, remove_bins
from brenier.preprocessing.transforms.spline import RationalQuadraticSpline
from brenier.preprocessing.transforms.support import create_support_transform

KNOT_COUNTS = (3, 5, 9, 17, 33, 65, 129)
MIN_ROWS_PER_KNOT = 16
KNOT_PENALTY = 1.5  # In nats over all rows. AIC would charge 1.
TAIL_ROW_COUNT = 4  # Beyond the outer knots, where the spline is linear.
SHORT_TAIL_DERIVATIVE = 3.0  # Three stds past the data then reach e times as far.
UNBOUNDED = np.array([-np.inf, np.inf])


def fit_gaussianizing_spline(
    x: np.ndarray,
    weights: np.ndarray,
    support: np.ndarray = UNBOUNDED,
    bins: np.ndarray | None = None,
    margin: float = 0.0,
    has_short_tails: bool = False,
) -> GaussianizingSpline:
    """Fit to dequantized values `x`, each of which represents `weights` rows.

    Args:
        support: the interval that holds nearly all of the density.
        bins: the intervals of the point masses.
        margin: the distance from a bound of `support` within which there is no data.
        has_short_tails: whether to keep inverse values near the range of `x`.
    """
    bins, order = np.zeros((0, 2)) if bins is None else bins, np.argsort(x)
    contracted, bin_counts, is_in_bin = remove_bins(x[order], bins)
    weights = weights[order]
    bin_weights = np.bincount(bin_counts[is_in_bin], weights[is_in_bin], len(bins)) + 1e-3
    x, weights = contracted[~is_in_bin], weights[~is_in_bin]
    probabilities = bin_weights / (bin_weights.sum() + weights.sum() + 0.5)
    if len(bins) and len(x) <= 2 * TAIL_ROW_COUNT:  # Spread the few other rows over the range.
        x = np.linspace(contracted[0], contracted[-1], 4 * TAIL_ROW_COUNT + 2)[1:-1]
        weights = np.full(len(x), 0.1)
    ranks = (np.cumsum(weights) - weights / 2) / weights.sum()
    low, median, high = compute_safe_quantiles(x, np.array([0.16, 0.5, 0.84]), ranks).tolist()
    scale = high - low or 2 ** float(np.ceil(np.log2(x[-1] - x[0] or 1)))
    support = support - np.array([0, np.diff(bins).sum()])
    base = create_support_transform(support, margin, median, scale)
    inputs = base.forward_and_log_det(x)[0]
    spline = _select_spline(inputs, ranks, weights)
    spline = _shorten_tails(spline, inputs) if has_short_tails else spline
    return GaussianizingSpline(base, spline, bins, probabilities, UNBOUNDED)


def _select_spline(
    x: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> RationalQuadraticSpline:
    """Return the spline through quantiles of sorted `x` with the best penalized likelihood."""
    from scipy.special import ndtr, ndtri

    limit = -ndtri(min(TAIL_ROW_COUNT / weights.sum(), 0.15))
    weight_per_row = weights @ weights / weights.sum()

    def create_spline(knot_count: int) -> RationalQuadraticSpline:
        outputs = np.linspace(-limit, limit, knot_count)
        inputs, first = np.unique(
            compute_safe_quantiles(x, ndtr(outputs), ranks), return_index=True
        )
        if len(inputs) < 2:
            return RationalQuadraticSpline(inputs + np.array([-1.0, 1]), np.array([-1.0, 1]))
        spline = RationalQuadraticSpline(inputs, outputs[first])
        # Rows far beyond the linear tail get a knot, or they would be outliers after it too. That
        # knot is rounded, and another one after the last of the other rows shields those.
        y = spline.forward_and_log_det(x)[0]
        for sign in (-1, 1):
            if (is_far := sign * y > limit + 3).any():
                last = np.flatnonzero(~is_far)[min(-sign, 0)]
                output = max(sign * ndtri(ranks[last]), limit + 0.1)
                ends = np.array(
                    [np.floor(16 * sign * x[last] + 1) / 16, np.floor((sign * x).max() + 1)]
                )
                is_new = (ends > (sign * spline.knot_inputs).max()) & [ends[0] < ends[1], True]
                spline = _add_knots(
                    spline, sign * ends[is_new], sign * (output + np.array([0, 0.7]))[is_new]
                )
        return spline

    def compute_penalized_nll(spline: RationalQuadraticSpline) -> float:
        y, log_det = spline.forward_and_log_det(x)
        penalty = KNOT_PENALTY * len(spline.knot_inputs) * max(weight_per_row, 1)
        return float(weights @ (y**2 / 2 - log_det)) + penalty

    max_count = max(weights.sum() / max(weight_per_row, 1) / MIN_ROWS_PER_KNOT, KNOT_COUNTS[0])
    return min((create_spline(n) for n in KNOT_COUNTS if n <= max_count), key=compute_penalized_nll)


def _shorten_tails(spline: RationalQuadraticSpline, x: np.ndarray) -> RationalQuadraticSpline:
    """Return the spline made steep beyond `x`, whose range is rounded so as to store no row."""
    x = np.append(x, spline.knot_inputs)
    ends = np.array([np.floor(4 * x.min() - 0.1), np.ceil(4 * x.max() + 0.1)]) / 4
    outputs, log_derivatives = spline.forward_and_log_det(ends)
    signs, rises = np.array([-1, 1]), np.maximum(np.exp(log_derivatives), SHORT_TAIL_DERIVATIVE)
    return _add_knots(
        spline, np.append(ends, ends + signs), np.append(outputs, outputs + signs * rises)
    )


def _add_knots(
    spline: RationalQuadraticSpline, inputs: np.ndarray, outputs: np.ndarray
) -> RationalQuadraticSpline:
    return RationalQuadraticSpline(
        np.sort(np.append(spline.knot_inputs, inputs)),
        np.sort(np.append(spline.knot_outputs, outputs)),
    )
