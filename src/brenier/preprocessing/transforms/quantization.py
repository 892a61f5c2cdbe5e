"""Dequantization of training rows, and rounding of samples, for the columns of a table."""

import equinox as eqx
import numpy as np

from brenier.preprocessing.transforms.base import LossyStep, replace_columns
from brenier.storage.layout import register_layout


@register_layout(
    "column_quantizer",
    "resolution",
    "fine_resolution",
    "fine_fraction",
    "sample_bounds",
    "clip_tolerance",
    "support",
    "point_masses",
    "bins",
)
class ColumnQuantizer(eqx.Module):
    """How one column's values are recorded.

    Attributes:
        resolution: the spacing of the grid that values lie or heap on, or 0.
        fine_resolution, fine_fraction: a finer spacing or 0, and the fraction recorded at it.
        sample_bounds: the lowest and highest value of a sample.
        clip_tolerance: a sample further than this beyond `sample_bounds` is rejected; 0-d.
        support: the interval that dequantized values stay in.
        point_masses, bins: the values with positive probability, and their intervals `(m, 2)`.
    """

    resolution: float
    fine_resolution: float
    fine_fraction: float
    sample_bounds: np.ndarray
    clip_tolerance: np.ndarray
    support: np.ndarray
    point_masses: np.ndarray
    bins: np.ndarray

    @property
    def is_integer(self) -> bool:
        values = [self.resolution, self.fine_resolution, *self.point_masses, *self.sample_bounds]
        return self.fine_resolution > 0 and bool((np.round(values) == values).all())

    def dequantize(self, x: np.ndarray, uniform: np.ndarray) -> np.ndarray:
        """Spread each value over its bin, by `uniform` numbers from [0, 1)."""
        length: float | np.ndarray = self.resolution
        if self.fine_fraction:
            length = np.where(is_on_grid(x, self.resolution), self.resolution, self.fine_resolution)
        result = x + length * (uniform - 0.5)
        result = np.where((self.support[0] < result) & (result < self.support[1]), result, x)
        if len(self.bins):
            rows, k = self._find_point_masses(x)
            start, end = self.bins[k].T
            result[rows] = start + (end - start) * uniform[rows].clip(1e-6, 1 - 1e-6)
        return result

    def quantize(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the values as the table records them, and which of them to reject."""
        rounded = _round_to_grid(x, self.resolution)
        if self.fine_fraction:
            is_fine = rng.random(len(x)) < self.fine_fraction
            rounded = np.where(is_fine, _round_to_grid(x, self.fine_resolution), rounded)
        if len(self.bins):
            rows, k = self._find_point_masses(x)
            rounded[rows] = self.point_masses[k]
        clipped = rounded.clip(*self.sample_bounds)
        return clipped, abs(clipped - rounded) > self.clip_tolerance

    def _find_point_masses(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the values that lie in a bin, and the index of each one's bin."""
        k = np.searchsorted(self.bins[:, 1], x)
        rows = np.flatnonzero(x >= np.append(self.bins[:, 0], np.inf)[k])
        return rows, k[rows]


@register_layout("quantization", "indices", "quantizers")
class Quantization(LossyStep):
    """Applies each of `quantizers` to the column of the corresponding index."""

    indices: tuple[int, ...]
    quantizers: tuple[ColumnQuantizer, ...]

    def dequantize(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        columns = {}
        for index, quantizer in self._get_quantizers():
            if quantizer.resolution or len(quantizer.bins):
                stratified = (rng.permutation(len(x)) + rng.random()) / max(len(x), 1)
                columns[index] = quantizer.dequantize(x[:, index], stratified)
        return replace_columns(x, columns)

    def quantize(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        columns, is_rejected = {}, np.zeros(len(x), bool)
        for index, quantizer in self._get_quantizers():
            columns[index], is_outside = quantizer.quantize(x[:, index], rng)
            is_rejected |= is_outside
        return replace_columns(x, columns), is_rejected

    def describe(self) -> dict[str, list[int]]:
        return {
            "rounded": [j for j, quantizer in self._get_quantizers() if quantizer.resolution],
            "point masses": [j for j, quantizer in self._get_quantizers() if len(quantizer.bins)],
        }

    def is_well_formed(self, input_dim: int, context_size: int) -> bool:
        return all(
            0 <= index < input_dim
            and q.sample_bounds.shape == q.support.shape == (2,)
            and q.clip_tolerance.shape == ()
            and q.bins.shape == (*q.point_masses.shape, 2)
            and np.isfinite(q.point_masses).all()
            for index, q in self._get_quantizers()
        )

    def _get_quantizers(self) -> list[tuple[int, ColumnQuantizer]]:
        return list(zip(self.indices, self.quantizers, strict=True))


def is_on_grid(values: np.ndarray, resolution: float | np.ndarray) -> np.ndarray:
    """Return which values are multiples of `resolution`, up to floating-point rounding."""
    are_float32 = (values == values.clip(-1e30, 1e30).astype(np.float32)).all()
    is_single = (np.asarray(resolution) < 1) & are_float32
    error = 4 * np.where(is_single, np.finfo(np.float32).eps, np.finfo(float).eps) * abs(values)
    is_multiple = abs(values - np.round(values / resolution) * resolution) <= error
    return is_multiple & (error < 0.01 * resolution)


def _round_to_grid(x: np.ndarray, resolution: float) -> np.ndarray:
    """Return the nearest multiples of `resolution`, as the floats nearest to their decimals."""
    if not resolution:
        return x.copy()
    factor = 10.0 ** max(0, 2 - int(np.floor(np.log10(resolution))))
    return np.round(x / resolution) * round(resolution * factor) / factor + 0.0
