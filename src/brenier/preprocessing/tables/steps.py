"""Fits the steps of a table that precede the affine one: constraints, quantization, splines.

Resolutions, point masses, bounds and exact constraints are inferred from all rows. Splines and
regressions are fitted on the training rows alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce

import numpy as np

from brenier.preprocessing.conditions import fit_shift_coefficients
from brenier.preprocessing.moments import compute_moments, find_outliers
from brenier.preprocessing.preprocessor import apply_steps
from brenier.preprocessing.tables.constraints import (
    MAX_CANDIDATE_COUNT,
    LinearConstraint,
    find_approximate_constraint,
    find_exact_constraints,
    find_violations,
)
from brenier.preprocessing.tables.marginals import (
    Marginal,
    describe_within_modes,
    fit_marginal,
    select_spline_columns,
)
from brenier.preprocessing.tables.profile import ColumnProfile, profile_column
from brenier.preprocessing.tables.splines import UNBOUNDED, fit_gaussianizing_spline
from brenier.preprocessing.tables.subsampling import ColumnValues, StratifiedSample
from brenier.preprocessing.transforms.base import Step
from brenier.preprocessing.transforms.constraints import LinearResidual, ZeroResiduals
from brenier.preprocessing.transforms.marginal import GaussianizingSpline, MarginalTransform
from brenier.preprocessing.transforms.quantization import Quantization

MIN_CONSTRAINT_GAIN = 0.5  # The nats per row that an approximate constraint must gain.

type DeclaredBounds = Mapping[int, np.ndarray]
"""By column index. NaN leaves an end to the rows, and infinity removes it."""


class SplinePolicy(Enum):
    """Which columns get a marginal spline."""

    NONE = auto()
    NEEDED = auto()
    ALL = auto()


@dataclass(frozen=True)
class ColumnSteps:
    """Each column's marginal, and the constraints. A constraint may use columns of later ones."""

    marginals: tuple[Marginal, ...]
    constraints: tuple[LinearConstraint, ...] = ()

    def derive_column(
        self, constraint: LinearConstraint, residual_spline: GaussianizingSpline | None = None
    ) -> ColumnSteps:
        """Return the steps with a column replaced by its residual, since splines would bend it."""
        marginals = list(self.marginals)
        if (quantizer := marginals[constraint.column_index].quantizer) is not None:
            quantizer = replace(
                quantizer,
                resolution=quantizer.fine_resolution,
                fine_fraction=0.0,
                clip_tolerance=np.array(np.nan_to_num(constraint.tolerance, posinf=0)),
                support=UNBOUNDED,
                point_masses=np.zeros(0),
                bins=np.zeros((0, 2)),
            )
        marginals[constraint.column_index] = Marginal(quantizer, residual_spline)
        return ColumnSteps(tuple(marginals), (*self.constraints, constraint))

    def build(self) -> tuple[Step, ...]:
        quantizers = {j: m.quantizer for j, m in enumerate(self.marginals) if m.quantizer}
        steps: list[Step] = []
        for index, coefficients, _ in self.constraints:
            if index in quantizers:
                steps.append(Quantization((index,), (quantizers.pop(index),)))
            steps.append(LinearResidual(index, coefficients))
        if exact := [c for c in self.constraints if c.tolerance < np.inf]:
            steps.append(_create_zero_residuals(exact))
        if quantizers:
            steps.append(Quantization(tuple(quantizers), tuple(quantizers.values())))
        if any(marginal.spline for marginal in self.marginals):
            steps.append(MarginalTransform(tuple(marginal.spline for marginal in self.marginals)))
        return tuple(steps)


def fit_column_steps(
    sides: list[StratifiedSample],
    policy: SplinePolicy,
    declared_bounds: DeclaredBounds,
    rng: np.random.Generator,
) -> tuple[ColumnSteps, list[np.ndarray]]:
    """Fit steps that all `sides` share. Also return the row indices behind the constraints.

    With two sides, values stay near the rows' range, and approximate constraints are not used,
    since they would change the cost of transport.
    """
    column_count = sides[0].sample.schema.value_count
    bounds = [declared_bounds.get(j, np.full(2, np.nan)) for j in range(column_count)]
    columns = [[side.get_column(j) for side in sides] for j in range(column_count)]
    profiles = list(map(_profile_sides, columns, bounds, strict=True))
    resolutions = np.array([profile.fine_resolution if profile else 0 for profile in profiles])
    indices = [side.get_training_indices() for side in sides]
    while True:  # A constraint of the subsample must hold in all rows.
        rows = _stack_rows(sides, indices)
        exact = find_exact_constraints(rows[~find_outliers(rows)], resolutions)
        previous_count = sum(map(len, indices))
        indices = [
            np.union1d(x, find_violations(s.sample.values, exact))
            for s, x in zip(sides, indices, strict=True)
        ]
        if sum(map(len, indices)) == previous_count:
            break
    samples = [side.sample.take(x) for side, x in zip(sides, indices, strict=True)]
    weights = np.concatenate([_normalize(sample.weights, len(sample.values)) for sample in samples])

    has_spline = [policy is SplinePolicy.ALL] * column_count
    if policy is SplinePolicy.NEEDED:
        conditions = samples[0].schema.conditions
        context = conditions.compute_context(samples[0].encode_conditions())
        shifts = context @ fit_shift_coefficients(context, rows, weights, conditions)
        shape = (profiles, rows - shifts) if context.size else describe_within_modes(profiles, rows)
        has_spline = select_spline_columns(*shape)
    marginals = [
        fit_marginal(
            _pool_sides(columns[j]),
            profile,
            bounds[j],
            has_spline[j] or bool(np.isfinite(bounds[j]).any()),
            len(sides) > 1,
            rng,
        )
        if profile
        else Marginal()
        for j, profile in enumerate(profiles)
    ]

    constrained = {j for c in exact for j in (c.column_index, *np.flatnonzero(c.coefficients[:-1]))}
    if policy is SplinePolicy.NONE or not any(marginals[j].quantizer for j in constrained):
        # The affine step keeps linear constraints, and the cost then counts every column.
        marginals = [Marginal() if j in constrained else m for j, m in enumerate(marginals)]
        steps = ColumnSteps(tuple(marginals))
    else:
        steps = reduce(ColumnSteps.derive_column, exact, ColumnSteps(tuple(marginals)))
        constrained = {constraint.column_index for constraint in exact}
    if policy is not SplinePolicy.NONE and len(sides) == 1:
        free = [j for j, profile in enumerate(profiles) if profile and j not in constrained]
        is_protected = [
            j in declared_bounds or bool(p and len(p.point_masses)) for j, p in enumerate(profiles)
        ]
        steps = _add_approximate_constraints(
            steps, rows, weights, resolutions, free, np.array(is_protected), sides[0].sample.values
        )
    return steps, indices


