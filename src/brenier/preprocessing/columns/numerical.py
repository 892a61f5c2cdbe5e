"""Columns of quantities."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.io.values import ValueKind
from brenier.preprocessing.columns.base import ConditionColumn, Role, Usage
from brenier.preprocessing.identifiers import infer_integer_type
from brenier.preprocessing.inputs import InputTable
from brenier.preprocessing.quantiles import compute_safe_quantiles
from brenier.storage.layout import register_layout

QUANTILE_COUNT = 17


@register_layout("numerical_column", "name", "is_integer", "loc", "scale", "quantiles")
@dataclass(frozen=True, eq=False)
class NumericalColumn(ConditionColumn):
    """A number is its own code. As a condition, its features are its standard score and its rank.

    Attributes:
        is_integer: whether samples are integers.
        loc, scale, quantiles: the statistics behind the features.
    """

    role = Role.CONTINUOUS
    priority = 20
    is_integer: bool = False
    loc: float = 0.0
    scale: float = 1.0
    quantiles: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def infer(cls, table: InputTable, index: int, usage: Usage) -> Self | None:
        is_quantity = usage is not Usage.AUTOMATIC or (
            table.get_value_kind(index) == ValueKind.NUMBER and not infer_integer_type(table, index)
        )
        return cls(table.names[index]) if is_quantity else None

    def read(self, table: InputTable, index: int) -> np.ndarray:
        return table.read_numbers([index])[:, 0].astype(np.float64)

    def encode(self, values: Any, input_name: str, is_strict: bool = False) -> np.ndarray:
        try:
            return np.asarray(values, np.float64)
        except (TypeError, ValueError) as error:
            raise BrenierError(f"{self.name!r} in {input_name} must be a number.") from error

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return codes

    def describe(self) -> str:
        return "integer" if self.is_integer else "number"

    def format_samples(self, codes: np.ndarray) -> Any:
        return codes.astype(np.int64) if self.is_integer and (abs(codes) < 2**53).all() else codes

    @property
    def feature_count(self) -> int:
        return 2

    def fit_features(self, values: np.ndarray) -> Self:
        # An outlier determines the exact mean and std, so both are rounded.
        scale = float(2 ** np.round(np.log2(values.std() or 1)))
        loc = float(np.round(2 * values.mean() / scale) * scale / 2)
        quantiles = compute_safe_quantiles(np.sort(values), np.linspace(0, 1, QUANTILE_COUNT))
        return replace(self, loc=loc, scale=scale, quantiles=quantiles)

    def compute_features(self, codes: np.ndarray) -> np.ndarray:
        quantiles, ties = np.unique(self.quantiles, return_inverse=True)
        ranks = np.bincount(ties, np.linspace(-1.7, 1.7, len(ties))) / np.bincount(ties)
        scores = (codes - self.loc) / self.scale
        return np.column_stack([scores, np.interp(codes, quantiles, ranks)])

    def get_typical_codes(self) -> np.ndarray:
        return self.quantiles

    def get_linear_feature_mask(self) -> np.ndarray:
        return np.array([True, False])  # Without the rank, the mean extrapolates along a line.

    def warn_if_extrapolated(self, codes: np.ndarray) -> None:
        low, second, *_, penultimate, high = self.quantiles
        if ((codes < 2 * low - second) | (codes > 2 * high - penultimate)).any():
            log_warning(
                f"{self.name!r} goes outside the range that the fit saw, about {low:g} to "
                f"{high:g}; results there are extrapolated. `given` sets its value."
            )
