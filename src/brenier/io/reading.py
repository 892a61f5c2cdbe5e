"""Opens any tabular input as an array or a `FrameTable`, whole or in chunks.

pandas is imported only for a data frame or a table file.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from brenier.errors import BrenierError
from brenier.io.arrays import convert_to_array
from brenier.io.path_spec import (
    MULTIPART_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    PathSpec,
    parse_path_spec,
)

if TYPE_CHECKING:
    from brenier.io.frame_table import FrameTable

_READER_MODULES = {
    **dict.fromkeys(WORKBOOK_SUFFIXES, "excel"),
    **dict.fromkeys((*PARQUET_SUFFIXES, ".feather", ".arrow"), "arrow_file"),
    **dict.fromkeys((".h5ad", ".zarr"), "anndata_file"),
    ".npy": "npy",
    ".npz": "npz",
}
"""Modules of `formats`, with `read_table(spec)` and, if they can stream, `read_chunks(spec)`."""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rows of an input, from row index `start_row`. `open_rows` accepts it."""

    table: np.ndarray | FrameTable
    input_name: str
    start_row: int


def open_rows(data: Any, input_role: str) -> tuple[np.ndarray | FrameTable, str]:
    """Return `data` as an array or a table, and its name in messages."""
    if isinstance(data, Chunk):
        return data.table, data.input_name
    if not isinstance(data, str | os.PathLike):
        return _convert_to_table(data, f"the {input_role}"), f"the {input_role}"
    spec = parse_path_spec(data)
    table = _convert_to_table(_import_reader(spec).read_table(spec), spec.input_name)
    if spec.filters:
        from brenier.io.row_filters import filter_rows

        (table,) = filter_rows([table], spec)
    return table, spec.input_name


def open_chunks(data: Any, input_role: str = "rows") -> Iterator[Chunk]:
    """Yield the rows of `data` in at least one chunk. Columns have equal types in all chunks.

    Only text, Parquet, Feather and .npy files are split. Until the last chunk has been consumed,
    a repeated warning is logged once.
    """
    spec = parse_path_spec(data) if isinstance(data, str | os.PathLike) else None
    if spec is None or not hasattr(reader := _import_reader(spec), "read_chunks"):
        yield Chunk(*open_rows(data, input_role), 0)
        return
    tables = reader.read_chunks(spec)
    if spec.filters:
        from brenier.io.row_filters import filter_rows

        tables = filter_rows(tables, spec)
    start_row = 0
    with _suppress_repeated_warnings():
        for table in tables:
            if isinstance(table, np.ndarray):
                yield Chunk(table, spec.input_name, start_row)
                start_row += len(table)
            else:
                yield Chunk(table, spec.input_name, int(next(iter(table.frame.index), 0)))


def _import_reader(spec: PathSpec) -> Any:
    if spec.part is not None and spec.suffix not in MULTIPART_SUFFIXES:
        raise BrenierError(
            f"{str(spec.path)!r} has a single table, so it has no part {spec.part!r}; "
            "remove the colon and what follows it."
        )
    return import_module(f"brenier.io.formats.{_READER_MODULES.get(spec.suffix, 'text')}")


def _convert_to_table(data: Any, input_name: str) -> np.ndarray | FrameTable:
    if _is_instance(data, "brenier.io.frame_table", "FrameTable"):
        return data
    if _is_instance(data, "polars", "DataFrame", "LazyFrame", "Series") or _is_instance(
        data, "pyarrow", "Table", "RecordBatch", "ChunkedArray"
    ):
        from brenier.io.formats.arrow_table import convert_native_frame

        return convert_native_frame(data, input_name)
    is_frame = _is_instance(data, "pandas", "DataFrame", "Series")
    if not is_frame and all(hasattr(data, name) for name in ("obs", "var_names", "X")):
        from brenier.io.formats.anndata_object import convert_anndata

        return convert_anndata(data, input_name)
    if not is_frame and (data := convert_to_array(data, input_name)).dtype.names is None:
        return data
    import pandas as pd

    from brenier.io.frame_table import FrameTable

    return FrameTable.from_frame(pd.DataFrame(data), input_name)


def _is_instance(data: Any, module_name: str, *class_names: str) -> bool:
    """`isinstance` without an import: an instance exists only if its module is loaded."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(data, tuple(getattr(module, n) for n in class_names))


@contextmanager
def _suppress_repeated_warnings() -> Iterator[None]:
    messages: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeated = record.getMessage() in messages
        messages.add(record.getMessage())
        return not is_repeated

    logger = logging.getLogger("brenier")
    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
