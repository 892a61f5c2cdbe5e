"""Lower bounds on the W1 of every generator with a given Lipschitz constant K."""

import numpy as np

from brenier.optimal.univariate import QuantileBins


def compute_projection_bound(
    points: np.ndarray,
    weights: np.ndarray,
    lipschitz_constant: float,
    latent_dim: int,
    rng: np.random.Generator,
) -> float:
    """Return the bound from exact univariate optima, for `points` (n, d) in principal coordinates.

    A projection of a K-Lipschitz generator is K-Lipschitz, so its W1 is at least the univariate
    optimum L. Over orthogonal directions, W1 ≥ √ΣL² by Cauchy–Schwarz. The directions are the 16
    leading principal axes and five random rotations of them.
    """
    points = points[:, :16]
    dim = points.shape[1]
    rotations = [np.linalg.qr(rng.normal(size=(dim, dim)))[0] for _ in range(5) if dim > 1]
    bounds = [
        [_compute_univariate_bound(x, weights, lipschitz_constant, latent_dim) for x in rotated.T]
        for rotated in (points @ rotation for rotation in [np.eye(dim), *rotations])
    ]
    return float(max(map(np.linalg.norm, bounds)))


def compute_detour_bound(walk_cost: float, weights: np.ndarray, lipschitz_constant: float) -> float:
    """Return the bound for latent dimension 1, from a lower bound S on every covering walk's cost.

    A path that misses point i by m_i has W1 ≥ Σw_i m_i. With a detour to each point and back it
    covers them all, and the distance to the nearest point then integrates along it to at least
    S/4 (Chu, Miller and Sheehy's identity). So S/4 ≤ K·W1 + Σm_i² ≤ K·W1 + (W1/min w)².
    """
    root = np.hypot(lipschitz_constant, np.sqrt(walk_cost) / weights.min())
    return float(walk_cost / 2 / (lipschitz_constant + root))


def _compute_univariate_bound(
    x: np.ndarray, weights: np.ndarray, lipschitz_constant: float, latent_dim: int
) -> float:
    order = np.argsort(x)
    x, weights = x[order], weights[order]
    bins = QuantileBins(x, weights, lipschitz_constant * weights)
    if latent_dim == 2:
        # A subset of the square with area u has a perimeter of at least min(1, √(πu), √(π(1 − u))),
        # so the quantile function's derivative is at most K over that. The first and last bins,
        # where the derivative is unbounded, are omitted.
        cdf = np.cumsum(weights)[:-1]
        edges = np.union1d(cdf, np.arange(1, 2048) / 2048)
        perimeters = np.sqrt(np.pi * np.minimum(edges[:-1], 1 - edges[1:])).clip(max=1)
        masses = np.diff(edges)
        bin_points = x[np.searchsorted(cdf, edges[:-1], "right")]
        bins = QuantileBins(bin_points, masses, lipschitz_constant * masses / perimeters)
    rounding_error = 1e-14 * (lipschitz_constant + np.ptp(x))
    return max(bins.compute_w1(bins.solve_lags()) - rounding_error, 0.0)
