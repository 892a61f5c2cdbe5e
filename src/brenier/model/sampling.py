"""Draws new rows in chunks: first the conditions, then noise through the map, then rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from brenier.errors import BrenierError, format_name_list, require_count
from brenier.generators.categorical import CategoryRegressions
from brenier.model.transport_map import TransportMap, require_finite
from brenier.preprocessing.conditions import Conditions, ConditionValues

MAX_CHUNK_SIZE, MAX_CHUNK_ELEMENT_COUNT = 2**16, 2**22
MAX_REJECTION_COUNT = 8  # After that, a row beyond its sample bounds is clipped.


def sample_chunks(
    transport_map: TransportMap,
    categories: CategoryRegressions,
    n: int,
    seed: int | None,
    given: Any,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Check the arguments, and return an iterator over chunks of values and condition codes."""
    noise, conditions, rng = (
        transport_map.require_noise("sample"),
        transport_map.conditions,
        create_rng(seed),
    )
    require_count("n", n, minimum=0)
    given_values = read_required_given(conditions, given, n, conditions.given_names)
    size = min(
        MAX_CHUNK_SIZE, max(MAX_CHUNK_ELEMENT_COUNT // max(noise.dim, conditions.context_size), 64)
    )

    def sample_rows(context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = transport_map.generate_points(noise.sample(len(context), rng), context, np.float32)
        return transport_map.coordinates.data.decode_samples(require_finite(points), context, rng)

    def sample_chunk(start: int) -> tuple[np.ndarray, np.ndarray]:
        values = {name: x[start : start + size] for name, x in given_values.items()}
        codes = categories.sample(
            conditions, encode_given(conditions, values, min(size, n - start)), rng
        )
        context = conditions.compute_context(codes)
        rows, is_rejected = sample_rows(context)
        for _ in range(MAX_REJECTION_COUNT):
            if len(indices := np.flatnonzero(is_rejected)):
                rows[indices], is_rejected[indices] = sample_rows(context[indices])
        return require_finite(rows), codes

    return map(sample_chunk, range(0, max(n, 1), size))


def read_required_given(
    conditions: Conditions, given: Any, row_count: int, required_names: list[str]
) -> ConditionValues:
    values = conditions.read_given(given, row_count)
    if missing := [name for name in required_names if name not in values]:
        raise BrenierError(
            f"The model is conditional on {format_name_list(missing)}; set that with `given`."
        )
    return values


def encode_given(conditions: Conditions, values: ConditionValues, row_count: int) -> np.ndarray:
    """Return the codes of `values`, with NaN for the conditions that are to be drawn."""
    codes = conditions.encode(values, row_count, "`given`")
    if not np.isfinite(codes[:, [name in values for name in conditions.names]]).all():
        raise BrenierError("`given` has missing or infinite values; fill them in.")
    conditions.warn_if_extrapolated(codes)
    return codes


def create_rng(seed: int | None) -> np.random.Generator:
    if seed is not None:
        require_count("seed", seed, minimum=0)
    return np.random.default_rng(seed)
