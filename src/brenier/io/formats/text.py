"""Delimited text files, read in chunks and converted to typed columns."""

import bz2
import gzip
import io
import lzma
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brenier.io.formats.text_layout import infer_layout
from brenier.io.formats.text_records import read_columns
from brenier.io.frame_table import FrameTable, SourceText, assign_common_kinds
from brenier.io.limits import compute_chunk_size, translate_read_errors
from brenier.io.number_format import NumberFormat, infer_number_format
from brenier.io.path_spec import PathSpec
from brenier.io.values import generate_column_names

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MIN_SAMPLE_LINE_COUNT, _MAX_SAMPLE_LINE_COUNT = 20, 200
_SAMPLE_BYTE_COUNT = 2**18

type _Columns = list[pa.Array]


class _FieldType(IntEnum):
    """The type of a column. Each one can hold the values of those before it."""

    INTEGER = 0
    FLOAT = 1
    STRING = 2


_CHARACTERS = {
    _FieldType.INTEGER: b"0123456789-",
    _FieldType.FLOAT: b"0123456789-+.eEnNaAiIfF",
}


def read_table(spec: PathSpec) -> FrameTable:
    return _open_file(spec).read_table()


def read_chunks(spec: PathSpec) -> Iterator[FrameTable]:
    return _open_file(spec).read_chunks()