def _profile_sides(sides: list[ColumnValues], declared: np.ndarray) -> ColumnProfile | None:
    """Return the profile of a column, or None if it is constant on a side and must stay so."""
    if any(np.ptp(side.values) <= 1e3 * np.spacing(abs(side.values[0])) for side in sides):
        return None
    profile = profile_column(*_pool_sides(sides)[:2])
    return replace(
        profile,
        sample_bounds=np.where(np.isnan(declared), profile.sample_bounds, declared),
        is_sharp_bound=np.where(np.isnan(declared), profile.is_sharp_bound, np.isfinite(declared)),
    )


def _pool_sides(sides: list[ColumnValues]) -> ColumnValues:
    """Concatenate the sides, each with the total weight of the lightest."""
    total = min(side.weights.sum() for side in sides)
    balanced = [side._replace(weights=side.weights * total / side.weights.sum()) for side in sides]
    return ColumnValues(*map(np.concatenate, zip(*balanced, strict=True)))


def _stack_rows(sides: list[StratifiedSample], indices: list[np.ndarray]) -> np.ndarray:
    rows = np.vstack([side.sample.values[x] for side, x in zip(sides, indices, strict=True)])
    return np.asarray(rows, np.float64, order="F")


def _normalize(weights: np.ndarray | None, count: int) -> np.ndarray:
    """Return weights that sum to the effective sample size."""
    return np.ones(count) if weights is None else weights * weights.sum() / (weights @ weights)


def _add_approximate_constraints(
    steps: ColumnSteps,
    rows: np.ndarray,
    weights: np.ndarray,
    resolutions: np.ndarray,
    free: list[int],
    is_protected: np.ndarray,
    all_rows: np.ndarray,
) -> ColumnSteps:
    """Splines would bend an approximate constraint into a thin surface that is hard to learn."""
    rng = np.random.default_rng(1)

    def compute_gaussian_log_likelihood(candidate: ColumnSteps) -> float:
        built, values, log_det = candidate.build(), rows, 0.0
        for step in built:
            values, step_log_det = step.forward_and_log_det(values, None)
            log_det += step_log_det.mean()
        moments = compute_moments(apply_steps(built, rows, None, rng))
        singular_values = np.linalg.svd(moments.correlation_root, compute_uv=False)
        return log_det - np.log(singular_values).sum() - np.log(moments.std[moments.std > 0]).sum()

    for _ in range(MAX_CANDIDATE_COUNT):
        constraint = find_approximate_constraint(rows, resolutions, free, is_protected)
        if constraint is None:
            break
        index = constraint.column_index
        free = [j for j in free if j != index]
        if constraint.tolerance < np.inf and not len(find_violations(all_rows, [constraint])):
            steps = steps.derive_column(constraint)
        elif not is_protected[index]:
            noise = resolutions[index] * (rng.random(len(rows)) - 0.5)
            spline = fit_gaussianizing_spline(constraint.compute_residuals(rows) + noise, weights)
            candidate = steps.derive_column(constraint._replace(tolerance=np.inf), spline)
            gain = compute_gaussian_log_likelihood(candidate) - compute_gaussian_log_likelihood(
                steps
            )
            steps = candidate if gain > MIN_CONSTRAINT_GAIN else steps
    return steps


def _create_zero_residuals(constraints: list[LinearConstraint]) -> ZeroResiduals:
    indices = [constraint.column_index for constraint in constraints]
    slopes = np.array([constraint.coefficients[:-1] for constraint in constraints])
    slopes = np.linalg.solve(np.eye(len(indices)) - slopes[:, indices], slopes)
    slopes[:, indices] = 0
    log_det = -np.linalg.slogdet(np.eye(len(indices)) + slopes @ slopes.T)[1] / 2
    tolerances = np.array([constraint.tolerance for constraint in constraints])
    return ZeroResiduals(tuple(indices), tolerances, float(log_det))
