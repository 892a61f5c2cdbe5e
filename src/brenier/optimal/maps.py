"""Piecewise linear maps from the latent interval or square."""

from dataclasses import dataclass

import numpy as np

type PiecewiseLinearMap = PiecewiseLinearPath | PiecewiseLinearSurface


@dataclass(frozen=True, eq=False)
class PiecewiseLinearPath:
    """The path through `vertices` (m, d) at the non-decreasing `times` (m,), from 0 to 1."""

    times: np.ndarray
    vertices: np.ndarray

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        """Evaluate the path at the first column of `latent`, ignoring any other column."""
        u = latent[:, 0]
        i = np.searchsorted(self.times, u, side="right").clip(1, len(self.times) - 1) - 1
        duration = self.times[i + 1] - self.times[i]
        fraction = np.divide(u - self.times[i], duration, out=np.ones(len(u)), where=duration > 0)
        return self.vertices[i] + fraction[:, None] * (self.vertices[i + 1] - self.vertices[i])

    def reverse_latent(self) -> PiecewiseLinearPath:
        """Return u ↦ G(1 − u)."""
        return PiecewiseLinearPath(1 - self.times[::-1], self.vertices[::-1])


@dataclass(frozen=True, eq=False)
class PiecewiseLinearSurface:
    """`vertices` (g + 1, g + 1, d) on a regular grid whose squares are split into two triangles."""

    vertices: np.ndarray

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        """Evaluate the surface at the rows of `latent` (m, 2)."""
        size = len(self.vertices) - 1
        corner = np.minimum((latent * size).astype(int), size - 1)
        (i, j), offset = corner.T, latent * size - corner
        is_below_diagonal = offset[:, 0] >= offset[:, 1]
        first, last = self.vertices[i, j], self.vertices[i + 1, j + 1]
        middle = self.vertices[i + is_below_diagonal, j + ~is_below_diagonal]
        max_offset, min_offset = offset.max(1, keepdims=True), offset.min(1, keepdims=True)
        return first + max_offset * (middle - first) + min_offset * (last - middle)

    def reverse_latent(self) -> PiecewiseLinearSurface:
        """Return u ↦ G(1 − u)."""
        return PiecewiseLinearSurface(self.vertices[::-1, ::-1])
