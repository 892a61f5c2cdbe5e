"""A task in network coordinates: its preprocessors, and the data sets that batches come from."""

from dataclasses import dataclass, replace

import numpy as np

from brenier.fitting.tasks import Task
from brenier.generators.noise import Noise
from brenier.nn import ImageSpec
from brenier.preprocessing.columns.base import Role
from brenier.preprocessing.preprocessor import Coordinates, Preprocessor
from brenier.preprocessing.sample import Sample
from brenier.preprocessing.tables.plan import SEED
from brenier.training import ArrayDataset, NoiseDataset

CATEGORY_DISTANCE = 100  # In pairing, so that rows of another category are never the nearest.
MAX_PRECOMPUTED_ELEMENT_COUNT = 2**27


@dataclass(frozen=True)
class Problem:
    """`baseline` is the Gaussian map's matrix, if the network must outperform that map."""

    source: NoiseDataset | ArrayDataset
    data: ArrayDataset
    coordinates: Coordinates
    baseline: np.ndarray | None
    image_spec: ImageSpec | None
    noise: Noise | None
    source_description: str

    def select_rows(self, indices: list[np.ndarray]) -> Problem:
        """Return the problem with the given rows of the data, and of any source sample."""
        source = self.source
        if isinstance(source, ArrayDataset):
            source = replace(source, indices=indices[1])
        return replace(self, data=replace(self.data, indices=indices[0]), source=source)


def build_problem(task: Task, validation_indices: list[np.ndarray] | None = None) -> Problem:
    """Fit the preprocessors without the validation rows. The data sets hold all rows."""
    data, *sources = samples = task.plan.samples
    masks = [np.ones(len(sample.values), bool) for sample in samples]
    for mask, indices in zip(masks, validation_indices or [], strict=False):
        mask[indices] = False
    coordinates, baseline, image_spec = task.plan.fit_coordinates(masks)
    dataset, noise = _create_dataset(data, coordinates.data), None
    source: NoiseDataset | ArrayDataset
    if sources:
        (sample,), conditions = sources, data.schema.conditions
        pairing_weights = conditions.repeat_per_feature(
            (column.name in sample.condition_values)
            * (CATEGORY_DISTANCE if column.role is Role.DISCRETE else 1)
            for column in conditions.columns
        )
        source = replace(
            _create_dataset(sample, coordinates.source), pairing_weights=pairing_weights
        )
        adjective = "" if sample.weights is None else "weighted "
        description = f"{len(sample.values):,} {adjective}source rows"
    else:
        noise = Noise(task.config.noise, coordinates.source.schema.value_count)
        source = NoiseDataset(
            noise, coordinates.source.encode, task.config.use_validation_and_fallback
        )
        description = f"{noise.kind} noise"
    return Problem(source, dataset, coordinates, baseline, image_spec, noise, description)


def _create_dataset(sample: Sample, preprocessor: Preprocessor) -> ArrayDataset:
    values, indices = sample.values, np.arange(len(sample.values))
    dataset = ArrayDataset(
        values,
        indices,
        preprocessor.encode,
        sample.encode_conditions(),
        sample.weights,
        sample.schema.conditions.compute_context,
    )
    if not preprocessor.has_high_call_overhead or values.size > MAX_PRECOMPUTED_ELEMENT_COUNT:
        return dataset
    rng = np.random.default_rng(SEED)
    encoded = np.empty((len(values), preprocessor.dim), np.float32)
    for chunk in np.array_split(indices, len(indices) // 4096 + 1):
        encoded[chunk] = preprocessor.encode(values[chunk], dataset.get_context(chunk), rng)
    return replace(dataset, encoded=encoded)
