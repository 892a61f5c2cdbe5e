"""A sample's mean and covariance, with exact linear constraints and shrinkage for few rows."""

from dataclasses import dataclass

import numpy as np

from brenier.errors import BrenierError

CONSTRAINT_TOLERANCE = 1e-6  # The std, relative to the columns', of an exactly constant direction.
MIN_ROWS_PER_COLUMN_FOR_CONSTRAINTS = 5
MAX_ROWS_PER_COLUMN_FOR_SHRINKAGE = 100
CHUNK_ELEMENT_COUNT = 2**22
OUTLIER_DISTANCE = 30  # Beyond a column's central 99% interval, in lengths of that interval.


@dataclass(frozen=True)
class Moments:
    """The covariance is F Fᵀ, with F = diag(`std`) `correlation_root`.

    F has one column fewer for each exact constraint. A constant column has a std of 0.
    """

    mean: np.ndarray
    std: np.ndarray
    correlation_root: np.ndarray

    @property
    def covariance_root(self) -> np.ndarray:
        return self.std[:, None] * self.correlation_root


def compute_moments(rows: np.ndarray, weights: np.ndarray | None = None) -> Moments:
    """Accumulate in chunks, each centered in float64 before any product is formed."""
    row_count, column_count = rows.shape
    low, high = (x.astype(np.float64) for x in (rows.min(axis=0), rows.max(axis=0)))
    if max(-low.min(), high.max()) > 1e150:
        raise BrenierError("Values beyond 1e150 cannot be squared; rescale or remove them.")
    varies = high - low > 4 * np.spacing(np.maximum(-low, high))
    unit = np.where(varies, high - low, 1)
    weights = np.ones(row_count, np.float32) if weights is None else weights / weights.mean()
    chunk_count = -(-rows.size // CHUNK_ELEMENT_COUNT)
    chunks = list(zip(*(np.array_split(x, chunk_count) for x in (rows, weights)), strict=True))
    mean = low + varies * sum(w @ (chunk - low) for chunk, w in chunks) / row_count
    scatter = np.zeros((varies.sum(),) * 2)
    for chunk, w in chunks:
        centered = (chunk - mean) / unit
        centered = (centered if varies.all() else centered[:, varies]) * np.sqrt(w)[:, None]
        scatter += centered.T @ centered
    scaled_std = np.sqrt(np.diag(scatter) / (row_count - 1))
    std = np.zeros(column_count)
    std[varies] = scaled_std * unit[varies]
    if not varies.any():
        return Moments(mean, std, np.zeros((column_count, 0)))

    correlation = scatter / (row_count - 1) / np.outer(scaled_std, scaled_std)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    sample_size = round(row_count / np.mean(np.square(weights, dtype=np.float64)))
    detects_constraints = sample_size >= MIN_ROWS_PER_COLUMN_FOR_CONSTRAINTS * column_count
    if detects_constraints:
        is_positive = eigenvalues > CONSTRAINT_TOLERANCE**2
        eigenvalues, eigenvectors = eigenvalues[is_positive], eigenvectors[:, is_positive]
    if sample_size < MAX_ROWS_PER_COLUMN_FOR_SHRINKAGE * column_count:
        if sample_size < row_count:  # That many rows, drawn by weight, represent all.
            rows = rows[np.argsort(np.random.default_rng(0).exponential(1 / weights))[:sample_size]]
        scores = ((rows - mean)[:, varies] / std[varies]) @ eigenvectors
        if sample_size < row_count:
            scores -= scores.mean(axis=0)
            scores = scores @ np.linalg.eigh(scores.T @ scores)[1]
        shrinkage = _select_shrinkage(scores, minimum=0 if detects_constraints else 1e-3)
        eigenvalues = (1 - shrinkage) * np.maximum(eigenvalues, 0) + shrinkage
    root = np.zeros((column_count, len(eigenvalues)))
    root[varies] = eigenvectors * np.sqrt(eigenvalues)
    if not detects_constraints and not varies.all():
        # So few rows cannot show that a column is constant, so it gets a small std.
        std[~varies] = np.maximum(1e-3 * np.median(std[varies]), 1e-12 * abs(mean[~varies]))
        root = np.hstack([root, np.eye(column_count)[:, ~varies]])
    return Moments(mean, std, root)


def find_outliers(rows: np.ndarray) -> np.ndarray:
    """Return which rows lie so far out in some column that they would dominate its variance."""
    is_outlier = np.zeros(len(rows), bool)
    if len(rows) < 50:
        return is_outlier
    subsample = np.sort(rows[:: -(-len(rows) // 8192)], axis=0).astype(np.float64)
    tail_count = max(1, len(subsample) // 200)
    low, high = subsample[tail_count], subsample[-1 - tail_count]
    distance = np.where(high > low, OUTLIER_DISTANCE * (high - low), np.inf)
    low, high = low - distance, high + distance
    for j in np.flatnonzero((rows.min(axis=0) < low) | (rows.max(axis=0) > high)):
        is_outlier |= (rows[:, j] < low[j]) | (rows[:, j] > high[j])
    return is_outlier


def _select_shrinkage(scores: np.ndarray, minimum: float) -> float:
    """Return the weight of the identity that maximizes the leave-one-out Gaussian likelihood.

    Leaving out one row changes the covariance by a rank-one term, so that likelihood follows from
    the principal component `scores` alone.
    """
    n = len(scores)
    if n < 4:
        return 1.0
    squares = scores**2

    def compute_nll(shrinkage: float) -> float:
        eigenvalues = (1 - shrinkage) * squares.sum(axis=0) / (n - 2) + shrinkage
        distances = squares @ (1 / eigenvalues) * (n / (n - 1)) ** 2
        determinant_ratios = 1 - (1 - shrinkage) * distances * (n - 1) / (n * (n - 2))
        if determinant_ratios.min() < 1e-12:
            return np.inf
        row_terms = np.log(determinant_ratios) + distances / determinant_ratios
        return float(np.log(eigenvalues).sum() + row_terms.mean())

    return float(min([minimum, *np.geomspace(max(minimum, 1e-6), 1, 49)], key=compute_nll))
