"""Reads tables as samples of one schema."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.io.values import ValueKind
from brenier.preprocessing.columns.base import Role
from brenier.preprocessing.inputs import InputTable, open_input
from brenier.preprocessing.sample import ReadOptions, Sample
from brenier.preprocessing.tables.inference import infer_schema
from brenier.preprocessing.tables.schema import TableSchema, is_quantity

MAX_INCOMPLETE_FRACTION = 0.05  # Dropping more rows than this would change the distribution.


class _WeightedTable(NamedTuple):
    table: InputTable
    weights: Any
    weight_indices: list[int]


def read_table_samples(options: ReadOptions, inputs: dict[str, tuple[Any, Any]]) -> list[Sample]:
    """Read each input. A later one has those conditions of the first that it has columns for."""
    first, *others = tables = [_open_weighted(role, *pair) for role, pair in inputs.items()]
    # A column that holds the weights of any input is data in none.
    weight_names = [t.table.names[j] for t in tables if t.table.has_names for j in t.weight_indices]
    weight_indices = {
        *first.weight_indices,
        *first.table.find_present_columns(set(weight_names)).values(),
    }
    schema, indices = infer_schema(first.table, options, weight_indices)
    has_selection = options.columns is not None or options.exclude is not None
    located = [indices, *(_locate(schema, indices, first, t, has_selection) for t in others)]
    samples = [_read_sample(schema, *pair) for pair in zip(tables, located, strict=True)]
    return _normalize_conditions(schema, samples)


def read_table_sample(schema: TableSchema, input_role: str, data: Any, weights: Any) -> Sample:
    """Read one input in `schema`: by name where both have names, and otherwise by index."""
    weighted = _open_weighted(input_role, data, weights)
    table, names = weighted.table, schema.conditions.names
    layout = [j for j in range(len(table.names)) if j not in weighted.weight_indices]
    if (schema.is_array or not table.has_names) and len(layout) == len(schema.names):
        conditions = {name: layout[schema.names.index(name)] for name in names}
    else:
        conditions = table.find_present_columns(names)
    values = schema.locate_values(table, [*weighted.weight_indices, *conditions.values()])
    indices = {k: j for k, j in conditions.items() if table.get_value_kind(j) != ValueKind.EMPTY}
    indices |= {c.name: j for c, j in zip(schema.value_columns, values, strict=True)}
    return _read_sample(schema, weighted, indices)


def _open_weighted(input_role: str, data: Any, weights: Any) -> _WeightedTable:
    table = open_input(data, input_role)
    if weights is None or np.ndim(weights):
        return _WeightedTable(table, table.align_weights(weights), [])
    indices = table.select_columns(weights, "weights")
    return _WeightedTable(table, table.read_numbers(indices), indices)


def _locate(
    schema: TableSchema,
    first_indices: dict[str, int],
    first: _WeightedTable,
    other: _WeightedTable,
    has_selection: bool,
) -> dict[str, int]:
    """Return the index in `other` of the value columns, and of the conditions that it has."""
    table, both_have_names = other.table, first.table.has_names and other.table.has_names
    if not both_have_names and (has_selection or schema.conditions.columns or first.weight_indices):
        first_layout, layout = (
            [j for j in range(len(t.table.names)) if j not in t.weight_indices]
            for t in (first, other)
        )
        if len(first_layout) == len(layout):
            return {name: layout[first_layout.index(j)] for name, j in first_indices.items()}
    conditions = table.find_present_columns(schema.conditions.names) if both_have_names else {}
    reserved = [*other.weight_indices, *conditions.values()]
    values = schema.locate_values(table, reserved, allow_extra=has_selection)
    if both_have_names and not has_selection:
        unused = sorted(set(range(len(table.names))) - {*values, *reserved})
        if extra := [table.names[j] for j in unused if is_quantity(table, j)]:
            log_warning(
                f"Left out of {table.input_name}, as {first.table.input_name} has no such numbers: "
                f"{format_name_list(extra)}."
            )
    # Controls often have no value of a condition such as the dose.
    conditions = {k: j for k, j in conditions.items() if table.get_value_kind(j) != ValueKind.EMPTY}
    return {c.name: j for c, j in zip(schema.value_columns, values, strict=True)} | conditions


def _read_sample(schema: TableSchema, weighted: _WeightedTable, indices: dict[str, int]) -> Sample:
    table = weighted.table
    values = schema.read_values(table, [indices[column.name] for column in schema.value_columns])
    table.check_for_totals(values)
    columns = [column for column in schema.conditions.columns if column.name in indices]
    condition_values = {column.name: column.read(table, indices[column.name]) for column in columns}
    sample = Sample(values, schema, condition_values).apply_weights(
        weighted.weights, table.input_name
    )
    numbers = {
        c.name: c.encode(sample.condition_values[c.name], table.input_name)
        for c in columns
        if c.role is Role.CONTINUOUS
    }
    if not np.isfinite(sample.values.sum(dtype=np.float64)):
        numbers = dict(zip(schema.value_names, sample.values.T, strict=True)) | numbers
    return _drop_incomplete_rows(sample, numbers, table.input_name)


def _drop_incomplete_rows(
    sample: Sample, numbers: dict[str, np.ndarray], input_name: str
) -> Sample:
    is_complete, columns_with_missing = np.ones(len(sample.values), bool), []
    for name, values in numbers.items():
        if not (is_finite := np.isfinite(values)).all():
            is_complete &= is_finite
            columns_with_missing.append(name)
    if not columns_with_missing:
        return sample
    row_count, complete_count = len(is_complete), int(is_complete.sum())
    message = (
        f"{row_count - complete_count:,} of {row_count:,} rows of {input_name} have missing or "
        f"infinite values, in column(s) {format_name_list(columns_with_missing)}"
    )
    if row_count - complete_count > MAX_INCOMPLETE_FRACTION * row_count:
        raise BrenierError(
            f"{message}. That is over {MAX_INCOMPLETE_FRACTION:.0%}; fill them in, remove the "
            "rows, or choose other columns (`exclude` in a fit)."
        )
    log_warning(f"{message}; using the other {complete_count:,}.")
    for name, values in sample.condition_values.items():
        if name not in numbers and (lost := set(values[~is_complete]) - set(values[is_complete])):
            log_warning(
                f"No complete row has {name!r} at {format_name_list(sorted(lost, key=str))}."
            )
    return sample.take(is_complete)


def _normalize_conditions(schema: TableSchema, samples: list[Sample]) -> list[Sample]:
    """Return the samples with a schema that covers all of them, in its spelling of each value."""
    columns = tuple(
        c.extend([s.condition_values[c.name] for s in samples if c.name in s.condition_values])
        for c in schema.conditions.columns
    )
    schema = replace(schema, conditions=replace(schema.conditions, columns=columns))

    def normalize(sample: Sample) -> Sample:
        sample = replace(sample, schema=schema)
        decoded = schema.conditions.decode(sample.encode_conditions())
        return replace(sample, condition_values={k: decoded[k] for k in sample.condition_values})

    return list(map(normalize, samples))