class TextReader:
    """A reader of text that `open_stream` can open repeatedly.

    Text that was generated from a sheet comes with its `sheet_number_format`.
    """

    def __init__(
        self,
        open_stream: Callable[[], AbstractContextManager[TextIO]],
        input_name: str,
        sheet_number_format: NumberFormat | None = None,
    ) -> None:
        self._open_stream, self._input_name = open_stream, input_name
        with open_stream() as stream:
            lines = [*islice(stream, _MIN_SAMPLE_LINE_COUNT)]
            lines += stream.readlines(_SAMPLE_BYTE_COUNT)[: _MAX_SAMPLE_LINE_COUNT - len(lines)]
            if any("\0" in line for line in lines):
                raise UnicodeError("Text has no null characters.")
        self._layout = infer_layout(lines, input_name, sheet_number_format is not None)
        field_count = len(self._layout.names)
        self._delimiter = self._layout.record_format.delimiter if field_count > 1 else None
        self._sample_size = sum(map(len, lines))
        line_length = self._sample_size / len(lines)
        self._chunk_size = int(line_length * compute_chunk_size(field_count, line_length))
        self._sample_size = min(self._sample_size, self._chunk_size)
        self._number_format = sheet_number_format or infer_number_format(
            self._iterate_marked_chunks(),
            default_mark="," if self._delimiter == ";" else ".",
            is_point_trusted=self._delimiter == ",",
        )
        self._types = [_FieldType.INTEGER] * field_count
        for index in self._number_format.ambiguous_values:
            self._types[index] = _FieldType.STRING
        self._has_values = np.zeros(field_count, bool)
        self._is_altered: dict[int, bool] = {}

    def read_table(self) -> FrameTable:
        """Read all rows. A column that a late value makes a string column is read again."""
        parts = [self._convert_columns(columns) for columns in self._iterate_chunks()]
        columns: dict[int, Any] = {}
        for index, field_type in enumerate(self._types):
            arrays = [part.pop(index) for part in parts]
            if field_type != _FieldType.STRING:
                columns[index] = np.concatenate(arrays)
            elif not isinstance(arrays[0], np.ndarray):
                columns[index] = _convert_to_pandas(pa.chunked_array(arrays))
        if late_indices := [index for index in range(len(self._types)) if index not in columns]:
            columns |= self._read_strings(late_indices).to_dict("series")
        pa.default_memory_pool().release_unused()
        return self._create_table(columns, 0, self._read_strings, is_chunk=False)

    def read_chunks(self) -> Iterator[FrameTable]:
        """Yield at least one chunk. A first pass finds the types, which any row can change."""
        deque(map(self._convert_columns, self._iterate_chunks()), maxlen=0)
        return assign_common_kinds(self._iterate_tables)

    def _iterate_tables(self) -> Iterator[FrameTable]:
        start_row = 0
        for strings in self._iterate_chunks():
            rows = pd.RangeIndex(start_row, start_row + len(strings[0]))

            def read_strings(indices: list[int], strings: Any = strings, rows: Any = rows) -> Any:
                return pd.DataFrame({j: _convert_to_pandas(strings[j]) for j in indices}, rows)

            columns = {
                index: array if isinstance(array, np.ndarray) else _convert_to_pandas(array)
                for index, array in self._convert_columns(strings).items()
            }
            yield self._create_table(columns, start_row, read_strings, is_chunk=True)
            start_row = rows.stop

    def _iterate_chunks(self, first_size: int | None = None) -> Iterator[_Columns]:
        """Yield the string columns of each chunk that has rows, or of one empty chunk."""
        record_format, line_offset = self._layout.record_format, self._layout.skipped_line_count
        size, is_empty = first_size or self._chunk_size, True
        with self._open_stream() as stream:
            deque(islice(stream, line_offset), maxlen=0)
            while text := stream.read(size) + stream.readline():
                columns, line_count = read_columns(
                    text, stream, record_format, line_offset, self._input_name
                )
                size, line_offset = self._chunk_size, line_offset + line_count
                if len(columns[0]):
                    is_empty = False
                    yield columns
        if is_empty:
            yield [pa.array([], pa.large_string())] * record_format.field_count

    def _iterate_marked_chunks(self) -> Iterator[_Columns]:
        """Yield the first rows, then all others if a number may have a separator in it."""
        chunks = self._iterate_chunks(self._sample_size)
        yield next(chunks)
        # Between commas, a point is a decimal mark unless a quoted number has a decimal comma.
        pattern = re.compile(r'"[^",]*\d,\d' if self._delimiter == "," else r"[.,]\d")
        with self._open_stream() as stream:
            texts = iter(lambda: stream.read(self._chunk_size) + stream.readline(), "")
            has_marks = any(map(pattern.search, texts))
        if has_marks:
            yield from chunks

    def _convert_columns(self, columns: _Columns) -> dict[int, Any]:
        """Convert each column to its type, which is first widened if a value requires it."""
        converted = {}
        for index, strings in enumerate(columns):
            self._has_values[index] |= strings.null_count < len(strings)
            converted[index] = strings
            while (field_type := self._types[index]) != _FieldType.STRING:
                try:
                    converted[index] = self._convert_numbers(strings, field_type)
                    break
                except ValueError:
                    self._types[index] = _FieldType(field_type + 1)
        return converted

    def _convert_numbers(self, strings: pa.Array, field_type: _FieldType) -> np.ndarray:
        """Parse `strings` as `field_type`, or raise a `ValueError`."""
        content = strings.buffers()[2].to_pybytes()
        if b" " in content or b"\t" in content:
            strings = pc.ascii_trim_whitespace(strings)
            content = strings.buffers()[2].to_pybytes()
        if self._number_format.decimal_mark == ",":
            content = content.translate(bytes.maketrans(b",.", b".'"))
            buffers = [*strings.buffers()[:2], pa.py_buffer(content)]
            strings = pa.Array.from_buffers(strings.type, len(strings), buffers)
        is_integer = field_type == _FieldType.INTEGER
        # A failing cast is slow, and Arrow would accept hexadecimal integers.
        if content.translate(None, _CHARACTERS[field_type]) or (is_integer and strings.null_count):
            raise ValueError(f"A value is not of type {field_type.name}.")
        offsets = np.frombuffer(strings.buffers()[1], np.int64, len(strings) + 1)
        starts, characters = offsets[:-1][np.diff(offsets) > 1], np.frombuffer(content, np.uint8)
        second_characters = characters[starts[characters[starts] == ord("0")] + 1]
        if ((second_characters >= ord("0")) & (second_characters <= ord("9"))).any():
            raise ValueError("Leading zeros indicate a code.")
        return strings.cast(pa.int64() if is_integer else pa.float64()).to_numpy(False)

    def _read_strings(self, indices: list[int]) -> pd.DataFrame:
        parts = [[columns[index] for index in indices] for columns in self._iterate_chunks()]
        columns = map(_convert_to_pandas, map(pa.chunked_array, zip(*parts, strict=True)))
        return pd.DataFrame(dict(zip(indices, columns, strict=True)))

    def _find_altered_fields(self, indices: list[int]) -> list[int]:
        """A decimal comma does not count: it becomes a point, as in the modelled columns."""
        if new_indices := [index for index in indices if index not in self._is_altered]:
            comma_indices, altered_indices = set(), set()
            for columns in self._iterate_chunks():
                for index in new_indices:
                    strings = pd.Series(_convert_to_pandas(columns[index]))
                    if strings.str.contains(",", regex=False).any():
                        comma_indices.add(index)
                    elif index not in altered_indices:
                        numbers = self._convert_numbers(columns[index], self._types[index])
                        if not pd.Series(numbers).astype("str").equals(strings):
                            altered_indices.add(index)
            altered_indices -= comma_indices
            self._is_altered |= {index: index in altered_indices for index in new_indices}
        return [index for index in indices if self._is_altered[index]]

    def _create_table(
        self, columns: dict[int, Any], start_row: int, read_strings: Any, is_chunk: bool
    ) -> FrameTable:
        header = self._layout.names
        indices = [index for index, name in enumerate(header) if name or self._has_values[index]]
        generated = generate_column_names(len(header))
        names = tuple(header[j] or (generated[j] if j != indices[0] else "") for j in indices)
        present_names = [name for name in names if name]
        # pandas numbers the columns of an array from 0.
        is_numbered = present_names == list(map(str, range(len(present_names))))
        if is_numbered:
            names = tuple(name and generated[int(name)] for name in names)
        frame = pd.DataFrame({index: columns[index] for index in indices}, copy=False)
        frame.index = pd.RangeIndex(start_row, start_row + len(frame))
        source = SourceText(self._number_format, read_strings, self._find_altered_fields, is_chunk)
        has_names = self._layout.has_header and not is_numbered
        return FrameTable(frame, names, has_names, self._input_name, {}, True, source)


def _convert_to_pandas(strings: pa.Array | pa.ChunkedArray) -> Any:
    return pd.arrays.ArrowStringArray(strings, dtype=pd.StringDtype("pyarrow", np.nan))


def _open_file(spec: PathSpec) -> TextReader:
    decompress = _DECOMPRESSORS.get(spec.suffix)
    expected_format = "UTF-8 text" + (f" in a complete {spec.suffix} file" if decompress else "")
    remedy = (
        "save it as 'CSV UTF-8' (Excel's plain 'CSV' and 'Unicode Text' use other encodings), "
        "or as .xlsx, .parquet or .npy"
    )
    with translate_read_errors(spec.path, expected_format, remedy):
        content = None if spec.path.is_file() else spec.path.read_bytes()  # A pipe reads once.

    @contextmanager
    def open_stream() -> Iterator[TextIO]:
        with (
            translate_read_errors(spec.path, expected_format, remedy),
            spec.path.open("rb") if content is None else io.BytesIO(content) as file,
        ):
            binary = decompress(file) if decompress else file
            with io.TextIOWrapper(binary, encoding="utf-8-sig", newline="") as stream:
                yield stream

    return TextReader(open_stream, spec.input_name)
