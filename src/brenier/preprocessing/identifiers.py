"""Detects values that identify a person or a record, and integers that spell dates."""

import re
from collections.abc import Sequence

import numpy as np

from brenier.io.values import ValueKind
from brenier.preprocessing.inputs import InputTable

MAX_CODE_COUNT = 20  # More distinct codes than this are serial numbers, not categories.

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|(?<!\bto\W)(?<!_to_)date|(zip|post|postal)[\W_]?code"
    r"|(tele)?phone([\W_]?(no|number))?)|zip|index)|.*[a-z](Id|ID)|id_.*"
)
_SERIAL_NAME = re.compile(r"(?i:(event|evt|row|serial)[\W_]?(no|nr|num|number)?)")
_ACCOUNT_NAME = re.compile(r"(?i:account|acct|serial|customer|patient|member|policy|invoice)")
_NUMBERED_NAME = re.compile(r"(?i:.*(id|no\.?|nr\.?|num|number|#|key|code)|obs|entry|record)")
_PHONE_NAME = re.compile(r"phone|mobile|fax|contact|msisdn|ssn|^(tel|cell)\b", re.I)
_PHONE = (
    r"(?<![\w.])(\+\d[\d\s().-]{6,}\d|(\(\d{2,5}\)\s?|\d{2,5}[\s.-])\d{3,4}[\s.-]\d{4}"
    r"|0\d([\s.-]\d\d){4}|0[1-9]\d{8,9}|00[1-9]\d{9,12}|\d{3}-\d\d-\d{4})\b"
)
_CONTACT = re.compile(
    rf"[^@\s]@[^@\s]+\.[^\W\d]{{2}}|[0-9a-f]{{8}}(-?[0-9a-f]{{4}}){{3}}-?[0-9a-f]{{12}}|{_PHONE}",
    re.I,
)
_YEAR_RANGE = r"(19|20)\d\d\W(19|20)\d\d$"
_LOCAL_PHONE = re.compile(rf"(?!{_YEAR_RANGE})\(?\d{{2,5}}\)?[\s./-]?(?![\d\s-]*(00|99)$)\d{{3,8}}")
_SERIAL = re.compile(r"(\d[\s-]?){6}|[0-9a-f]{8}|(\d+\.){3}\d", re.I)  # Or hex, or IPv4.


def find_identifying_strings(name: str, strings: Sequence[str]) -> set[str]:
    """Return those of a column's distinct `strings` that identify someone, however frequent.

    Email addresses, full phone numbers and UUIDs always do. Shorter phone numbers and serial
    numbers resemble ranges and codes, so they count only if most of the strings are such.
    """
    identifying = {text for text in strings if _CONTACT.search(text[:500])}
    phones = {x for x in strings if _LOCAL_PHONE.fullmatch(x) and not x.isdigit() and len(x) > 7}
    if len(phones) > 0.8 * len(strings):
        identifying |= phones
    is_named = _IDENTIFIER_NAME.fullmatch(name)
    serials = {x for x in strings if _SERIAL.search(x) or (is_named and x.isdigit())}
    if len(serials) > max(MAX_CODE_COUNT, len(strings) / 2):
        identifying |= serials
    return identifying


def infer_integer_type(table: InputTable, index: int) -> str | None:
    """Return "identifier" or "date" for a numeric column whose integers are no quantity."""
    if not table.may_hold_identifiers(index) or table.get_value_kind(index) != ValueKind.NUMBER:
        return None
    name = table.names[index]
    if _IDENTIFIER_NAME.fullmatch(name) and not table.has_numeric_dtype(index):
        strings = filter(None, table.read_objects(index))
        return None if any("." in text or "," in text for text in strings) else "identifier"
    values = table.read_numbers([index])[:, 0]
    values = values[np.isfinite(values)]
    if not len(values) or not all((x == x.round()).all() for x in (values[:64], values)):
        return None
    is_phone = values.min() >= 1e8 and (  # The international form also parses as a number.
        _PHONE_NAME.search(name)
        or all(str(text).startswith("+") for text in filter(None, table.read_objects(index)))
    )
    if is_phone or _IDENTIFIER_NAME.fullmatch(name):
        return "identifier"
    if len(values) < MAX_CODE_COUNT:
        return None
    if _are_dates(values):
        return "date"
    would_repeat = len(values) ** 2 > 20 * np.ptp(values)  # Chance would give ten equal pairs.
    is_hinted = _SERIAL_NAME.fullmatch(name) or (would_repeat and _NUMBERED_NAME.fullmatch(name))
    is_key = is_hinted and len(np.unique(values)) == len(values)
    has_one_length = len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    may_be_serials = has_one_length or _ACCOUNT_NAME.search(name) or _NUMBERED_NAME.fullmatch(name)
    return "identifier" if is_key or (may_be_serials and _are_repeated_serials(values)) else None


def _are_dates(values: np.ndarray) -> bool:
    """Return whether the values are like 20240131 or 202401, over more than one month."""
    low, high = values.min(), values.max()
    has_days = bool(low > 1e7)
    if not 190001 <= low // 100**has_days <= high // 100**has_days < 210100:
        return False
    months, days = np.divmod(values, 100) if has_days else (values, np.ones(1))
    is_valid = np.isin(months % 100, range(1, 13)).all() and np.isin(days, range(1, 32)).all()
    return bool(is_valid and np.ptp(months) > 0)


def _are_repeated_serials(values: np.ndarray) -> bool:
    """Return whether integers of six digits or more repeat unlike a measurement.

    A measurement repeats only where it is rounded or dense, and less often in its tails.
    """
    low, high = values.min(), values.max()
    if low < 1e5 or high >= 2**63:
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= MAX_CODE_COUNT or np.mean(distinct % 5 == 0) > 0.5:
        return False
    if len(distinct) < (high - low) / 100:
        return bool(np.mean(counts > 1) > 0.25)
    tail_count = len(distinct) // 20
    tail_mean = np.append(counts[:tail_count], counts[-tail_count:]).mean()
    return bool(counts.mean() >= 2 and tail_mean >= 0.6 * counts.mean())
