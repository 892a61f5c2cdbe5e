"""Parquet files and directories, and Feather files.

An index that pandas stored becomes leading columns that are not modelled.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from brenier.errors import BrenierError, format_name_list
from brenier.io.formats.arrow_table import convert_to_series, create_frame
from brenier.io.frame_table import FrameTable, assign_common_kinds
from brenier.io.limits import compute_chunk_size, translate_read_errors
from brenier.io.path_spec import PARQUET_SUFFIXES, PathSpec
from brenier.io.values import ValueKind, generate_column_names

_BUFFER_BYTE_COUNT = 2**16
_VARIABLE_WIDTH_BATCH_SIZE = 1024
"""Rows decoded at a time where metadata does not give their size, as for encoded strings."""


def read_table(spec: PathSpec) -> FrameTable:
    """Read column by column, so that Arrow's copy of the data is never held whole."""
    with _translate_errors(spec):
        if _is_parquet_file(spec):
            file = _open_parquet_file(spec.path)
            schema, read_columns = file.schema_arrow, file.read
        else:
            dataset = _open_dataset(spec)
            schema, read_columns = dataset.schema, dataset.to_table
        columns = [convert_to_series(read_columns([name]).column(name)) for name in schema.names]
        pa.default_memory_pool().release_unused()
        return _create_table(columns, schema, 0, spec.input_name)


def read_chunks(spec: PathSpec) -> Iterator[FrameTable]:
    return assign_common_kinds(lambda: _iterate_tables(spec))


def write_chunks(chunks: Iterable[pd.DataFrame], path: Path, output_name: str) -> None:
    """Write Parquet with one row group per chunk, in the types of the first chunk."""
    with ExitStack() as stack:
        writer = None
        for frame in chunks:
            if frame.columns.has_duplicates:
                names = format_name_list(frame.columns[frame.columns.duplicated()].tolist())
                raise BrenierError(
                    f"Cannot write {output_name}: the column name(s) {names} are repeated; "
                    "give each column its own name, or end the output's name in .csv."
                )
            table = pa.Table.from_pandas(frame, preserve_index=False)
            if writer is None:
                schema = pa.schema([(f.name, _widen_arrow_type(f.type)) for f in table.schema])
                # Dictionary encoding saves no space on floats, and doubles the time.
                encoded = [field.name for field in schema if not pa.types.is_floating(field.type)]
                file = stack.enter_context(path.open("wb"))
                writer = stack.enter_context(pq.ParquetWriter(file, schema, use_dictionary=encoded))
            writer.write_table(table.cast(writer.schema))


def _widen_arrow_type(data_type: Any) -> Any:
    """Return a type that also holds later chunks, with more categories or the first strings."""
    if pa.types.is_dictionary(data_type):
        return pa.dictionary(pa.int32(), _widen_arrow_type(data_type.value_type), data_type.ordered)
    return pa.large_string() if pa.types.is_null(data_type) else data_type


def _translate_errors(spec: PathSpec) -> AbstractContextManager[None]:
    name = "Parquet" if spec.suffix in PARQUET_SUFFIXES else "Feather (version 2)"
    expected_format = f"a complete {name} {'data set' if spec.path.is_dir() else 'file'}"
    return translate_read_errors(spec.path, expected_format, "save it again, or as CSV")


def _is_parquet_file(spec: PathSpec) -> bool:
    return spec.suffix in PARQUET_SUFFIXES and not spec.path.is_dir()


def _open_parquet_file(path: Path) -> Any:
    return pq.ParquetFile(pa.OSFile(str(path)), buffer_size=_BUFFER_BYTE_COUNT, pre_buffer=False)


def _open_dataset(spec: PathSpec) -> Any:
    """Open a Feather file, or the files of a directory with the union of their columns."""
    import pyarrow.dataset as ds

    if spec.suffix not in PARQUET_SUFFIXES:
        spec.path.stat()  # Arrow's error for a missing file has no errno.
        return ds.dataset(spec.path, format="ipc")
    options = ds.ParquetFragmentScanOptions(
        use_buffered_stream=True, buffer_size=_BUFFER_BYTE_COUNT, pre_buffer=False
    )
    file_format = ds.ParquetFileFormat(default_fragment_scan_options=options)
    dataset = ds.dataset(spec.path, format=file_format, partitioning="hive")
    schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
    # Keys in directory names are read as strings, which keeps the zeros of `site=007`.
    keys = pa.schema([(n, pa.string()) for n in dataset.schema.names if n not in schemas[0].names])
    schema = pa.unify_schemas([*schemas, keys], promote_options="permissive")
    return ds.dataset(spec.path, schema, file_format, partitioning=ds.HivePartitioning(keys))


def _iterate_tables(spec: PathSpec) -> Iterator[FrameTable]:
    """Yield at least one chunk. Small batches are joined until a chunk is full."""
    with _translate_errors(spec):
        is_file = _is_parquet_file(spec)
        source = _open_parquet_file(spec.path) if is_file else _open_dataset(spec)
        schema = source.schema_arrow if is_file else source.schema
        batch_size = compute_chunk_size(len(schema))
        if not all(map(pa.types.is_primitive, schema.types)):
            batch_size = min(batch_size, _VARIABLE_WIDTH_BATCH_SIZE)
        batches = (
            source.iter_batches(batch_size, use_threads=False)
            if is_file
            else _scan_dataset(source, batch_size)
        )
        start_row = 0
        while True:
            parts, row_count, byte_count = [], 0, 0
            for batch in filter(len, batches):
                parts.append(batch)
                row_count, byte_count = row_count + len(batch), byte_count + batch.nbytes
                if row_count >= compute_chunk_size(len(schema), byte_count / row_count):
                    break
            if start_row and not parts:
                return
            columns = map(convert_to_series, pa.Table.from_batches(parts, schema).columns)
            yield _create_table(list(columns), schema, start_row, spec.input_name)
            if not (start_row := start_row + row_count):
                return


def _scan_dataset(dataset: Any, batch_size: int) -> Iterator[Any]:
    for fragment in dataset.get_fragments():
        yield from fragment.to_batches(
            dataset.schema, batch_size=batch_size, batch_readahead=1, use_threads=False
        )


def _create_table(
    columns: list[pd.Series], schema: Any, start_row: int, input_name: str
) -> FrameTable:
    index_names, stored_names = (
        (schema.pandas_metadata or {}).get("index_columns", []),
        schema.names,
    )
    index_indices = [index for index, name in enumerate(stored_names) if name in index_names]
    data_indices = [index for index, name in enumerate(stored_names) if name not in index_names]
    data_names = [stored_names[index] for index in data_indices]
    # pandas numbers the columns of an array from 0.
    has_names = data_names != list(map(str, range(len(data_names))))
    names = [
        *(stored_names[index].replace("__index_level_0__", "") for index in index_indices),
        *(data_names if has_names else generate_column_names(len(data_names))),
    ]
    frame = create_frame([columns[index] for index in index_indices + data_indices], names)
    frame.index = pd.RangeIndex(start_row, start_row + len(frame))
    kinds = dict.fromkeys(range(len(index_indices)), ValueKind.INDEX)
    return FrameTable(frame, tuple(names), has_names, input_name, kinds, is_from_file=True)
