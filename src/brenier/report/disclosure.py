"""Finds the values of individual training rows that a model stores or generates.

A value is rare if fewer than `MIN_GROUP_SIZE` training rows have it. Each rare value is tested
separately, so a copy is found however small a fraction of the generated rows it is.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, poisson

from brenier.preprocessing.columns.categorical import PLACEHOLDER, CategoricalColumn
from brenier.preprocessing.identifiers import find_identifying_strings
from brenier.preprocessing.quantiles import MIN_GROUP_SIZE
from brenier.preprocessing.sample import Sample
from brenier.preprocessing.spelling import normalize_string
from brenier.report.memorization import SIGNIFICANCE_LEVEL

SIGNIFICANT_DIGIT_COUNT = 15  # Numbers are compared up to floating-point and text round-off.
CHANCE_COUNT_FACTOR = 10  # The margin on the estimated count of coincidences.
MIN_PAIR_COUNT = 20


class Disclosure(NamedTuple):
    """Values of individuals in some columns.

    Attributes:
        description: a clause that says what is disclosed, without any value.
        is_certain: False if the inputs cannot confirm that the values are personal.
        codes: those of the affected categories, whose labels the plots hide.
    """

    column_names: Sequence[str]
    description: str
    is_certain: bool = True
    codes: Sequence[int] = ()


def find_stored_categories(
    records: Sample, is_training_data: bool, is_size_match: bool
) -> Iterator[Disclosure]:
    """Search the model's categories, given or sampled, for identifiers and rare values.

    `is_training_data` says that `records` are known to be all training rows, and `is_size_match`
    that their number suggests it.
    """
    for column in _get_categorical_columns(records):
        if set(column.categories) <= {0, 1, None}:
            continue  # An indicator stores nothing of the rows that set it.
        strings = list(map(normalize_string, column.categories))
        codes = column.encode(records.condition_values[column.name], "the rows").astype(int)
        counts = np.bincount(codes, minlength=len(strings))
        is_rare = (counts < MIN_GROUP_SIZE) & ~np.isin(strings, ["", PLACEHOLDER])
        if not is_training_data:  # The model must confirm that the fit had few such rows too.
            is_rare &= column.feature_indices != np.arange(len(strings))
            is_rare &= [column.is_declared or not isinstance(x, str) for x in column.categories]
        is_identifier, is_named_identifier = (
            np.isin(strings, list(find_identifying_strings(name, strings)))
            for name in ("", column.name)
        )
        is_confirmed = is_rare & (counts > 0) & (is_training_data or is_size_match)
        is_personal = is_rare | is_identifier | is_named_identifier
        for mask, description, is_certain in (
            (is_identifier, "identifier(s)", True),
            (is_confirmed, "value(s) that only one or two rows have", True),
            (is_rare, "value(s) that fewer than five training rows have", False),
            (is_named_identifier, "code(s) that may be identifiers", False),
        ):
            if mask.any():
                description = f"the model stores {mask.sum():,} {description}"
                yield Disclosure(
                    [column.name], description, is_certain, np.flatnonzero(is_personal).tolist()
                )
                break


def find_copied_numbers(
    generated: Sample, records: Sample, column_names: Sequence[str]
) -> Iterator[Disclosure]:
    """Find the rare numbers that `generated` has more often than its rounding explains."""
    for index, name in enumerate(column_names):
        values, counts = np.unique(_round_off(records.values[:, index]), return_counts=True)
        rare_values = values[(counts < MIN_GROUP_SIZE) & (values != 0)]
        distinct, generated_counts = np.unique(
            _round_off(generated.values[:, index]), return_counts=True
        )
        is_match = np.isin(distinct, rare_values)
        if not is_match.any():
            continue
        chance_counts = _estimate_chance_counts(distinct, generated_counts, is_match, values)
        p_values = poisson.sf(generated_counts[is_match] - 1, CHANCE_COUNT_FACTOR * chance_counts)
        if count := np.sum(p_values * len(rare_values) * len(column_names) < SIGNIFICANCE_LEVEL):
            description = f"the model generates {count:,} exact number(s) of only one or two rows"
            yield Disclosure([name], description)


def find_copied_combinations(
    generated: Sample, records: Sample, rng: np.random.Generator
) -> Iterator[Disclosure]:
    """Find rare combinations of categories under which `generated` has the records' numbers.

    Categories may shift the numbers or scale them, so a copy must be close on a linear and on a
    logarithmic scale. Its distance is compared with those between records of one combination.
    """
    columns = _get_categorical_columns(records)
    if not columns:
        return
    indices = [records.schema.conditions.names.index(column.name) for column in columns]
    codes = np.concatenate([x.encode_conditions()[:, indices] for x in (records, generated)])
    record_count = len(records.values)
    groups = np.unique(codes, axis=0, return_inverse=True)[1]
    record_groups, generated_groups = np.split(groups, [record_count])
    group_sizes = np.bincount(record_groups, minlength=groups.max() + 1)
    order = np.lexsort([rng.random(record_count), record_groups])
    pairs = np.column_stack([order[:-1], order[1:]])[np.diff(record_groups[order]) == 0]
    rare_rows = np.flatnonzero(group_sizes[record_groups] < MIN_GROUP_SIZE)
    if len(pairs) < MIN_PAIR_COUNT or not len(rare_rows):
        return
    spaces = _create_distance_spaces(np.concatenate([records.values, generated.values]), pairs)
    pair_distances = np.linalg.norm(spaces[:, pairs[:, 0]] - spaces[:, pairs[:, 1]], axis=-1)
    radii = np.tile(np.quantile(pair_distances, 0.25, axis=1) / 2, (record_count, 1))
    for column_codes in codes[:record_count].T:  # A category may have a smaller scale.
        for code in np.unique(column_codes[rare_rows]):
            distances = pair_distances[:, column_codes[pairs[:, 0]] == code]
            if distances.shape[1] >= MIN_PAIR_COUNT:
                rows = rare_rows[column_codes[rare_rows] == code]
                radii[rows] = np.minimum(radii[rows], np.quantile(distances, 0.25, axis=1) / 2)

    def is_close(rows: np.ndarray, record: int) -> np.ndarray:
        distances = np.linalg.norm(spaces[:, rows] - spaces[:, [record]], axis=-1)
        return (distances < radii[record, :, None]).all(axis=0)

    def is_copied(record: int, rows: np.ndarray) -> bool:
        # An exact model has under a fifth of its rows that close, even to a record at its mode.
        p_value = binom.sf(is_close(rows, record).sum() - 1, len(rows), 0.2)
        if p_value * len(rare_rows) >= SIGNIFICANCE_LEVEL:
            return False
        # Numbers that are common in one of the categories, as at a point mass, are not personal.
        is_peer = (codes[:record_count] == codes[record]).T
        is_peer = is_peer[is_peer.sum(axis=1) >= MIN_PAIR_COUNT]
        is_neighbor = is_close(np.arange(record_count), record)
        return all(is_neighbor[mask].mean() < 0.2 for mask in (slice(None), *is_peer))

    generated_order = np.argsort(generated_groups)
    bounds = np.searchsorted(generated_groups[generated_order], np.arange(len(group_sizes) + 1))
    count = sum(
        is_copied(record, record_count + generated_order[bounds[group] : bounds[group + 1]])
        for record, group in zip(rare_rows.tolist(), record_groups[rare_rows], strict=True)
        if bounds[group + 1] - bounds[group] >= MIN_GROUP_SIZE
    )
    if count:
        description = f"the model generates the numbers of {count:,} row(s) with rare categories"
        yield Disclosure([column.name for column in columns], description)


def _get_categorical_columns(sample: Sample) -> list[CategoricalColumn]:
    return [c for c in sample.schema.conditions.columns if isinstance(c, CategoricalColumn)]


def _get_decimal_factors(values: np.ndarray) -> np.ndarray:
    """Return the powers of ten that scale `values` to `SIGNIFICANT_DIGIT_COUNT` integer digits."""
    return 10 ** (SIGNIFICANT_DIGIT_COUNT - 1 - np.floor(np.log10(abs(values).clip(1e-280))))


def _round_off(values: np.ndarray) -> np.ndarray:
    values = values.astype(np.float64)
    factors = _get_decimal_factors(values)
    return np.round(values * factors) / factors


def _estimate_chance_counts(
    distinct: np.ndarray, counts: np.ndarray, is_match: np.ndarray, record_values: np.ndarray
) -> np.ndarray:
    """Return the count of each of `distinct[is_match]` in a model that did not memorize it.

    That is the density of the generated values around it times its resolution. If values heap on a
    coarser grid, it is the largest count among its neighbors.
    """
    indices, cumulative = np.flatnonzero(is_match), np.cumsum(counts)
    values, window = distinct[indices], 10 * counts[indices]
    starts = np.searchsorted(cumulative, cumulative[indices] - counts[indices] - window)
    ends = np.searchsorted(cumulative, cumulative[indices] + window).clip(max=len(counts) - 1)
    other_counts = np.where(is_match, 0, counts)
    heap_counts = [other_counts[i : j + 1].max() for i, j in zip(starts, ends, strict=True)]
    with np.errstate(invalid="ignore"):  # The outermost values have neighbors on one side only.
        densities = np.fmax(
            (cumulative[indices] - counts[indices] - cumulative[starts] + counts[starts])
            / (values - distinct[starts]),
            (cumulative[ends] - cumulative[indices]) / (distinct[ends] - values),
        )
    factors = _get_decimal_factors(values)
    digits = np.round(values * factors).astype(np.int64)
    resolutions = np.gcd(digits, 10**SIGNIFICANT_DIGIT_COUNT) / factors
    std = record_values.std()
    single = values.clip(-1e38, 1e38).astype(np.float32)
    is_single = np.isclose(values, single, 1e-13, 0)
    resolutions = np.maximum(
        resolutions, is_single * np.finfo(np.float32).eps * (abs(values) + std)
    )
    gaps = np.diff(distinct)
    if len(gaps := gaps[gaps > 1e-9 * std]) and len(record_values) > 1:
        multiples = np.diff(record_values) / gaps.min()
        if np.mean(abs(multiples - multiples.round()) < 0.01) > 0.25:  # A grid such as thirds.
            resolutions = np.maximum(resolutions, gaps.min())
    # Even unrounded samples have occasional ties, from float32 arithmetic.
    return np.maximum(densities * resolutions, np.subtract(heap_counts, 2))


def _create_distance_spaces(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return `values` on a linear and a logarithmic scale, as an array `(2, rows, columns)`.

    Each column's unit is the mean absolute difference within `pairs` of rows.
    """
    values = values.astype(np.float64)
    thresholds = [np.quantile(abs(x[x != 0]), 0.01) if x.any() else 1.0 for x in values.T]
    spaces = np.stack([values, np.arcsinh(values / thresholds)])
    scales = abs(spaces[:, pairs[:, 0]] - spaces[:, pairs[:, 1]]).mean(axis=1, keepdims=True)
    return spaces / np.where(scales > 0, scales, np.inf)
