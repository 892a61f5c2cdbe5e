"""Samples each step's rows on the host, so that compiled code is independent of the row count."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from brenier.generators.noise import Noise, SobolSampler
from brenier.objectives import Batch
from brenier.training.pairing import StratifiedPairSampler

type RowEncoder = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
"""Maps rows, their context and a random number generator to network coordinates."""

MAX_VALIDATION_BATCH_SIZE = 1024


def _return_rows(rows: np.ndarray, *_: Any) -> np.ndarray:
    return rows


class BatchIterator(Protocol):
    def draw_rows(
        self, row_count: int, data_context: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return encoded rows and their context. A source receives the data rows' context."""

    def get_state(self) -> Any:
        """Return a small JSON-serializable state, for an iterator created with the same seed."""

    def set_state(self, state: Any) -> None: ...


class Dataset(Protocol):
    def create_iterator(self, rng: np.random.Generator) -> BatchIterator: ...


@dataclass(frozen=True)
class ArrayDataset:
    """The rows `values[indices]`, in shuffled epochs or in proportion to `weights`.

    Attributes:
        condition_codes: each row's conditions, which `encode_conditions` maps to its context.
        pairing_weights: for a source, the weight of each context entry in the distance by which
            its rows are paired with data rows.
        encoded: all rows, encoded in advance, for when encoding each batch would be slow.
    """

    values: np.ndarray
    indices: np.ndarray
    encode: RowEncoder = _return_rows
    condition_codes: np.ndarray | None = None
    weights: np.ndarray | None = None
    encode_conditions: Callable[[np.ndarray], np.ndarray] = _return_rows
    pairing_weights: np.ndarray | None = None
    encoded: np.ndarray | None = None

    def get_context(self, indices: np.ndarray) -> np.ndarray:
        if self.condition_codes is None:
            return np.zeros((len(indices), 0))
        return self.encode_conditions(self.condition_codes[indices])

    def create_iterator(self, rng: np.random.Generator) -> BatchIterator:
        return _ArrayIterator(self, rng)

    def sample_epoch(self, rng: np.random.Generator) -> np.ndarray:
        if self.weights is None:
            return rng.permutation(self.indices)
        # Systematic resampling: each row's count is within one of its expectation.
        totals = np.cumsum(self.weights[self.indices])
        resampling_points = (np.arange(len(totals)) + rng.random()) * (totals[-1] / len(totals))
        return rng.permutation(self.indices[np.searchsorted(totals[:-1], resampling_points)])


