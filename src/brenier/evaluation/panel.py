"""An image grid of generated images above their nearest training images."""

from typing import Any, cast

import numpy as np

from brenier.distances.geometry import subsample_uniformly
from brenier.distances.neighbors import find_nearest_neighbors
from brenier.errors import BrenierError, require_count
from brenier.evaluation.inputs import read_compared_samples
from brenier.io.images import tile_images
from brenier.preprocessing.images.schema import ImageSchema
from brenier.preprocessing.reading import detect_modality
from brenier.preprocessing.sample import ReadOptions

MAX_QUERY_COUNT = 2000


def nearest_panel(samples: Any, train: Any, count: int = 12, seed: int = 0) -> np.ndarray:
    """Tile generated images, each above its three nearest training images.

    Of up to 2,000 samples, those shown are at evenly spaced quantiles of the distance to the
    nearest training image, increasing from left to right.

    Args:
        samples: The generated images, in any form that `fit` takes.
        train: The training images.
        count: The number of samples to show.
        seed: The seed of the subsample.

    Returns:
        One image of integer pixels, as a PNG file stores them.

    Raises:
        BrenierError: If the inputs are not images of one size, or `count` or `seed` is invalid.

    Example:
        >>> images = np.random.default_rng(0).integers(256, size=(10, 8, 8), dtype=np.uint8)
        >>> panel = nearest_panel(images[:2], images[2:])
        >>> bool((panel[:8, :8] == images[:2]).all(axis=(1, 2)).any())
        True
    """
    require_count("count", count)
    require_count("seed", seed, minimum=0)
    if detect_modality(train) != ImageSchema.modality:
        raise BrenierError("A nearest panel shows images; for tables, use evaluate with train.")
    inputs = {"samples": (samples, None), "training images": (train, None)}
    generated, training = read_compared_samples(ReadOptions(min_row_count=1), inputs)
    rows = subsample_uniformly(generated.values, MAX_QUERY_COUNT, np.random.default_rng(seed))
    indices, distances = find_nearest_neighbors(rows, training.values, 3)
    selected = select_quantile_indices(distances[:, 0], count)
    schema = cast(ImageSchema, training.schema)
    return tile_rows(schema, [rows[selected], *training.values[indices[selected].T]])


def select_quantile_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of at most `count` evenly spaced quantiles of `values`, ascending."""
    ranks = np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)
    return np.argsort(values)[ranks]


def tile_rows(schema: ImageSchema, row_arrays: list[np.ndarray]) -> np.ndarray:
    """Return one image with a line of tiles for each array in `row_arrays`."""
    return tile_images(schema.render_rows(np.concatenate(row_arrays)), len(row_arrays[0]))
