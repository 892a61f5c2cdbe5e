"""The clock, devices and checkpoint of a fit, which do not affect its model."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import jax

from brenier.config.options import FitOptions
from brenier.errors import BrenierError
from brenier.fitting.fingerprint import hash_fingerprint
from brenier.io.output_paths import check_output_path
from brenier.training.checkpoint import DERIVED_KEY, Checkpoint
from brenier.training.devices import DeviceMesh


class Session:
    """Starts the clock, and checks the checkpoint path before any data is read."""

    def __init__(self, options: FitOptions) -> None:
        self.start_time, self.time_budget = time.monotonic(), options.time_budget
        self.device_mesh = DeviceMesh(jax.devices() if jax.default_device.value is None else ())
        self.checkpoint_path = _check_checkpoint_path(options)
        self.checkpoint: Checkpoint | None = None

    @property
    def elapsed_seconds(self) -> float:
        """The time so far, including the attempts that this one resumes."""
        return time.monotonic() - self.start_time

    @property
    def deadline(self) -> float | None:
        return None if self.time_budget is None else self.start_time + self.time_budget

    def get_remaining_seconds(self, event: str) -> float:
        """Return the budget left at `event`, which is equal in every process and on resuming."""
        if self.time_budget is None:
            return float("inf")
        seconds = self.time_budget - self.device_mesh.all_reduce_max(self.elapsed_seconds)[0]
        return self.checkpoint.get_or_store_value(event, seconds) if self.checkpoint else seconds

    @contextmanager
    def start_training(self, compute_fingerprint: Callable[[], dict[str, str]]) -> Iterator[None]:
        """Open the checkpoint and synchronize the processes for the duration of the block."""
        mesh, path = self.device_mesh, self.checkpoint_path
        fingerprint = compute_fingerprint() if path or mesh.is_multiprocess else {}
        with mesh.coordinate_processes(), ExitStack() as stack:
            if path is not None:
                checkpoint = Checkpoint(path, fingerprint, self.start_time, mesh.is_main_process)
                self.checkpoint = stack.enter_context(checkpoint)
                self.start_time -= checkpoint.previous_seconds
            if mesh.is_multiprocess:
                self._compare_processes(fingerprint)
            yield

    def _compare_processes(self, fingerprint: dict[str, str]) -> None:
        step_count = self.checkpoint.step_count if self.checkpoint else 0
        fingerprint = fingerprint | {"the checkpoint that they find": str(step_count)}
        hashes = self.device_mesh.all_gather(hash_fingerprint(fingerprint))
        differs = (hashes != hashes[0]).any(axis=0)
        names = [
            name for name, is_different in zip(fingerprint, differs, strict=True) if is_different
        ]
        if names := [name for name in names if name != DERIVED_KEY] or names:
            raise BrenierError(
                f"The processes differ in {', '.join(names)}. Give each the same data and "
                "options, and a checkpoint path that all can read."
            )


def _check_checkpoint_path(options: FitOptions) -> Path | None:
    if options.checkpoint is None:
        return None
    path = Path(os.path.expanduser(options.checkpoint))
    check_output_path(path, options.input_paths)
    if os.path.exists(path) and not os.path.isfile(path):
        raise BrenierError(f"The checkpoint {str(path)!r} is not a regular file; choose another.")
    return path
