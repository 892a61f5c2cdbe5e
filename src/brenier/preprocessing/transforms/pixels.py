"""The steps for the pixels of images, whose values range from `low` (black) to `high` (white)."""

import math

import numpy as np

from brenier.preprocessing.transforms.base import LossyStep, Tensor, Transform, get_namespace
from brenier.storage.layout import register_layout

MARGIN = 0.5 / 255  # Half of an 8-bit level, as a fraction of the range: black has a finite logit.
BLACK_FRACTION = MARGIN / (1 + 2 * MARGIN)  # The position of black in the extended range.
WHITE_LOGIT = math.log(1 / BLACK_FRACTION - 1)


@register_layout("pixel_scaling", "low", "high")
class PixelScaling(Transform):
    """Maps pixels linearly onto [−1, 1]."""

    low: float
    high: float

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        xp, factor = get_namespace(x), 2 / (self.high - self.low)
        return factor * (x - self.low) - 1, xp.full(len(x), x.shape[1] * xp.log(factor))

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        return self.low + (self.high - self.low) * (y + 1) / 2


@register_layout("pixel_logit", "low", "high")
class PixelLogit(Transform):
    """Maps each pixel to the logit of its position in the range, extended by `MARGIN`.

    Beyond black and white, the distance to the end of the extended range decays as the reciprocal
    of the output. With the sigmoid's exponential decay, large outputs would be lost to rounding.
    """

    low: float
    high: float

    def forward_and_log_det(self, x: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        xp, length = get_namespace(x), (self.high - self.low) * (1 + 2 * MARGIN)
        fractions = (x - self.low) / length + BLACK_FRACTION
        inner = xp.clip(fractions, BLACK_FRACTION, 1 - BLACK_FRACTION)
        distances = xp.minimum(fractions, 1 - fractions)
        is_in_tail = (distances > 0) & (distances < BLACK_FRACTION)
        ratios = BLACK_FRACTION / xp.where(is_in_tail, distances, BLACK_FRACTION)
        tails = xp.sign(fractions - 0.5) * (ratios - 1) / (1 - BLACK_FRACTION)
        derivatives = ratios**2 / (inner * (1 - inner) * length)
        return xp.log(inner / (1 - inner)) + tails, xp.log(derivatives).sum(axis=1)

    def inverse(self, y: Tensor, context: Tensor) -> Tensor:
        xp = get_namespace(y)
        ratios = 1 + xp.maximum(xp.abs(y) - WHITE_LOGIT, 0) * (1 - BLACK_FRACTION)
        tails = xp.sign(y) * (1 - 2 * BLACK_FRACTION / ratios)
        signed = xp.where(ratios > 1, tails, xp.tanh(y / 2)) * (1 + 2 * MARGIN)
        return self.low + (self.high - self.low) * (signed + 1) / 2

    def is_in_domain(self, x: Tensor, context: Tensor) -> Tensor:
        margin = MARGIN * (self.high - self.low)
        return (x.min(axis=1) > self.low - margin) & (x.max(axis=1) < self.high + margin)


@register_layout("pixel_quantization", "low", "high", "is_integer")
class PixelQuantization(LossyStep):
    """Clips the pixels of samples to their range, and rounds them.

    Training pixels are not dequantized: a critic would not detect noise of one level.
    """

    low: float
    high: float
    is_integer: bool

    def quantize(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x = x.clip(self.low, self.high)
        return x.round() if self.is_integer else x, np.zeros(len(x), bool)
