"""Delimited text output through Arrow, which prints the fewest digits that read back exactly."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from brenier.io.arrays import Rows
from brenier.io.limits import compute_chunk_size
from brenier.io.values import escape_formula, generate_column_names, is_word

_STRUCTURAL_PATTERN = re.compile(r'[",;|\t\r\n]')
"""Characters that a reader may take for a delimiter or a quotation mark."""


def encode_rows(chunks: Iterable[Rows], delimiter: str) -> Iterator[bytes]:
    """Yield the header and then the rows, in UTF-8."""
    for chunk_index, rows in enumerate(chunks):
        if isinstance(rows, np.ndarray) and rows.ndim == 1:
            rows = rows[:, None]
        if chunk_index == 0:
            names = getattr(rows, "columns", generate_column_names(rows.shape[1]))
            yield _encode_header(list(names), delimiter)
        chunk_size = compute_chunk_size(rows.shape[1])
        for start in range(0, len(rows), chunk_size):
            indexer = rows if isinstance(rows, np.ndarray) else rows.iloc
            yield _encode_chunk(indexer[start : start + chunk_size], delimiter)


def _encode_header(names: list[str], delimiter: str) -> bytes:
    # Quotation marks distinguish a header from a comment or a row of numbers.
    is_quoted = any(
        name.startswith("#") or _STRUCTURAL_PATTERN.search(name) or (name and not is_word(name))
        for name in names
    )
    buffer = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerow(map(escape_formula, names))
    return buffer.getvalue().encode()


def _encode_chunk(rows: Any, delimiter: str) -> bytes:
    is_array, is_single_column = isinstance(rows, np.ndarray), rows.shape[1] == 1
    arrays: list[pa.Array] = []
    is_quoted = False
    for dtype, group in groupby([rows.dtype] * rows.shape[1] if is_array else rows.dtypes):
        part = rows if is_array else rows.iloc[:, len(arrays) : len(arrays) + len(list(group))]
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
            arrays += _convert_numbers(np.asarray(part).T)
            continue
        for array, strings in _convert_strings(part):
            arrays.append(array)
            is_quoted |= bool(_STRUCTURAL_PATTERN.search(strings))
            is_quoted |= is_single_column and " " in strings
    if all(array.null_count for array in arrays):
        import pyarrow.compute as pc

        # Readers skip a row of missing values, unless it starts with `""`.
        is_empty_row = np.all([array.is_null() for array in arrays], axis=0)
        if is_empty_row.any():
            arrays[0] = pc.if_else(is_empty_row, "", arrays[0].cast("string"))
            is_quoted = True
    # Arrow quotes either all strings or none.
    quoting_style = "needed" if is_quoted else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=len(rows), delimiter=delimiter, quoting_style=quoting_style
    )
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(arrays, [""] * len(arrays)), buffer, options)
    return buffer.getvalue().to_pybytes()


def _convert_numbers(values: np.ndarray) -> list[pa.Array]:
    """Return one array for each row of `values`, whose shape is (columns, rows)."""
    if values.dtype.kind != "f":
        return _create_arrays(values, np.ones(values.shape, bool))
    values = np.ascontiguousarray(values, np.float64)
    arrays = _create_arrays(values, ~np.isnan(values))
    # From 1e10 on, Arrow prints an exponent, which an integer column would not have.
    is_long = (np.abs(values) >= 1e10) & (np.abs(values) < 2**53) & (values == np.trunc(values))
    if is_long.any():
        import pyarrow.compute as pc

        integers = _create_arrays(np.where(is_long, values, 0).astype(np.int64), is_long)
        for index in np.flatnonzero(is_long.any(axis=1)):
            arrays[index] = pc.coalesce(
                integers[index].cast("string"), arrays[index].cast("string")
            )
    return arrays


def _convert_strings(rows: Any) -> Iterator[tuple[pa.Array, str]]:
    """Yield each column as escaped strings, with the concatenation of the distinct ones."""
    import pandas as pd

    for _, column in pd.DataFrame(rows).items():
        strings = (
            column.map(str, na_action="ignore") if column.dtype in (object, "category") else column
        )
        codes, uniques = pd.factorize(strings.astype("str"))
        values = list(map(escape_formula, uniques.tolist()))
        indices = pa.array(codes, mask=codes < 0)
        yield pa.array(values, pa.large_string()).take(indices), "".join(values)


def _create_arrays(values: np.ndarray, is_valid: np.ndarray) -> list[pa.Array]:
    """Wrap each row of `values` without `pyarrow.array`, which imports pandas."""
    buffers = [np.packbits(is_valid, bitorder="little"), values.ravel()]
    data_type, length = pa.from_numpy_dtype(values.dtype), values.shape[1]
    array = pa.Array.from_buffers(data_type, values.size, list(map(pa.py_buffer, buffers)))
    return [array.slice(start, length) for start in range(0, values.size, length)]
