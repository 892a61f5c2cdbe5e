"""The fitted model: sampling, transport, densities and ranks, in the user's units."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from brenier.errors import BrenierError
from brenier.generators import Generator, ModuleGenerator, ModulePotential
from brenier.generators.categorical import CategoryRegressions
from brenier.generators.convexity import ConvexityResult
from brenier.generators.noise import Noise
from brenier.model.convexity import check_model_convexity, get_check_point_count
from brenier.model.density import Preimages
from brenier.model.file import read_model_parts, write_model_parts
from brenier.model.interpolation import interpolate_rows
from brenier.model.rank_calibration import RankCalibration
from brenier.model.regions import Region, create_region
from brenier.model.sampling import sample_chunks
from brenier.model.summary import describe_model, format_html_table
from brenier.model.transport_map import TransportMap
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.preprocessor import Coordinates
from brenier.preprocessing.schema import AlignedInput, Schema

MAX_SAMPLE_ELEMENT_COUNT = 2**31


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A transport map ∇φ from noise, or from a source sample, onto data.

    Methods take `rows` as an array, a data frame or a path, and return the same kind of container,
    row for row. A row with a missing value gives NaN. Conditions are read from the rows' own
    columns unless `given` sets them: a dictionary of one value or one per row, or a data frame.

    In the examples, `model` is fitted to two standard normal columns.

    Attributes:
        noise: None if the model was fitted on a source sample.
        record: what was chosen and how training went, in JSON terms.
        convexity_result: that of the check after the fit, if convexity is not guaranteed.
    """

    generator: Generator
    coordinates: Coordinates
    noise: Noise | None
    categories: CategoryRegressions
    record: dict[str, Any]
    convexity_result: ConvexityResult | None = None

    @property
    def network(self) -> Any:
        """The trained Equinox module, which works in network coordinates."""
        generator = self.generator
        return (
            generator.module
            if isinstance(generator, ModulePotential | ModuleGenerator)
            else generator
        )

    @property
    def schema(self) -> Schema:
        """The columns of the data, or the size and range of its images."""
        return self.coordinates.data.schema

    @property
    def conditions(self) -> Conditions:
        """The given columns and the categories."""
        return self.schema.conditions

    @property
    def transport_map(self) -> TransportMap:
        return TransportMap(self.generator, self.coordinates, self.noise)

    def sample(self, n: int, seed: int | None = None, given: Any = None) -> Any:
        """Draw new rows or images, rounded as the data was.

        Args:
            n: the number of rows.
            seed: equal seeds give equal rows. By default, each call gives new ones.
            given: the values of the fit's given columns, and of any categories to fix.

        Returns:
            The rows, in the kind of container that the model was fitted on.

        Raises:
            BrenierError: if the model has a source sample, if `given` lacks a given column, or if
                the result would have over 2³¹ values.

        Example:
            >>> model.sample(5, seed=0).shape
            (5, 2)
        """
        chunks = sample_chunks(self.transport_map, self.categories, n, seed, given)
        if n * self.schema.value_count > MAX_SAMPLE_ELEMENT_COUNT:
            raise BrenierError(
                f"{n:,} rows exceed {MAX_SAMPLE_ELEMENT_COUNT:,} values; use sample_blocks."
            )
        values, codes = map(np.concatenate, zip(*chunks, strict=True))
        return self.schema.format_rows(values, codes, are_samples=True)

    def sample_blocks(self, n: int, seed: int | None = None, given: Any = None) -> Iterator[Any]:
        """Draw the rows of `sample` in chunks, for more than memory holds.

        Args:
            n, seed, given: as in `sample`.

        Returns:
            An iterator over chunks of at most 65,536 rows.

        Raises:
            BrenierError: if the model has a source sample, or if `given` lacks a given column.

        Example:
            >>> [len(chunk) for chunk in model.sample_blocks(70_000)]
            [65536, 4464]
        """
        chunks = sample_chunks(self.transport_map, self.categories, n, seed, given)
        return (self.schema.format_rows(*chunk, are_samples=True) for chunk in chunks)

    def transport(self, rows: Any, given: Any = None) -> Any:
        """Move source rows, or noise, to the data side. The results are not rounded.

        Args:
            rows: in the source's columns. Other columns pass through.
            given: values of the conditions, in place of the rows' own.

        Returns:
            `rows`, with the transported values in the modelled columns.

        Raises:
            BrenierError: if a column is absent, or if a row lies outside a declared bound.

        Example:
            >>> model.transport([[0.0, 0.0]]).round(3).tolist()
            [[0.0, 0.0]]
        """
        aligned, context = self._align_source(rows, given)
        values = aligned.scatter_results(self.transport_map.transport_rows(aligned.values, context))
        if self.transport_map.preserves_columns:
            return aligned.replace_values(values)
        return self.schema.format_rows(values, aligned.codes)

    def inverse(self, rows: Any, given: Any = None) -> Any:
        """Move data rows back to the source side.

        Args:
            rows: in the data's columns. Other columns pass through.
            given: values of the conditions, in place of the rows' own.

        Returns:
            `rows`, with their preimages in the modelled columns.

        Raises:
            BrenierError: if the potential is not convex, or if a row has no preimage.

        Example:
            >>> model.inverse(model.transport([[1.0, -2.0]])).round(6).tolist()
            [[1.0, -2.0]]
        """
        preimages = self._solve_preimages(rows, given, "inverse")
        values = preimages.get_source_rows()
        return (
            preimages.aligned.replace_values(values)
            if self.transport_map.preserves_columns
            else values
        )

    def log_prob(self, rows: Any, given: Any = None) -> Any:
        """Compute the log-density in nats: ln ρ(z) − ln det Hess φ(z) at z = inverse(row).

        Categories that the model draws add their log-probability. The fit's given columns do not.

        Args:
            rows: in the data's columns.
            given: values of the conditions, in place of the rows' own.

        Returns:
            One value per row. It is −inf beyond a declared bound, off an exact constraint, and
            outside the image of a cube.

        Raises:
            BrenierError: if the model has a source sample, or if the potential is not convex.

        Example:
            >>> model.log_prob([[0.0, 0.0]]).round(2).tolist()  # −ln 2π
            [-1.84]
        """
        self.transport_map.require_noise("log_prob")
        preimages = self._solve_preimages(rows, given, "log_prob")
        return preimages.aligned.format_series(
            preimages.compute_log_prob(self.categories), "log_prob"
        )

    def rank(self, rows: Any, given: Any = None) -> Any:
        """Compute the center-outward rank, which is uniform for rows drawn from the model.

        Images with rounded or saturated pixels are ranked among samples of the model, which the
        first such call draws.

        Args:
            rows: in the data's columns.
            given: values of the conditions, in place of the rows' own.

        Returns:
            One value per row, from 0 at the center to 1 far out.

        Raises:
            BrenierError: if the model has a source sample, or if the potential is not convex.

        Example:
            >>> model.rank([[0.0, 0.0], [9.0, 9.0]]).round(3).tolist()
            [0.0, 1.0]
        """
        self.transport_map.require_noise("rank")
        aligned = self._align_data(rows, given, "rank")
        return aligned.format_series(self._compute_ranks(aligned), "rank")

    def score(self, rows: Any, given: Any = None, region: Region | None = None) -> Any:
        """Compute `log_prob` and `rank` from one inversion.

        Args:
            rows: in the data's columns.
            given: values of the conditions, in place of the rows' own.
            region: adds a column `inside`, of 1 or 0.

        Returns:
            A data frame of the rows' columns, and then the results.

        Raises:
            BrenierError: if the model has a source sample, or if the potential is not convex.

        Example:
            >>> list(model.score([[0.0, 0.0]]))
            ['column_1', 'column_2', 'log_prob', 'rank']
        """
        self.transport_map.require_noise("score")
        if not isinstance(region, Region | None):
            raise BrenierError(f"region is {region!r}; give a result of model.region.")
        preimages = self._solve_preimages(rows, given, "score")
        results = {
            "log_prob": preimages.compute_log_prob(self.categories),
            "rank": self._compute_ranks(preimages.aligned, preimages),
        }
        if region is not None:
            results["inside"] = np.heaviside(region.threshold - results["rank"], 1)
        return preimages.aligned.append_columns(results)

    def region(self, level: float = 0.9, calibration: Any = None, given: Any = None) -> Region:
        """Return the central region that holds the fraction `level` of rows.

        Args:
            level: between 0 and 1.
            calibration: rows that the fit never saw. A new row like them then falls inside with
                at least that probability, however good the model is.
            given: values of the conditions of `calibration`, in place of its own.

        Returns:
            The region, with `contains`, `contour` and `threshold`.

        Raises:
            BrenierError: if the model has a source sample, or if `calibration` has too few rows.

        Example:
            >>> model.region(0.5)
            The 50% region, by the model alone: rank ≤ 0.5
        """
        return create_region(self.transport_map, self.rank, level, calibration, given)

    def potential(self, rows: Any, given: Any = None) -> Any:
        """Evaluate φ, up to a constant. Under raw coordinates its gradient is `transport`.

        Args:
            rows: in the source's columns.
            given: values of the conditions, in place of the rows' own.

        Returns:
            One value per row.

        Raises:
            BrenierError: if the generator is unconstrained.

        Example:
            >>> model.potential([[0.0, 0.0], [2.0, 0.0]]).round(3).tolist()
            [0.0, 2.0]
        """
        self.transport_map.require_potential("potential")
        aligned, context = self._align_source(rows, given)
        values = self.transport_map.evaluate_potential(aligned.values, context)
        return aligned.format_series(aligned.scatter_results(values), "potential")

    def interpolate(
        self,
        steps: int = 10,
        start: Any = None,
        end: Any = None,
        seed: int | None = None,
        given: Any = None,
    ) -> Any:
        """Map evenly spaced points on a line in the source or latent space to the data side.

        Args:
            steps: the number of points, including both ends.
            start, end: single source rows. One that is left out is drawn from the noise. An image
                model from noise also takes images, and starts or ends at their `inverse`.
            seed: fixes those draws.
            given: values of the conditions. By default, they stay those of `start`.

        Returns:
            The rows, in the kind of container that the model was fitted on.

        Raises:
            BrenierError: if an end is not one complete row, or if the result would have over 2²⁵
                values.

        Example:
            >>> model.interpolate(3, [0.0, 0.0], [2.0, 4.0]).round(3).tolist()
            [[0.0, 0.0], [1.0, 2.0], [2.0, 4.0]]
        """
        return interpolate_rows(
            self.transport_map, self.categories, steps, (start, end), seed, given, self.inverse
        )

    def convexity(self, rows: Any = None, given: Any = None) -> ConvexityResult:
        """Check the Hessian of φ at source points, and search for its lowest eigenvalue.

        Args:
            rows: the points. By default the noise, or a Gaussian with the source's moments.
            given: values of the conditions, in place of the rows' own.

        Returns:
            The lowest eigenvalue, its location, and the fraction of points with a negative one.

        Raises:
            BrenierError: if the generator is unconstrained, or if no row is complete.

        Example:
            >>> round(model.convexity().min_eigenvalue, 3)
            1.0
        """
        self.transport_map.require_potential("convexity")
        if rows is None and self.convexity_result is not None:
            return self.convexity_result
        source, rng = self.coordinates.source, np.random.default_rng(0)
        count = get_check_point_count(self.coordinates)
        if rows is not None:
            aligned, context = self._align_source(rows, given)
            if not len(context):
                raise BrenierError("There is no complete row to check.")
            indices = rng.permutation(len(context))[:count]
            points = source.encode(aligned.values[indices], context[indices])
            return check_model_convexity(self.transport_map, points, context[indices])
        if self.noise is not None:
            points = source.encode(self.noise.sample(count, rng))
        else:
            points = self.coordinates.source_std * rng.standard_normal((count, source.dim))
        context = self.conditions.compute_context(self.conditions.sample_typical_codes(count, rng))
        return check_model_convexity(self.transport_map, points, context)

    def describe(self) -> dict[str, str]:
        """Describe the model as `summary` does, line by line.

        Returns:
            The text of each line, by its label.

        Example:
            >>> model.describe()["convexity"]
            'guaranteed by construction'
        """
        return describe_model(self.transport_map, self.record, self.convexity_result)

    def summary(self) -> str:
        """Describe what the model is, what was chosen for it and how training went.

        Returns:
            One labelled line for each fact.

        Example:
            >>> print(model.summary().splitlines()[1])
            columns      2
        """
        return "\n".join(f"{label:<12} {text}" for label, text in self.describe().items())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, atomically. It holds no code and no training rows.

        Args:
            path: a new file, or one that holds a model.

        Raises:
            BrenierError: if `path` cannot be written, or holds something other than a model.

        Example:
            >>> model.save("model.brenier")
        """
        write_model_parts(Path(os.path.expanduser(path)), vars(self))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return format_html_table(self.describe())

    def _align_source(self, rows: Any, given: Any) -> tuple[AlignedInput, np.ndarray]:
        source = self.coordinates.source
        aligned = source.schema.align(rows, given)
        context = self.conditions.compute_context(aligned.codes[aligned.is_complete])
        if not (is_inside := source.is_within_bounds(aligned.values, context)).all():
            raise BrenierError(
                f"{aligned.describe_rows(~is_inside)} lie outside the bounds that the source kept; "
                "remove them, or fit with wider bounds."
            )
        return aligned, context

    @cached_property
    def _rank_calibration(self) -> RankCalibration:
        return RankCalibration.fit(self.transport_map)

    def _compute_ranks(
        self, aligned: AlignedInput, preimages: Preimages | None = None
    ) -> np.ndarray:
        is_quantized = self.schema.is_quantized(aligned.values)
        if is_quantized.all():
            ranks = np.full(len(aligned.is_complete), np.nan)
        else:
            ranks = (preimages or Preimages.solve(self.transport_map, aligned)).compute_rank()
        if is_quantized.any():
            indices = np.flatnonzero(aligned.is_complete)[is_quantized]
            ranks[indices] = self._rank_calibration.compute_ranks(aligned.values[is_quantized])
        return ranks

    def _solve_preimages(self, rows: Any, given: Any, method: str) -> Preimages:
        return Preimages.solve(self.transport_map, self._align_data(rows, given, method))

    def _align_data(self, rows: Any, given: Any, method: str) -> AlignedInput:
        """Read data rows for `method`, which inverts the map and so requires convexity."""
        potential = self.transport_map.require_potential(method)
        if not potential.convex and not (result := self.convexity()).passed:
            raise BrenierError(
                f"{method} needs a convex potential, and this one curves downwards at "
                f"{result.negative_share:.1%} of source points (lowest eigenvalue "
                f"{result.min_eigenvalue:.3g}). Fit with the generator 'convex'."
            )
        return self.schema.align(rows, given)


def load(path: str | os.PathLike[str], network: Any = None) -> Model:
    """Open a saved model, of this or any earlier release.

    Args:
        path: a file that `Model.save` or `brenier fit` wrote.
        network: for a model fitted with your own module, one of the same class and sizes.

    Returns:
        The model.

    Raises:
        BrenierError: if the file is absent, corrupt or of a newer format, or needs `network`.

    Example:
        >>> model.save("model.brenier")
        >>> load("model.brenier").summary() == model.summary()
        True
    """
    return Model(**read_model_parts(Path(os.path.expanduser(path)), network))
