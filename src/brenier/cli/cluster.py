"""Multi-process `brenier fit`, as environment variables or Slurm describe it."""

import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from typer import Exit

from brenier.cli.process import INTERRUPTED_EXIT_STATUS, exit_immediately
from brenier.errors import BrenierError, log_warning, require_count

HEARTBEAT_TIMEOUT_SECONDS = 30
SHUTDOWN_TIMEOUT_SECONDS = 2


def get_distributed_options() -> dict[str, Any] | None:
    """Return the arguments of `jax.distributed.initialize`, or None for a single process."""
    address, count, rank = (
        os.environ.get(f"BRENIER_{name}", "") for name in ("COORDINATOR", "PROCESSES", "RANK")
    )
    if count == "1":
        return None
    if count in ("", "slurm") and not (address or rank):
        return _get_slurm_options(is_requested=count == "slurm")
    host, _, port = address.rpartition(":")
    if not (host and all(text.isdecimal() for text in (port, count, rank))):
        raise BrenierError(
            f"BRENIER_COORDINATOR, BRENIER_PROCESSES and BRENIER_RANK are {address!r}, {count!r} "
            f"and {rank!r}; set them to HOST:PORT and two integers, or unset all three."
        )
    require_count("The port of BRENIER_COORDINATOR", int(port), maximum=65535)
    require_count("BRENIER_PROCESSES", int(count))
    require_count("BRENIER_RANK", int(rank), minimum=0, maximum=int(count) - 1)
    return {
        "coordinator_address": address,
        "num_processes": int(count),
        "process_id": int(rank),
        "cluster_detection_method": "deactivate",
        # JAX's default is to listen on every interface.
        "coordinator_bind_address": os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
    }


def _get_slurm_options(is_requested: bool) -> dict[str, Any] | None:
    """Return the options to join the Slurm step, if `is_requested` or `srun` started this process.

    A process that only inherits a task's variables, as from a shell under `srun --pty`, may have
    no counterpart in the other tasks.
    """
    task_count = os.environ.get("SLURM_STEP_NUM_TASKS", "1")  # Set by `srun`, not by `sbatch`.
    if task_count == "1":
        return None
    if not is_requested and os.environ.get("SLURM_TASK_PID") != str(os.getpid()):
        log_warning(
            f"Fitting in one process: this Slurm step has {task_count} tasks, but srun did not "
            "start brenier directly. Set BRENIER_PROCESSES=slurm if every task runs this fit."
        )
        return None
    options: dict[str, Any] = {"cluster_detection_method": "slurm"}
    # JAX selects the visible GPU whose index is the task's rank on its node. That GPU does not
    # exist if Slurm shows each task only its own, as under `--gpus-per-task [TYPE:]COUNT`.
    gpus_per_task = os.environ.get("SLURM_GPUS_PER_TASK", "1").rpartition(":")[2]
    visible_count = len(re.findall(r"[^,]+", os.environ.get("CUDA_VISIBLE_DEVICES", "")))
    if str(visible_count) == gpus_per_task and "JAX_LOCAL_DEVICE_IDS" not in os.environ:
        options["local_device_ids"] = list(range(visible_count))
    return options


@contextmanager
def join_processes() -> Iterator[bool]:
    """Join the other processes, if any. Yield whether this is the main process."""
    if (options := get_distributed_options()) is None:
        yield True
        return
    import jax

    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        jax.distributed.initialize(**options, heartbeat_timeout_seconds=HEARTBEAT_TIMEOUT_SECONDS)
    except (RuntimeError, ValueError) as error:
        address = options.get("coordinator_address", "Slurm's first node")
        raise BrenierError(
            f"Cannot join the other processes at {address} ({error}); check the address, and that "
            "every rank was started."
        ) from error
    signal.signal(signal.SIGTERM, sigterm_handler)  # `initialize` has replaced it.
    try:
        yield jax.process_index() == 0
    except BrenierError as error:
        print(f"error: {error}", file=sys.stderr)
        _shut_down_and_exit(1)
    except KeyboardInterrupt:
        _shut_down_and_exit(INTERRUPTED_EXIT_STATUS)
    except Exit:
        jax.distributed.shutdown()  # Waits until the main process has saved the model.
        raise


def _shut_down_and_exit(status: int) -> NoReturn:
    """Exit within `SHUTDOWN_TIMEOUT_SECONDS`. JAX would wait minutes for a lost process."""
    import jax

    threading.Timer(SHUTDOWN_TIMEOUT_SECONDS, exit_immediately, [status]).start()
    with suppress(RuntimeError):
        jax.distributed.shutdown()
    exit_immediately(status)
