"""Numbers with decimal commas, thousands separators, a currency or a percent sign."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from brenier.io.values import MISSING_VALUE_STRINGS, NUMBER_PATTERN

_SPACING_SEPARATORS = "'’ \u00a0\u202f"
_MISSING_PATTERN = rf"^\s*(?:{'|'.join(map(re.escape, MISSING_VALUE_STRINGS))})\s*$"
_NUMBER_PATTERN = r"^[-+−($€£\pZ]*[.,]?\d[\d.,'’\pZ]*(?:e[-+]?\d+)?[-%$€£)\pZ]*$"
_AMBIGUOUS_PATTERN = r"^[-+−(€\pZ]*[1-9]\d{0,2}[.,]\d{3}[-%€)\pZ]*$"
"""One mark before exactly three digits, which may separate decimals or thousands."""
_DECIMAL_MARK_PATTERNS = {
    ".": r"^[^.]*\.[^.,]*$|^\D*\d{1,3}(,\d{3}){2,}\D*$|[$£].*,\d{3}\D*$",
    ",": r"^[^,$£]*,[^.,]*$|^\D*\d{1,3}(\.\d{3}){2,}\D*$|[$£].*,\d{1,2}\D*$",
}
"""For each decimal mark, the numbers that prove it unless they are ambiguous."""


@dataclass(frozen=True)
class NumberFormat:
    """A table's decimal mark, and an example from each column in which it is ambiguous."""

    decimal_mark: str = "."
    ambiguous_values: Mapping[int, str] = field(default_factory=dict)


def infer_number_format(
    chunks: Iterable[Sequence[pa.Array]], default_mark: str = ".", is_point_trusted: bool = False
) -> NumberFormat:
    """Consume `chunks`, each a list of string columns, until a number proves the decimal mark.

    Without a proof, a value such as `2.626` is ambiguous if its mark is not `default_mark`, or
    if its column also has a euro sign or an integer such as `950`. If columns prove different
    marks, it is ambiguous unless its own column has a proof. With `is_point_trusted`, only
    commas and euro signs are ambiguous in a table that has decimal points.
    """
    examples: dict[int, str] = {}
    suspect_columns: set[int] = set()
    proofs: dict[str, set[int]] = {".": set(), ",": set()}
    for columns in chunks:
        values = pa.chunked_array(columns, pa.large_string())
        shape = (len(columns), len(columns[0]))
        is_ambiguous = _match_values(values, _AMBIGUOUS_PATTERN, np.ones(shape, bool))
        is_other = ~is_ambiguous & ~_match_values(values, _MISSING_PATTERN, ~is_ambiguous)
        is_other &= values.is_valid().to_numpy().reshape(shape)
        is_number = _match_values(values, _NUMBER_PATTERN, is_other)
        is_numeric = (is_ambiguous | is_number).sum(axis=1) >= (is_other & ~is_number).sum(axis=1)
        is_number &= is_numeric[:, None]
        for index in np.flatnonzero(is_numeric & is_ambiguous.any(axis=1)).tolist():
            examples.setdefault(index, columns[index][is_ambiguous[index].argmax()].as_py().strip())
        is_short_integer = _match_values(values, r"^\D*[1-9]\d{0,2}\D*$", is_number)
        suspect_columns.update(np.flatnonzero(is_short_integer.any(axis=1)))
        # A column with a value such as 01.02 holds dates or codes, which prove nothing.
        is_number &= ~_match_values(values, r"^0\d", is_number).any(axis=1, keepdims=True)
        for mark, pattern in _DECIMAL_MARK_PATTERNS.items():
            proofs[mark].update(
                np.flatnonzero(_match_values(values, pattern, is_number).any(axis=1))
            )
        if any(proofs.values()):
            break
    mark = max(proofs, key=lambda mark: (len(proofs[mark]), mark == default_mark))
    has_conflict = all(proofs.values())
    if proofs[mark] and not has_conflict:
        return NumberFormat(mark)
    ambiguous_values = {
        index: value
        for index, value in examples.items()
        if index not in proofs[mark]
        and (has_conflict or mark not in value or index in suspect_columns or "€" in value)
        and not (is_point_trusted and mark == "." and not {",", "€"} & set(value))
    }
    return NumberFormat(mark, ambiguous_values)


def _match_values(values: pa.ChunkedArray, pattern: str, mask: np.ndarray) -> np.ndarray:
    """Return where `mask`, of shape (columns, rows), is true and the value matches `pattern`."""
    matches = pc.match_substring_regex(values.filter(mask.ravel()), pattern, ignore_case=True)
    result = np.zeros_like(mask)
    result[mask] = matches.fill_null(False).to_numpy()
    return result


def normalize_numbers(values: pd.Series, decimal_mark: str) -> pd.Series:
    """Rewrite stripped strings in Python's float syntax. Invalid ones become missing.

    A value is invalid if it is no number, or if its unit is not the most frequent one.
    """
    values = values.str.replace("−", "-")
    plain = values if decimal_mark == "." else values.str.replace(".", "'").str.replace(",", ".")
    is_plain = plain.str.fullmatch(NUMBER_PATTERN.pattern, case=False)
    if is_plain.all():
        return plain
    separators = ".,".replace(decimal_mark, "") + _SPACING_SEPARATORS
    values = values.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # As in accounting.
    parts = values.str.extract(
        r"^(?P<sign>[-+]?)(?P<prefix>[$€£]?)\s?(?P<inner_sign>-?)"
        rf"(?P<integer>[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+|[0-9]+)"
        rf"(?:[{decimal_mark}](?P<fraction>[0-9]+))?\s?(?P<suffix>[%$€£]?)$"
    )
    units = (parts["prefix"] + parts["suffix"]).mask(is_plain, "")
    unit = units.mode().iloc[0] if units.notna().any() else ""
    signs = parts["sign"] + parts["inner_sign"]
    digits = parts["integer"].str.replace("[^0-9]", "", regex=True)
    numbers = signs + digits + "." + parts["fraction"].fillna("") + ("e-2" if unit == "%" else "")
    numbers = numbers.where(signs.str.len() < 2).mask(is_plain, plain)
    return numbers.where((units == unit) & (len(unit) < 2))
