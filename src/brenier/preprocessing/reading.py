"""Reads the samples of a fit or a metric. This is where images and tables are told apart."""

from dataclasses import replace
from typing import Any

from brenier.errors import BrenierError
from brenier.io.images import is_image_input
from brenier.preprocessing.images.reading import read_image_sample, read_image_samples
from brenier.preprocessing.images.schema import ImageSchema
from brenier.preprocessing.inputs import ColumnSelection, InputTable
from brenier.preprocessing.sample import ReadOptions, Sample
from brenier.preprocessing.schema import Schema
from brenier.preprocessing.tables.reading import read_table_sample, read_table_samples
from brenier.preprocessing.tables.schema import TableSchema

type WeightedInputs = dict[str, tuple[Any, Any]]
"""Each input with its weights, by its role in messages."""


def read_samples(options: ReadOptions, inputs: WeightedInputs) -> list[Sample]:
    """Return the samples of `inputs`, all in the schema that the first one determines.

    Weights are None, a column's name or index, or one number per row.
    """
    modalities = {detect_modality(data): role for role, (data, _) in inputs.items()}
    if len(modalities) > 1:
        raise BrenierError(
            f"Found images in the {modalities['image']} but a table in the "
            f"{modalities['table']}; give one kind."
        )
    read = read_image_samples if "image" in modalities else read_table_samples
    samples = read(options, inputs)
    for role, sample in zip(inputs, samples, strict=True):
        if len(sample.values) < options.min_row_count:
            raise BrenierError(
                f"Found {len(sample.values)} row(s) in the {role}; "
                f"give at least {options.min_row_count}, one per sample."
            )
    return samples


def read_sample_in_schema(schema: Schema, input_role: str, data: Any, weights: Any) -> Sample:
    """Return `data` in a fitted `schema`, with the conditions that it has as they were read."""
    match schema, detect_modality(data):
        case ImageSchema(), "image":
            return read_image_sample(schema, input_role, data, weights)
        case TableSchema(), "table":
            return read_table_sample(schema, input_role, data, weights)
    raise BrenierError(
        f"This model was fitted on {schema.modality}s; give the {input_role} in that form."
    )


def detect_modality(data: Any) -> str:
    """Return the `Schema.modality` that `data` would be read in."""
    return "image" if not isinstance(data, InputTable) and is_image_input(data) else "table"


def read_numeric_sample(
    data: Any, input_role: str = "data", columns: ColumnSelection = None, min_row_count: int = 2
) -> Sample:
    """Return the complete rows of the numeric columns of one input."""
    options = ReadOptions(columns, min_row_count=min_row_count)
    (sample,) = read_samples(options, {input_role: (data, None)})
    return replace(sample, values=sample.values.astype(float, copy=False))
