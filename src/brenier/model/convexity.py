"""The convexity check of a fitted map, in the user's chosen coordinates."""

from typing import Any

import numpy as np
from jax import Array

from brenier.generators import Potential
from brenier.generators.convexity import ConvexityResult, check_convexity
from brenier.model.transport_map import TransportMap
from brenier.nn import cast_module, use_precision
from brenier.preprocessing.preprocessor import Coordinates

MAX_POINT_COUNT = 2048


class _RescaledPotential(Potential):
    """The potential on orthonormal axes of the chosen coordinates, up to an affine term."""

    potential: Potential
    matrix: Any
    scale: Any

    def __call__(self, point: Array, context: Array) -> Array:
        inner = point @ self.matrix if self.matrix.ndim else point * self.matrix
        return self.scale * self.potential(inner, context)


def get_check_point_count(coordinates: Coordinates) -> int:
    return min(MAX_POINT_COUNT, max(16, 2**16 // coordinates.source.dim))


def check_model_convexity(
    transport_map: TransportMap, points: np.ndarray, context: np.ndarray
) -> ConvexityResult:
    """Check at `points`, which are in the source's network coordinates."""
    potential, coordinates = transport_map.require_potential("convexity"), transport_map.coordinates
    matrix, box = coordinates.source.affine.forward_matrix, transport_map.box
    matrix = np.linalg.qr(matrix).R if matrix.ndim else matrix
    inverse = np.linalg.inv(matrix) if matrix.ndim else 1 / matrix
    points, context = np.dot(points.astype(np.float64), inverse), context.astype(np.float64)
    low, high = (points.min(axis=0), points.max(axis=0)) if box is None else np.dot(box, inverse)
    with use_precision(np.float64):
        scale = np.array(coordinates.potential_scale)
        rescaled = _RescaledPotential(cast_module(potential, np.float64), matrix, scale)
        fraction, eigenvalue, (point, point_context) = check_convexity(
            rescaled, points, context, (low, high)
        )
    row = coordinates.source.decode(np.dot(point, matrix)[None], point_context[None])[0]
    return ConvexityResult(potential.convex, eigenvalue, fraction, tuple(row.tolist()))