class _ArrayIterator:
    def __init__(self, dataset: ArrayDataset, rng: np.random.Generator) -> None:
        self.dataset, self.rng = dataset, rng
        self.pair_sampler = None
        if dataset.pairing_weights is not None and dataset.pairing_weights.any():
            self.pair_sampler = StratifiedPairSampler(
                dataset.indices, dataset.get_context, dataset.pairing_weights, dataset.weights, rng
            )
        self.remaining = dataset.indices[:0]  # The unused indices of the current epoch.
        self.epoch_rng_state = rng.bit_generator.state  # Reproduces the current epoch.

    def draw_rows(
        self, row_count: int, data_context: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.pair_sampler is not None and data_context is not None:
            indices = self.pair_sampler.sample_indices(data_context, self.rng)
        else:
            indices = self._take_indices(row_count)
        context = self.dataset.get_context(indices)
        if self.dataset.encoded is None:
            rows = self.dataset.encode(self.dataset.values[indices], context, self.rng)
        else:
            rows = self.dataset.encoded[indices]
        return rows.astype(np.float32, order="C"), context.astype(np.float32)

    def get_state(self) -> Any:
        return [self.epoch_rng_state, len(self.remaining), self.rng.bit_generator.state]

    def set_state(self, state: Any) -> None:
        self.rng.bit_generator.state, remaining_count, rng_state = state
        self._start_epoch()
        self.remaining = self.remaining[len(self.remaining) - remaining_count :]
        self.rng.bit_generator.state = rng_state

    def _take_indices(self, count: int) -> np.ndarray:
        chunks = []
        while count > len(self.remaining):
            chunks.append(self.remaining)
            count -= len(self.remaining)
            self._start_epoch()
        chunks.append(self.remaining[:count])
        self.remaining = self.remaining[count:]
        return np.concatenate(chunks)

    def _start_epoch(self) -> None:
        self.epoch_rng_state = self.rng.bit_generator.state
        self.remaining = self.dataset.sample_epoch(self.rng)


@dataclass(frozen=True)
class NoiseDataset:
    """New noise for each batch; from a scrambled Sobol sequence if `quasi_random`."""

    noise: Noise
    encode: Callable[[np.ndarray], np.ndarray] = _return_rows
    quasi_random: bool = False

    def create_iterator(self, rng: np.random.Generator) -> BatchIterator:
        return _NoiseIterator(self, rng)


class _NoiseIterator:
    def __init__(self, dataset: NoiseDataset, rng: np.random.Generator) -> None:
        self.dataset, self.rng = dataset, rng
        self.sobol = SobolSampler(dataset.noise, rng) if dataset.quasi_random else None

    def draw_rows(
        self, row_count: int, data_context: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        noise = self.dataset.noise
        points = self.sobol.sample(row_count) if self.sobol else noise.sample(row_count, self.rng)
        return self.dataset.encode(points).astype(np.float32), np.zeros((row_count, 0))

    def get_state(self) -> Any:
        return self.sobol.get_state() if self.sobol else self.rng.bit_generator.state

    def set_state(self, state: Any) -> None:
        if self.sobol:
            self.sobol.set_state(state)
        else:
            self.rng.bit_generator.state = state


class BatchLoader:
    """Draws source and data rows. Each source row takes the context of a data row of its batch."""

    def __init__(self, source: Dataset, data: Dataset, rng: np.random.Generator) -> None:
        source_rng, data_rng, self.rng = rng.spawn(3)
        self.source, self.data = source.create_iterator(source_rng), data.create_iterator(data_rng)

    def draw_batches(self, batch_count: int, source_batch_size: int, data_batch_size: int) -> Batch:
        """Return `batch_count` batches, stacked along a new first axis."""
        data, context = self.data.draw_rows(batch_count * data_batch_size, None)
        source_context = context[np.arange(batch_count * source_batch_size) % len(context)]
        source = self.source.draw_rows(len(source_context), source_context)[0]
        uniform = self.rng.random(len(data), np.float32)
        arrays: Any = (source, source_context, data, context, uniform)
        return Batch(*(x.reshape(batch_count, len(x) // batch_count, *x.shape[1:]) for x in arrays))

    def get_state(self) -> Any:
        return [self.source.get_state(), self.data.get_state(), self.rng.bit_generator.state]

    def set_state(self, state: Any) -> None:
        source_state, data_state, self.rng.bit_generator.state = state
        self.source.set_state(source_state)
        self.data.set_state(data_state)


def create_validation_batches(
    source: Dataset, data: ArrayDataset, rng: np.random.Generator
) -> list[Batch]:
    """Split the validation rows into equal batches. A noise source has a fixed batch size."""
    data_count = len(data.indices)
    batch_count = -(-data_count // MAX_VALIDATION_BATCH_SIZE)
    source_batch_size = 2 * MAX_VALIDATION_BATCH_SIZE
    if isinstance(source, ArrayDataset):
        source_count = len(source.indices)
        batch_count = max(batch_count, -(-source_count // MAX_VALIDATION_BATCH_SIZE))
        batch_count = min(batch_count, source_count // 2, data_count // 2)
        source_batch_size = source_count // batch_count
    loader = BatchLoader(source, data, rng)
    stacked = loader.draw_batches(batch_count, source_batch_size, data_count // batch_count)
    return [Batch(*(x[i] for x in stacked)) for i in range(batch_count)]
