"""Splits a sample into training rows and validation rows."""

import numpy as np

MAX_DUPLICATE_RATIO = 10
CHUNK_ELEMENT_COUNT = 2**17


def split_rows(rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and validation indices.

    Validation takes a fifth of a small sample, 1,000 rows of a medium one, and a twentieth of a
    large one up to 16,384. Duplicates stay together, or memorization would pass for learning.
    Past `MAX_DUPLICATE_RATIO` they are the distribution itself, and are split like other rows.
    """
    row_count = len(rows)
    validation_count = int(min(max(row_count / 20, min(row_count / 5, 1000)), 16_384))
    hashes = _hash_rows(rows, rng)
    order = np.argsort(hashes, kind="stable")
    hashes = hashes[order]
    cut = int(np.searchsorted(hashes, hashes[validation_count]))
    distinct_count = np.count_nonzero(hashes[1:] != hashes[:-1])
    if MAX_DUPLICATE_RATIO * distinct_count < row_count or 2 * cut < validation_count:
        order, cut = rng.permutation(row_count), validation_count
    return order[cut:], order[:cut]


def _hash_rows(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random key per row, equal for equal rows. A mapped file is read once, in order."""
    multipliers = np.frombuffer(rng.bytes(8 * rows.shape[1]), np.uint64) | np.uint64(1)
    hashes = np.zeros(len(rows), np.uint64)
    chunk_size = max(CHUNK_ELEMENT_COUNT // rows.shape[1], 1024)
    for start in range(0, len(rows), chunk_size):
        chunk_hashes = hashes[start : start + chunk_size]
        chunk = np.array(rows[start : start + chunk_size], np.float64, order="F")
        chunk += 0.0  # Makes -0 and 0 one value.
        for column, multiplier in zip(chunk.T.view(np.uint64), multipliers, strict=True):
            chunk_hashes ^= column
            chunk_hashes *= multiplier
            chunk_hashes ^= chunk_hashes >> np.uint64(32)
    hashes *= multipliers[0]
    return hashes
