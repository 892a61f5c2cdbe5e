"""The interface between a fit and the preprocessing of its samples."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from brenier.nn import ImageSpec
from brenier.preprocessing.preconditioning import NoiseSpec
from brenier.preprocessing.preprocessor import Coordinates
from brenier.preprocessing.sample import Sample


@dataclass(frozen=True)
class PreprocessingOptions:
    """What a fit asks of its preprocessors. `coordinates` and `bounds` are the user's options.

    Attributes:
        noise: None if the map starts from a source sample.
        is_published: whether the fit is a published method, which gets no preconditioning.
        use_marginal_transforms: whether "auto" coordinates may transform single values.
        data_std: for a published method, the root mean square std to rescale a table to.
        pixel_std: the same for images. None leaves their pixels on [−1, 1].
    """

    noise: NoiseSpec | None
    coordinates: str = "auto"
    bounds: Mapping[Any, Any] | None = None
    is_published: bool = False
    use_marginal_transforms: bool = True
    data_std: float | None = None
    pixel_std: float | None = None


class FittedCoordinates(NamedTuple):
    """`baseline` is the Gaussian map's matrix in network coordinates, if a fit must beat it."""

    coordinates: Coordinates
    baseline: np.ndarray | None = None
    image_spec: ImageSpec | None = None


class PreprocessingPlan(ABC):
    """The choices that are made once, from all rows, before any are held out.

    Attributes:
        samples: the data, and the source if there is one, as they are to be trained on.
    """

    def __init__(self, samples: list[Sample], options: PreprocessingOptions) -> None:
        self.samples, self.options = samples, options

    @abstractmethod
    def fit_coordinates(self, training_masks: list[np.ndarray]) -> FittedCoordinates:
        """Fit both preprocessors on the training rows of each of `samples`."""
