"""Detection of a spreadsheet's row of totals, which would otherwise be modelled as an outlier."""

import re
from typing import TYPE_CHECKING

import numpy as np

from brenier.errors import BrenierError

if TYPE_CHECKING:
    from brenier.io.frame_table import FrameTable

_TOTAL_LABEL_PATTERN = re.compile(r"((grand )?totals?|sum):?", re.I)
_FOOTER_ROW_COUNT = 4  # Means or a note may follow the totals.


def reject_total_rows(table: FrameTable, values: np.ndarray) -> None:
    """Raise if the first row or a footer row is a total. `values` are the modelled numbers."""
    row_count = len(values)
    if row_count <= 2:
        return
    for index in {0, *range(max(row_count - _FOOTER_ROW_COUNT, 0), row_count)}:
        other_rows = values[:index] if index else values[1:]
        if _has_total_label(table, index, values) or _is_sum(values[index], other_rows):
            is_last = index == row_count - 1
            location = "The last row" if is_last else f"Row {index + 1:,} of the {row_count:,}"
            raise BrenierError(
                f"{location} of {table.input_name} is a total of other rows; remove that row."
            )


def _has_total_label(table: FrameTable, row_index: int, values: np.ndarray) -> bool:
    """Return whether a file's row has a label such as `Total` that is unique in its column.

    Outside the first column, the row must also hold the maximum of a column of `values`.
    """
    row = table.frame.iloc[row_index] if table.source_text is not None and row_index else ()
    return any(
        isinstance(value, str)
        and _TOTAL_LABEL_PATTERN.fullmatch(value.strip())
        and (table.frame.iloc[:, index] == value).sum() == 1
        and (not index or (values[row_index] > np.fmax.reduce(values[:row_index], axis=0)).any())
        for index, value in enumerate(row)
    )


def _is_sum(row: np.ndarray, other_rows: np.ndarray) -> bool:
    """Return whether `row` has a column sum, and most of its values are sums or means."""
    is_outlier = np.abs(row) > 3 * np.fmax.reduce(np.abs(other_rows[:1000]), axis=0)
    if not is_outlier.any():
        return False
    sums, counts = np.nansum(other_rows, axis=0), np.isfinite(other_rows).sum(axis=0).clip(1)
    is_sum, is_mean = np.isclose(row, sums, 1e-3, 0), np.isclose(row, sums / counts, 0.02, 0)
    is_present = np.isfinite(row) & (row != 0)
    summary_count = (is_sum | is_mean)[is_present].sum()
    return bool((is_sum & is_outlier).any() and 2 * summary_count >= is_present.sum())
