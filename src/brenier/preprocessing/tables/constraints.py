"""Finds the columns that are linear functions of others, exactly or approximately."""

from typing import NamedTuple

import numpy as np

from brenier.preprocessing.moments import (
    CHUNK_ELEMENT_COUNT,
    CONSTRAINT_TOLERANCE,
    compute_moments,
)

MAX_RESIDUAL_STD_FRACTION = 0.05  # Of a column's std, in an approximate constraint.
MAX_INVALID_FRACTION = 0.03  # Of rows that may violate an approximate constraint.
MAX_CANDIDATE_COUNT = 8
MIN_ROWS_PER_COLUMN, MAX_COLUMN_COUNT = 20, 256


class LinearConstraint(NamedTuple):
    """The column is `coefficients` · [row, 1] within `tolerance`: infinite if approximate."""

    column_index: int
    coefficients: np.ndarray
    tolerance: float

    def compute_residuals(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, self.column_index] - rows @ self.coefficients[:-1] - self.coefficients[-1]


def find_exact_constraints(rows: np.ndarray, resolutions: np.ndarray) -> list[LinearConstraint]:
    """Return constraints that each derive a column of the finest resolution, so as to round well.

    Among those it is the furthest from zero, which is least likely to cross a bound.
    """
    moments = compute_moments(rows)
    mean, std, rank = moments.mean, moments.std, moments.correlation_root.shape[1]
    varying = np.flatnonzero(std > 0)
    if rank >= len(varying):
        return []
    null_space = np.linalg.svd(moments.correlation_root[varying])[0][:, rank:].T
    distances, pivots = abs(mean[varying]) / std[varying], []
    for i, vector in enumerate(null_space):
        candidates = np.flatnonzero(abs(vector) > 0.05 * abs(vector).max())
        pivots.append(min(candidates, key=lambda k: (resolutions[varying[k]], -distances[k])))
        vector /= vector[pivots[-1]]
        null_space -= np.outer(
            null_space[:, pivots[-1]] * (np.arange(len(null_space)) != i), vector
        )
    null_space[abs(null_space) < CONSTRAINT_TOLERANCE] = 0
    null_space[:, pivots] = 0
    derived, slopes = varying[pivots], np.zeros((len(null_space), rows.shape[1]))
    slopes[:, varying] = -null_space / std[varying] * std[derived, None]
    coefficients = np.column_stack([slopes, mean[derived] - slopes @ mean])
    tolerances = (100 * CONSTRAINT_TOLERANCE * std[derived]).tolist()
    return list(map(LinearConstraint, derived.tolist(), coefficients, tolerances, strict=True))


def find_violations(values: np.ndarray, constraints: list[LinearConstraint]) -> np.ndarray:
    """Return the index of the worst row of each chunk that violates one of `constraints`."""
    indices, chunk_size = [], max(CHUNK_ELEMENT_COUNT // values.shape[1], 1)
    for start in range(0, len(values) if constraints else 0, chunk_size):
        chunk = values[start : start + chunk_size].astype(np.float64)
        for constraint in constraints:
            errors = abs(constraint.compute_residuals(chunk))
            if errors.max() > constraint.tolerance:
                indices.append(start + int(errors.argmax()))
    return np.array(indices, int)


def find_approximate_constraint(
    rows: np.ndarray, resolutions: np.ndarray, indices: list[int], is_protected: np.ndarray
) -> LinearConstraint | None:
    """Return the tightest approximate constraint among the columns `indices`, if there is one.

    The column of the finest resolution is derived. One that is a rounded formula, such as a tax,
    comes first and gets a finite tolerance. A protected column is derived only in that case.
    """
    if not 1 < len(indices) <= min(len(rows) / MIN_ROWS_PER_COLUMN, MAX_COLUMN_COUNT):
        return None
    std = rows[:, indices].std(axis=0)
    scores = (rows[:, indices] - rows[:, indices].mean(axis=0)) / std
    is_inlier = np.ones(len(rows), bool)
    for _ in range(3):  # A mistyped total would hide the constraint, so outliers are trimmed.
        centered = scores - scores[is_inlier].mean(axis=0)
        covariance = np.cov(centered[is_inlier].T)
        precision = np.linalg.inv(covariance + CONSTRAINT_TOLERANCE**2 * np.eye(len(indices)))
        distances = ((centered @ precision) * centered).sum(axis=1)
        is_inlier = distances <= np.quantile(distances, 1 - MAX_INVALID_FRACTION)
    residual_std = (np.diag(precision) * np.diag(covariance)).clip(1) ** -0.5
    candidates = [
        k for k in np.argsort(residual_std) if residual_std[k] < MAX_RESIDUAL_STD_FRACTION
    ]

    def fit_constraint(k: int) -> LinearConstraint:
        """Regress on the significant columns, without the rows that violate the constraint."""
        partial_correlations = abs(precision[k]) / np.sqrt(np.diag(precision) * precision[k, k])
        is_input = (partial_correlations > 4 / len(rows) ** 0.5) & (np.arange(len(indices)) != k)
        inputs, index = np.array(indices)[is_input], indices[k]
        errors = abs(centered @ precision[k])
        is_valid = errors <= 3 * np.quantile(errors, 1 - MAX_INVALID_FRACTION)
        x, y = rows[is_valid][:, inputs], rows[is_valid, index]
        slopes = np.linalg.lstsq((x - x.mean(axis=0)) / std[is_input], y - y.mean())[0]
        coefficients = np.zeros(rows.shape[1] + 1)
        coefficients[inputs] = slopes / std[is_input]
        coefficients[-1] = y.mean() - x.mean(axis=0) @ coefficients[inputs]
        constraint, resolution = LinearConstraint(index, coefficients, np.inf), resolutions[index]
        is_rounded = resolution < 0.01 * std[k] and _is_rounding_error(
            constraint.compute_residuals(rows), resolution
        )
        return constraint._replace(tolerance=2 * resolution) if is_rounded else constraint

    candidates = sorted(
        candidates[:MAX_CANDIDATE_COUNT], key=lambda k: resolutions[indices[k]] / std[k]
    )
    constraints = [
        c
        for c in map(fit_constraint, candidates)
        if c.tolerance < np.inf or not is_protected[c.column_index]
    ]
    return min(constraints, key=lambda constraint: constraint.tolerance == np.inf, default=None)


def _is_rounding_error(residuals: np.ndarray, resolution: float) -> bool:
    """Return whether the residuals fill one bin and stop at its ends, where noise would not."""
    high, highest = np.quantile(abs(residuals), [1 - MAX_INVALID_FRACTION, 1])
    fills_bin = 0.3 * resolution < high and residuals.std() < resolution / 3
    return len(residuals) >= 200 and fills_bin and highest < min(0.7 * resolution, 1.3 * high)
