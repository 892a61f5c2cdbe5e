"""Row selection by a trailing `[column=value]` or `[column!=value]` in a path."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.io.frame_table import FrameTable
from brenier.io.number_format import normalize_numbers
from brenier.io.path_spec import PathSpec
from brenier.io.values import NUMBER_PATTERN, ZERO_PADDED_PATTERN, ValueKind

_MAX_EXAMPLE_COUNT = 12


def filter_rows(chunks: Iterable[np.ndarray | FrameTable], spec: PathSpec) -> Iterator[FrameTable]:
    """Yield the matching rows of each chunk that has any. Rows keep their index in the file.

    A column that is compared by `=` becomes an annotation.
    """
    examples: dict[str, dict[str, None]] = {row_filter.name: {} for row_filter in spec.filters}
    has_rows, absent_values = False, {row_filter.value for row_filter in spec.filters}
    for table in chunks:
        if isinstance(table, np.ndarray):
            raise BrenierError(
                f"{str(spec.path)!r} is an array, which has no column {spec.filters[0].name!r}; "
                "remove the brackets, or save only the required rows."
            )
        is_selected, kinds = np.ones(len(table.frame), bool), dict(table.kinds)
        for row_filter in spec.filters:
            (index,) = table.find_columns([row_filter.name])
            codes, values = pd.factorize(table.read_strings(index))
            is_match = np.append(
                _match_values(table, values, row_filter.value), not row_filter.value
            )
            if is_match[codes].any():
                absent_values.discard(row_filter.value)
            if row_filter.is_equality:
                is_selected &= is_match[codes]
                kinds[index] = ValueKind.ANNOTATION
            else:
                is_selected &= ~is_match[codes] & (codes >= 0)
            if len(examples[row_filter.name]) < _MAX_EXAMPLE_COUNT:
                examples[row_filter.name].update(dict.fromkeys(values[:_MAX_EXAMPLE_COUNT]))
        if is_selected.any():
            has_rows = True
            frame = table.frame if is_selected.all() else table.frame[is_selected]
            yield replace(table, frame=frame, kinds=kinds)
    if not has_rows:
        contents = " and ".join(
            f"{name!r} has values such as {format_name_list(list(values))}"
            if values
            else f"{name!r} is empty"
            for name, values in examples.items()
        )
        raise BrenierError(f"No row matches {spec.input_name}; column {contents}.")
    if absent_values:
        log_warning(
            f"No row of {spec.input_name} has {format_name_list(sorted(absent_values))}, "
            "so none is left out for it."
        )


def _match_values(table: FrameTable, values: np.ndarray, expected: str) -> np.ndarray:
    """Compare `values` with `expected`: as strings, and as numbers unless it has leading zeros."""
    is_match = values == expected
    decimal_mark = table.source_text.number_format.decimal_mark if table.source_text else "."
    number = expected.replace(decimal_mark, ".")
    if NUMBER_PATTERN.fullmatch(number) and not ZERO_PADDED_PATTERN.fullmatch(number):
        numbers = normalize_numbers(pd.Series(values, dtype="str"), decimal_mark).dropna()
        # Decimals keep integers above 2**53 distinct.
        candidates = numbers[numbers.to_numpy(object).astype(float) == float(number)]
        is_match[candidates.index] |= [
            Decimal(value) == Decimal(number) for value in candidates
        ] or False
    return is_match
