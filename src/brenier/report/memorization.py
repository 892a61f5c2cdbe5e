"""Tests whether generated rows lie closer to the training rows than real rows do."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import fisher_exact, mannwhitneyu

from brenier.distances.geometry import subsample_uniformly
from brenier.distances.neighbors import find_nearest_neighbors
from brenier.evaluation.scaling import ColumnScaler, compute_copy_tolerance

MAX_SEARCHED_ROW_COUNT, MAX_SEARCHED_ELEMENT_COUNT = 200_000, 2**26
SIGNIFICANCE_LEVEL = 1e-3
MAX_HELD_OUT_OVERLAP = 0.05


@dataclass(frozen=True, eq=False)
class NearestRecords:
    """Distances to the closest record (DCR). Records are the training rows, or else the data.

    Attributes:
        generated_distances: those of the generated rows.
        reference_distances: those of held-out rows, or else the records' leave-one-out distances.
        nearest_rows: the closest record of each generated row.
        overlap: the fraction of the reference rows that are records.
        searched_count, record_count: the number of records that were searched, and of all.
        tolerance: the distance within which rows are equal.
    """

    generated_distances: np.ndarray
    reference_distances: np.ndarray
    nearest_rows: np.ndarray
    overlap: float
    searched_count: int
    record_count: int
    tolerance: float

    @property
    def is_held_out(self) -> bool:
        return self.overlap <= MAX_HELD_OUT_OVERLAP

    @property
    def dcr_ratio(self) -> float | None:
        """The ratio of the median distances, or None if most reference rows have a duplicate."""
        median = np.median(self.reference_distances)
        if median <= self.tolerance:
            return None
        return float(np.median(self.generated_distances) / median)

    @property
    def near_copy_distance(self) -> float:
        """Half the 5th percentile of the nonzero reference distances."""
        nonzero = self.reference_distances[self.reference_distances > self.tolerance]
        return float(np.quantile(nonzero, 0.05) / 2) if len(nonzero) else self.tolerance

    def compute_fractions_within(self, distance: float) -> list[float]:
        """Return the fractions of generated and of reference rows within `distance`."""
        both = self.generated_distances, self.reference_distances
        return [float(np.mean(distances <= distance)) for distances in both]

    def has_excess_within(self, distance: float) -> bool:
        """Return whether the generated fraction is significantly higher, and by over 0.01."""
        both = self.generated_distances, self.reference_distances
        counts = [[np.sum(x <= distance), np.sum(x > distance)] for x in both]
        generated_fraction, reference_fraction = self.compute_fractions_within(distance)
        return (
            generated_fraction > reference_fraction + 0.01
            and fisher_exact(counts, "greater").pvalue < SIGNIFICANCE_LEVEL
        )

    def has_ratio_below(self, maximum: float) -> bool:
        """Return whether `dcr_ratio` is below `maximum`, and significantly below 1."""
        if self.dcr_ratio is None or self.dcr_ratio >= maximum:
            return False
        test = mannwhitneyu(self.generated_distances, self.reference_distances, alternative="less")
        return test.pvalue < SIGNIFICANCE_LEVEL


def find_nearest_records(
    generated: np.ndarray,
    reference: np.ndarray,
    records: np.ndarray,
    includes_reference: bool,
    scaler: ColumnScaler,
    rng: np.random.Generator,
) -> NearestRecords:
    """Search `records`. `includes_reference` says that `reference` was sampled from them."""
    max_count = min(MAX_SEARCHED_ROW_COUNT, MAX_SEARCHED_ELEMENT_COUNT // records.shape[1])
    searched, count = subsample_uniformly(records, max_count, rng), len(generated)
    pool = scaler.transform_rows(searched)
    queries = scaler.transform_rows(np.concatenate([generated, reference]))
    indices, distances = find_nearest_neighbors(queries, pool, 2)
    tolerance = compute_copy_tolerance(queries[count:])
    first, second = distances[count:, 0], distances[count:, -1]
    is_record = first <= tolerance
    overlap = min(1.0, float(is_record.mean()) * len(records) / len(pool))
    overlap = 1.0 if includes_reference else overlap
    if overlap <= MAX_HELD_OUT_OVERLAP:
        reference_distances = first
    elif includes_reference or is_record.all():
        reference_distances = np.where(is_record, second, first)
    else:  # An equal record may be the same row, or a duplicate by chance.
        subsample = subsample_uniformly(pool, len(reference), rng)
        reference_distances = find_nearest_neighbors(subsample, pool, 2)[1][:, -1]
    return NearestRecords(
        distances[:count, 0],
        reference_distances,
        searched[indices[:count, 0]],
        overlap,
        len(pool),
        len(records),
        tolerance,
    )
