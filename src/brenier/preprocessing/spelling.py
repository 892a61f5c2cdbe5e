"""Decides which of a column's strings are spellings of one category."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from brenier.io.values import NUMBER_PATTERN, format_value
from brenier.preprocessing.quantiles import MIN_GROUP_SIZE

MIN_DISTINCT_CASE_RATIO = 0.15  # Two spellings this close in frequency show that case matters.
_GRADE = re.compile(r"\d+|(?<=[\W_])(?:\w|[ivx]+)[+-]?$")


def normalize_string(value: Any) -> str:
    """Return a value as text in one Unicode form, with single spaces. None is the empty string."""
    text = "" if value is None else format_value(value)
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def compute_loose_key(value: Any) -> str | float:
    """Return a key that also ignores letter case and the notation of numbers and Booleans."""
    text = unicodedata.normalize("NFKC", normalize_string(value)).casefold()
    if NUMBER_PATTERN.fullmatch(text):
        return float(text)
    return {"true": 1.0, "false": 0.0}.get(text, text)


def merge_spellings(counts: Counter[Any]) -> Counter[Any]:
    """Return the row count of each category, under its most frequent spelling."""
    variants: dict[str, Counter[Any]] = defaultdict(Counter)
    for value, count in counts.items():
        variants[normalize_string(value)][value] = count
    groups: dict[str, Counter[Any]] = defaultdict(Counter)
    for text, variant in variants.items():
        groups[text.casefold()][variant.most_common(1)[0][0]] = variant.total()
    is_case_sensitive = any(
        second >= max(MIN_GROUP_SIZE, MIN_DISTINCT_CASE_RATIO * first)
        for group in groups.values()
        if len(group) > 1
        for (_, first), (_, second) in [group.most_common(2)]
    )
    merged: Counter[Any] = Counter()
    for group in groups.values():
        dominant = group.most_common(1)[0][0]
        for value, count in group.items():
            merged[value if is_case_sensitive and count >= MIN_GROUP_SIZE else dominant] += count
    return merged


def correct_typo(value: Any, categories: Iterable[Any]) -> Any:
    """Return the one word among `categories` that `value` misspells, or None."""
    text = normalize_string(value).casefold()
    matches = [x for x in categories if isinstance(x, str) and _is_typo(text, x.casefold())]
    return matches[0] if len(matches) == 1 else None


def _is_typo(text: str, word: str) -> bool:
    """Return whether one insertion, deletion, substitution or transposition makes `word` `text`.

    A changed number or grade (`Stage II`), or the prefix of `atypical`, makes another word.
    """
    if len(word) <= 3 or abs(len(word) - len(text)) > 1 or text == f"a{word}" or word == f"a{text}":
        return False
    start = next((k for k, character in enumerate(text) if word[k : k + 1] != character), len(text))
    tail, expected = text[start:], word[start:]
    is_one_edit = expected in (tail[1:], tail[1::-1] + tail[2:]) or expected[1:] in (tail, tail[1:])
    return is_one_edit and _GRADE.findall(text) == _GRADE.findall(word)
