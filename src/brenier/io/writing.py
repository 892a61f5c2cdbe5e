"""Writes rows to a file, in the format that its suffix selects, or to standard output."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from brenier.errors import BrenierError
from brenier.io.arrays import Rows
from brenier.io.limits import check_element_count
from brenier.io.path_spec import MULTIPART_SUFFIXES, PARQUET_SUFFIXES, parse_path_spec
from brenier.io.values import generate_column_names
from brenier.storage.paths import write_atomically

MAX_SHEET_ROW_COUNT, MAX_SHEET_COLUMN_COUNT = 1_048_575, 16_384
"""Excel's limits. The header takes one more row."""

_WRITER_MODULES = {
    **dict.fromkeys(PARQUET_SUFFIXES, "arrow_file"),
    ".xlsx": "excel",
    ".npy": "npy",
    ".npz": "npz",
    ".h5ad": "anndata_file",
}
"""Modules of `formats`, each with `write_chunks`. Any other suffix selects text."""

_UNSUPPORTED_SUFFIX_PATTERN = re.compile(
    r"\.(xls[mb]?|ods|feather|arrow|orc|zarr|h5|hdf5?|nc|mat|rds|rdata|dta|sav|brenier|"
    r"jsonl?|xml|html?|pkl|pickle|pt|safetensors|db|sqlite3?|gz|bz2|xz|zst|zip|png|jpe?g|svg|pdf)"
)
_TERMINAL_CONTROL_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def check_output_format(path: str | Path | None, row_count: int = 0, column_count: int = 0) -> None:
    """Raise if the format of `path` is not supported, or cannot hold a table of that size."""
    if path is None:
        return
    name, suffix = repr(str(path)), Path(path).suffix.lower()
    if _UNSUPPORTED_SUFFIX_PATTERN.fullmatch(suffix):
        raise BrenierError(
            f"Cannot write {name} as {suffix}; end its name in .csv, .tsv, .parquet, "
            ".xlsx, .npy, .npz or .h5ad."
        )
    if (spec := parse_path_spec(path)).part is not None and spec.suffix in MULTIPART_SUFFIXES:
        raise BrenierError(
            f"Cannot write {name}: an output is a whole file; remove the colon and what follows it."
        )
    is_too_large = row_count > MAX_SHEET_ROW_COUNT or column_count > MAX_SHEET_COLUMN_COUNT
    if suffix == ".xlsx" and is_too_large:
        raise BrenierError(
            f"Cannot write {name}: a sheet has at most {MAX_SHEET_ROW_COUNT:,} rows and "
            f"{MAX_SHEET_COLUMN_COUNT:,} columns; end the name in .csv or .parquet."
        )
    if suffix in (".xlsx", ".npz"):  # These are assembled in memory.
        check_element_count((row_count, max(1, column_count)), name)


def write_rows(rows: Rows, path: str | Path | None, origin: str | Path | None = None) -> None:
    """Write `rows` as the only chunk; see `write_chunks`."""
    write_chunks([rows], path, origin)


def write_chunks(
    chunks: Iterable[Rows], path: str | Path | None, origin: str | Path | None = None
) -> None:
    """Write one or more `chunks` with equal columns; without `path`, as CSV to standard output.

    Text, Parquet and .npy hold one chunk in memory at a time. Numbers read back exactly, and a
    frame's index is not written. An .h5ad output is an updated copy of `origin`, the input.
    """
    check_output_format(path)
    if path is None:
        return _write_standard_output(chunks)
    suffix, output_name = Path(path).suffix.lower(), repr(str(path))
    if suffix not in _WRITER_MODULES:
        # Append mode suits both a new temporary file and a stream that the shell has opened.
        with write_atomically(path) as temporary_path, temporary_path.open("ab") as file:
            return _write_text(chunks, file, "\t" if suffix == ".tsv" else ",")
    origins = [] if origin is None or suffix != ".h5ad" else [parse_path_spec(origin)]
    if suffix == ".h5ad" and not (origins and origins[0].suffix == suffix):
        raise BrenierError(
            f"Cannot write {output_name}: an .h5ad output is a copy of an .h5ad input, and there "
            "is none; end the name in .csv or .parquet."
        )
    writer = import_module(f"brenier.io.formats.{_WRITER_MODULES[suffix]}")
    convert = _normalize_names if suffix in (".npy", ".npz") else _convert_to_frame
    with write_atomically(path) as temporary_path:
        checked_chunks = map(convert, _check_sizes(chunks, path))
        writer.write_chunks(checked_chunks, temporary_path, output_name, *origins)


def _check_sizes(chunks: Iterable[Rows], path: str | Path) -> Iterator[Rows]:
    row_count = 0
    for rows in chunks:
        row_count += len(rows)
        check_output_format(path, row_count, *rows.shape[1:2])
        yield rows


def _write_standard_output(chunks: Iterable[Rows]) -> None:
    stream = sys.stdout.buffer
    try:
        sys.stdout.flush()
        _write_text(chunks, stream, ",")
        stream.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        with suppress(OSError):  # Closing discards the buffer, which would fail again at exit.
            stream.close()
        raise BrenierError(f"Cannot write to standard output: {error.strerror}.") from error


def _write_text(chunks: Iterable[Rows], file: BinaryIO, delimiter: str) -> None:
    """Write delimited UTF-8 text. On a terminal, control characters are shown as escapes."""
    from brenier.io.formats.text_output import encode_rows

    for content in encode_rows(map(_normalize_names, chunks), delimiter):
        if file.isatty():
            text = _TERMINAL_CONTROL_PATTERN.sub(lambda m: ascii(m[0])[1:-1], content.decode())
            content = text.encode()
        file.write(content)


def _normalize_names(rows: Any) -> Rows:
    """Return an array unchanged, and a frame with strings as column names."""
    if isinstance(rows, np.ndarray):
        return rows
    has_names = list(rows.columns) != list(range(rows.shape[1]))
    names = map(str, rows.columns) if has_names else generate_column_names(rows.shape[1])
    return rows.set_axis(list(names), axis=1)


def _convert_to_frame(rows: Rows) -> Rows:
    import pandas as pd

    return _normalize_names(pd.DataFrame(rows, copy=False))
