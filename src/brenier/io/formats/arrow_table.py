"""Conversion of Arrow columns to pandas, and of Polars and PyArrow tables through Narwhals."""

from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import types

from brenier.errors import BrenierError
from brenier.io.frame_table import FrameTable

_LOSSLESS_TYPE_TESTS = (
    types.is_floating,
    types.is_string,
    types.is_large_string,
    types.is_string_view,
    types.is_dictionary,
    types.is_timestamp,
    types.is_duration,
)


def convert_to_series(column: Any) -> pd.Series:
    """Return `column` in pandas' default dtype, or in an Arrow dtype where that would be lossy."""
    is_integral = types.is_integer(column.type) or types.is_boolean(column.type)
    if (is_integral and not column.null_count) or any(t(column.type) for t in _LOSSLESS_TYPE_TESTS):
        return column.to_pandas()
    return column.to_pandas(types_mapper=pd.ArrowDtype)


def create_frame(columns: list[pd.Series], names: list[Any]) -> pd.DataFrame:
    """Return `columns` as a frame, without a copy. `names` may repeat."""
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(names, axis=1)


def convert_native_frame(data: Any, input_name: str) -> FrameTable:
    """Return a Polars or PyArrow table or column as a table whose results convert back."""
    import narwhals as nw

    if isinstance(data, pa.RecordBatch):
        data = pa.Table.from_batches([data])
    try:
        original = nw.from_native(data, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise BrenierError(
            f"A column name is repeated in {input_name}; give each column its own name."
        ) from error
    original = original.to_frame() if isinstance(original, nw.Series) else original
    original = original.collect() if isinstance(original, nw.LazyFrame) else original
    arrow_table = original.to_arrow()
    # A series without a name is an unnamed column, not an index.
    names = [0] if original.columns == [""] else original.columns
    frame = create_frame(list(map(convert_to_series, arrow_table.columns)), names)

    def convert_result(result: pd.DataFrame | pd.Series) -> Any:
        result_frame = pd.DataFrame(result).rename(columns=str)
        result_table = pa.Table.from_pandas(result_frame, preserve_index=False)
        converted = nw.from_arrow(
            result_table.replace_schema_metadata(), backend=original.implementation
        )
        if isinstance(result, pd.Series):
            return converted[:, 0].to_native()
        # Unchanged columns are taken from the input, which keeps their exact types.
        unchanged = [original[n] for n in frame if n != 0 and frame[n].equals(result.get(n))]
        return converted.with_columns(*unchanged).to_native()

    return replace(FrameTable.from_frame(frame, input_name), output_converter=convert_result)
