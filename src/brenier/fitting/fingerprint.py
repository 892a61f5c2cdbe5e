"""What makes two fits the same, for resuming a checkpoint and for comparing processes."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Real
from types import FunctionType
from typing import Any

import equinox as eqx
import numpy as np

from brenier.config.options import OPTION_SPECS, FitOptions
from brenier.fitting.problem import Problem
from brenier.fitting.tasks import Task
from brenier.training.checkpoint import DERIVED_KEY, DIGEST_PREFIX

CHUNK_ELEMENT_COUNT = 2**20
MAX_DEPTH = 16  # Ends reference cycles among a user's objects.


def compute_fingerprint(options: FitOptions, task: Task, problem: Problem) -> dict[str, str]:
    """Return a short string for each argument of `fit` that affects the model."""
    parts: dict[str, Any] = {"data": None, "source": None}
    parts |= {name: getattr(options, name) for name, x in OPTION_SPECS.items() if x.affects_model}
    schema = task.plan.samples[0].schema
    parts |= {"columns": schema.value_names, "given": schema.conditions.given_names}
    names = (("data", "weights"), ("source", "source_weights"))
    for sample, (name, weights_name) in zip(task.plan.samples, names, strict=False):
        categories = [column.describe() for column in schema.conditions.columns]
        parts[name] = (sample.values, sample.encode_conditions(), categories)
        parts[weights_name] = sample.weights
    # Parameters are only valid in their coordinates, and libraries differ in the signs of axes.
    matrices = (
        x.affine.inverse_matrix for x in (problem.coordinates.data, problem.coordinates.source)
    )
    probes = [np.ravel(matrix) @ np.cos(np.arange(matrix.size)) for matrix in matrices]
    parts[DERIVED_KEY] = (task.config, [f"{probe:.4g}" for probe in probes])
    return {name: _summarize_value(value) for name, value in parts.items()}


def hash_fingerprint(fingerprint: dict[str, str]) -> np.ndarray:
    """Return one integer per entry, for processes to compare."""
    digests = [hashlib.sha256(text.encode()).digest()[:4] for text in fingerprint.values()]
    return np.frombuffer(b"".join(digests), np.uint32)


def _summarize_value(value: Any) -> str:
    if value is None or isinstance(value, str | bool):
        return repr(value)
    if isinstance(value, Real):
        return repr(value.item() if isinstance(value, np.generic) else value).removesuffix(".0")
    digest = hashlib.sha256()
    for chunk in _iterate_bytes(value, MAX_DEPTH):
        digest.update(chunk)
    return DIGEST_PREFIX + digest.hexdigest()[:32]


def _iterate_bytes(value: Any, depth: int) -> Iterator[bytes]:
    """Describe `value` equally in every process. Code is identified by its name alone."""
    if value is None or isinstance(value, str | Real):
        yield f"{_summarize_value(value)},".encode()
    elif eqx.is_array(value) and isinstance(value.dtype, np.dtype):
        rows = np.atleast_1d(value)
        yield f"{rows.dtype}{rows.shape}".encode()
        size = max(CHUNK_ELEMENT_COUNT * len(rows) // max(rows.size, 1), 1)
        yield from (rows[start : start + size].tobytes() for start in range(0, len(rows), size))
    else:
        is_container = isinstance(value, tuple | list | Mapping)
        yield (
            b"("
            if is_container
            else f"{getattr(value, '__name__', type(value).__name__)}(".encode()
        )
        for child in _get_children(value) if depth else ():
            yield from _iterate_bytes(child, depth - 1)
        yield b")"


def _get_children(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return value
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, FunctionType):
        return value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]
    return ()
