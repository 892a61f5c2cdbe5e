"""The energy distance between two samples."""

import numpy as np

from brenier.distances.geometry import have_equal_rows, iterate_distance_chunks, normalize_samples


def compute_energy_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Return 2E|x − y| − E|x − x′| − E|y − y′| over the empirical distributions, in data units.

    The means include each row's pair with itself, so the result is non-negative, and about
    E|x − x′|(1/n + 1/m) for two samples of one distribution. Time is quadratic if d > 1.
    """
    a, b, scale = normalize_samples(a, b)
    if a.shape[1] == 1:  # Twice the integral of the squared difference between the CDFs.
        x, y = np.sort(a[:, 0]), np.sort(b[:, 0])
        knots = np.sort(np.concatenate([x, y]))
        a_cdf, b_cdf = (np.searchsorted(v, knots[:-1], side="right") / len(v) for v in (x, y))
        return scale * float(2 * np.diff(knots) @ (a_cdf - b_cdf) ** 2)
    if have_equal_rows(a, b):
        return 0.0
    ab, aa, bb = (_compute_mean_distance(x, y) for x, y in ((a, b), (a, a), (b, b)))
    return scale * max(0.0, 2 * ab - aa - bb)


def _compute_mean_distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(sum(chunk.sum() for chunk in iterate_distance_chunks(a, b))) / (len(a) * len(b))
