"""Bounded subsamples of a table that still hold its rare and extreme values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from brenier.preprocessing.moments import CHUNK_ELEMENT_COUNT
from brenier.preprocessing.sample import Sample

MAX_ELEMENT_COUNT = 2**21
ROW_COUNT_RANGE = (8192, 50_000)
TAIL_RANK = 50  # All rows beyond this order statistic of the subsample belong to a column's tails.


class ColumnValues(NamedTuple):
    """Values that stand for a column.

    Attributes:
        counts: how many rows each value represents.
        weights: `counts` times the row's weight, scaled to sum to the effective sample size.
        is_training: which values come from training rows.
    """

    values: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    is_training: np.ndarray


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """Random rows of `sample`, at `indices`, and every row of each column's tails."""

    sample: Sample
    is_training: np.ndarray
    indices: np.ndarray
    tail_indices: list[np.ndarray]

    @classmethod
    def draw(
        cls, sample: Sample, is_training: np.ndarray, rng: np.random.Generator
    ) -> StratifiedSample:
        values = sample.values
        row_count, column_count = values.shape
        size = int(np.clip(MAX_ELEMENT_COUNT // column_count, *ROW_COUNT_RANGE))
        if row_count <= size:
            return cls(sample, is_training, np.arange(row_count), [np.zeros(0, int)] * column_count)
        indices = np.sort(rng.choice(row_count, size, replace=False))
        low, high = np.sort(values[indices], axis=0)[[TAIL_RANK, -1 - TAIL_RANK]]
        pairs, chunk_size = [], max(CHUNK_ELEMENT_COUNT // column_count, 1)
        for start in range(0, row_count, chunk_size):
            chunk = values[start : start + chunk_size]
            pairs.append(np.argwhere((chunk < low) | (chunk > high)) + np.array([start, 0]))
        rows, columns = np.concatenate(pairs).T
        ends = np.cumsum(np.bincount(columns, minlength=column_count))
        return cls(
            sample,
            is_training,
            indices,
            np.split(rows[np.argsort(columns, kind="stable")], ends[:-1]),
        )

    def get_column(self, index: int) -> ColumnValues:
        tail, weights = self.tail_indices[index], self.sample.weights
        bulk = np.setdiff1d(self.indices, tail, assume_unique=True) if len(tail) else self.indices
        rows, bulk_count = np.append(tail, bulk), (len(self.is_training) - len(tail)) / len(bulk)
        counts = np.repeat([1.0, bulk_count], [len(tail), len(bulk)])
        row_weights = counts if weights is None else counts * weights[rows] / self._mean_weight
        values = self.sample.values[rows, index].astype(np.float64)
        return ColumnValues(values, counts, row_weights, self.is_training[rows])

    def get_training_indices(self) -> np.ndarray:
        """Return the random training rows, and two rows for each column that they hold constant."""
        indices = self.indices[self.is_training[self.indices]]
        extremes = [np.zeros(0, int)]
        for index in np.flatnonzero(np.ptp(self.sample.values[indices], axis=0) == 0):
            column = self.sample.values[:, index]
            extremes += [np.array([column.argmin(), column.argmax()])[: 2 * bool(np.ptp(column))]]
        return np.union1d(indices, np.concatenate(extremes))

    @cached_property
    def _mean_weight(self) -> float:
        """The weight of a row that counts as one of the effective sample."""
        weights = self.sample.weights
        return 1.0 if weights is None else float(weights @ weights / weights.sum())
