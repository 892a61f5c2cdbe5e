"""The exact optimal generator for univariate points, at any Lipschitz constant K.

An optimal generator is non-decreasing, so its W1 is ∫|G − F⁻¹|. The constraint G′ ≤ K means that
the lag Ku − G(u) is non-decreasing. Given the lags at the ends of a quantile bin, the optimal G
increases at rate K, is constant at the bin's point, and increases again, at a cost that separates
into one convex term for each lag. The quadratic program is therefore an isotonic regression, which
bisection solves to rounding error.
"""

from typing import NamedTuple

import numpy as np

from brenier.optimal.maps import PiecewiseLinearPath


class QuantileBins(NamedTuple):
    """Sorted quantile bins: each one's point, its mass, and the maximum increase of G across it."""

    points: np.ndarray
    weights: np.ndarray
    max_increments: np.ndarray

    def compute_zero_cost_lags(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lags at the start and end of each bin if G is constant at the bin's point."""
        end_lags = np.cumsum(self.max_increments) - self.points
        return end_lags - self.max_increments, end_lags

    def solve_lags(self) -> np.ndarray:
        """Return the smallest optimal lags at the n − 1 boundaries between bins."""
        start_lags, end_lags = self.compute_zero_cost_lags()
        increments, densities = self.max_increments, self.weights / self.max_increments
        index = np.arange(len(start_lags) - 1)
        lags, step = np.full(len(index), start_lags.min()), end_lags.max() - start_lags.min()
        for _ in range(54):  # One bisection for each significand bit of a float64, plus one.
            step /= 2
            trial = lags + step
            gradient = densities[1:] * np.clip(trial - start_lags[1:], 0, increments[1:])
            gradient -= densities[:-1] * np.clip(end_lags[:-1] - trial, 0, increments[:-1])
            # In each run of equal lags, increase the shortest suffix with the lowest gradient sum.
            is_run_start = np.append(True, lags[1:] != lags[:-1])
            run_starts, run = np.flatnonzero(is_run_start), np.cumsum(is_run_start) - 1
            suffix_sums = np.append(np.cumsum(gradient[::-1])[::-1], 0)
            suffix_sums = suffix_sums[:-1] - suffix_sums[np.append(run_starts[1:], len(index))][run]
            minima = np.minimum.reduceat(suffix_sums, run_starts)[run]
            splits = np.maximum.reduceat(np.where(suffix_sums == minima, index, -1), run_starts)
            lags = np.where((minima < 0) & (index >= splits[run]), trial, lags)
        return lags

    def compute_residuals(self, lags: np.ndarray) -> np.ndarray:
        """Return how far G starts below and ends above the point of each bin, shape (2, n)."""
        start_lags, end_lags = self.compute_zero_cost_lags()
        below, above = np.append(0, lags - start_lags[1:]), np.append(end_lags[:-1] - lags, 0)
        return np.maximum([below, above], 0)

    def compute_w1(self, lags: np.ndarray) -> float:
        """Return ∫|G − F⁻¹| for the generator with these `lags`."""
        residuals = self.compute_residuals(lags)
        clipped = np.minimum(residuals, self.max_increments)
        huber_losses = residuals - clipped + clipped**2 / (2 * self.max_increments)
        return float(huber_losses.sum(0) @ self.weights)


def solve_univariate_generator(
    points: np.ndarray, weights: np.ndarray, lipschitz_constant: float
) -> tuple[PiecewiseLinearPath, np.ndarray, float]:
    """Return an optimal non-decreasing generator, its atoms and W1, for n ≥ 2 sorted `points`."""
    bins = QuantileBins(points, weights, lipschitz_constant * weights)
    reflected_bins = QuantileBins(-points[::-1], weights[::-1], bins.max_increments[::-1])
    # If the optimum is not unique, take the midpoint of the lowest and the highest.
    lags = (bins.solve_lags() + lipschitz_constant - reflected_bins.solve_lags()[::-1]) / 2
    time_before, time_after = np.minimum(bins.compute_residuals(lags) / lipschitz_constant, weights)
    atoms = weights - time_before - time_after
    has_atom = atoms > 1e-9 * weights
    arrival_times = np.cumsum(weights) - weights + time_before
    times = np.column_stack([arrival_times, arrival_times + atoms])[has_atom].ravel()
    start, end = max(points[0], -lags[0]), min(points[-1], lipschitz_constant - lags[-1])
    vertices = np.concatenate([[start], np.repeat(points[has_atom], 2), [end]])
    times = np.maximum.accumulate(np.concatenate([[0], times.clip(0, 1), [1]]))
    return PiecewiseLinearPath(times, vertices[:, None]), atoms * has_atom, bins.compute_w1(lags)
