"""The rows that are compared with the data: the model's, and those of the Gaussian baseline."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from brenier.distances.gaussian import apply_gaussian_map, sample_fitted_gaussian
from brenier.distances.geometry import compute_cost_matrix
from brenier.errors import BrenierError
from brenier.model import Model
from brenier.preprocessing.columns.base import Role
from brenier.preprocessing.columns.categorical import PLACEHOLDER
from brenier.preprocessing.conditions import fit_shift_coefficients
from brenier.preprocessing.quantiles import MIN_GROUP_SIZE
from brenier.preprocessing.sample import Sample

MAX_QUANTIZATION_ROW_COUNT = 100_000


def sample_model(
    model: Model, context_rows: Sample, count: int, rng: np.random.Generator
) -> Sample:
    """Sample `count` rows, under the given conditions of `context_rows` in cyclic order."""
    given = {
        name: np.resize(context_rows.condition_values[name], count)
        for name in model.conditions.given_names
    }
    aligned = model.schema.align(model.sample(count, int(rng.integers(2**31)), given or None))
    return Sample(aligned.values, model.schema, model.conditions.decode(aligned.codes))


def transport_sample(model: Model, source: Sample) -> Sample:
    """Apply the map to source rows or noise, under their conditions."""
    context = _compute_context(source)
    if not model.coordinates.source.is_within_bounds(source.values, context).all():
        raise BrenierError("The source has rows outside the bounds of the fit; remove them.")
    return replace(source, values=model.transport_map.transport_rows(source.values, context))


def quantize_like_data(sample: Sample, data: Sample, column_count: int) -> Sample:
    """In the first `column_count` columns, set each value to the data's nearest if that recurs.

    A map does not round, and a classifier would separate 2.03 from a count immediately.
    """
    values = sample.values.copy()
    data_values = data.values[:: len(data.values) // MAX_QUANTIZATION_ROW_COUNT + 1]
    for index, column in enumerate(values.T[:column_count]):
        distinct, counts = np.unique(data_values[:, index].astype(np.float64), return_counts=True)
        if len(distinct) > 1:
            padded = np.pad(distinct, 1, "reflect", reflect_type="odd")
            bins = np.searchsorted(np.convolve(padded, [0.5, 0.5], "valid"), column)
            is_recurring = np.pad(counts >= MIN_GROUP_SIZE, 1)[bins]
            column[is_recurring] = distinct[bins[is_recurring] - 1]
    return replace(sample, values=values)


def pair_source_rows(source: Sample, reference: Sample) -> Sample:
    """Return a row of the shuffled `source` for each row of `reference`, with matching conditions.

    Rows repeat only where the source has too few under those conditions.
    """
    conditions = reference.schema.conditions
    shared = [
        conditions.get_column(name)
        for name, values in source.condition_values.items()
        if (values != values[:1]).any()
    ]
    category_names = [column.name for column in shared if column.role is Role.DISCRETE]
    numerical_columns = [column for column in shared if column.role is not Role.DISCRETE]

    def group_by_categories(sample: Sample) -> dict[tuple[Any, ...], list[int]]:
        groups = defaultdict(list)
        for index in range(len(sample.values)):
            groups[tuple(sample.condition_values[x][index] for x in category_names)].append(index)
        return groups

    def compute_features(sample: Sample, indices: np.ndarray | list[int]) -> np.ndarray:
        values = sample.condition_values
        return np.hstack([c.compute_features(values[c.name][indices]) for c in numerical_columns])

    source_groups, paired = group_by_categories(source), np.zeros(len(reference.values), int)
    for key, indices in group_by_categories(reference).items():
        if key not in source_groups and PLACEHOLDER not in key:
            raise BrenierError(
                f"The source has no rows where {dict(zip(category_names, key, strict=True))}; "
                "remove those rows from the data, or those columns from the source to use all its "
                "rows."
            )
        group = source_groups.get(key, range(len(source.values)))
        candidates = np.resize(group, np.clip(len(group), len(indices), 2 * len(indices)))
        if numerical_columns:
            features = compute_features(reference, indices), compute_features(source, candidates)
            candidates = candidates[linear_sum_assignment(compute_cost_matrix(*features, 2))[1]]
        paired[indices] = candidates[: len(indices)]
    return replace(reference, values=source.values[paired].astype(np.float64))


def generate_baseline(
    model: Model, data: Sample, context_rows: Sample, rng: np.random.Generator
) -> Sample:
    """Return rows of the Gaussian of `data`, whose mean is linear in the conditions.

    They have the conditions of `context_rows`. If the model has a source, they are the images of
    `context_rows` under the linear map.
    """

    def fit_coefficients(sample: Sample) -> np.ndarray:
        context = _compute_context(sample)
        return fit_shift_coefficients(context, sample.values, None, model.conditions)

    coefficients, context = fit_coefficients(data), _compute_context(context_rows)
    residuals = data.values - _compute_context(data) @ coefficients
    if model.noise is not None:
        rows = sample_fitted_gaussian(residuals, len(context), rng)
    else:
        scale = model.coordinates.data.affine.scale
        source_residuals = context_rows.values - context @ fit_coefficients(context_rows)
        rows = scale * apply_gaussian_map(source_residuals / scale, residuals / scale)
    return replace(context_rows, values=rows + context @ coefficients)


def _compute_context(sample: Sample) -> np.ndarray:
    return sample.schema.conditions.compute_context(sample.encode_conditions())
