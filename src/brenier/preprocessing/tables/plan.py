"""Fits the preprocessors of a table: column steps, the conditions' shifts, then affine steps."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.preprocessing.columns.numerical import NumericalColumn
from brenier.preprocessing.conditions import fit_shift_coefficients
from brenier.preprocessing.moments import (
    CONSTRAINT_TOLERANCE,
    Moments,
    compute_moments,
    find_outliers,
)
from brenier.preprocessing.plan import FittedCoordinates, PreprocessingOptions, PreprocessingPlan
from brenier.preprocessing.preconditioning import Preconditioner, fit_preconditioner
from brenier.preprocessing.preprocessor import Coordinates, Preprocessor, apply_steps
from brenier.preprocessing.sample import Sample
from brenier.preprocessing.schema import Schema
from brenier.preprocessing.tables.schema import TableSchema, create_latent_schema
from brenier.preprocessing.tables.skew import MAX_STD_RATIO, needs_marginal_coordinates
from brenier.preprocessing.tables.steps import (
    ColumnSteps,
    DeclaredBounds,
    SplinePolicy,
    fit_column_steps,
)
from brenier.preprocessing.tables.subsampling import StratifiedSample
from brenier.preprocessing.transforms.affine import AffineTransform, create_scaling
from brenier.preprocessing.transforms.base import Step

MAX_ELEMENT_COUNT = 2**23  # Of the transformed rows that the moments are computed from.
SEED = 0x6272656E  # Not 0: rows simulated from that stream would predict their own dequantization.
WARNING_STD_RATIO = 20
MAX_ISOTROPIC_STD_RATIO = 3


class _Residuals(NamedTuple):
    """The moments of transformed rows after their regression on the context."""

    moments: Moments
    coefficients: np.ndarray | None = None
    tolerance: np.ndarray | float = 0.0


class TablePlan(PreprocessingPlan):
    """Resolves "auto" coordinates, checks the bounds, and drops outliers that no spline absorbs."""

    def __init__(self, samples: list[Sample], options: PreprocessingOptions) -> None:
        super().__init__(samples, options)
        self.kind = kind = options.coordinates
        self.bounds = _parse_bounds(options.bounds or {}, samples)
        self.policy = SplinePolicy.ALL if kind == "marginal" else SplinePolicy.NONE
        if options.is_published:
            if self.bounds or kind == "marginal":
                raise BrenierError("A preset has no marginal transforms; transform the data first.")
            return
        if kind == "auto" and options.noise is None:
            if options.use_marginal_transforms and needs_marginal_coordinates(*samples):
                self.kind, self.policy = "marginal", SplinePolicy.ALL
        elif kind == "auto" and (options.use_marginal_transforms or self.bounds):
            self.policy = SplinePolicy.NEEDED
        if self.policy is SplinePolicy.NONE:
            if self.bounds:
                raise BrenierError(
                    "bounds need marginal transforms; choose coordinates 'marginal'."
                )
            self.samples = list(map(_drop_outliers, samples, ("data", "source"), strict=False))

    def fit_coordinates(self, training_masks: list[np.ndarray]) -> FittedCoordinates:
        if self.options.is_published:
            kind, preconditioner = self._fit_rescaling()
            return self._assemble(kind, preconditioner, [()] * 2, self.samples[0].schema)
        rng = np.random.default_rng(SEED)
        sides = [
            StratifiedSample.draw(*pair, rng)
            for pair in zip(self.samples, training_masks, strict=True)
        ]
        # Both sides share their splines, so that the cost of the identity map is zero.
        groups = [[side] for side in sides] if self.policy is SplinePolicy.NONE else [sides]
        column_steps, residuals = [], []
        for group in groups:
            fitted, indices = fit_column_steps(group, self.policy, self.bounds, rng)
            for side, required in zip(group, indices, strict=True):
                column_steps.append(fitted)
                residuals.append(_compute_residuals(side, required, fitted.build(), rng))
        data, *source = (x.moments for x in residuals)
        kind, scale = self._select_scale(data.std, source[0].std if source else None)
        affines = fit_preconditioner(data, self.options.noise or source[0], scale)
        affines = affines._replace(
            data=_add_shift(affines.data, residuals[0]),
            source=_add_shift(affines.source, residuals[1]) if source else affines.source,
        )
        kind = "marginal" if any(m.spline for m in column_steps[0].marginals) else kind
        steps = [fitted.build() for fitted in column_steps]
        return self._assemble(
            kind, affines, steps, _mark_integers(self.samples[0].schema, column_steps[0])
        )

    def _assemble(
        self, kind: str, affines: Preconditioner, steps: list[tuple[Step, ...]], schema: Schema
    ) -> FittedCoordinates:
        noise, latent_dim = self.options.noise, affines.source.input_dim
        if noise is None:
            source = Preprocessor(schema, (*steps[1], affines.source))
        elif noise.is_latent or latent_dim != schema.value_count:
            source = Preprocessor(
                create_latent_schema(latent_dim, schema.conditions), (affines.source,)
            )
        else:
            source = Preprocessor(schema.create_noise_schema(), (affines.source,))
        data = Preprocessor(schema, (*steps[0], affines.data))
        coordinates = Coordinates(kind, source, data, affines.potential_scale, affines.source_std)
        return FittedCoordinates(coordinates, affines.baseline)

    def _select_scale(
        self, data_std: np.ndarray, source_std: np.ndarray | None
    ) -> tuple[str, np.ndarray]:
        """Return the name of the coordinates, and the unit of each column in them."""
        std = data_std if source_std is None else np.hypot(data_std, source_std) / 2**0.5
        is_automatic_map = self.kind == "auto" and source_std is not None
        if is_automatic_map:
            widest, narrowest = std.argmax(), np.where(std > 0, std, np.inf).argmin()
            names, ratio = self.samples[0].schema.value_names, std[widest] / std[narrowest]
            message = (
                f"The std of column {names[widest]!r} is {ratio:,.0f} times that of column "
                f"{names[narrowest]!r}"
            )
            if ratio > MAX_STD_RATIO:
                raise BrenierError(
                    f"{message}, so the cost of moving a row is ambiguous. Choose coordinates "
                    "'standardized' to weigh the columns equally, or 'raw' to keep your units; or "
                    "exclude a column that is no measurement."
                )
            if ratio > WARNING_STD_RATIO:
                log_warning(
                    f"{message}. In your units narrow columns hardly count, and are matched in "
                    "little more than mean and covariance; coordinates 'standardized' weighs them "
                    "equally."
                )
        if self.kind == "raw" or is_automatic_map:
            return "raw", np.ones(len(std))
        return "standardized", np.where(data_std > 0, std, 1)

    def _fit_rescaling(self) -> tuple[str, Preconditioner]:
        """Center each side and give it the std that a published method's settings assume."""
        noise, column_count = self.options.noise, self.samples[0].schema.value_count
        kind, size = "raw", 1.0
        affines = [create_scaling(column_count)] * len(self.samples)
        if self.options.data_std or self.kind == "standardized":
            stds = [sample.values.std(axis=0, dtype=np.float64) for sample in self.samples]
            std = np.sqrt(np.mean(np.square(stds), axis=0))
            if not std.any():
                raise BrenierError(
                    "All rows of the data are equal; there is no variation to learn."
                )
            kind, scale = self._select_scale(stds[0], None if noise else stds[1])
            if self.kind == "auto" and std.max() <= MAX_ISOTROPIC_STD_RATIO * std.min():
                kind, scale = "raw", np.ones(column_count)
            size = float(np.sqrt(np.mean((std / scale) ** 2))) / (self.options.data_std or 1)
            means = [sample.values.mean(axis=0, dtype=np.float64) for sample in self.samples]
            affines = [
                replace(create_scaling(column_count, x / scale, size), scale=scale) for x in means
            ]
        if noise is None:
            return kind, Preconditioner(affines[1], affines[0], size**2, np.ones(column_count))
        dim = noise.latent_dim or column_count
        return kind, Preconditioner(create_scaling(dim), affines[0], size, np.full(dim, noise.std))


