"""The syntax of values and column names, shared by reading, matching and writing."""

import re
from collections.abc import Sequence
from enum import StrEnum


class ValueKind(StrEnum):
    """What the parser finds in a column. Most of the present values decide."""

    NUMBER = "number"
    TEXT = "text"
    DATE = "date"
    CATEGORY = "category"  # A Boolean or categorical dtype.
    CODE = "code"  # Digits with leading zeros.
    EMPTY = "empty"
    INDEX = "index"  # Row labels that pandas or R stored.
    ANNOTATION = "annotation"  # An AnnData `obs` column, or one that a row filter made constant.


MISSING_VALUE_STRINGS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
"""Spellings of a missing number, in lower case."""

NUMBER_PATTERN = re.compile(
    r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.I
)

_DIGITS = r"(?:[0-9]{1,3}(?:[,.'’\s][0-9]{3})+|[0-9]+)?(?:[.,][0-9]*)?(?:e[-+]?[0-9]+)?"
FORMATTED_NUMBER_PATTERN = re.compile(
    rf"[-+−(]?(?:[$€£]\s?-?)?(?:(?=[.,]?[0-9]){_DIGITS}|inf|infinity)(?:\s?[%$€£])?[-)]?", re.I
)
"""A number, optionally with thousands separators, a decimal comma or a unit."""

ZERO_PADDED_PATTERN = re.compile(r"0[0-9]+")
"""Digits with a leading zero: a code, not a quantity."""

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY = (
    r"[0-9]{4}([-/.])[01]?[0-9]\1[0-3]?[0-9]|[0-9]{4}-[01][0-9]"
    r"|[0-3]?[0-9]([-/])[0-3]?[0-9]\2(?:[0-9]{2}){1,2}"
    r"|[0-3]?[0-9]\. ?[01]?[0-9]\. ?[0-9]{4}|[0-3][0-9]\.[01][0-9]\.[0-9]{2}"
    rf"|(?:[0-3]?[0-9]\.?[- ]?)?{_MONTH}[- ]?(?:[0-3]?[0-9],? )?(?:[0-9]{{2}}){{1,2}}"
)
_TIME = r"[0-2]?[0-9](?::[0-5][0-9]){1,2}(?:[.,][0-9]+)? ?(?:[ap]m|z|utc|[-+][0-9:]{2,5})?"
DATE_PATTERN = re.compile(rf"(?:{_DAY})(?:(?:t|,? ){_TIME})?|{_TIME}", re.I)
"""A date, a time of day or both, in ISO form or with the day or the month first."""

_FORMULA_PATTERN = re.compile(r"'*(?:\s*[-+=@].|[\t\r])", re.S)
"""The start of a string that a spreadsheet would evaluate, after any apostrophes."""


def escape_formula(value: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `value`, or if it looks escaped."""
    is_formula = _FORMULA_PATTERN.match(value) and not NUMBER_PATTERN.fullmatch(value.strip())
    return "'" + value if is_formula else value


def unescape_formula(value: str) -> str:
    """Invert `escape_formula`."""
    return value[1:] if value[:1] == "'" and escape_formula(value[1:]) == value else value


def is_missing(value: str) -> bool:
    """Return whether a stripped string denotes a missing number."""
    return value.lower() in MISSING_VALUE_STRINGS


def is_word(value: str) -> bool:
    """Return whether a stripped string is neither missing nor a number in any format."""
    return not is_missing(value) and not FORMATTED_NUMBER_PATTERN.fullmatch(value)


def format_value(value: object) -> str:
    """Return `value` as a stripped string; a whole number has no decimal point."""
    text = str(value).strip()
    return text if isinstance(value, str) else text.removesuffix(".0")


def generate_column_names(column_count: int) -> tuple[str, ...]:
    """Return the names of the columns of a table without a header."""
    return tuple(f"column_{index + 1}" for index in range(column_count))


def are_generated_names(names: Sequence[str]) -> bool:
    """Return whether all `names` have the form that `generate_column_names` gives."""
    return all(re.fullmatch(r"column_[0-9]+", name) for name in names)
