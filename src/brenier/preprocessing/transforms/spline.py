"""The monotone rational quadratic spline of Gregory and Delbourgo (1982)."""

import numpy as np

from brenier.preprocessing.transforms.base import ScalarTransform, Tensor, get_namespace
from brenier.storage.layout import register_layout

MIN_TAIL_DERIVATIVE = 0.5  # A gap before the last knot would otherwise give very distant samples.


@register_layout("spline", "knot_inputs", "knot_outputs")
class RationalQuadraticSpline(ScalarTransform):
    """Interpolates increasing knots, and continues along its outer tangents."""

    knot_inputs: np.ndarray
    knot_outputs: np.ndarray

    def forward_and_log_det(self, x: Tensor) -> tuple[Tensor, Tensor]:
        xp = get_namespace(x)
        inner, x0, dx, y0, dy, left, right = self._select_segments(x, self.knot_inputs)
        secant, u = dy / dx, (inner - x0) / dx
        product = u * (1 - u)
        denominator = secant + (left + right - 2 * secant) * product
        y = y0 + dy * (secant * u**2 + left * product) / denominator
        numerator = right * u**2 + 2 * secant * product + left * (1 - u) ** 2
        derivative = (secant / denominator) ** 2 * numerator
        return y + derivative * (x - inner), xp.log(derivative)

    def inverse(self, y: Tensor) -> Tensor:
        xp = get_namespace(y)
        inner, x0, dx, y0, dy, left, right = self._select_segments(y, self.knot_outputs)
        secant, v = dy / dx, (inner - y0) / dy
        b = left - v * (left + right - 2 * secant)
        u = 2 * secant * v / (b + xp.sqrt(xp.maximum(b**2 + 4 * (secant - b) * secant * v, 0)))
        return x0 + u * dx + (y - inner) / xp.where(y < inner, left, right)

    def _select_segments(self, values: Tensor, knots: Tensor) -> tuple[Tensor, ...]:
        """Return `values` clipped to `knots`, then the parameters of the segment of each.

        Those are the start and length in x and in y, and the derivatives at both ends.
        """
        xp = get_namespace(values)
        x, y = xp.asarray(self.knot_inputs), xp.asarray(self.knot_outputs)
        dx, dy = xp.diff(x), xp.diff(y)
        secants = dy / dx
        outer = xp.maximum(secants, MIN_TAIL_DERIVATIVE)
        harmonic_means = 2 / (1 / secants[:-1] + 1 / secants[1:])
        derivatives = xp.concatenate([outer[:1], harmonic_means, outer[-1:]])
        inner = xp.clip(values, knots[0], knots[-1])
        k = xp.searchsorted(knots[1:-1], inner)
        return inner, x[k], dx[k], y[k], dy[k], derivatives[k], derivatives[k + 1]
