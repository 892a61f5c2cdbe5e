"""NumPy's .npy files, memory-mapped without a copy."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from brenier.errors import BrenierError, format_name_list
from brenier.io.arrays import Rows, convert_to_array, read_npy
from brenier.io.limits import compute_chunk_size
from brenier.io.path_spec import PathSpec

if TYPE_CHECKING:
    from brenier.io.frame_table import FrameTable


def read_table(spec: PathSpec) -> np.ndarray:
    return read_npy(spec.path)


def read_chunks(spec: PathSpec) -> Iterator[np.ndarray | FrameTable]:
    array = read_table(spec)
    if array.ndim not in (1, 2):
        convert_to_array(array, spec.input_name)  # Raises, and names the full shape.
    if array.dtype.names is not None:
        import pandas as pd

        from brenier.io.frame_table import FrameTable

        yield FrameTable.from_frame(pd.DataFrame(array), spec.input_name)
        return
    chunk_size = compute_chunk_size(array[:1].size, array[:1].nbytes)
    for start in range(0, max(1, len(array)), chunk_size):
        # A separate mapping releases the pages of a chunk when the chunk is deleted.
        yield convert_to_array(read_table(spec)[start : start + chunk_size], spec.input_name)


def write_chunks(chunks: Iterable[Rows], path: Path, output_name: str) -> None:
    """NumPy pads the header for a growing row count, so it is rewritten in place."""
    row_count, dtype = 0, None
    with path.open("wb") as file:
        for rows in chunks:
            values = _convert_to_numbers(rows, output_name)
            values = values.astype(dtype or values.dtype, "C", "same_kind", copy=False)
            row_count, dtype = row_count + len(values), values.dtype
            header = np.lib.format.header_data_from_array_1_0(values)
            file.seek(0)
            np.lib.format.write_array_header_1_0(
                file, header | {"shape": (row_count, *values.shape[1:])}
            )
            file.seek(0, 2)
            values.tofile(file)


def _convert_to_numbers(rows: Rows, output_name: str) -> np.ndarray:
    if isinstance(rows, np.ndarray):
        return rows
    if names := [name for name, dtype in rows.dtypes.items() if dtype.kind not in "biuf"]:
        raise BrenierError(
            f"Cannot write {output_name}: .npy stores only numbers, and column(s) "
            f"{format_name_list(names)} are not numeric; end the name in .csv, .tsv or .parquet."
        )
    return rows.to_numpy(np.float64, na_value=np.nan)
