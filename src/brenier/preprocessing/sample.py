"""A sample: rows of numbers with their conditions and weights, as a fit or a metric reads them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.preprocessing.conditions import ConditionValues
from brenier.preprocessing.inputs import ColumnSelection
from brenier.preprocessing.schema import Schema


@dataclass(frozen=True)
class ReadOptions:
    """Which columns of an input to read. The selections are those of `fit`.

    Attributes:
        infers_categories: whether text columns with few values become conditions.
    """

    columns: ColumnSelection = None
    exclude: ColumnSelection = None
    categories: ColumnSelection = None
    given: ColumnSelection = None
    infers_categories: bool = False
    min_row_count: int = 2


@dataclass(frozen=True, eq=False)
class Sample:
    """The complete rows of one input.

    Attributes:
        values: finite, of shape `(n, schema.value_count)`. An array keeps its dtype.
        condition_values: by name, for those of the schema's conditions that the input has.
        weights: positive, or None if the rows count equally.
    """

    values: np.ndarray
    schema: Schema
    condition_values: ConditionValues = field(default_factory=dict)
    weights: np.ndarray | None = None

    @property
    def effective_sample_size(self) -> float:
        if self.weights is None:
            return len(self.values)
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    def take(self, indices: np.ndarray) -> Sample:
        condition_values = {name: x[indices] for name, x in self.condition_values.items()}
        weights = None if self.weights is None else self.weights[indices]
        return Sample(self.values[indices], self.schema, condition_values, weights)

    def encode_conditions(self) -> np.ndarray:
        return self.schema.conditions.encode(self.condition_values, len(self.values), "the rows")

    def apply_weights(self, weights: Any, input_name: str) -> Sample:
        """Return the sample with `weights`, one per row or None, without the rows of weight 0."""
        if weights is None:
            return self
        weights = _check_weights(weights, len(self.values), input_name)
        weighted = replace(self, weights=weights / weights.max())
        if weighted.effective_sample_size < np.count_nonzero(weights) / 5:
            log_warning(
                f"The weights of {input_name} are uneven: its {len(weights):,} rows have an "
                f"effective sample size of {weighted.effective_sample_size:,.0f}."
            )
        return weighted if weights.all() else weighted.take(weights > 0)


def _check_weights(weights: Any, row_count: int, input_name: str) -> np.ndarray:
    try:
        weights = np.asarray(weights, np.float64)
    except TypeError, ValueError:
        weights = np.zeros(())
    if weights.shape not in ((row_count,), (row_count, 1)):
        raise BrenierError(
            f"The weights of {input_name} must be a column's name or {row_count:,} numbers, "
            "one per row."
        )
    weights = weights.reshape(row_count)
    if len(invalid := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise BrenierError(
            f"{len(invalid):,} weight(s) of {input_name} are negative, missing or infinite; the "
            f"first is {weights[invalid[0]]:g}, in row {invalid[0] + 1:,} (counting from 1). A map "
            "needs weights of at least 0: correct or remove those rows."
        )
    if not weights.any():
        raise BrenierError(f"Every weight of {input_name} is 0; give some rows a weight.")
    return weights
