"""One file with the state of every run of a fit so far, from which the fit resumes exactly.

A resumed fit repeats its setup, which is determined by the seed, and each run then restores its
own snapshot. A finished run's snapshot is its result.
"""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.storage.container import (
    CHECKPOINT_FILE,
    read_container,
    report_corruption,
    write_container,
)
from brenier.training.devices import get_local_array
from brenier.training.locking import lock_checkpoint

MIN_CHECKPOINT_INTERVAL_SECONDS = 5.0
CHECKPOINT_INTERVAL_FACTOR = 20  # The minimum interval, as a multiple of the last write's duration.
DIGEST_PREFIX = "#"  # Marks a fingerprint value that is a hash, which messages omit.
DERIVED_KEY = "the setup derived by brenier and its libraries, as after an upgrade"


class Snapshot(NamedTuple):
    """The state of a run between two chunks: JSON-serializable `metadata`, and named `pytrees`."""

    metadata: dict[str, Any]
    pytrees: dict[str, Any]

    def restore_pytree(self, name: str, template: Any) -> Any:
        """Return `template` with the arrays of `pytrees[name]`, a flat list read from a file."""
        arrays, static = eqx.partition(template, _is_serializable_array)
        expected, structure = jax.tree.flatten(arrays)
        leaves = self.pytrees[name]
        if [(x.shape, x.dtype) for x in expected] != [(x.shape, x.dtype) for x in leaves]:
            raise ValueError(f"the shapes or dtypes of {name!r} do not match the networks")
        return eqx.combine(jax.tree.unflatten(structure, jax.device_put(leaves)), static)


class Checkpoint:
    """A context manager that locks `path` and reads it on entry, and writes it on exit.

    Args:
        fingerprint: a short string for each named input that a resumed fit must share.
        start_time: the `time.monotonic()` value at which this attempt started.
        is_writer: False for the other processes of a multi-process fit, which only read.

    Attributes:
        previous_seconds: the duration of earlier attempts, up to their last write.

    Raises:
        BrenierError: on entry, if the file is in use, is corrupt or has another fingerprint.
    """

    def __init__(
        self, path: Path, fingerprint: dict[str, str], start_time: float, is_writer: bool = True
    ) -> None:
        self.path, self.fingerprint = path, fingerprint
        self.start_time, self.is_writer = start_time, is_writer
        self.snapshots: list[Snapshot] = []
        self.stored_values: dict[str, float] = {}
        self.previous_seconds = 0.0
        self._run_count = 0
        self._is_dirty = self._has_write_failed = False
        self._next_write_time = time.monotonic() + MIN_CHECKPOINT_INTERVAL_SECONDS

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self.is_writer:
                stack.enter_context(lock_checkpoint(self.path))
            if os.path.exists(self.path):
                with report_corruption(self.path, CHECKPOINT_FILE):
                    self._read_snapshots()
            self._lock = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._write_snapshots()

    @property
    def step_count(self) -> int:
        return sum(snapshot.metadata["run"]["step"] for snapshot in self.snapshots)

    def begin_run(self, restore_snapshot: Callable[[Snapshot], None]) -> None:
        """Advance to the fit's next run, and call `restore_snapshot` if it has a snapshot."""
        self._run_count += 1
        if self._run_count <= len(self.snapshots):
            with report_corruption(self.path, CHECKPOINT_FILE):
                restore_snapshot(self.snapshots[self._run_count - 1])

    def record_snapshot(self, snapshot: Snapshot) -> None:
        """Replace the current run's snapshot, and write the file if the interval has elapsed."""
        self._is_dirty = True
        self.snapshots[self._run_count - 1 :] = [snapshot]
        if time.monotonic() >= self._next_write_time:
            self._write_snapshots()

    def get_or_store_value(self, name: str, value: float) -> float:
        """Return what an earlier attempt stored as `name`, or else store and return `value`.

        This makes decisions that depend on the clock reproducible on resuming.
        """
        return self.stored_values.setdefault(name, value)

    def _write_snapshots(self) -> None:
        """Write the file if it is out of date. A failure logs a warning, and the fit continues."""
        if not (self.is_writer and self._is_dirty):
            return
        write_start_time = time.monotonic()
        arrays: dict[str, np.ndarray] = {}
        keys_by_id: dict[int, str] = {}  # Pytrees often share arrays, which are stored once.

        def store_array(leaf: Any) -> str:
            if id(leaf) not in keys_by_id:
                key = keys_by_id[id(leaf)] = str(len(keys_by_id))
                arrays[key] = np.asarray(get_local_array(leaf))
            return keys_by_id[id(leaf)]

        def store_pytree(pytree: Any) -> list[str]:
            return [store_array(x) for x in jax.tree.leaves(pytree) if _is_serializable_array(x)]

        description = {
            "fingerprint": self.fingerprint,
            "seconds": self.previous_seconds + write_start_time - self.start_time,
            "stored_values": self.stored_values,
            "runs": [
                [metadata, {name: store_pytree(pytree) for name, pytree in pytrees.items()}]
                for metadata, pytrees in self.snapshots
            ],
        }
        try:
            write_container(self.path, description, arrays, CHECKPOINT_FILE)
            self._is_dirty = self._has_write_failed = False
        except BrenierError as error:
            if not self._has_write_failed:
                log_warning(f"The checkpoint is not up to date; the fit continues. {error}")
            self._has_write_failed = True
        now = time.monotonic()
        interval = CHECKPOINT_INTERVAL_FACTOR * (now - write_start_time)
        self._next_write_time = now + max(MIN_CHECKPOINT_INTERVAL_SECONDS, interval)

    def _read_snapshots(self) -> None:
        description, arrays, version = read_container(self.path, CHECKPOINT_FILE)
        if version != CHECKPOINT_FILE.version:
            raise BrenierError(
                f"The checkpoint {str(self.path)!r} was written by another version of brenier. "
                "Finish the fit with that version, choose another path, or delete the file."
            )
        if differences := _format_differences(description["fingerprint"], self.fingerprint):
            raise BrenierError(
                f"The checkpoint {str(self.path)!r} belongs to another fit, which differs in "
                f"{differences}. Repeat that fit's data and options, choose another path, or "
                "delete the file to restart."
            )
        self.previous_seconds = float(description["seconds"])
        self.stored_values = {k: float(value) for k, value in description["stored_values"].items()}
        self.snapshots = [
            Snapshot(metadata, {name: [arrays[k] for k in keys] for name, keys in pytrees.items()})
            for metadata, pytrees in description["runs"]
        ]
        log_warning(f"Resuming from {str(self.path)!r}, after {self.step_count:,} steps.")


def _format_differences(stored: dict[str, str], current: dict[str, str]) -> str:
    """List the entries in which two fingerprints differ; `DERIVED_KEY` only if no other does."""
    names = [name for name in current if stored.get(name) != current[name]]
    return ", ".join(
        name
        if name not in stored or DIGEST_PREFIX in (stored[name][:1], current[name][:1])
        else f"{name} ({stored[name]} there, {current[name]} here)"
        for name in names
        if name != DERIVED_KEY or len(names) == 1
    )


def _is_serializable_array(leaf: Any) -> bool:
    return eqx.is_array(leaf) and not jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
