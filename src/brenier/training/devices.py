"""Data parallelism over the devices and processes of a fit: each device gets a shard of a batch.

Every process runs the same code on the same rows. A value that can differ between processes, such
as a clock reading or a signal, passes through `DeviceMesh.all_reduce_max` or
`DeviceMesh.broadcast_from_main` before anything depends on it.
"""

import logging
import re
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from brenier.errors import BrenierError

BATCH_AXIS = "batch"
_LOST_PEER_PATTERN = re.compile("gloo|nccl|coordination service|distributed service", re.IGNORECASE)
_LOOPBACK_PATTERN = re.compile(r"initiali[sz]ation failed.*remote=\[127\.", re.DOTALL)
_LOOPBACK_MESSAGE = (
    " On several hosts, each host's name must resolve to its network address, and one resolves to "
    "127.x.x.x; correct its /etc/hosts."
)


class DeviceMesh:
    """With fewer than two `devices`, work stays on JAX's default device and no data is moved.

    Attributes:
        is_main_process: whether this process writes the output.
        stop_requested: whether this process received an interrupt, which the next chunk of steps
            propagates to the others.
    """

    def __init__(self, devices: Sequence[Any] = ()) -> None:
        self.mesh = Mesh(np.array(devices), (BATCH_AXIS,)) if len(devices) > 1 else None
        device_counts = Counter(device.process_index for device in devices)
        if len(set(device_counts.values())) > 1:
            raise BrenierError(
                f"The processes have {', '.join(map(str, device_counts.values()))} devices; give "
                "each the same number."
            )
        self.is_multiprocess = len(device_counts) > 1
        self.is_main_process = not self.is_multiprocess or jax.process_index() == 0
        self.stop_requested = False

    def replicate_pytree(self, pytree: Any) -> Any:
        """Replicate the main process's arrays on every device."""
        if self.mesh is None:
            return pytree
        pytree = self.broadcast_from_main(pytree)
        return _map_arrays(lambda x: self._put_array(x, PartitionSpec()), pytree)

    def shard_batch(self, inputs: Any) -> Any:
        """Shard each array in `inputs`, of shape (step_count, batch_size, ...), along axis 1.

        If the device count does not divide `batch_size`, the array is replicated, and the compiled
        step pads and shards it.
        """
        if (mesh := self.mesh) is None:
            return inputs

        def shard_array(x: np.ndarray) -> jax.Array:
            is_divisible = x.ndim > 1 and x.size and not x.shape[1] % mesh.size
            spec = PartitionSpec(None, BATCH_AXIS) if is_divisible else PartitionSpec()
            return self._put_array(x, spec)

        return _map_arrays(shard_array, inputs)

    def get_local_pytree(self, pytree: Any) -> Any:
        """Place replicated arrays on one local device, for work without collective operations."""
        if self.mesh is None:
            return pytree
        device = self.mesh.local_devices[0]
        return _map_arrays(lambda x: jax.device_put(get_local_array(x), device), pytree)

    def all_gather(self, values: np.ndarray) -> np.ndarray:
        """Stack each process's `values` along a new first axis."""
        return multihost_utils.process_allgather(values) if self.is_multiprocess else values[None]

    def all_reduce_max(self, *values: float) -> Sequence[float]:
        """Return the maximum of each of `values` over the processes."""
        if not self.is_multiprocess:
            return values
        return self.all_gather(np.array(values, np.float32)).max(axis=0).tolist()

    def broadcast_from_main(self, pytree: Any) -> Any:
        """Return `pytree` with the main process's floating-point arrays."""
        if not self.is_multiprocess:
            return pytree
        arrays = eqx.filter(pytree, lambda x: eqx.is_inexact_array(x) and x.size > 0)
        return eqx.combine(multihost_utils.broadcast_one_to_all(jax.device_get(arrays)), pytree)

    def request_stop(self, *_: Any) -> None:
        self.stop_requested = True

    @contextmanager
    def coordinate_processes(self) -> Iterator[None]:
        """Defer interrupts so that all processes stop at one step, and report a lost process."""
        with ExitStack() as stack:
            if self.is_multiprocess and threading.current_thread() is threading.main_thread():
                for signal_number in (signal.SIGINT, signal.SIGTERM):
                    if signal.getsignal(signal_number) is signal.default_int_handler:
                        previous_handler = signal.signal(signal_number, self.request_stop)
                        stack.callback(signal.signal, signal_number, previous_handler)
            try:
                yield
            except (RuntimeError, ValueError) as error:
                if not (self.is_multiprocess and _LOST_PEER_PATTERN.search(str(error))):
                    raise
                raise BrenierError(
                    "Lost contact with another process of this fit; its own output may say why. "
                    "Restart all the processes. With a checkpoint, they resume."
                    + (_LOOPBACK_MESSAGE if _LOOPBACK_PATTERN.search(str(error)) else "")
                ) from error

    def _put_array(self, array: Any, spec: PartitionSpec) -> jax.Array:
        assert self.mesh is not None
        sharding = NamedSharding(self.mesh, spec)
        if not self.is_multiprocess:
            return jax.device_put(array, sharding)
        host_array = np.asarray(array)  # `device_put` would compare it between the processes.
        return jax.make_array_from_callback(host_array.shape, sharding, host_array.__getitem__)


@contextmanager
def log_on_main_process() -> Iterator[None]:
    """Filter out the `brenier` logger's records on every process but the main one."""

    def is_main_process(record: logging.LogRecord) -> bool:
        return jax.process_index() == 0

    logging.getLogger("brenier").addFilter(is_main_process)
    try:
        yield
    finally:
        logging.getLogger("brenier").removeFilter(is_main_process)


def constrain_sharding(pytree: Any, mesh: Mesh | None, *axes: str) -> Any:
    """In compiled code, shard the arrays' leading axes over `axes`; with none, replicate them."""
    if mesh is None:
        return pytree
    sharding = NamedSharding(mesh, PartitionSpec(*axes))
    return _map_arrays(lambda x: jax.lax.with_sharding_constraint(x, sharding), pytree)


def get_local_array(array: Any) -> Any:
    """Return this process's copy of a replicated array."""
    return array.addressable_data(0) if isinstance(array, jax.Array) else array


def _map_arrays(function: Callable[[Any], Any], pytree: Any) -> Any:
    return jax.tree.map(lambda leaf: function(leaf) if eqx.is_array(leaf) else leaf, pytree)
