"""Infers the schema of a table from its columns and the user's selections."""

from collections.abc import Collection
from itertools import accumulate
from typing import cast

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.preprocessing.columns.base import Column, ConditionColumn, Role, Usage, infer_column
from brenier.preprocessing.columns.passthrough import PassthroughColumn
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.inputs import InputTable
from brenier.preprocessing.sample import ReadOptions
from brenier.preprocessing.tables.schema import TableSchema

MAX_INFERRED_FEATURE_COUNT = 256  # The categories of all inferred categorical columns together.


def infer_schema(
    table: InputTable, options: ReadOptions, weight_indices: Collection[int]
) -> tuple[TableSchema, dict[str, int]]:
    """Return the schema of `table`, and the index there of each of its `names`."""
    given, excluded, declared, selected = (
        []
        if (selection := getattr(options, name)) is None
        else table.select_columns(selection, name)
        for name in ("given", "exclude", "categories", "columns")
    )
    if conflicts := [table.names[j] for j in given + declared if j in excluded]:
        raise BrenierError(
            f"{format_name_list(conflicts)} is both excluded and asked for; name it only once."
        )
    default_usage = Usage.SELECTED if selected else Usage.AUTOMATIC
    omitted = {*excluded, *weight_indices}
    usages = {j: default_usage for j in selected or range(len(table.names)) if j not in omitted}
    usages |= dict.fromkeys(given, Usage.GIVEN) | dict.fromkeys(declared, Usage.DECLARED_CATEGORY)
    # Without names, later rows are matched by index, so the order must not change.
    order = selected if table.has_names else []
    indices = sorted(usages, key=lambda j: (order.index(j) if j in order else len(order), j))
    columns = {
        j: infer_column(
            table, j, usages[j], options.infers_categories or usages[j] != default_usage
        )
        for j in indices
    }
    columns |= _limit_categories(
        table, {j: c for j, c in columns.items() if usages[j] is Usage.AUTOMATIC}
    )

    def select_role(role: Role) -> list[int]:
        return [j for j in indices if columns[j].role is role and j not in given]

    values, drawn, passthrough = map(
        select_role, (Role.CONTINUOUS, Role.DISCRETE, Role.PASSTHROUGH)
    )
    if not values:
        raise BrenierError(
            f"No number is left to model in {table.input_name}; choose other columns."
            if selected
            else f"Found no numeric column to model in {table.input_name}; give a table with one "
            "row per sample and numbers separated by commas, semicolons, tabs or spaces."
        )
    inferred = [columns[j].name for j in drawn if usages[j] is Usage.AUTOMATIC]
    _report_choices(table.input_name, inferred, [columns[j] for j in passthrough])
    index_by_name = {table.names[j]: j for j in indices if columns[j].role is not Role.PASSTHROUGH}
    table.find_columns([table.names[j] for j in values + drawn])  # Rejects repeated names.
    conditions = tuple(cast(ConditionColumn, columns[j]) for j in given + drawn)
    schema = TableSchema(
        tuple(index_by_name),
        tuple(columns[j] for j in values),
        Conditions(conditions, len(given)),
        tuple(columns[j] for j in passthrough),
        table.is_array,
    )
    return schema, index_by_name


def _limit_categories(table: InputTable, columns: dict[int, Column]) -> dict[int, Column]:
    """Return passthrough columns in place of the largest categories past the limit on features."""
    sizes = {
        index: column.feature_count
        for index, column in columns.items()
        if isinstance(column, ConditionColumn) and column.role is Role.DISCRETE
    }
    order = sorted(sizes, key=sizes.__getitem__)
    return {
        index: PassthroughColumn(table.names[index], "too many categories")
        for index, total in zip(order, accumulate(map(sizes.__getitem__, order)), strict=True)
        if total > MAX_INFERRED_FEATURE_COUNT
    }


def _report_choices(input_name: str, category_names: list[str], passthrough: list[Column]) -> None:
    if category_names:
        log_warning(f"Taking {format_name_list(category_names)} of {input_name} as categories.")
    for reason in dict.fromkeys(column.describe() for column in passthrough):
        names = [column.name for column in passthrough if column.describe() == reason]
        subject = "the unnamed first column" if names == [""] else format_name_list(names)
        log_warning(f"Left out of {input_name} as {reason}: {subject}.")
