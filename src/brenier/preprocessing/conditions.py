"""The columns that condition a map. They travel as codes, and reach a network as its context."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from brenier.errors import BrenierError, format_name_list
from brenier.preprocessing.columns.base import ConditionColumn
from brenier.preprocessing.inputs import InputTable, open_input
from brenier.preprocessing.one_hot import OneHotGroup, find_one_hot_groups
from brenier.storage.layout import register_layout

type ConditionValues = dict[str, np.ndarray]


@register_layout("conditions", "columns", "given_count", "one_hot_groups")
@dataclass(frozen=True, eq=False)
class Conditions:
    """The first `given_count` of `columns` come from the user, and the model draws the others."""

    columns: tuple[ConditionColumn, ...] = ()
    given_count: int = 0
    one_hot_groups: tuple[OneHotGroup, ...] = ()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def given_names(self) -> list[str]:
        return self.names[: self.given_count]

    @property
    def context_size(self) -> int:
        return sum(column.feature_count for column in self.columns)

    def get_column(self, name: str) -> ConditionColumn:
        return self.columns[self.names.index(name)]

    def fit(self, values: ConditionValues) -> Conditions:
        """Return the conditions with features fitted to `values`, and with their one-hot groups."""
        fitted = replace(self, columns=tuple(c.fit_features(values[c.name]) for c in self.columns))
        binary_columns = {
            index: column.encode(values[column.name], "the data") == 1
            for index, column in enumerate(fitted.columns)
            if index >= self.given_count and column.feature_count == 2
        }
        return replace(fitted, one_hot_groups=find_one_hot_groups(binary_columns))

    def encode(
        self, values: Mapping[str, Any], row_count: int, input_name: str, is_strict: bool = False
    ) -> np.ndarray:
        """Return codes of shape `(row_count, columns)`, NaN for the columns that `values` lacks."""
        codes = np.full((row_count, len(self.columns)), np.nan)
        for index, column in enumerate(self.columns):
            if column.name in values:
                codes[:, index] = column.encode(values[column.name], input_name, is_strict)
        return codes

    def decode(self, codes: np.ndarray) -> ConditionValues:
        return {c.name: c.decode(x) for c, x in zip(self.columns, codes.T, strict=True)}

    def compute_context(self, codes: np.ndarray) -> np.ndarray:
        """Return the features of the leading columns that `codes` has; 0 for a NaN code."""
        parts = [c.compute_features(x) for c, x in zip(self.columns, codes.T, strict=False)]
        return np.nan_to_num(np.hstack([codes[:, :0], *parts]))

    def repeat_per_feature(self, values: Iterable[Any]) -> np.ndarray:
        return np.repeat(list(values), np.array([c.feature_count for c in self.columns], int))

    def sample_typical_codes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        columns = (rng.choice(column.get_typical_codes(), count) for column in self.columns)
        return np.column_stack([np.zeros((count, 0)), *columns])

    def is_valid_one_hot(self, codes: np.ndarray) -> np.ndarray:
        is_valid = np.ones(len(codes), bool)
        for group in self.one_hot_groups:
            active_count = codes[:, group.indices].sum(axis=1)
            is_valid &= (group.is_exhaustive <= active_count) & (active_count <= 1)
        return is_valid

    def warn_if_extrapolated(self, codes: np.ndarray) -> None:
        for column, column_codes in zip(self.columns, codes.T, strict=True):
            column.warn_if_extrapolated(column_codes)

    def describe(self) -> dict[str, str]:
        groups = {"given": self.given_names, "categories": self.names[self.given_count :]}
        return {label: format_name_list(names) for label, names in groups.items() if names}

    def read_given(self, given: Any, row_count: int) -> ConditionValues:
        """Return one value per row of each condition that `given` sets.

        `given` is a mapping from names to one value or one per row, a table of one row or one per
        row, or bare values in the order of the given columns.
        """
        if given is None:
            return {}
        if not self.columns:
            raise BrenierError("This model has no conditions; leave out `given`, or fit with it.")
        if np.ndim(given) == 1 and hasattr(given, "iloc") and given.index.isin(self.names).any():
            given = {name: given[name] for name in self.names if name in given}  # A frame's row.
        names = {name.casefold(): name for name in self.names} | {name: name for name in self.names}
        values = {}
        for key, item in (given if isinstance(given, Mapping) else self.read_table(given)).items():
            if (name := names.get(str(key), names.get(str(key).casefold()))) is None:
                raise BrenierError(
                    f"{key!r} is not a condition of this model; "
                    f"choose from {format_name_list(self.names)}."
                )
            column_values = np.asarray(item, object).reshape(-1)
            if len(column_values) not in (1, row_count):
                raise BrenierError(
                    f"`given` has {len(column_values):,} values of {name!r} for {row_count:,} "
                    "rows; give one value, or one per row."
                )
            if len(column_values) == 1:  # A single value is a request, not data with typos.
                self.get_column(name).encode(column_values, "`given`", is_strict=True)
            values[name] = np.broadcast_to(column_values, row_count)
        for group in self.one_hot_groups:  # One active column makes the others inactive.
            columns = [self.columns[index] for index in group.indices]
            present = [column for column in columns if column.name in values]
            if any((c.encode(values[c.name], "`given`") == 1).all() for c in present):
                inactive = {
                    c.name: np.broadcast_to(c.decode(np.zeros(1)), row_count) for c in columns
                }
                values = inactive | values
        return values

    def read_table(self, given: Any) -> dict[str, Any]:
        """Return the values of the conditions in a table, or in bare values."""
        columns = self.columns[: self.given_count] or self.columns
        if hasattr(given, "columns") or hasattr(given, "__fspath__"):
            table = open_input(given, "given values")
            if table.has_names:
                return self._read_named_table(table)
            given = np.column_stack([table.read_objects(j) for j in range(len(table.names))])
        values = np.asarray(given, object)
        is_column = len(columns) == 1 and values.ndim < 2
        if values.ndim > 2 or not (is_column or values.shape[-1:] == (len(columns),)):
            raise BrenierError(
                f"`given` has shape {values.shape}; give values of "
                f"{format_name_list([c.name for c in columns])} as a dictionary, a data frame or "
                "that many columns."
            )
        return {c.name: x for c, x in zip(columns, values.reshape(-1, len(columns)).T, strict=True)}

    def _read_named_table(self, table: InputTable) -> ConditionValues:
        if not (indices := table.find_present_columns(self.names)):
            raise BrenierError(
                f"No column {format_name_list(self.names)} in {table.input_name}; add it."
            )
        return {name: self.get_column(name).read(table, index) for name, index in indices.items()}


def fit_shift_coefficients(
    context: np.ndarray, rows: np.ndarray, weights: np.ndarray | None, conditions: Conditions
) -> np.ndarray:
    """Return the least-squares coefficients of `rows` on `context`, with three rows per feature."""
    coefficients = np.zeros((conditions.context_size, rows.shape[1]))
    masks = [column.get_linear_feature_mask() for column in conditions.columns]
    is_used = context.any(axis=0) & np.concatenate([np.zeros(0, bool), *masks])
    is_used &= 3 * np.cumsum(is_used) <= len(rows)
    if is_used.any():
        roots = np.ones((len(rows), 1)) if weights is None else np.sqrt(weights)[:, None]
        x, y = (a - np.average(a, axis=0, weights=weights) for a in (context[:, is_used], rows))
        coefficients[is_used] = np.linalg.lstsq(roots * x, roots * y, rcond=1e-9)[0]
    return coefficients
