"""Generated and real rows, from which the assessment and the plots are computed."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from brenier.distances.weights import resample_indices
from brenier.errors import BrenierError, require_count
from brenier.evaluation.scaling import ColumnScaler
from brenier.evaluation.scores import (
    ScoreValues,
    compute_fidelity_scores,
    shuffle_reference_indices,
)
from brenier.model import Model, load
from brenier.preprocessing.columns.base import Role
from brenier.preprocessing.sample import Sample
from brenier.report.disclosure import (
    Disclosure,
    find_copied_combinations,
    find_copied_numbers,
    find_stored_categories,
)
from brenier.report.generation import (
    generate_baseline,
    pair_source_rows,
    quantize_like_data,
    sample_model,
    transport_sample,
)
from brenier.report.memorization import NearestRecords, find_nearest_records
from brenier.report.modality import MODALITIES, Modality
from brenier.report.reading import read_input

MAX_SOURCE_ROW_COUNT, MAX_QUERY_COUNT = 100_000, 1000
MAX_RANKED_ELEMENT_COUNT, MIN_RANKED_ROW_COUNT = 20_000, 100
SAMPLES_PER_RECORD, MAX_DISCLOSURE_ROW_COUNT, MAX_DISCLOSURE_ELEMENT_COUNT = 40, 100_000, 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Scores, ranks and the memorization check are computed on first use.

    Attributes:
        reference: a shuffled subsample of the data, sampled by weight. Its first `set_size` rows
            give the noise floor, and all sets are scored against the next `set_size`.
        generated: the model's rows, each under the given conditions of that row of `reference`.
        source: the rows that were transported to `generated`, if the model has a source.
        data, train: the whole inputs.
        weighted_roles: those of "data" and "source" that have weights.
    """

    model: Model
    modality: Modality
    reference: Sample
    generated: Sample
    source: Sample | None
    data: Sample
    train: Sample | None
    set_size: int
    seed: int
    weighted_roles: frozenset[str]

    @cached_property
    def column_names(self) -> list[str]:
        """Those of the numerical columns; in an array, "column 0" and so on. Images have none."""
        return self.modality.list_columns(self.model.schema)

    @property
    def row_noun(self) -> str:
        return self.model.schema.row_noun

    @property
    def set_names(self) -> list[str]:
        """The scored sets, in the order of each score's values."""
        baselines = ["Gaussian"] if self.source is None else ["linear map", "doing nothing"]
        return ["model", "real data", *baselines]

    @property
    def records(self) -> Sample:
        """The rows that are searched for copies."""
        return self.train or self.data

    @property
    def has_training_size(self) -> bool:
        """Whether `records` has the row count of the fit, which may have dropped a few outliers."""
        row_count = len(self.records.values)
        return 0 <= row_count - self.model.record["rows"] <= row_count / 100

    @cached_property
    def scaler(self) -> ColumnScaler:
        return ColumnScaler(self.reference.values, self.modality.coordinates)

    @cached_property
    def scores(self) -> ScoreValues:
        """The scores of `evaluate` for each of `set_names`, and the reason for each omitted one."""
        rng, indices = self._create_rng(1), np.arange(self.set_size)
        split_indices = indices + self.set_size
        floor_rows, baseline_data = self.reference.take(indices), self.reference
        if self.train is not None or not self.has_training_size:
            # The baseline is fitted on the reference split only if the model was.
            all_indices = np.arange(len(self.reference.values))
            baseline_data = self.reference.take(np.delete(all_indices, split_indices))
        baseline = generate_baseline(self.model, baseline_data, self.source or floor_rows, rng)
        sets = [self.generated, floor_rows, baseline, *filter(None, [self.source])]
        sets = [self.scaler.transform_sample(self._quantize(x.take(indices))) for x in sets]
        reference_split = self.scaler.transform_sample(self.reference.take(split_indices))
        return compute_fidelity_scores(sets, reference_split, rng)

    @cached_property
    def nearest_records(self) -> NearestRecords:
        return find_nearest_records(
            self.generated.values[:MAX_QUERY_COUNT],
            self.reference.values[:MAX_QUERY_COUNT],
            self.records.values,
            self.train is None,
            self.scaler,
            self._create_rng(2),
        )

    @cached_property
    def stored_categories(self) -> list[Disclosure]:
        """The identifiers and rare values among the model's categories."""
        is_training_data = self.train is not None and self.has_training_records
        return list(find_stored_categories(self.records, is_training_data, self.has_training_size))

    @cached_property
    def disclosures(self) -> list[Disclosure]:
        """The values of individual training rows that the model stores or generates."""
        if not self.column_names or not self.has_training_records:
            return self.stored_categories
        rng = self._create_rng(3)
        generated = self.generated if self.source else self._sample_for_disclosure(rng)
        return [
            *self.stored_categories,
            *find_copied_numbers(generated, self.records, self.column_names),
            *find_copied_combinations(generated, self.records, rng),
        ]

    @cached_property
    def column_errors(self) -> dict[str, float]:
        """By column, decreasing: the KS statistic, or the largest error in a category frequency."""
        count, conditions = len(self.column_names), self.model.conditions
        columns = (x.values[:, :count] for x in (self._quantize(self.generated), self.reference))
        statistics = ks_2samp(*columns, method="asymp").statistic
        errors = dict(zip(self.column_names, statistics.tolist(), strict=True))
        for name in conditions.names[conditions.given_count :]:
            errors[name] = float(np.ptp(self.compute_frequencies(name), axis=0).max())
        return dict(sorted(errors.items(), key=lambda item: -item[1]))

    @cached_property
    def ranks(self) -> list[np.ndarray]:
        """Those of generated rows and of reference rows. Raises where `Model.rank` does."""
        count = MAX_RANKED_ELEMENT_COUNT // self.model.schema.value_count
        count = min(MAX_QUERY_COUNT, max(count, MIN_RANKED_ROW_COUNT))
        samples = (
            x.take(np.arange(len(x.values))[:count]) for x in (self.generated, self.reference)
        )
        return [self.model.rank(x.values, x.condition_values or None) for x in samples]

    def compute_frequencies(self, name: str) -> np.ndarray:
        """Return the frequency of each category of a column: in `reference`, and in `generated`."""
        column, samples = self.model.conditions.get_column(name), (self.reference, self.generated)
        codes = [column.encode(x.condition_values[name], "the rows").astype(int) for x in samples]
        return np.array([np.bincount(x, minlength=column.feature_count) / len(x) for x in codes])

    @property
    def has_training_records(self) -> bool:
        """Whether `records` appear to include all training rows."""
        if self.train is None:
            return self.has_training_size
        return len(self.train.values) >= self.model.record["rows"]

    def _sample_for_disclosure(self, rng: np.random.Generator) -> Sample:
        """Sample enough rows that a memorized record would recur, under the records' conditions."""
        records = self.records
        count = min(
            max(SAMPLES_PER_RECORD * len(records.values), len(self.generated.values)),
            MAX_DISCLOSURE_ROW_COUNT,
            max(MAX_DISCLOSURE_ELEMENT_COUNT // records.values.shape[1], 1),
        )
        # Given numbers come from other records: with its own, an exact model would match a record.
        indices = {
            Role.DISCRETE: np.resize(rng.permutation(len(records.values)), count),
            Role.CONTINUOUS: rng.integers(len(records.values), size=count),
        }
        given = {
            column.name: records.condition_values[column.name][indices[column.role]]
            for column in self.model.conditions.columns
        }
        return sample_model(self.model, replace(records, condition_values=given), count, rng)

    def _quantize(self, sample: Sample) -> Sample:
        """Round `sample` like the data if the model has a source, since a map does not round."""
        if self.source is None:
            return sample
        return quantize_like_data(sample, self.data, len(self.column_names))

    def _create_rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])


