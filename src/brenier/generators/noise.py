"""The source noise of a generator: Gaussian, or uniform on a cube."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

CUBE_BOUNDS = {"cube": (-1.0, 1.0), "unit-cube": (0.0, 1.0)}
NOISE_KINDS = ("gaussian", *CUBE_BOUNDS)
SOBOL_SEGMENT_LENGTH = 2**22
SOBOL_SKIP_CHUNK_SIZE = 4096  # SciPy requires the first request to be a power of two.


@dataclass(frozen=True)
class Noise:
    """Noise of `dim` independent coordinates: "gaussian", "cube" ([−1, 1]) or "unit-cube".

    In each method, `subspace_dim` is the dimension of the subspace that contains the points.
    """

    kind: str
    dim: int

    @property
    def bounds(self) -> tuple[float, float] | None:
        return CUBE_BOUNDS.get(self.kind)

    @property
    def mean(self) -> float:
        return sum(self.bounds) / 2 if self.bounds else 0.0

    @property
    def std(self) -> float:
        return (self.bounds[1] - self.bounds[0]) / 12**0.5 if self.bounds else 1.0

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        shape = (count, self.dim)
        return rng.uniform(*self.bounds, shape) if self.bounds else rng.standard_normal(shape)

    def compute_log_density(self, points: np.ndarray, subspace_dim: int) -> np.ndarray:
        """Return the log-density at `points`, which must lie in the support."""
        if self.bounds:
            return np.full(len(points), -subspace_dim * np.log(self.bounds[1] - self.bounds[0]))
        return -((points**2).sum(axis=1) + subspace_dim * np.log(2 * np.pi)) / 2

    def compute_rank(self, points: np.ndarray, subspace_dim: int) -> np.ndarray:
        """Return the probability of the centered ball or cube on whose surface each point lies."""
        from scipy.special import chdtr

        if self.bounds:
            radius = np.abs(points - self.mean).max(axis=1) / (self.bounds[1] - self.mean)
            return np.minimum(radius, 1) ** subspace_dim
        return chdtr(subspace_dim, (points**2).sum(axis=1))

    def compute_points_at_rank(
        self, directions: np.ndarray, rank: float | np.ndarray, subspace_dim: int
    ) -> np.ndarray:
        """Return the point of rank `rank` in each of `directions` from the center."""
        from scipy.special import chdtri

        if self.bounds:
            radius = rank ** (1 / subspace_dim) * (self.bounds[1] - self.mean)
            return self.mean + radius * directions / np.abs(directions).max(axis=1, keepdims=True)
        norms = np.linalg.norm(directions, axis=1, keepdims=True)
        return np.sqrt(chdtri(subspace_dim, 1 - rank)) * directions / norms


class SobolSampler:
    """Samples `noise` from a scrambled Sobol sequence, which reduces the variance of batch means.

    SciPy cannot seek in a sequence, and its `fast_forward` fails above 32 bits, so `set_state`
    regenerates the points. To bound that cost, a new scrambling starts after each
    `SOBOL_SEGMENT_LENGTH` points.
    """

    def __init__(self, noise: Noise, rng: np.random.Generator) -> None:
        self.noise, self.rng = noise, rng
        self.set_state([0, SOBOL_SKIP_CHUNK_SIZE])

    def sample(self, count: int) -> np.ndarray:
        from scipy.special import ndtri

        if self.engine.num_generated >= SOBOL_SEGMENT_LENGTH:
            self.set_state([self.segment_index + 1, SOBOL_SKIP_CHUNK_SIZE])
        quantiles = self.engine.random(count)
        if bounds := self.noise.bounds:
            return bounds[0] + (bounds[1] - bounds[0]) * quantiles
        return ndtri(quantiles.clip(1e-12))

    def get_state(self) -> list[int]:
        return [self.segment_index, int(self.engine.num_generated)]

    def set_state(self, state: list[int]) -> None:
        from scipy.stats.qmc import Sobol

        self.segment_index, point_count = state
        rng = deepcopy(self.rng)
        segment_rng = [rng, *rng.spawn(self.segment_index)][-1]
        self.engine = Sobol(self.noise.dim, bits=52, rng=segment_rng)
        for start in range(0, point_count, SOBOL_SKIP_CHUNK_SIZE):
            self.engine.random(min(SOBOL_SKIP_CHUNK_SIZE, point_count - start))
