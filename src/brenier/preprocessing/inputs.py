"""One interface to the columns of an input, whether it is an array, a data frame or a file."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from brenier.errors import BrenierError, format_name_list
from brenier.io.reading import open_rows
from brenier.io.values import ValueKind, generate_column_names

if TYPE_CHECKING:
    import pandas as pd

    from brenier.io.frame_table import FrameTable

type ColumnSelection = Sequence[str | int] | str | int | None


class InputTable(ABC):
    """An opened input. Results go back to the user in the same kind of container."""

    is_array: ClassVar[bool]
    input_name: str

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The column names. Those of an array are its column indices."""

    @property
    @abstractmethod
    def row_count(self) -> int: ...

    @property
    def has_names(self) -> bool:
        """Whether the user named the columns."""
        return False

    @abstractmethod
    def read_numbers(self, indices: Sequence[int]) -> np.ndarray:
        """Return those columns with NaN for missing values. A numeric array keeps its dtype."""

    @abstractmethod
    def read_objects(self, index: int) -> np.ndarray:
        """Return a column as objects, with None for missing values."""

    @abstractmethod
    def replace_columns(self, columns: Mapping[int, np.ndarray], modelled: Sequence[int]) -> Any:
        """Return the input with `columns`, by index, in place of its own."""

    @abstractmethod
    def to_frame(self, modelled: Sequence[int]) -> pd.DataFrame:
        """Return the input with named columns, unchanged outside the `modelled` ones."""

    def format_series(self, values: np.ndarray, name: str) -> Any:
        return values

    def convert_output(self, frame: pd.DataFrame) -> Any:
        return frame

    def get_value_kind(self, index: int) -> ValueKind:
        return ValueKind.NUMBER

    def has_numeric_dtype(self, index: int) -> bool:
        return True

    def may_hold_identifiers(self, index: int) -> bool:
        return False

    def find_present_columns(self, names: Iterable[str]) -> dict[str, int]:
        """Return the index of each of `names` that is a column, in any letter case."""
        return {}

    def find_columns(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the columns `names`. Raise if one is absent or repeated."""
        return self._parse_indices(names)

    def align_weights(self, weights: Any) -> Any:
        return weights

    def check_for_totals(self, values: np.ndarray) -> None:  # noqa: B027
        """Raise if a row of `values` is the total of the others."""

    def select_columns(self, selection: Any, option: str) -> list[int]:
        """Return the indices of the columns that the user named or numbered in `option`."""
        keys = list(map(str, selection if np.ndim(selection) else [selection]))
        if not keys or len(set(keys)) < len(keys):
            raise BrenierError(
                f"{option} is [{format_name_list(keys)}]; give at least one, and each only once."
            )
        are_indices = all(map(str.isdecimal, keys)) and not set(keys) <= set(self.names)
        return self._parse_indices(keys) if are_indices else self.find_columns(keys)

    def _parse_indices(self, keys: Sequence[str]) -> list[int]:
        for key in keys:
            if not key.isdecimal() or int(key) >= len(self.names):
                raise BrenierError(
                    f"No column {int(key) if key.isdecimal() else key!r} in {self.input_name}; "
                    f"give positions from 0 to {len(self.names) - 1}."
                )
        return list(map(int, keys))


@dataclass(frozen=True, eq=False)
class ArrayInput(InputTable):
    """A two-dimensional `array`, which the user gave in the shape `original_shape`."""

    is_array = True
    array: np.ndarray
    original_shape: tuple[int, ...]
    input_name: str

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.array.shape[1])))

    @property
    def row_count(self) -> int:
        return len(self.array)

    def read_numbers(self, indices: Sequence[int]) -> np.ndarray:
        if self.array.dtype.kind in "iuf":
            is_whole = list(indices) == list(range(self.array.shape[1]))
            return self.array if is_whole else self.array[:, list(indices)]
        import pandas as pd

        from brenier.io.frame_table import FrameTable

        table = FrameTable.from_frame(pd.DataFrame(self.array), self.input_name)
        return table.read_numbers(indices)

    def read_objects(self, index: int) -> np.ndarray:
        values = self.array[:, index].astype(object)
        return np.where(values != values, np.array(None), values)

    def replace_columns(self, columns: Mapping[int, np.ndarray], modelled: Sequence[int]) -> Any:
        rows: np.ndarray = np.empty(self.array.shape)
        for index in range(rows.shape[1]):
            rows[:, index] = columns.get(index, self.array[:, index])
        return rows.reshape(self.original_shape)

    def to_frame(self, modelled: Sequence[int]) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.array, columns=list(generate_column_names(len(self.names))))


@dataclass(frozen=True, eq=False)
class FrameInput(InputTable):
    """A data frame or a parsed file. `is_series` says that the user gave its one column."""

    is_array = False
    table: FrameTable
    input_name: str
    is_series: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.table.names

    @property
    def row_count(self) -> int:
        return len(self.table.frame)

    @property
    def has_names(self) -> bool:
        return self.table.has_names

    def read_numbers(self, indices: Sequence[int]) -> np.ndarray:
        return self.table.read_numbers(indices)

    def read_objects(self, index: int) -> np.ndarray:
        column = self.table.frame.iloc[:, index]
        is_typed = column.dtype.kind in "biuf" or column.dtype == "category"
        if is_typed and not self.table.is_from_file:
            return column.astype(object).where(column.notna(), None).to_numpy()
        return self.table.read_strings(index)

    def replace_columns(self, columns: Mapping[int, np.ndarray], modelled: Sequence[int]) -> Any:
        frame = self.table.get_passthrough_frame(modelled)
        for index, values in columns.items():
            frame.isetitem(index, values)
        return self.table.convert_output(frame.iloc[:, 0] if self.is_series else frame)

    def to_frame(self, modelled: Sequence[int]) -> pd.DataFrame:
        frame = self.table.get_passthrough_frame(modelled)
        return frame if self.has_names else frame.set_axis(list(self.names), axis=1)

    def format_series(self, values: np.ndarray, name: str) -> Any:
        import pandas as pd

        return self.table.convert_output(pd.Series(values, self.table.frame.index, name=name))

    def convert_output(self, frame: pd.DataFrame) -> Any:
        return self.table.convert_output(frame)

    def get_value_kind(self, index: int) -> ValueKind:
        return self.table.get_value_kind(index)

    def has_numeric_dtype(self, index: int) -> bool:
        return self.table.frame.iloc[:, index].dtype.kind in "iuf"

    def may_hold_identifiers(self, index: int) -> bool:
        is_anndata_matrix = "obs_names" in self.names  # A gene may be named like an identifier.
        return not is_anndata_matrix

    def find_present_columns(self, names: Iterable[str]) -> dict[str, int]:
        return self.table.find_present_columns(names)

    def find_columns(self, names: Sequence[str]) -> list[int]:
        return self.table.find_columns(names)

    def align_weights(self, weights: Any) -> Any:
        """Return a series of weights in the order of the frame's index, as pandas aligns them."""
        import pandas as pd

        index = self.table.frame.index
        if self.table.is_from_file or not isinstance(weights, pd.Series | pd.DataFrame):
            return weights
        is_alignable = weights.index.is_unique and index.isin(weights.index).all()
        return weights.reindex(index) if is_alignable else weights

    def check_for_totals(self, values: np.ndarray) -> None:
        from brenier.io.totals import reject_total_rows

        reject_total_rows(self.table, values)


def open_input(data: Any, input_role: str) -> InputTable:
    """Open an array, a data frame, a path or a chunk. A one-dimensional input is one column."""
    if isinstance(data, InputTable):
        return data
    table, input_name = open_rows(data, input_role)
    if isinstance(table, np.ndarray):
        return ArrayInput(table[:, None] if table.ndim == 1 else table, table.shape, input_name)
    return FrameInput(table, input_name)
