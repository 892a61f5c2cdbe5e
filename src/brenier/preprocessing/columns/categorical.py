"""Columns of categories."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.io.values import ValueKind
from brenier.preprocessing.columns.base import ConditionColumn, Role, Usage
from brenier.preprocessing.identifiers import find_identifying_strings
from brenier.preprocessing.inputs import InputTable
from brenier.preprocessing.quantiles import MIN_GROUP_SIZE
from brenier.preprocessing.spelling import (
    compute_loose_key,
    correct_typo,
    merge_spellings,
    normalize_string,
)
from brenier.storage.layout import register_layout

PLACEHOLDER = "(other)"
"""The category of the strings that are too rare, or too personal, to store."""

MAX_CATEGORY_COUNT = 1000
MAX_INFERRED_CATEGORY_COUNT = 100
MIN_FEATURE_ROW_COUNT = 5  # Numbers that depended on a category of fewer rows would reveal them.


@register_layout(
    "categorical_column", "name", "categories", "feature_indices", "is_declared", "corrects_typos"
)
@dataclass(frozen=True, eq=False)
class CategoricalColumn(ConditionColumn):
    """A value's code is the index of its category. None is a category if the data has blanks.

    Attributes:
        feature_indices: for each category, the one-hot feature that it sets: its own or, if it is
            rare, that of the most frequent category.
        is_declared: whether the user named the column in `categories`, which keeps every value.
        corrects_typos: whether an unknown value may be a misspelled category, as in the data.
    """

    role = Role.DISCRETE
    priority = 10
    categories: tuple[str | float | bool | None, ...]
    feature_indices: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    is_declared: bool = False
    corrects_typos: bool = False

    @classmethod
    def infer(cls, table: InputTable, index: int, usage: Usage) -> Self | None:
        kind, name = table.get_value_kind(index), table.names[index]
        is_annotation = kind in (ValueKind.DATE, ValueKind.ANNOTATION)
        if not (
            usage is Usage.DECLARED_CATEGORY
            or kind in (ValueKind.TEXT, ValueKind.CATEGORY, ValueKind.CODE)
            or (
                is_annotation
                and usage is not Usage.AUTOMATIC
                and not table.has_numeric_dtype(index)
            )
        ):
            return None
        counts = _count_values(table.read_objects(index))
        column = cls(name, (), is_declared=usage is Usage.DECLARED_CATEGORY)
        is_optional = usage is Usage.AUTOMATIC or (
            usage is Usage.SELECTED and kind == ValueKind.CODE
        )
        present_count = counts.total() - counts[None]
        if is_optional and len(counts) > max(MAX_CATEGORY_COUNT, present_count / 2):
            return None
        column, merged = column._merge_values(counts)
        words = Counter({k: n for k, n in merged.items() if k not in (None, PLACEHOLDER)})
        if is_optional:
            frequent_count = sum(n for n in words.values() if n >= MIN_FEATURE_ROW_COUNT)
            varies = len(words) + (None in merged) > 1 or merged[PLACEHOLDER] >= MIN_GROUP_SIZE
            is_small = len(words) <= MAX_INFERRED_CATEGORY_COUNT
            return column if varies and is_small and 2 * frequent_count > present_count else None
        if len(merged) > MAX_CATEGORY_COUNT:
            raise BrenierError(
                f"Column {name!r} of {table.input_name} has over {MAX_CATEGORY_COUNT:,} different "
                "values, the limit for a category; group them, or leave the column out."
            )
        if not column.is_declared and 2 * words.total() < present_count:
            raise BrenierError(
                f"Column {name!r} of {table.input_name} holds identifiers or values that hardly "
                "repeat, which a model would disclose; name it in `categories` to store and sample "
                "them, or leave it out."
            )
        return column

    def read(self, table: InputTable, index: int) -> np.ndarray:
        return table.read_objects(index)

    def encode(self, values: Any, input_name: str, is_strict: bool = False) -> np.ndarray:
        import pandas as pd

        indices, distinct = pd.factorize(np.asarray(values, object))
        codes = [self._find_code(value, is_strict) for value in distinct]
        if unknown := [value for value, code in zip(distinct, codes, strict=True) if code is None]:
            if is_strict or self.is_declared or PLACEHOLDER not in self.categories:
                raise BrenierError(
                    f"{self.name!r} in {input_name} has the value(s) {format_name_list(unknown)}, "
                    f"which the model never saw; it knows {format_name_list(self.categories)}. "
                    "Correct or remove those rows, or set the value with `given`."
                )
            log_warning(f"Rare or unknown values of {self.name!r} count as {PLACEHOLDER!r}.")
            codes = [self._codes[PLACEHOLDER] if code is None else code for code in codes]
        return np.array([*codes, self._codes.get("", np.nan)], np.float64)[indices]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return np.array([*self.categories, None], object)[_convert_to_indices(codes)]

    def describe(self) -> str:
        return f"category: {format_name_list(self.categories)}"

    def format_samples(self, codes: np.ndarray) -> Any:
        """Return numeric categories in a categorical dtype, so that they are no quantity."""
        import pandas as pd

        if any(isinstance(category, str | bool) for category in self.categories):
            return self.decode(codes)
        return pd.Categorical(self.decode(codes), [c for c in self.categories if c is not None])

    def extend(self, samples: list[np.ndarray]) -> Self:
        return self._merge_values(sum(map(_count_values, samples), Counter()))[0]

    @property
    def feature_count(self) -> int:
        return len(self.categories)

    def fit_features(self, values: np.ndarray) -> Self:
        """Keep the categories that `values` has, and the placeholder."""
        codes = self.encode(values, "the data")
        counts = np.bincount(codes.astype(int), minlength=len(self.categories))
        is_kept = (counts > 0) | [category == PLACEHOLDER for category in self.categories]
        categories = tuple(c for c, keep in zip(self.categories, is_kept, strict=True) if keep)
        counts = counts[is_kept]
        indices = np.where(counts < MIN_FEATURE_ROW_COUNT, counts.argmax(), np.arange(len(counts)))
        if rare := [c for k, c in enumerate(categories) if indices[k] != k and c != PLACEHOLDER]:
            log_warning(
                f"Fewer than {MIN_FEATURE_ROW_COUNT} rows have {self.name!r} at "
                f"{format_name_list(rare)}, so the numbers there are modelled as for "
                f"{categories[counts.argmax()]!r}."
            )
        return replace(self, categories=categories, feature_indices=indices)

    def compute_features(self, codes: np.ndarray) -> np.ndarray:
        indices = np.append(self.feature_indices, -1)[_convert_to_indices(codes)]
        return (indices[:, None] == np.arange(self.feature_count)).astype(np.float64)

    def get_typical_codes(self) -> np.ndarray:
        return np.arange(len(self.categories))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {normalize_string(category): k for k, category in enumerate(self.categories)}

    @cached_property
    def _loose_codes(self) -> dict[str | float, int]:
        return {compute_loose_key(category): k for k, category in enumerate(self.categories)}

    def _find_code(self, value: Any, is_strict: bool) -> int | None:
        code = self._codes.get(normalize_string(value))
        code = self._loose_codes.get(compute_loose_key(value)) if code is None else code
        if code is not None or is_strict or not self.corrects_typos:
            return code
        if (category := correct_typo(value, self.categories)) is None:
            return None
        log_warning(f"Rare values of {self.name!r} that resemble a category count as misspellings.")
        return self.categories.index(category)

    def _merge_values(self, counts: Counter[Any]) -> tuple[Self, Counter[Any]]:
        """Return the column whose categories cover `counts`, and the row count of each."""
        if self.is_declared:
            merged = Counter({normalize_string(value): value for value in counts}.values())
            return replace(self, categories=_sort_categories(merged)), merged
        merged = merge_spellings(counts)
        strings = [value for value in merged if isinstance(value, str)]
        texts = {normalize_string(x): x for x in merged if x is not None}
        texts = {text: x for text, x in texts.items() if isinstance(x, str) or text.isdigit()}
        identifying = {texts[text] for text in find_identifying_strings(self.name, list(texts))}
        rare = {text for text in strings if merged[text] < MIN_GROUP_SIZE} - identifying
        kept = Counter({k: n for k, n in merged.items() if k not in rare and k not in identifying})
        words, corrects_typos = list(kept), False
        for text in rare | identifying:
            is_candidate = text in rare and max(len(rare), len(words)) <= MAX_CATEGORY_COUNT
            category = correct_typo(text, words) if is_candidate else None
            kept[category or PLACEHOLDER] += merged[text]
            corrects_typos |= category is not None
        return replace(self, categories=_sort_categories(kept), corrects_typos=corrects_typos), kept


def _count_values(values: np.ndarray) -> Counter[Any]:
    """Return the count of each distinct value, as a JSON scalar."""
    counts: Counter[Any] = Counter()
    for value, count in Counter(values.tolist()).items():
        value = value.item() if isinstance(value, np.generic) else value
        value = value if isinstance(value, int | float | None) else str(value).strip() or None
        counts[value] += count
    return counts


def _sort_categories(counts: Counter[Any]) -> tuple[Any, ...]:
    return tuple(sorted(counts, key=normalize_string))


def _convert_to_indices(codes: np.ndarray) -> np.ndarray:
    return np.nan_to_num(codes, nan=-1).astype(int)