def compare(
    model: Model | str | os.PathLike[str],
    data: Any,
    source: Any = None,
    train: Any = None,
    *,
    weights: Any = None,
    source_weights: Any = None,
    seed: int = 0,
) -> Comparison:
    """Generate rows from a model and pair them with real rows, for `judge` and the plots.

    Args:
        model: a model, or its file.
        data: real rows or images, preferably held out from the fit.
        source: the rows to transport, for a model fitted on a source sample.
        train: the training rows, for the memorization check.
        weights, source_weights: a column's name or index, or one number per row. By default, the
            column that the fit used.
        seed: the seed of the samples, subsamples and baselines.

    Returns:
        The comparison. It computes its scores on first use.

    Raises:
        BrenierError: if an input does not match the model's columns or image size, if `data` has
            fewer than 4 rows, or if `source` is absent for a map or given for a model of noise.

    Example:
        >>> compare(model, model.sample(40, seed=0)).set_names
        ['model', 'real data', 'Gaussian']
    """
    require_count("seed", seed, minimum=0)
    model = model if isinstance(model, Model) else load(model)
    if model.noise is None and source is None:
        raise BrenierError(
            "This model was fitted on a source sample, and its file holds no rows; give source "
            "rows to transport, with --source (in Python, `source`)."
        )
    if model.noise is not None and (source is not None or source_weights is not None):
        raise BrenierError("This model was fitted from noise; omit `source` and `source_weights`.")
    modality, rng = MODALITIES[model.schema.modality], np.random.default_rng(seed)
    samples = {"data": read_input(model, "data", data, weights)}
    indices = shuffle_reference_indices(samples["data"], "The data", rng)
    indices = indices[: max(2 * modality.max_set_size, modality.max_generated_count)]
    reference = samples["data"].take(indices)
    reference = replace(reference, values=reference.values.astype(np.float64), weights=None)
    set_size, paired_source = min(len(indices) // 2, modality.max_set_size), None
    if source is None:
        count = min(max(len(indices), modality.min_generated_count), modality.max_generated_count)
        generated = sample_model(model, reference, count, rng)
    else:
        samples["source"] = rows = read_input(model, "source", source, source_weights)
        rows = rows.take(
            resample_indices(len(rows.values), rows.weights, rng)[:MAX_SOURCE_ROW_COUNT]
        )
        count = min(len(indices), len(rows.values), 2 * modality.max_set_size)
        paired_source = pair_source_rows(rows, reference.take(np.arange(count)))
        generated, set_size = transport_sample(model, paired_source), min(set_size, count)
    return Comparison(
        model,
        modality,
        reference,
        generated,
        paired_source,
        samples["data"],
        None if train is None else read_input(model, "train", train),
        set_size,
        seed,
        frozenset(role for role, sample in samples.items() if sample.weights is not None),
    )
