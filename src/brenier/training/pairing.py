"""Pairs each data row with a source row of similar conditions."""

from collections.abc import Callable

import numpy as np

ROWS_PER_STRATUM, MAX_STRATUM_COUNT = 16, 4096


class StratifiedPairSampler:
    """Groups the source rows `indices` into small strata by context, and samples within a stratum.

    Both sides must have the same distribution of conditions, or the objectives would try to
    transport that too.
    """

    def __init__(
        self,
        indices: np.ndarray,
        get_context: Callable[[np.ndarray], np.ndarray],
        pairing_weights: np.ndarray,
        row_weights: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        from scipy.spatial import KDTree

        self.pairing_weights = pairing_weights
        indices = rng.permutation(indices)
        chunks = np.array_split(indices, len(indices) // 2**16 + 1)
        keys = np.vstack([self._compute_keys(get_context(chunk)) for chunk in chunks])
        # Every combination of categories gets a stratum, and numerical conditions subdivide it.
        is_categorical = pairing_weights[pairing_weights > 0] > 1
        combinations = np.unique(keys[:, is_categorical], axis=0, return_index=True)[1]
        stratum_count = min(len(indices) // ROWS_PER_STRATUM + 1, MAX_STRATUM_COUNT)
        self.tree = KDTree(np.unique(np.vstack([keys[:stratum_count], keys[combinations]]), axis=0))
        strata = self.tree.query(keys)[1]
        self.indices = indices[np.argsort(strata, kind="stable")]
        weights = np.ones(len(indices)) if row_weights is None else row_weights[self.indices]
        self.cumulative_weights = np.append(0, np.cumsum(weights))
        self.offsets = np.append(0, np.cumsum(np.bincount(strata)))

    def sample_indices(self, data_context: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        strata = self.tree.query(self._compute_keys(data_context))[1]
        start, stop = self.offsets[strata], self.offsets[strata + 1]
        points = rng.uniform(self.cumulative_weights[start], self.cumulative_weights[stop])
        positions = np.searchsorted(self.cumulative_weights, points) - 1
        return self.indices[positions.clip(start, stop - 1)]

    def _compute_keys(self, context: np.ndarray) -> np.ndarray:
        return (context * self.pairing_weights)[:, self.pairing_weights > 0].astype(np.float32)
