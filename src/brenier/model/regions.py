"""Quantile regions: the rows whose center-outward rank is at most a threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from brenier.errors import BrenierError, log_warning, require_count
from brenier.model.sampling import encode_given, read_required_given
from brenier.model.transport_map import TransportMap

type RankFunction = Callable[[Any, Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """The image of a centered ball, or cube, of the noise. Regions of rising level are nested.

    Attributes:
        level: the fraction of rows that it is meant to hold.
        threshold: the highest rank inside; equal to `level` unless calibrated.
        calibration_rows: the number of rows that set the threshold, or 0.
    """

    transport_map: TransportMap
    compute_rank: RankFunction
    level: float
    threshold: float
    calibration_rows: int

    def contains(self, rows: Any, given: Any = None) -> Any:
        """Test which rows lie inside the region.

        Args:
            rows: an array, a data frame or a path, in the data's columns.
            given: values of the conditions, in place of the rows' own.

        Returns:
            One Boolean per row, which is False for a row with a missing value.

        Raises:
            BrenierError: if `rows` or `given` do not match the model's columns.

        Example:
            >>> model.region(0.9).contains([[0.0, 0.0], [9.0, 9.0]]).tolist()
            [True, False]
        """
        return self.compute_rank(rows, given) <= self.threshold

    def contour(self, points: int = 200, given: Any = None) -> Any:
        """Return rows on the boundary: in order for two columns, and otherwise at random.

        Args:
            points: the number of rows.
            given: values of all conditions, since each value has its own region.

        Returns:
            The rows, in the kind of container that the model was fitted on.

        Raises:
            BrenierError: if the region is unbounded, or if `given` lacks a condition.

        Example:
            >>> model.rank(model.region(0.9).contour(3)).round(6).tolist()
            [0.9, 0.9, 0.9]
        """
        transport_map, coordinates = self.transport_map, self.transport_map.coordinates
        require_count("points", points, 2, 2**25 // coordinates.data.schema.value_count)
        if self.threshold >= 1:
            raise BrenierError(
                "This region is unbounded, as too many calibration rows lie beyond the model's "
                "reach. Choose a lower level, or calibrate on rows like the training rows."
            )
        transport_map.require_potential("contour")
        noise, conditions, dim = (
            transport_map.require_noise("contour"),
            transport_map.conditions,
            coordinates.source.dim,
        )
        codes = encode_given(
            conditions, read_required_given(conditions, given, points, conditions.names), points
        )
        angles = np.linspace(0, 2 * np.pi, points)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        if dim != 2:
            directions = np.random.default_rng(0).standard_normal((points, dim))
            directions[: points // 2] = -directions[-(points // 2) :]
        directions = coordinates.source.decode(directions) - noise.mean
        rows = noise.compute_points_at_rank(directions, self.threshold, dim)
        values = transport_map.transport_rows(rows, conditions.compute_context(codes))
        return coordinates.data.schema.format_rows(values, codes)

    def __repr__(self) -> str:
        basis = "by the model alone"
        if self.calibration_rows:
            basis = f"calibrated on {self.calibration_rows:,} rows"
        return f"The {100 * self.level:g}% region, {basis}: rank ≤ {self.threshold:.6g}"


def create_region(
    transport_map: TransportMap,
    compute_rank: RankFunction,
    level: float,
    calibration: Any,
    given: Any,
) -> Region:
    """Split-conformal calibration takes the ⌈(n + 1) · level⌉-th lowest of n held-out ranks."""
    transport_map.require_noise("region")
    if not isinstance(level, Real) or not 0 < level < 1:
        raise BrenierError(f"level is {level!r}; give a fraction between 0 and 1, such as 0.9.")
    if calibration is None:
        if "point masses" in transport_map.coordinates.data.describe():
            log_warning("Point masses make ranks nonuniform; give calibration rows for this level.")
        return Region(transport_map, compute_rank, float(level), float(level), 0)
    ranks = np.asarray(compute_rank(calibration, given), np.float64)
    ranks, coverage = np.sort(ranks[np.isfinite(ranks)]), Fraction(str(level))
    if (order := ceil((len(ranks) + 1) * coverage)) > len(ranks):
        raise BrenierError(
            f"A {100 * level:g}% guarantee needs at least {ceil(coverage / (1 - coverage)):,} "
            f"complete calibration rows, and there are {len(ranks):,}; give more, or lower `level`."
        )
    return Region(transport_map, compute_rank, float(level), float(ranks[order - 1]), len(ranks))
