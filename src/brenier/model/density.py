"""Data rows pulled back to the source, and the densities and ranks that follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.generators.categorical import CategoryRegressions
from brenier.model import inference
from brenier.model.transport_map import TransportMap
from brenier.preprocessing.schema import AlignedInput

MAX_HESSIAN_DIM = 4096
MAX_COORDINATE = 1e12  # In stds. Rows beyond it are scored as if they lay there.


@dataclass(frozen=True)
class Preimages:
    """The solutions, in network coordinates, for the complete rows of `aligned`.

    Attributes:
        log_det: that of the data's preprocessor.
        is_in_support: whether a row satisfies every declared bound and exact constraint.
    """

    transport_map: TransportMap
    aligned: AlignedInput
    context: np.ndarray
    targets: np.ndarray
    points: np.ndarray
    log_det: np.ndarray
    is_converged: np.ndarray
    is_in_support: np.ndarray

    @classmethod
    def solve(cls, transport_map: TransportMap, aligned: AlignedInput) -> Preimages:
        conditions, codes = transport_map.conditions, aligned.codes[aligned.is_complete]
        context, potential = (
            conditions.compute_context(codes),
            transport_map.require_potential("inverse"),
        )
        with np.errstate(over="ignore", invalid="ignore"):
            encoding = transport_map.coordinates.data.encode_with_log_det(aligned.values, context)
        targets = np.nan_to_num(encoding.points, nan=MAX_COORDINATE).clip(
            -MAX_COORDINATE, MAX_COORDINATE
        )
        points, is_converged, is_in_range = inference.invert_map(
            potential, targets, context, transport_map.box
        )
        is_in_support = (
            (is_in_range | ~is_converged)
            & encoding.is_in_domain
            & conditions.is_valid_one_hot(codes)
        )
        is_converged &= (targets == encoding.points).all(axis=1)
        return cls(
            transport_map,
            aligned,
            context,
            targets,
            points,
            encoding.log_det,
            is_converged,
            is_in_support,
        )

    def get_source_rows(self) -> np.ndarray:
        if not self.is_in_support.all():
            raise BrenierError(
                f"{self.aligned.describe_rows(~self.is_in_support)} lie outside the map's image, "
                "so nothing is sent there. Remove those rows; log_prob gives them -inf."
            )
        if not self.is_converged.all():
            raise BrenierError(
                f"{self.aligned.describe_rows(~self.is_converged)} lie too far from the data for "
                "the inverse to converge. Check them for mistakes, or remove them."
            )
        return self.aligned.scatter_results(self._source_rows)

    def compute_log_prob(self, categories: CategoryRegressions) -> np.ndarray:
        transport_map, source = self.transport_map, self.transport_map.coordinates.source
        noise, potential = (
            transport_map.require_noise("log_prob"),
            transport_map.require_potential("log_prob"),
        )
        if source.dim > MAX_HESSIAN_DIM:
            raise BrenierError(
                f"log_prob forms a Hessian per row, and is limited to {MAX_HESSIAN_DIM:,} values "
                f"in a row; these have {source.dim:,}. Use rank instead."
            )
        hessian_log_dets = inference.compute_hessian_log_dets(
            potential, self.points, self.targets, self.context
        )
        # Far in the tails the Hessian is lost to rounding, and is negligible beside the noise term.
        hessian_log_dets[~np.isfinite(hessian_log_dets) & self._is_in_far_tail] = 0
        if (
            is_flat := self.is_in_support & self.is_converged & ~np.isfinite(hessian_log_dets)
        ).any():
            raise BrenierError(
                f"{self.aligned.describe_rows(is_flat)} lie where the potential is not strictly "
                "convex, so they have no density. Fit with the generator 'convex'."
            )
        codes = self.aligned.codes[self.aligned.is_complete]
        log_prob = (
            noise.compute_log_density(self._source_rows, source.dim)
            - source.encode_with_log_det(self._source_rows, self.context).log_det
            - hessian_log_dets
            + self.log_det
            + categories.compute_log_prob(transport_map.conditions, codes)
        )
        return self._finish(log_prob, -np.inf)

    def compute_rank(self) -> np.ndarray:
        return self._finish(self._ranks, 1)

    @cached_property
    def _source_rows(self) -> np.ndarray:
        return self.transport_map.coordinates.source.decode(self.points, self.context)

    @cached_property
    def _ranks(self) -> np.ndarray:
        noise, source = (
            self.transport_map.require_noise("rank"),
            self.transport_map.coordinates.source,
        )
        return noise.compute_rank(self._source_rows, source.dim)

    @property
    def _is_in_far_tail(self) -> np.ndarray:
        return self._ranks == 1

    def _finish(self, results: np.ndarray, outside_value: float) -> np.ndarray:
        """An unconverged row keeps its approximate result in the far tail, and else gets NaN."""
        is_inexact = self.is_in_support & ~self.is_converged
        for mask, outcome in (
            (is_inexact & self._is_in_far_tail, "approximate"),
            (is_inexact & ~self._is_in_far_tail, "NaN"),
        ):
            if mask.any():
                log_warning(
                    f"{self.aligned.describe_rows(mask)} lie too far from the data for the inverse "
                    f"to converge, so their results are {outcome}. Check them for mistakes."
                )
        results = np.where(is_inexact & ~self._is_in_far_tail, np.nan, results)
        return self.aligned.scatter_results(np.where(self.is_in_support, results, outside_value))
