"""The schema of a table, and the alignment of later inputs to it."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.io.output_paths import check_output_path
from brenier.io.reading import Chunk, open_chunks
from brenier.io.values import ValueKind, are_generated_names
from brenier.io.writing import check_output_format, write_chunks
from brenier.preprocessing.columns.base import Column, Role, Usage, infer_column
from brenier.preprocessing.columns.categorical import CategoricalColumn
from brenier.preprocessing.columns.numerical import NumericalColumn
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.inputs import ArrayInput, FrameInput, InputTable, open_input
from brenier.preprocessing.schema import AlignedInput, Schema
from brenier.storage.layout import register_layout

if TYPE_CHECKING:
    import pandas as pd


@register_layout(
    "table_schema", "names", "value_columns", "conditions", "passthrough_columns", "is_array"
)
@dataclass(frozen=True, eq=False)
class TableSchema(Schema):
    """The columns of a table.

    Attributes:
        names: those of the value columns and the conditions, in the order of a row.
        value_columns: the columns that the map transports.
        passthrough_columns: those that the fit found and left out.
        is_array: whether the model was fitted on an array, whose columns have no names.
    """

    modality = "table"
    row_noun = "rows"
    default_sample_count = 1000
    names: tuple[str, ...]
    value_columns: tuple[Column, ...]
    conditions: Conditions = field(default_factory=Conditions)
    passthrough_columns: tuple[Column, ...] = ()
    is_array: bool = True

    @property
    def value_count(self) -> int:
        return len(self.value_columns)

    @property
    def value_names(self) -> list[Any]:
        names = [column.name for column in self.value_columns]
        return [int(name) if self.is_array and name.isdecimal() else name for name in names]

    @property
    def column_names(self) -> tuple[str, ...] | None:
        return None if self.is_array else tuple(self.value_names)

    def align(self, data: Any, given: Any = None) -> AlignedInput:
        table = self._open_rows(data, given is not None)
        condition_indices = self._locate_conditions(table)
        value_indices = self.locate_values(table, condition_indices.values())
        values = self.read_values(table, value_indices).astype(np.float64, copy=False)
        is_complete = np.isfinite(values).all(axis=1)
        condition_values = self.conditions.read_given(given, len(values))
        overridden = condition_values.keys() & condition_indices.keys()
        for column in self.conditions.columns:
            if column.name in condition_values:
                continue
            if column.name not in condition_indices:
                raise BrenierError(
                    f"No column {column.name!r} in {table.input_name}, and the model is "
                    "conditional on it; add that column, set its value with `given`, or fit on "
                    "`columns` without it."
                )
            column_values = column.read(table, condition_indices[column.name])
            if column.role is Role.DISCRETE:  # The category of an incomplete row may be unknown.
                column_values = np.where(is_complete, column_values, np.array(None))
            condition_values[column.name] = column_values
        codes = self.conditions.encode(condition_values, len(values), table.input_name)
        self.conditions.warn_if_extrapolated(codes)
        is_complete &= np.isfinite(codes).all(axis=1)
        decoded = self.conditions.decode(codes) if overridden else {}
        return AlignedTable(
            values if is_complete.all() else values[is_complete],
            codes,
            is_complete,
            data.start_row if isinstance(data, Chunk) else 0,
            table,
            dict(zip(value_indices, self.value_columns, strict=True)),
            {condition_indices[name]: decoded[name] for name in overridden},
            None if self.is_array or not table.is_array else self._list_names(condition_indices),
        )

    def read_values(self, table: InputTable, indices: Sequence[int]) -> np.ndarray:
        """Return the codes of the value columns. Plain numbers are read together, uncopied."""
        if all(type(column) is NumericalColumn for column in self.value_columns):
            return table.read_numbers(indices)
        pairs = zip(self.value_columns, indices, strict=True)
        return np.column_stack([c.encode(c.read(table, j), table.input_name) for c, j in pairs])

    def locate_values(
        self, table: InputTable, reserved: Collection[int], allow_extra: bool = True
    ) -> list[int]:
        """Return the indices of the value columns: by name if both sides have names.

        `allow_extra` lets a file without a header have further numeric columns.
        """
        names = [column.name for column in self.value_columns]
        are_present = not (self.is_array or table.is_array) and set(names) <= set(table.names)
        if (
            table.has_names
            and not self.is_array
            and (are_present or not are_generated_names(names))
        ):
            return table.find_columns(names)
        indices = [j for j in range(len(table.names)) if j not in reserved]
        is_numeric = {j: is_quantity(table, j) for j in indices}
        # With no column to spare, a few missing or invalid values do not disqualify one.
        doubtful = (ValueKind.EMPTY, ValueKind.TEXT)
        if len(indices) != len(names) or not all(
            is_numeric[j] or table.get_value_kind(j) in doubtful for j in indices
        ):
            indices = [j for j in indices if is_numeric[j]]
        if len(indices) == len(names):
            return indices
        if are_present and allow_extra:
            log_warning(
                f"Using {format_name_list(names)} of {table.input_name}, which has no header."
            )
            return table.find_columns(names)
        expected = f"{len(names)}" + ("" if self.is_array else f" ({format_name_list(names)})")
        raise BrenierError(
            f"Found {len(indices)} numeric column(s) in {table.input_name}, but expected "
            f"{expected}; without names on both sides, give exactly those columns, in order."
        )

    def format_rows(self, values: np.ndarray, codes: np.ndarray, are_samples: bool = False) -> Any:
        if self.is_array and not self.conditions.columns:
            return np.ascontiguousarray(values)
        columns = self.conditions.decode(codes)
        for column, x in zip(self.value_columns, values.T, strict=True):
            columns[column.name] = column.format_samples(x) if are_samples else column.decode(x)
        if self.is_array:
            return np.column_stack([columns[name] for name in self.names]).astype(np.float64)
        import pandas as pd

        one_hot = {index for group in self.conditions.one_hot_groups for index in group.indices}
        for index, column in enumerate(self.conditions.columns):
            if index not in one_hot:
                columns[column.name] = column.format_samples(codes[:, index])
        return pd.DataFrame({name: columns[name] for name in self.names}).infer_objects()

    def create_noise_schema(self) -> Schema:
        columns = tuple(NumericalColumn(column.name) for column in self.value_columns)
        return replace(self, value_columns=columns, passthrough_columns=())

    def describe(self) -> dict[str, str]:
        names = "" if self.is_array else f": {format_name_list(self.value_names, 20)}"
        lines = {"columns": f"{self.value_count}{names}"} | self.conditions.describe()
        if self.passthrough_columns:
            lines["left out"] = format_name_list([c.name for c in self.passthrough_columns])
        return lines

    def to_dict(self) -> dict[str, Any]:
        columns = (*self.value_columns, *self.conditions.columns, *self.passthrough_columns)
        return super().to_dict() | {
            "conditions": {
                c.name: c.categories if isinstance(c, CategoricalColumn) else c.describe()
                for c in self.conditions.columns
            },
            "types": {column.name: column.describe() for column in columns},
        }

    def is_well_formed(self) -> bool:
        names = [column.name for column in (*self.value_columns, *self.conditions.columns)]
        return sorted(names) == sorted(set(self.names)) and len(names) == len(self.names)

    def open_chunks(self, path: Path) -> Iterable[Any]:
        return open_chunks(path)

    def check_output(
        self, path: Path | None, row_count: int, input_paths: Iterable[Path | None]
    ) -> None:
        if path is not None:
            check_output_path(path, input_paths)
            check_output_format(path, row_count, len(self.names))

    def write_chunks(
        self,
        chunks: Iterable[Any],
        path: Path | None,
        origin: Path | None = None,
        rows_per_line: int | None = None,
    ) -> None:
        write_chunks(chunks, path, origin)

    def _open_rows(self, data: Any, has_given: bool) -> InputTable:
        """Open `data`. A series or a one-dimensional array is one row, if it can be."""
        pandas, column_count = sys.modules.get("pandas"), len(self.names)
        is_series = pandas is not None and isinstance(data, pandas.Series)
        if is_series and column_count > 1 and (self.value_count > 1 or not has_given):
            data, is_series = data.to_frame().T.infer_objects(), False
        table = open_input(data, "rows")
        if isinstance(table, FrameInput):
            return replace(table, is_series=is_series)
        if not isinstance(table, ArrayInput) or len(table.original_shape) > 1:
            return table
        is_full_row = table.row_count == column_count and not has_given
        if not (is_full_row or self.value_count == 1 or table.row_count in (0, self.value_count)):
            raise BrenierError(
                f"Found {table.row_count} values in {table.input_name}, where one row has "
                f"{column_count}; give an array of shape (rows, {column_count})."
            )
        row_length = column_count if is_full_row else self.value_count
        return replace(table, array=table.array.reshape(-1, row_length))

    def _locate_conditions(self, table: InputTable) -> dict[str, int]:
        """Return the index of each condition that `table` has."""
        if table.has_names or len(table.names) > len(self.names):
            return table.find_present_columns(self.conditions.names)
        is_full = len(table.names) == len(self.names)
        return {name: self.names.index(name) for name in self.conditions.names if is_full}

    def _list_names(self, condition_names: Collection[str]) -> list[str]:
        absent = set(self.conditions.names) - set(condition_names)
        return [name for name in self.names if name not in absent]


@dataclass(frozen=True, eq=False)
class AlignedTable(AlignedInput):
    """A table in a schema's columns.

    Attributes:
        value_columns: by their index in `table`.
        overrides: by index, the values of the conditions that `given` replaced.
        array_names: the model's names for the columns of an array.
    """

    table: InputTable
    value_columns: Mapping[int, Column]
    overrides: Mapping[int, np.ndarray]
    array_names: list[str] | None

    def replace_values(self, values: np.ndarray) -> Any:
        pairs = zip(self.value_columns.items(), values.T, strict=True)
        columns = {index: column.decode(x) for (index, column), x in pairs}
        return self.table.replace_columns(columns | dict(self.overrides), list(columns))

    def format_series(self, values: np.ndarray, name: str) -> Any:
        return self.table.format_series(values, name)

    def to_frame(self) -> pd.DataFrame:
        frame = self.table.to_frame(list(self.value_columns))
        return frame if self.array_names is None else frame.set_axis(self.array_names, axis=1)

    def convert_output(self, frame: pd.DataFrame) -> Any:
        return self.table.convert_output(frame)


def is_quantity(table: InputTable, index: int) -> bool:
    """Return whether the resolver would model a column as continuous."""
    return infer_column(table, index, Usage.AUTOMATIC, allow_discrete=False).role is Role.CONTINUOUS


def create_latent_schema(dim: int, conditions: Conditions) -> TableSchema:
    """Return the schema of `dim` unnamed noise coordinates, followed by `conditions`."""
    columns = tuple(NumericalColumn(f"latent {index}") for index in range(dim))
    return TableSchema((*(c.name for c in columns), *conditions.names), columns, conditions)
