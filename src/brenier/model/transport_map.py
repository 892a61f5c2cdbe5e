"""A generator between its two preprocessors: the map in the user's units, on NumPy rows."""

from dataclasses import dataclass

import numpy as np

from brenier.errors import BrenierError
from brenier.generators import Generator, Potential, UnconstrainedGenerator
from brenier.generators.noise import Noise
from brenier.model import inference
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.preprocessor import Coordinates, apply_steps


@dataclass(frozen=True, eq=False)
class TransportMap:
    """`noise` is None if the map starts from a source sample."""

    generator: Generator
    coordinates: Coordinates
    noise: Noise | None

    @property
    def conditions(self) -> Conditions:
        return self.coordinates.data.schema.conditions

    @property
    def preserves_columns(self) -> bool:
        """Whether source rows have the data's columns, and not those of a latent space."""
        source, data = self.coordinates.source.schema, self.coordinates.data.schema
        is_unconstrained = isinstance(self.generator, UnconstrainedGenerator)
        return source.value_count == data.value_count and not is_unconstrained

    @property
    def box(self) -> inference.Box:
        """The support of bounded noise, in network coordinates."""
        if self.noise is None or self.noise.bounds is None:
            return None
        corners = np.outer(self.noise.bounds, np.ones(self.noise.dim))
        low, high = self.coordinates.source.encode(corners)
        return low, high

    def require_noise(self, method: str) -> Noise:
        if self.noise is None:
            raise BrenierError(
                f"{method} needs a model fitted from noise, and this one was fitted on a source "
                "sample. Use transport to move source rows, or fit again without a source."
            )
        return self.noise

    def require_potential(self, method: str) -> Potential:
        if not isinstance(self.generator, Potential):
            raise BrenierError(
                f"{method} needs a potential, and a free generator only samples. "
                "Fit with the generator 'convex'."
            )
        return self.generator

    def generate_points(self, rows: np.ndarray, context: np.ndarray, dtype: type) -> np.ndarray:
        """Return the images of source `rows`, in the data's network coordinates."""
        points = self.coordinates.source.encode(rows, context).astype(dtype)
        return inference.apply_generator(self.generator, points, context)

    def transport_rows(self, rows: np.ndarray, context: np.ndarray) -> np.ndarray:
        points = self.generate_points(rows, context, np.float64)
        return require_finite(self.coordinates.data.decode(points, context))

    def evaluate_potential(self, rows: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Return the potential whose gradient is the map in the chosen coordinates."""
        potential, coordinates = self.require_potential("potential"), self.coordinates
        source = coordinates.source
        values = inference.evaluate_potential(potential, source.encode(rows, context), context)
        if not self.preserves_columns:
            return coordinates.potential_scale * values
        centered = source.affine.center(apply_steps(source.steps[:-1], rows, context), context)
        linear_term = (centered * coordinates.data.affine.compute_origin(context)).sum(axis=1)
        return coordinates.potential_scale * values + linear_term


def require_finite(rows: np.ndarray) -> np.ndarray:
    if not np.isfinite(rows).all():
        raise BrenierError("The map overflows on rows this far from its source; remove them.")
    return rows
