"""Data frames and files as named columns of numbers or strings."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from brenier.errors import BrenierError, format_name_list
from brenier.io.number_format import NumberFormat, infer_number_format, normalize_numbers
from brenier.io.values import (
    DATE_PATTERN,
    FORMATTED_NUMBER_PATTERN,
    MISSING_VALUE_STRINGS,
    ZERO_PADDED_PATTERN,
    ValueKind,
    format_value,
    generate_column_names,
    is_missing,
    is_word,
)

_INDEX_NAME_PATTERN = re.compile(r"|Unnamed: 0(\.\d+)?")
_SAMPLE_VALUE_COUNT = 1000


@dataclass(frozen=True)
class SourceText:
    """The delimited text that a frame was parsed from. Frame labels are its field indices.

    Attributes:
        number_format: How the text writes numbers.
        read_strings: Returns the given fields as written, in a frame indexed by row.
        find_altered_fields: Returns those of the given numeric fields in which a number,
            anywhere in the file, prints differently from how it was written.
        is_chunk: Whether the frame has only some of the file's rows.
    """

    number_format: NumberFormat
    read_strings: Callable[[list[int]], pd.DataFrame]
    find_altered_fields: Callable[[list[int]], list[int]]
    is_chunk: bool


@dataclass(frozen=True)
class FrameTable:
    """A pandas frame with string column names and the origin of its values.

    Attributes:
        frame: The values. If `is_from_file`, its index is the row index in the whole file.
        names: The column names, which are generated unless `has_names`.
        input_name: The name of the input in messages.
        kinds: The results of `get_value_kind` that are already known, by column index.
        source_text: The text that `frame` was parsed from, if any.
        output_converter: Converts a pandas result to the input's container type.
    """

    frame: pd.DataFrame
    names: tuple[str, ...]
    has_names: bool
    input_name: str
    kinds: Mapping[int, ValueKind] = field(default_factory=dict)
    is_from_file: bool = False
    source_text: SourceText | None = None
    output_converter: Callable[[pd.DataFrame | pd.Series], Any] | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, input_name: str) -> FrameTable:
        """Wrap `frame`. The default labels 0, 1, 2 and so on do not count as names."""
        count = frame.shape[1]
        has_names = list(frame.columns) != list(range(count))
        names = tuple(map(str, frame.columns)) if has_names else generate_column_names(count)
        return cls(frame, names, has_names, input_name)

    def find_columns(self, names: Sequence[str]) -> list[int]:
        """Return the indices of `names`. An exact match precedes a case-insensitive one."""
        exact: dict[str, list[int]] = {}
        folded: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            exact.setdefault(name, []).append(index)
            folded.setdefault(name.strip().casefold(), []).append(index)
        reserved = {index for name in names for index in exact.get(name, [])}
        matches = [
            exact.get(name)
            or [index for index in folded.get(name.strip().casefold(), []) if index not in reserved]
            for name in names
        ]
        if missing := [name for name, indices in zip(names, matches, strict=True) if not indices]:
            hint = ", or name another matrix, as in 'cells.h5ad:X_pca'"
            raise BrenierError(
                f"No column {format_name_list(missing)} in {self.input_name}, whose columns are "
                f"{format_name_list(self.names)}; add or rename it"
                f"{hint if '.h5ad' in self.input_name else ''}."
            )
        used_indices: set[int] = set()
        for name, indices in zip(names, matches, strict=True):
            if len(indices) > 1 or indices[0] in used_indices:
                raise BrenierError(
                    f"The column name {name!r} is repeated for {self.input_name}; "
                    "give each column its own name."
                )
            used_indices.add(indices[0])
        return [indices[0] for indices in matches]

    def find_present_columns(self, names: Iterable[str]) -> dict[str, int]:
        """Return the index of each of `names` that the table has."""
        folded_names = {name.strip().casefold() for name in self.names}
        present_names = [name for name in names if name.strip().casefold() in folded_names]
        return dict(zip(present_names, self.find_columns(present_names), strict=True))

    def get_value_kind(self, index: int) -> ValueKind:
        """Return the kind of the values in column `index`. It is equal in all chunks of a file."""
        if index in self.kinds:
            return self.kinds[index]
        column = self.frame.iloc[:, index].dropna()
        if _INDEX_NAME_PATTERN.fullmatch(self.names[index]):
            return ValueKind.INDEX
        if column.empty:
            return ValueKind.EMPTY if len(self.frame) else ValueKind.NUMBER
        if column.dtype.kind in "mM":
            return ValueKind.DATE
        if column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype):
            return ValueKind.CATEGORY
        if column.dtype.kind in "iufc":
            return ValueKind.NUMBER
        sample = column.iloc[:: max(1, len(column) // _SAMPLE_VALUE_COUNT)]
        values = [text for value in sample if not is_missing(text := str(value).strip())]
        if 2 * sum(map(is_word, values)) > len(values):
            is_date = 2 * sum(map(bool, map(DATE_PATTERN.fullmatch, values))) > len(values)
            return ValueKind.DATE if is_date else ValueKind.TEXT
        if any("." in value or "," in value for value in values):
            return ValueKind.NUMBER
        is_code = column.astype("str").str.strip().str.fullmatch(ZERO_PADDED_PATTERN.pattern).any()
        return ValueKind.CODE if is_code else ValueKind.NUMBER

    def read_numbers(self, indices: Sequence[int]) -> np.ndarray:
        """Return those columns as float64 of shape (rows, len(indices)), NaN where missing."""
        values = np.empty((len(self.frame), len(indices)))
        for output_index, index in enumerate(indices):
            values[:, output_index] = self._parse_numbers(index)
        return values

    def read_strings(self, index: int) -> np.ndarray:
        """Return column `index` as stripped strings, as written, with None where missing.

        Among words, only an empty value is missing: `NA` may be a country, `None` a treatment.
        """
        column = self.frame.iloc[:, index]
        if self.source_text is not None and not isinstance(column.dtype, pd.StringDtype):
            label: Any = column.name
            column = self.source_text.read_strings([label])[label].loc[column.index]
        elif column.dtype.kind == "O" and column.dtype not in ("str", "category"):
            column = column.astype(object).map(format_value, na_action="ignore")  # Unhashable.
        codes, uniques = pd.factorize(column)
        # Iterating over an index would widen float32, and so change its digits.
        values = list(map(format_value, uniques.array))
        is_numeric = self.kinds.get(index) == ValueKind.NUMBER or any(
            map(FORMATTED_NUMBER_PATTERN.fullmatch, values)
        )
        missing = MISSING_VALUE_STRINGS if is_numeric and not any(map(is_word, values)) else {""}
        return np.array([*(None if v.lower() in missing else v for v in values), None])[codes]

    def convert_output(self, result: pd.DataFrame | pd.Series) -> Any:
        """Return `result` as a frame or series of the input's library."""
        return result if self.output_converter is None else self.output_converter(result)

    def get_passthrough_frame(self, modelled_indices: Sequence[int]) -> pd.DataFrame:
        """Return the input as a frame whose other columns print as they were written."""
        frame, source = self.frame.copy(deep=False), self.source_text
        if source is None:
            return frame
        dtypes: Any = frame.dtypes.drop(frame.columns[list(modelled_indices)])
        numeric = [label for label, dtype in dtypes.items() if dtype.kind in "iuf"]
        if altered := source.find_altered_fields(numeric):
            frame[altered] = source.read_strings(altered).loc[frame.index]
        if source.is_chunk:  # Chunks are written to a file, where this dtype keeps a `.0`.
            floats = [label for label in numeric if frame[label].dtype.kind == "f"]
            frame = frame.astype(dict.fromkeys(floats, "Float64"))
        for index, dtype in zip(
            modelled_indices, frame.dtypes.iloc[list(modelled_indices)], strict=True
        ):
            if dtype.kind not in "iuf":
                frame.isetitem(index, self._parse_numbers(index))
        return frame.set_axis(list(self.names), axis=1)

    def _parse_numbers(self, index: int) -> np.ndarray:
        column = self.frame.iloc[:, index]
        if column.dtype.kind == "c":
            raise BrenierError(
                f"Column {self.names[index]!r} of {self.input_name} is complex; "
                "give real and imaginary parts as separate columns."
            )
        if column.dtype.kind in "biuf":
            return column.to_numpy(np.float64, na_value=np.nan)
        strings = column.astype("str").str.strip().reset_index(drop=True)
        strings = strings[strings.notna() & ~strings.str.lower().isin(MISSING_VALUE_STRINGS)]
        label: Any = 0 if self.source_text is None else column.name
        if self.source_text is not None:
            number_format = self.source_text.number_format
        elif strings.str.contains("[,€]").any():  # Decimal commas are read from files only.
            inferred = infer_number_format([[pa.array(strings)]], is_point_trusted=True)
            number_format = replace(inferred, decimal_mark=".")
        else:
            number_format = NumberFormat()
        if value := number_format.ambiguous_values.get(label):
            raise BrenierError(
                f"{self.input_name} has {value!r} in column {self.names[index]!r}, which is "
                "ambiguous: its mark may separate decimals or thousands. Save the table with "
                "commas between fields, decimal points and no thousands separators."
            )
        numbers = normalize_numbers(strings, number_format.decimal_mark)
        if numbers.hasnans:
            raise self._create_invalid_value_error(numbers.index[numbers.isna()][0], index)
        values = np.full(len(column), np.nan)
        values[numbers.index] = numbers.to_numpy(object)
        return values

    def _create_invalid_value_error(self, row_index: int, index: int) -> BrenierError:
        value = str(self.frame.iloc[row_index, index]).strip()
        location = (
            f"Data row {self.frame.index[row_index] + 1}"
            if self.is_from_file
            else f"Row {row_index} (counting from 0)"
        )
        cause = (
            "is ambiguous beside the other values; use one decimal mark and one unit throughout, "
            "without thousands separators"
            if FORMATTED_NUMBER_PATTERN.fullmatch(value)
            else "is not a plain number; correct or remove the value, or name the column in "
            "`categories` or `exclude`"
        )
        return BrenierError(
            f"{location} of {self.input_name} has {value[:60]!r} in column "
            f"{self.names[index]!r}, which {cause}."
        )


def assign_common_kinds(read_chunks: Callable[[], Iterable[FrameTable]]) -> Iterator[FrameTable]:
    """Yield `read_chunks()`, each column with its kind in the first chunk where it has a value."""
    kinds: dict[int, ValueKind] = {}
    for chunk in read_chunks():
        for index in range(len(chunk.names)):
            if kinds.get(index, ValueKind.EMPTY) == ValueKind.EMPTY:
                kinds[index] = chunk.get_value_kind(index)
        if ValueKind.EMPTY not in kinds.values():
            break
    return (replace(chunk, kinds=kinds) for chunk in read_chunks())