def _drop_outliers(sample: Sample, input_role: str) -> Sample:
    """Affine coordinates cannot hold a gross outlier, and the optimal map hardly depends on one."""
    is_outlier = find_outliers(sample.values)
    if not is_outlier.any():
        return sample
    log_warning(
        f"Left out {is_outlier.sum():,} row(s) of the {input_role} that lie extremely far from "
        "the rest."
    )
    return sample.take(~is_outlier)


def _compute_residuals(
    side: StratifiedSample, required: np.ndarray, steps: tuple[Step, ...], rng: np.random.Generator
) -> _Residuals:
    """Use the `required` rows, and as many other training rows as memory allows."""
    conditions, column_count = side.sample.schema.conditions, side.sample.schema.value_count
    size = max(MAX_ELEMENT_COUNT // (column_count + conditions.context_size), 8 * column_count)
    indices = np.flatnonzero(side.is_training)
    indices = rng.choice(indices, size, replace=False) if len(indices) > size else indices
    sample = side.sample.take(np.union1d(indices, required))
    rows = apply_steps(steps, sample.values, None, rng)
    if not conditions.columns:
        return _Residuals(compute_moments(rows, sample.weights))
    context = conditions.compute_context(sample.encode_conditions())
    coefficients = fit_shift_coefficients(context, rows, sample.weights, conditions)
    std, rows = rows.std(axis=0, dtype=np.float64), rows - context @ coefficients
    is_determined = rows.std(axis=0) < CONSTRAINT_TOLERANCE * std
    rows[:, is_determined] = rows[:, is_determined].mean(axis=0)
    return _Residuals(
        compute_moments(rows, sample.weights), coefficients, 100 * CONSTRAINT_TOLERANCE * std
    )


def _add_shift(affine: AffineTransform, residuals: _Residuals) -> AffineTransform:
    coefficients = None if residuals.coefficients is None else residuals.coefficients / affine.scale
    tolerance = np.maximum(affine.tolerance, residuals.tolerance)
    return replace(affine, coefficients=coefficients, tolerance=tolerance)


def _mark_integers(schema: Schema, steps: ColumnSteps) -> Schema:
    table = cast(TableSchema, schema)
    columns = tuple(
        replace(column, is_integer=quantizer.is_integer)
        if quantizer and isinstance(column, NumericalColumn)
        else column
        for column, (quantizer, _) in zip(table.value_columns, steps.marginals, strict=True)
    )
    return replace(table, value_columns=columns)


def _parse_bounds(bounds: Any, samples: list[Sample]) -> DeclaredBounds:
    """Return the user's bounds by column index, after checking that the rows keep them."""
    names, declared = list(map(str, samples[0].schema.value_names)), {}
    for name, pair in bounds.items():
        if set(samples[0].condition_values.get(str(name), [])) == {0, 1}:
            continue  # One-hot columns keep their bounds by construction.
        if str(name) not in names:
            raise BrenierError(
                f"bounds names {name!r}; choose among the columns {format_name_list(names)}."
            )
        try:
            low, high = (np.nan if end is None else float(end) for end in pair)
        except TypeError, ValueError:
            low = high = 0
        if low >= high:
            raise BrenierError(
                f"The bounds of {name!r} are {pair!r}; give a low and a higher number, or None."
            )
        index = names.index(str(name))
        for x in (sample.values[:, index] for sample in samples):
            if outside_count := np.count_nonzero((x < low) | (x > high)):
                raise BrenierError(
                    f"{outside_count:,} row(s) of {name!r} lie outside its bounds {pair!r}, from "
                    f"{x.min():g} to {x.max():g}; correct the rows or the bounds."
                )
        declared[index] = np.array([low, high])
    return declared
