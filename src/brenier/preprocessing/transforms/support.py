"""Fixed functions that spread a column's support over the real line and compress its tails.

Within `margin` of a bound, and beyond it, the logarithm continues as an inverse sinh. A value past
an inferred bound therefore has a very low density, and not none.
"""

import numpy as np

from brenier.preprocessing.transforms.base import ScalarTransform, Tensor, get_namespace
from brenier.storage.layout import register_layout

MAX_EXPONENT = 600  # Keeps exp and sinh finite in float64.


@register_layout("arcsinh", "loc", "scale")
class ArcsinhTransform(ScalarTransform):
    """arcsinh((x − `loc`) / `scale`), for a column without bounds."""

    loc: float
    scale: float

    def forward_and_log_det(self, x: Tensor) -> tuple[Tensor, Tensor]:
        xp, offset = get_namespace(x), x - self.loc
        return xp.arcsinh(offset / self.scale), -xp.log(xp.hypot(offset, self.scale))

    def inverse(self, y: Tensor) -> Tensor:
        return self.loc + self.scale * _compute_finite_sinh(y)


@register_layout("log", "bound", "sign", "margin")
class LogTransform(ScalarTransform):
    """ln(x − `bound`) for a lower bound (`sign` 1), or −ln(`bound` − x) for an upper one (−1)."""

    bound: float
    sign: float
    margin: float

    def forward_and_log_det(self, x: Tensor) -> tuple[Tensor, Tensor]:
        xp, distance = get_namespace(x), self.sign * (x - self.bound)
        inner = xp.maximum(distance, self.margin)
        y = xp.log(inner) + xp.arcsinh((distance - inner) / self.margin)
        return self.sign * y, -xp.log(xp.hypot(inner, distance - inner))

    def inverse(self, y: Tensor) -> Tensor:
        xp, y = get_namespace(y), self.sign * y
        inner = xp.maximum(y, xp.log(self.margin))
        distance = xp.exp(xp.minimum(inner, MAX_EXPONENT))
        return self.bound + self.sign * (distance + self.margin * _compute_finite_sinh(y - inner))


@register_layout("logit", "low", "high", "margin")
class LogitTransform(ScalarTransform):
    """ln(x − `low`) − ln(`high` − x), for a column with two bounds."""

    low: float
    high: float
    margin: float

    def forward_and_log_det(self, x: Tensor) -> tuple[Tensor, Tensor]:
        xp, length, margin = get_namespace(x), self.high - self.low, self.margin
        to_low, to_high = x - self.low, self.high - x
        excess = xp.minimum(to_low - margin, 0) - xp.minimum(to_high - margin, 0)
        log_low, log_high = (xp.log(xp.clip(d, margin, length - margin)) for d in (to_low, to_high))
        inner_log_det = xp.log(length) - log_low - log_high
        log_det = xp.where(excess == 0, inner_log_det, -xp.log(xp.hypot(margin, excess)))
        return log_low - log_high + xp.arcsinh(excess / margin), log_det

    def inverse(self, y: Tensor) -> Tensor:
        xp, length = get_namespace(y), self.high - self.low
        limit = xp.log(length - self.margin) - xp.log(self.margin)
        inner = xp.clip(y, -limit, limit)
        excess = self.margin * _compute_finite_sinh(y - inner)
        return self.low + length / (1 + xp.exp(-inner)) + excess


def create_support_transform(
    support: np.ndarray, margin: float, loc: float, scale: float
) -> ScalarTransform:
    """Return the transform for the interval `support`, whose ends may be infinite."""
    low, high = support.tolist()
    if np.isfinite(support).all():
        return LogitTransform(low, high, margin)
    if np.isfinite(support).any():
        return LogTransform(*((low, 1.0) if np.isfinite(low) else (high, -1.0)), margin)
    return ArcsinhTransform(loc, scale)


def _compute_finite_sinh(y: Tensor) -> Tensor:
    xp = get_namespace(y)
    return xp.sinh(xp.clip(y, -MAX_EXPONENT, MAX_EXPONENT))
