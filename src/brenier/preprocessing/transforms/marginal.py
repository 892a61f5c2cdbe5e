"""Per-column transforms that make each marginal distribution standard normal."""

import math

import numpy as np

from brenier.preprocessing.transforms.base import (
    ScalarTransform,
    Tensor,
    Transform,
    get_namespace,
    replace_columns,
)
from brenier.preprocessing.transforms.normal import compute_log_cdf, invert_log_tails
from brenier.preprocessing.transforms.spline import RationalQuadraticSpline
from brenier.storage.layout import register_layout


@register_layout("gaussianizing_spline", "base", "spline", "bins", "probabilities", "domain")
class GaussianizingSpline(ScalarTransform):
    """Φ⁻¹ ∘ F, where F is the distribution function of point masses and a continuous part.

    Each point mass is uniform on its bin. With the bins removed from the line, `base` and then
    `spline` map the continuous part to the standard normal distribution.

    Attributes:
        bins: the start and end of each point mass's bin, in increasing order; shape `(m, 2)`.
        probabilities: those of the point masses.
        domain: the declared bounds, outside which the density is zero. They may be infinite.
    """

    base: ScalarTransform
    spline: RationalQuadraticSpline
    bins: np.ndarray
    probabilities: np.ndarray
    domain: np.ndarray

    def forward_and_log_det(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if not len(self.bins):
            return self._map_continuous_part(x)
        xp = get_namespace(x)
        contracted, bin_count, is_in_bin = remove_bins(x, self.bins)
        z, log_det = self._map_continuous_part(contracted)
        start, length, probability, cumulative = self._select_bins(bin_count)
        y = self._mix(z, cumulative + xp.where(is_in_bin, (x - start) / length, 0) * probability)
        log_density = xp.where(
            is_in_bin,
            xp.log(probability / length) + math.log(2 * math.pi) / 2,
            xp.log1p(-self.probabilities.sum()) - z**2 / 2 + log_det,
        )
        return y, log_density + y**2 / 2

    def inverse(self, y: Tensor) -> Tensor:
        xp = get_namespace(y)
        x = self._invert_mixture(y) if len(self.bins) else self._invert_continuous_part(y)
        return xp.clip(x, self.domain[0], self.domain[1])

    def is_in_domain(self, x: Tensor) -> Tensor:
        return (self.domain[0] < x) & (x < self.domain[1])

    def _map_continuous_part(self, x: Tensor) -> tuple[Tensor, Tensor]:
        base, base_log_det = self.base.forward_and_log_det(x)
        z, spline_log_det = self.spline.forward_and_log_det(base)
        return z, base_log_det + spline_log_det

    def _invert_continuous_part(self, z: Tensor) -> Tensor:
        return self.base.inverse(self.spline.inverse(z))

    def _mix(self, z: Tensor, mass_below: Tensor) -> Tensor:
        """Return Φ⁻¹(`mass_below` + w Φ(z)), where w is the probability of the continuous part."""
        xp = get_namespace(z)
        total = _accumulate(xp.asarray(self.probabilities))[-1]

        def add_mass(mass: Tensor, score: Tensor) -> Tensor:
            log_mass = xp.where(mass > 0, xp.log(xp.where(mass > 0, mass, 1)), -xp.inf)
            return xp.logaddexp(log_mass, xp.log1p(-total) + compute_log_cdf(score))

        return invert_log_tails(add_mass(mass_below, z), add_mass(total - mass_below, -z))

    def _invert_mixture(self, y: Tensor) -> Tensor:
        xp = get_namespace(y)
        bins, cumulatives = xp.asarray(self.bins), _accumulate(xp.asarray(self.probabilities))
        offsets, total = _accumulate(bins[:, 1] - bins[:, 0]), cumulatives[-1]
        bin_scores = self._map_continuous_part(bins[:, 0] - offsets[:-1])[0]
        y_starts = self._mix(bin_scores, cumulatives[:-1])
        bin_count = xp.searchsorted(self._mix(bin_scores, cumulatives[1:]), y)
        y_start = xp.append(y_starts, xp.inf)[bin_count]
        start, length, probability, cumulative = self._select_bins(bin_count)

        def subtract_mass(mass: Tensor, log_cdf: Tensor) -> Tensor:
            ratio = mass / xp.maximum(xp.exp(log_cdf), xp.finfo(log_cdf.dtype).tiny)
            ratio = xp.minimum(ratio, 1 - xp.finfo(log_cdf.dtype).epsneg)
            return log_cdf + xp.log1p(-ratio) - xp.log1p(-total)

        log_cdf = compute_log_cdf(y)
        z = invert_log_tails(
            subtract_mass(cumulative, log_cdf),
            subtract_mass(total - cumulative, compute_log_cdf(-y)),
        )
        start_cdf = xp.append(xp.exp(compute_log_cdf(y_starts)), 1)[bin_count]
        in_bin = start + length * (xp.exp(log_cdf) - start_cdf) / probability
        return xp.where(y >= y_start, in_bin, self._invert_continuous_part(z) + offsets[bin_count])

    def _select_bins(self, bin_count: Tensor) -> tuple[Tensor, ...]:
        """Return the start, length and probability of the next bin, and the mass before it."""
        xp = get_namespace(bin_count)
        bins, probabilities = xp.asarray(self.bins), xp.asarray(self.probabilities)
        k = xp.minimum(bin_count, len(bins) - 1)
        lengths = bins[:, 1] - bins[:, 0]
        return bins[:, 0][k], lengths[k], probabilities[k], _accumulate(probabilities)[bin_count]


@register_layout("marginal", "splines")
class MarginalTransform(Transform):
    """Applies a spline to each column that has one."""

    splines: tuple[GaussianizingSpline | None, ...]

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        xp = get_namespace(x)
        columns, total_log_det = {}, xp.zeros(len(x))
        for index, spline in self._get_splines():
            y, log_det = spline.forward_and_log_det(x[:, index])
            columns[index] = xp.where(spline.is_in_domain(x[:, index]), y, 0)
            total_log_det += log_det
        return replace_columns(x, columns), total_log_det

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        return replace_columns(y, {j: spline.inverse(y[:, j]) for j, spline in self._get_splines()})

    def is_in_domain(self, x: Tensor, context: Tensor) -> Tensor:
        is_valid = super().is_in_domain(x, context)
        for index, spline in self._get_splines():
            is_valid &= spline.is_in_domain(x[:, index])
        return is_valid

    def describe(self) -> dict[str, list[int]]:
        return {"transformed": [index for index, _ in self._get_splines()]}

    def is_well_formed(self, input_dim: int, context_size: int) -> bool:
        return len(self.splines) == input_dim and all(
            s.bins.shape == (*s.probabilities.shape, 2)
            and s.domain.shape == (2,)
            and s.spline.knot_inputs.shape == s.spline.knot_outputs.shape
            and np.isfinite(s.spline.knot_inputs + s.spline.knot_outputs).all()
            for _, s in self._get_splines()
        )

    def _get_splines(self) -> list[tuple[int, GaussianizingSpline]]:
        return [(index, spline) for index, spline in enumerate(self.splines) if spline is not None]


def remove_bins(x: Tensor, bins: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return `x` on the line without `bins`, the count of bins below it, and if it is in one."""
    xp = get_namespace(x)
    bins = xp.asarray(bins)
    bin_count = xp.searchsorted(bins[:, 1], x)
    next_start = xp.append(bins[:, 0], xp.inf)[bin_count]
    is_in_bin = x >= next_start
    offset = _accumulate(bins[:, 1] - bins[:, 0])[bin_count]
    return xp.where(is_in_bin, next_start, x) - offset, bin_count, is_in_bin


def _accumulate(values: Tensor) -> Tensor:
    return get_namespace(values).cumulative_sum(values, include_initial=True)
