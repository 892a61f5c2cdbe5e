"""Checks that the parts read from a model's file are consistent, without compiling anything.

A checksum shows that a file is as it was written, not that brenier wrote it. Sizes are compared
before anything of those sizes is allocated. Any exception means that the file is corrupt.
"""

import json
from typing import Any

import equinox as eqx
import jax
import numpy as np

from brenier.generators import Generator, UnconstrainedGenerator
from brenier.generators.categorical import CategoryRegressions
from brenier.generators.convexity import ConvexityResult
from brenier.generators.noise import NOISE_KINDS, Noise
from brenier.model.summary import describe_model
from brenier.model.transport_map import TransportMap
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.preprocessor import Coordinates, Preprocessor
from brenier.preprocessing.transforms.affine import AffineTransform
from brenier.storage.layout import LAYOUTS


def validate_parts(
    generator: Generator,
    coordinates: Coordinates,
    noise: Noise | None,
    categories: CategoryRegressions,
    record: dict[str, Any],
    convexity_result: ConvexityResult | None,
) -> None:
    source, data, conditions = (
        coordinates.source,
        coordinates.data,
        coordinates.data.schema.conditions,
    )
    _require(isinstance(convexity_result, ConvexityResult | None), "convexity result")
    _require(
        noise is None or (noise.kind in NOISE_KINDS and noise.dim == source.schema.value_count),
        "noise",
    )
    _require(source.schema.conditions.names == conditions.names, "conditions")
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        codes = _validate_conditions(conditions, categories, rng)
        context = conditions.compute_context(codes)
        _require(
            np.array_equal(
                _validate_conditions(
                    source.schema.conditions, categories, np.random.default_rng(0)
                ),
                codes,
            ),
            "conditions",
        )
        for preprocessor in (source, data):
            _validate_preprocessor(preprocessor, context, codes, rng)
    _require(coordinates.source_std.shape == (source.dim,), "source std")
    _require(
        _are_finite(coordinates.source_std) and 0 < coordinates.potential_scale < np.inf, "scale"
    )
    _validate_generator(generator, source.dim, context.shape[1], data.dim)
    lines = describe_model(TransportMap(generator, coordinates, noise), record, convexity_result)
    _require(all(isinstance(text, str) for text in lines.values()), "record")
    json.dumps(record, allow_nan=False)


def _validate_conditions(
    conditions: Conditions, categories: CategoryRegressions, rng: np.random.Generator
) -> np.ndarray:
    """Return typical codes, after passing them through everything that uses the conditions."""
    drawn = conditions.columns[conditions.given_count :]
    _require(0 <= conditions.given_count <= len(conditions.columns), "conditions")
    _require(
        [x.shape[1:] for x in categories.coefficients] == [(c.feature_count,) for c in drawn],
        "categories",
    )
    for group in conditions.one_hot_groups:
        _require(
            conditions.given_count <= group.start < group.stop <= len(conditions.columns),
            "one-hot groups",
        )
    codes = conditions.sample_typical_codes(3, rng)
    _require(
        _are_finite(codes)
        and conditions.compute_context(codes).shape == (3, conditions.context_size),
        "conditions",
    )
    conditions.warn_if_extrapolated(codes)
    _require(not np.isnan(categories.compute_log_prob(conditions, codes)).any(), "categories")
    return codes


def _validate_preprocessor(
    preprocessor: Preprocessor, context: np.ndarray, codes: np.ndarray, rng: np.random.Generator
) -> None:
    schema, steps = preprocessor.schema, preprocessor.steps
    _require(schema.is_well_formed() and isinstance(steps[-1], AffineTransform), "schema")
    _require(
        all(step.is_well_formed(schema.value_count, context.shape[1]) for step in steps), "steps"
    )
    points = np.outer([-1, 0, 1], np.ones(preprocessor.dim) / preprocessor.dim)
    rows, samples = (
        preprocessor.decode(points, context),
        preprocessor.decode_samples(points, context, rng)[0],
    )
    encoding = preprocessor.encode_with_log_det(rows, context)
    _require(_are_finite(rows, samples, encoding.points, encoding.log_det), "coordinates")
    _require(encoding.is_in_domain.shape == (len(codes),), "coordinates")


def _validate_generator(generator: Generator, dim: int, context_size: int, data_dim: int) -> None:
    _require(isinstance(generator, Generator), "network")
    if type(generator) in LAYOUTS:  # A user's module may have a use for infinities.
        _require(_are_finite(*jax.tree.leaves(eqx.filter(generator, eqx.is_array))), "network")
    point, context = np.zeros(dim, np.float32), np.zeros(context_size, np.float32)
    shape = eqx.filter_eval_shape(lambda f, *x: f(*x).shape, generator, point, context)
    if isinstance(generator, UnconstrainedGenerator):
        _require(shape == (data_dim,), "network")
    else:
        _require(shape == () and dim == data_dim, "network")


def _are_finite(*arrays: Any) -> bool:
    return all(np.isfinite(array).all() for array in arrays)


def _require(is_valid: Any, part: str) -> None:
    if not is_valid:
        raise ValueError(f"there is a fault in its {part}")
