"""Reads the samples that a metric compares, and holds the rules that depend on their modality."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from brenier.errors import format_name_list, log_warning
from brenier.preprocessing.columns.base import Usage, infer_column
from brenier.preprocessing.columns.categorical import PLACEHOLDER, CategoricalColumn
from brenier.preprocessing.inputs import FrameInput, open_input
from brenier.preprocessing.reading import WeightedInputs, detect_modality, read_samples
from brenier.preprocessing.sample import ReadOptions, Sample


def read_compared_samples(options: ReadOptions, inputs: WeightedInputs) -> list[Sample]:
    """Read `inputs` in one schema. The second is the reference: it sets pixel range and categories.

    The first cannot set those, since a collapsed generator may give one gray level or one category.
    """
    reference = list(inputs.values())[1][0]
    return MODALITY_RULES[detect_modality(reference)].read_samples(options, inputs)


def _read_images(options: ReadOptions, inputs: WeightedInputs) -> list[Sample]:
    role = list(inputs)[1]
    reference, generated, *others = read_samples(options, {role: inputs[role]} | inputs)
    return [generated, reference, *others]


@dataclass(frozen=True, eq=False)
class _RecodedInput(FrameInput):
    """A table whose values are replaced by the categories of `columns`, by index, when read."""

    columns: Mapping[int, CategoricalColumn] = field(default_factory=dict)

    def read_objects(self, index: int) -> np.ndarray:
        values, column = super().read_objects(index), self.columns.get(index)
        return values if column is None else column.decode(column.encode(values, self.input_name))


def _read_tables(options: ReadOptions, inputs: WeightedInputs) -> list[Sample]:
    """Read tables. Categories are those that a fit of the reference would have."""
    if not options.infers_categories:
        return read_samples(options, inputs)
    generated_role, reference_role, *_ = inputs
    if detect_modality(inputs[generated_role][0]) != "table":
        return read_samples(options, inputs)  # It raises the error for mixed inputs.
    tables = {role: open_input(data, role) for role, (data, _) in inputs.items()}
    generated, reference = tables[generated_role], tables[reference_role]
    inferred = (infer_column(reference, j, Usage.AUTOMATIC) for j in range(len(reference.names)))
    columns = {c.name: _add_placeholder(c) for c in inferred if isinstance(c, CategoricalColumn)}
    indices = generated.find_present_columns(columns)
    if options.columns is not None:
        selected = generated.select_columns(options.columns, "columns")
        indices = {name: index for name, index in indices.items() if index in selected}
    elif missing := [name for name in columns if name not in indices]:
        log_warning(
            f"Left out of {reference.input_name}, as {generated.input_name} has no such column: "
            f"{format_name_list(missing)}."
        )
    for role, table in tables.items():
        if isinstance(table, FrameInput):
            by_index = {j: columns[name] for name, j in table.find_present_columns(indices).items()}
            tables[role] = _RecodedInput(table.table, table.input_name, table.is_series, by_index)
    categories = [generated.names[index] for index in indices.values()] or None
    options = replace(options, categories=categories, infers_categories=False)
    return read_samples(options, {role: (tables[role], inputs[role][1]) for role in inputs})


def _add_placeholder(column: CategoricalColumn) -> CategoricalColumn:
    """Return `column` with a category for the values that only another input has."""
    return replace(column, categories=tuple(dict.fromkeys([*column.categories, PLACEHOLDER])))


class ModalityRules(NamedTuple):
    """How to evaluate one `Schema.modality`. The first of `coordinates` is the default."""

    read_samples: Callable[[ReadOptions, WeightedInputs], list[Sample]]
    coordinates: tuple[str, ...]
    has_diversity_score: bool


MODALITY_RULES = {
    "table": ModalityRules(_read_tables, ("standardized", "raw"), has_diversity_score=False),
    "image": ModalityRules(_read_images, ("raw",), has_diversity_score=True),
}
