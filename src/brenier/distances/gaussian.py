"""The Gaussian with a sample's mean and covariance: sampling, optimal map and closed-form W2."""

import numpy as np

from brenier.distances.weights import UNIFORM_WEIGHTS, WeightPair, get_weights_or_ones


def sample_fitted_gaussian(
    rows: np.ndarray, n: int, rng: np.random.Generator, weights: np.ndarray | None = None
) -> np.ndarray:
    """Sample `n` rows of the Gaussian fitted to `rows`. Constant and collinear columns stay so."""
    mean, factor = _fit_gaussian(rows, weights)
    return mean + rng.normal(size=(n, len(factor))) @ factor


def apply_gaussian_map(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the rows of `a` under the affine optimal map between the fitted Gaussians."""
    (a_mean, _), (b_mean, b_factor) = _fit_gaussian(a), _fit_gaussian(b)
    scores, stds, axes = np.linalg.svd((a - a_mean) / np.sqrt(len(a)), full_matrices=False)
    is_nonzero = stds > 1e-12 * stds[0]
    left, _, right = np.linalg.svd((stds[:, None] * axes)[is_nonzero] @ b_factor.T, False)
    return b_mean + np.sqrt(len(a)) * scores[:, is_nonzero] @ left @ right @ b_factor


def compute_gaussian_w2(
    a: np.ndarray, b: np.ndarray, weights: WeightPair = UNIFORM_WEIGHTS
) -> float:
    """Return W2 between the fitted Gaussians, rounded down: a lower bound on the samples' W2."""
    a_mean, a_factor = _fit_gaussian(a, weights[0])
    b_mean, b_factor = _fit_gaussian(b, weights[1])
    trace_sum = (1 - 1e-12) * ((a_factor**2).sum() + (b_factor**2).sum())
    squared_bures = max(0.0, trace_sum - 2 * np.linalg.norm(a_factor @ b_factor.T, "nuc"))
    return float(np.sqrt(((a_mean - b_mean) ** 2).sum() + squared_bures))


def _fit_gaussian(
    rows: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and a factor R with RᵀR the covariance. QR is stable at any rank or scale."""
    offsets, weights = rows - rows[0], get_weights_or_ones(rows, weights)
    mean = weights @ offsets / weights.sum()
    offsets -= mean
    offsets *= np.sqrt(weights)[:, None]
    return rows[0] + mean, np.linalg.qr(offsets, mode="r") / np.sqrt(weights.sum())
