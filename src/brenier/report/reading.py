"""Reads a report's inputs in the model's schema, with the model's categories."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.model import Model
from brenier.preprocessing.columns.base import Column
from brenier.preprocessing.inputs import open_input
from brenier.preprocessing.reading import detect_modality, read_sample_in_schema
from brenier.preprocessing.sample import Sample


def read_input(model: Model, input_role: str, data: Any, weights: Any = None) -> Sample:
    """Read the "data", "source" or "train" input. `weights` defaults to the fit's weight column.

    Only the source may lack conditions. Rows with a category that the model rejects are an error
    in the data, and are dropped from the other inputs.
    """
    weight_name = model.record.get("weights", {}).get(input_role)
    if weights is None and weight_name and detect_modality(data) == model.schema.modality:
        data = open_input(data, input_role)
        if data.find_present_columns([weight_name]):
            log_warning(f"Weighting {data.input_name} by {weight_name!r}, as the fit did.")
            weights = weight_name
    sample = read_sample_in_schema(model.schema, input_role, data, weights)
    missing = [name for name in model.conditions.names if name not in sample.condition_values]
    if missing and input_role != "source":
        raise BrenierError(
            f"`{input_role}` has no values of {format_name_list(missing)}, and the model is "
            "conditional on that; add the column."
        )
    condition_values, is_known = {}, np.ones(len(sample.values), bool)
    for name, values in sample.condition_values.items():
        column = model.conditions.get_column(name)
        try:
            codes = column.encode(values, f"the {input_role}")
        except BrenierError:
            if input_role == "data":
                raise
            codes = _encode_known_values(column, values)
        if input_role == "source" and np.isnan(codes).all():
            continue  # Controls often have one value that the data lacks.
        condition_values[name] = column.decode(codes)
        is_known &= np.isfinite(codes)
    sample = replace(sample, condition_values=condition_values)
    sample = sample if is_known.all() else sample.take(is_known)
    if len(sample.values) < 2:
        raise BrenierError(
            f"`{input_role}` has {len(sample.values)} usable row(s); 2 are required."
        )
    return sample


def _encode_known_values(column: Column, values: np.ndarray) -> np.ndarray:
    """Return the codes of `values`, with NaN for those that `column` rejects."""
    codes = dict.fromkeys(values, np.nan)
    for value in codes:
        with suppress(BrenierError):
            codes[value] = column.encode([value], "the rows")[0]
    return np.array([codes[value] for value in values])
