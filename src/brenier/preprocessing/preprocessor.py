"""A preprocessor is a schema and a list of steps. A model has one for each side of its map."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from brenier.errors import format_name_list
from brenier.preprocessing.schema import Schema
from brenier.preprocessing.transforms.affine import AffineTransform
from brenier.preprocessing.transforms.base import LossyStep, Step, Tensor
from brenier.storage.layout import register_layout


class Encoding(NamedTuple):
    """Rows in network coordinates, with the change-of-variables term and the domain mask."""

    points: Tensor
    log_det: Tensor
    is_in_domain: Tensor


@register_layout("preprocessor", "schema", "steps")
@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Maps rows in the user's units to network coordinates. The last step is affine."""

    schema: Schema
    steps: tuple[Step, ...]

    @property
    def affine(self) -> AffineTransform:
        return cast(AffineTransform, self.steps[-1])

    @property
    def dim(self) -> int:
        """The dimension of the network coordinates: one less for each exact constraint."""
        return self.affine.output_dim

    @property
    def has_high_call_overhead(self) -> bool:
        """Whether steps loop over so many columns that rows are better encoded only once."""
        return any(len(x) > 64 for step in self.steps for x in step.describe().values())

    def encode(
        self, rows: Tensor, context: Tensor = None, rng: np.random.Generator | None = None
    ) -> Tensor:
        """Return the points of `rows`: dequantized with `rng`, and otherwise at bin centers."""
        return apply_steps(self.steps, rows, context, rng)

    def encode_with_log_det(self, rows: Tensor, context: Tensor) -> Encoding:
        log_det, is_in_domain = np.zeros(len(rows)), np.ones(len(rows), bool)
        for step in self.steps:
            is_in_domain = is_in_domain & step.is_in_domain(rows, context)
            rows, step_log_det = step.forward_and_log_det(rows, context)
            log_det = log_det + step_log_det
        return Encoding(rows, log_det, is_in_domain)

    def is_within_bounds(self, rows: Tensor, context: Tensor) -> Tensor:
        """Return which rows are in the domain of all steps but the last, which projects."""
        return (
            Preprocessor(self.schema, self.steps[:-1])
            .encode_with_log_det(rows, context)
            .is_in_domain
        )

    def decode(self, points: Tensor, context: Tensor = None) -> Tensor:
        """Invert `encode`, without rounding."""
        for step in reversed(self.steps):
            points = step.inverse(points, context)
        return points

    def decode_samples(
        self, points: np.ndarray, context: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of `points` as the data records them, and which of them to reject."""
        is_rejected = np.zeros(len(points), bool)
        for step in reversed(self.steps):
            points = step.inverse(points, context)
            if isinstance(step, LossyStep):
                points, is_outside = step.quantize(points, rng)
                is_rejected |= is_outside
        return points, is_rejected

    def describe(self) -> dict[str, str]:
        """Return the lines of a model's summary about its columns, by label."""
        indices: dict[str, list[int]] = {}
        for step in self.steps:
            for label, step_indices in step.describe().items():
                indices.setdefault(label, []).extend(step_indices)
        return self.schema.describe() | {
            label: format_name_list([self.schema.value_names[j] for j in sorted(group)])
            for label, group in indices.items()
            if group
        }


@register_layout("coordinates", "kind", "source", "data", "potential_scale", "source_std")
@dataclass(frozen=True, eq=False)
class Coordinates:
    """The preprocessors of both sides.

    Their affine steps are adjoint: `potential_scale` times the source's `forward_matrix` is the
    transpose of the data's `inverse_matrix`. A map that is optimal between network coordinates is
    therefore optimal in the coordinates `kind`.

    Attributes:
        source_std: the standard deviation of each network coordinate of the source.
    """

    kind: str
    source: Preprocessor
    data: Preprocessor
    potential_scale: float
    source_std: np.ndarray


def apply_steps(
    steps: tuple[Step, ...], rows: Tensor, context: Tensor, rng: np.random.Generator | None = None
) -> Tensor:
    """Apply `steps` in order. With `rng`, the lossy steps dequantize."""
    for step in steps:
        if rng is not None and isinstance(step, LossyStep):
            rows = step.dequantize(rows, rng)
        rows = step.forward(rows, context)
    return rows
