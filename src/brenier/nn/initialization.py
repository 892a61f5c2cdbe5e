"""The inputs from which a network is sized and initialized."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class ImageSpec(NamedTuple):
    """The layout of rows that are flattened images.

    Attributes:
        size: height, width and channel count.
        pixel_statistics: the mean and std of each pixel's logit, of shape (2, pixel_count). It has
            no rows if pixels are not on the logit scale.
    """

    size: tuple[int, int, int]
    pixel_statistics: np.ndarray


class InitBatch(NamedTuple):
    """A few thousand training rows in network coordinates, for data-dependent initialization.

    Attributes:
        source_std: the standard deviation of each source coordinate.
        context_size: the length of the conditioning vector; 0 for an unconditional model.
        distinct_row_count: the number of leading rows of `data` that repeat no training row; None
            if all of them.
        generator: the initial generator, when an auxiliary network is built for it.
    """

    source: np.ndarray
    data: np.ndarray
    source_std: np.ndarray
    context_size: int = 0
    image_spec: ImageSpec | None = None
    distinct_row_count: int | None = None
    generator: Any = None

    @property
    def dim(self) -> int:
        return self.data.shape[1]


type NetworkBuilder = Callable[[InitBatch, np.random.Generator], Any]
"""Returns a newly initialized Equinox module."""
