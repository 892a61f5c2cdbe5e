"""Settles the conditions of a table's fit: one-hot columns, and those that a source shares."""

from dataclasses import replace

import numpy as np

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.preprocessing.columns.base import Role
from brenier.preprocessing.columns.categorical import PLACEHOLDER, CategoricalColumn
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.one_hot import find_one_hot_groups
from brenier.preprocessing.sample import Sample
from brenier.preprocessing.spelling import normalize_string
from brenier.preprocessing.tables.inference import MAX_INFERRED_FEATURE_COUNT
from brenier.preprocessing.tables.schema import TableSchema

MAX_UNPAIRED_FRACTION = 0.2  # Of data rows whose numeric conditions no source row comes near.


def convert_one_hot_columns(sample: Sample) -> Sample:
    """Return the sample with one-hot groups of numbers as categories, if a number remains.

    As numbers they would be dequantized, and a sample could have two active columns in a group.
    """
    schema, values = sample.schema, sample.values
    if not isinstance(schema, TableSchema):
        return sample
    candidates = np.flatnonzero(np.isin(values[:256], (0, 1)).all(axis=0)).tolist()
    binary = [j for j in candidates if np.array_equal(np.unique(values[:, j]), (0, 1))]
    groups = find_one_hot_groups({k: values[:, j] == 1 for k, j in enumerate(binary)})
    indices = [binary[k] for group in groups for k in group.indices]
    if not 0 < len(indices) <= MAX_INFERRED_FEATURE_COUNT:
        return sample
    numbers = np.delete(values, indices, axis=1)
    if (numbers == numbers[0]).all():
        return sample
    moved = {schema.value_columns[j].name: values[:, j].astype(int).astype(object) for j in indices}
    log_warning(f"Taking the 0/1 columns {format_name_list(list(moved))} as a one-hot category.")
    columns = (*schema.conditions.columns, *(CategoricalColumn(name, (0, 1)) for name in moved))
    schema = replace(
        schema,
        value_columns=tuple(c for c in schema.value_columns if c.name not in moved),
        conditions=replace(schema.conditions, columns=columns),
    )
    return Sample(numbers, schema, sample.condition_values | moved, sample.weights)


def fit_conditions(samples: list[Sample]) -> list[Sample]:
    """Return the samples with the features of their conditions fitted to the first."""
    schema = samples[0].schema
    if isinstance(schema, TableSchema):
        schema = replace(schema, conditions=schema.conditions.fit(samples[0].condition_values))
    return [replace(sample, schema=schema) for sample in samples]


def share_conditions(data: Sample, source: Sample) -> list[Sample]:
    """Return both sides with every condition given, and the source with those that pair rows.

    A source row is paired with data under its own conditions. Where the source lacks a given
    column, or has one value of it as controls do, its rows serve every value.
    """
    schema, conditions = data.schema, data.schema.conditions
    if not isinstance(schema, TableSchema):
        return [data, source]
    kept, shared = list(conditions.columns), {}
    is_usable = np.ones(len(source.values), bool)
    for column in conditions.columns:
        name, data_values = column.name, data.condition_values[column.name]
        source_values = source.condition_values.get(name, data_values[:0])
        is_discrete = column.role is Role.DISCRETE
        needed, available = (
            {key for (key,) in _list_combinations([x])} if is_discrete else set()
            for x in (data_values, source_values)
        )
        if name not in conditions.given_names and needed != available:
            log_warning(
                f"Left out {name!r}, as only one of the source and the data has "
                f"{format_name_list(sorted(needed ^ available))} in it."
            )
            kept.remove(column)
        elif not (source_values != source_values[:1]).any():
            log_warning(
                f"The source does not vary in {name!r}; set it with `given` when you transport."
            )
        elif missing := sorted(needed - available):
            raise BrenierError(
                f"The source has no rows where {name!r} is {format_name_list(missing)}; remove "
                "those rows from the data, or that column from the source to use all its rows."
            )
        else:
            shared[name] = source_values
            if not is_discrete:
                _check_overlap(name, data_values, source_values)
            elif unused := sorted(available - needed):
                log_warning(f"Left out source rows where {name!r} is {format_name_list(unused)}.")
                is_usable &= ~np.isin(list(map(normalize_string, source_values)), unused)
    names = [c.name for c in kept if c.name in shared and c.role is Role.DISCRETE]
    while len(names) > 1 and (
        lacking := _list_combinations([data.condition_values[name] for name in names])
        - _list_combinations([shared[name] for name in names])
    ):
        message = (
            f"The source has no rows where {format_name_list(names)} are "
            f"{format_name_list(sorted(lacking), 3)}"
        )
        if (name := names.pop()) in conditions.given_names:
            raise BrenierError(
                f"{message}; remove them from the data, or a column from the source."
            )
        log_warning(f"{message}, so {name!r} is left out.")
        kept.remove(conditions.get_column(name))
        del shared[name]
    dropped = set(conditions.names) - {column.name for column in kept}
    schema = replace(
        schema,
        names=tuple(name for name in schema.names if name not in dropped),
        conditions=Conditions(tuple(kept), len(kept)),
    )
    source = replace(source, schema=schema, condition_values=shared)
    return [replace(data, schema=schema), source if is_usable.all() else source.take(is_usable)]


def _list_combinations(columns: list[np.ndarray]) -> set[tuple[str, ...]]:
    """Return the distinct rows of categories. Those with a placeholder need no counterpart."""
    rows = set(zip(*(column.tolist() for column in columns), strict=True))
    return {tuple(map(normalize_string, row)) for row in rows if PLACEHOLDER not in row}


def _check_overlap(name: str, data_values: np.ndarray, source_values: np.ndarray) -> None:
    low, high, margin = source_values.min(), source_values.max(), np.ptp(source_values) / 10
    fraction = np.mean((data_values < low - margin) | (data_values > high + margin))
    if fraction > MAX_UNPAIRED_FRACTION:
        raise BrenierError(
            f"{fraction:.0%} of the data has {name!r} outside the source's range, {low:g} to "
            f"{high:g}; remove those rows from the data, or that column from the source to use "
            "all its rows."
        )
