"""Finds groups of binary columns that together encode one category."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from brenier.storage.layout import register_layout

MIN_EXPECTED_OVERLAP = 10  # Rows that would have two active columns, were those independent.


@register_layout("one_hot_group", "start", "stop", "is_exhaustive")
@dataclass(frozen=True)
class OneHotGroup:
    """Adjacent columns of which at most one is active in a row; exactly one if `is_exhaustive`."""

    start: int
    stop: int
    is_exhaustive: bool

    @property
    def indices(self) -> range:
        return range(self.start, self.stop)


def find_one_hot_groups(columns: Mapping[int, np.ndarray]) -> tuple[OneHotGroup, ...]:
    """Return the runs of Boolean `columns`, by index, that exclude each other beyond chance.

    Of overlapping runs, the one that is active in most rows is selected.
    """
    counts = {index: float(column.sum()) for index, column in columns.items()}
    stops = {}
    for start, is_active in columns.items():
        stop = start + 1
        while stop in columns and not (is_active & columns[stop]).any():
            is_active, stop = is_active | columns[stop], stop + 1
        stops[start] = stop

    def count_active(run: range) -> float:
        return sum(counts[index] for index in run)

    def is_significant(run: range) -> bool:
        pair_count = (count_active(run) ** 2 - sum(counts[index] ** 2 for index in run)) / 2
        return pair_count >= MIN_EXPECTED_OVERLAP * len(columns[run.start])

    def select_groups(first: int, last: int) -> list[OneHotGroup]:
        runs = (range(start, min(stops[start], last)) for start in stops if first <= start < last)
        if (best := max(filter(is_significant, runs), key=count_active, default=None)) is None:
            return []
        group = OneHotGroup(best.start, best.stop, count_active(best) == len(columns[best.start]))
        return [*select_groups(first, best.start), group, *select_groups(best.stop, last)]

    return tuple(select_groups(0, max(columns, default=0) + 1))
