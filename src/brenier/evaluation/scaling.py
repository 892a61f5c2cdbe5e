"""The coordinates in which rows are compared."""

from dataclasses import replace

import numpy as np

from brenier.preprocessing.sample import Sample


class ColumnScaler:
    """Standardizes the non-constant columns of `reference`, unless `coordinates` is "raw"."""

    def __init__(self, reference: np.ndarray, coordinates: str) -> None:
        self.is_raw = coordinates == "raw"
        self.origin, self.scale = np.zeros(1), np.ones(1)
        if not self.is_raw:
            self.origin = reference[0].astype(np.float64)
            std = (reference - self.origin).std(axis=0)
            is_constant = std <= 4 * np.spacing(np.abs(self.origin))  # Up to rounding.
            self.scale = np.where(is_constant, 1.0, std)

    def transform_sample(self, sample: Sample) -> Sample:
        """Return `sample` with transformed values, in float64."""
        return replace(sample, values=np.asarray(self.transform_rows(sample.values), np.float64))

    def transform_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return transformed `rows`. In raw coordinates they are neither cast nor copied."""
        return rows if self.is_raw else (rows - self.origin) / self.scale


def compute_copy_tolerance(reference: np.ndarray) -> float:
    """Return the distance within which two rows count as equal, allowing for a text round trip."""
    return 1e-9 * float(np.ptp(reference, axis=0).max())
