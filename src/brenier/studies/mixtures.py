"""The Gaussian mixtures that the demo and the studies train on."""

from dataclasses import dataclass

import numpy as np

from brenier.distances.histogram import compute_histogram_js
from brenier.studies.plotting import create_square_grid

PAPER_ROW_COUNT = 60_000
PAPER_AXIS_LIMIT = 1.7  # Plots and histograms of the paper's mixture cover [−1.7, 1.7]².
JS_SAMPLE_COUNT = 10**6


@dataclass(frozen=True)
class GaussianMixture:
    """Isotropic Gaussians of equal weight and variance."""

    means: np.ndarray
    variance: float

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        means = self.means[rng.integers(len(self.means), size=count)]
        return means + self.variance**0.5 * rng.standard_normal(means.shape)

    def log_prob(self, rows: np.ndarray) -> np.ndarray:
        logits = -self.compute_squared_distances(rows) / (2 * self.variance)
        normalizer = len(self.means) * (2 * np.pi * self.variance) ** (rows.shape[1] / 2)
        return np.logaddexp.reduce(logits, axis=1) - np.log(normalizer)

    def compute_squared_distances(self, rows: np.ndarray) -> np.ndarray:
        """Return the squared distances to the means, of shape (row_count, component_count)."""
        return ((rows[:, None] - self.means) ** 2).sum(axis=2)


def create_paper_mixture() -> GaussianMixture:
    """Return the paper's seven modes. It omits the means: these are a hexagon and its centre."""
    angles = np.arange(6) * np.pi / 3
    hexagon = np.column_stack([np.cos(angles), np.sin(angles)])
    return GaussianMixture(np.vstack([hexagon, [0, 0]]), 0.02)


def create_lattice_mixture(component_count: int) -> GaussianMixture:
    """Return separated modes on a square lattice over [−1, 1]², filled row by row."""
    size = max(2, int(np.ceil(component_count**0.5)))
    return GaussianMixture(create_square_grid(-1, 1, size)[:component_count], 0.01)


def create_random_mixture(component_count: int, rng: np.random.Generator) -> GaussianMixture:
    """Return a mixture whose means are uniform on [−2, 2]²."""
    return GaussianMixture(rng.uniform(-2, 2, (component_count, 2)), 0.05)


def sample_paper_rows(seed: int) -> np.ndarray:
    return create_paper_mixture().sample(PAPER_ROW_COUNT, np.random.default_rng(seed))


def compute_paper_mixture_js(samples: np.ndarray) -> float:
    """Return the JS divergence from as many rows of the paper's mixture, on 80 × 80 bins.

    Its noise floor is 0.001 at `JS_SAMPLE_COUNT` samples.
    """
    reference = create_paper_mixture().sample(len(samples), np.random.default_rng(2**32))
    return compute_histogram_js(samples, reference, bins=80, limit=PAPER_AXIS_LIMIT)
