"""Paths between two points of the source, mapped to the data side."""

from collections.abc import Callable
from typing import Any

import numpy as np

from brenier.errors import BrenierError, require_count
from brenier.generators.categorical import CategoryRegressions
from brenier.model.sampling import create_rng, encode_given, read_required_given
from brenier.model.transport_map import TransportMap

MAX_ELEMENT_COUNT = 2**25
MAX_RESCALED_RANK = 1 - 1e-9  # Scaling up a path beyond the noise's norms distorts its images.


def interpolate_rows(
    transport_map: TransportMap,
    categories: CategoryRegressions,
    steps: int,
    endpoints: tuple[Any, Any],
    seed: int | None,
    given: Any,
    invert: Callable[[Any], Any],
) -> Any:
    """Return the images of `steps` evenly spaced points. An endpoint of None is drawn.

    `invert` maps an endpoint that the schema recognizes as a data row to its noise.
    """
    schema, conditions, noise = (
        transport_map.coordinates.data.schema,
        transport_map.conditions,
        transport_map.noise,
    )
    require_count(
        "steps", steps, 2, MAX_ELEMENT_COUNT // (schema.value_count + conditions.context_size)
    )
    rng, points, codes = create_rng(seed), [], None
    for endpoint in endpoints:
        if endpoint is None:
            points.append(
                transport_map.require_noise("interpolate without both ends").sample(1, rng)[0]
            )
            continue
        if (
            noise
            and transport_map.preserves_columns
            and schema.is_data_endpoint(endpoint, noise.mean)
        ):
            endpoint = invert(endpoint)
        aligned = transport_map.coordinates.source.schema.align(endpoint, given)
        if aligned.is_complete.tolist() != [True]:
            raise BrenierError("start and end must each be one complete row.")
        points.append(aligned.values[0])
        codes = aligned.codes if codes is None else codes
    if codes is None:
        values = read_required_given(conditions, given, 1, conditions.given_names)
        codes = categories.sample(conditions, encode_given(conditions, values, 1), rng)
    path, codes = np.linspace(points[0], points[1], steps), np.repeat(codes, steps, axis=0)
    if schema.preserves_noise_norm and noise is not None and noise.bounds is None:
        norms = np.linalg.norm(path, axis=1, keepdims=True)
        max_norm = np.linalg.norm(
            noise.compute_points_at_rank(np.ones((1, 1)), MAX_RESCALED_RANK, noise.dim)
        )
        new_norms = np.linspace(norms[0], norms[-1], steps).clip(max=max_norm)
        path *= np.maximum(new_norms / norms.clip(1e-12), 1)
    rows = transport_map.transport_rows(path, conditions.compute_context(codes))
    return schema.format_rows(schema.clip_rows(rows), codes)
