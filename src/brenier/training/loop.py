"""The training loop: chunks of compiled steps, validation, rollbacks and stopping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import equinox as eqx
import jax
import numpy as np

from brenier.errors import BrenierError
from brenier.generators import Generator
from brenier.nn import cast_module, use_precision
from brenier.objectives import Networks, Objective, Penalty
from brenier.training.checkpoint import Checkpoint, Snapshot
from brenier.training.clock import ProgressClock
from brenier.training.config import CriticResetConfig, TrainingConfig
from brenier.training.datasets import BatchLoader, Dataset
from brenier.training.devices import DeviceMesh
from brenier.training.selection import ModelSelector
from brenier.training.step import StepConfig, StepInputs, TrainState, init_train_state, run_steps

MAX_ROLLBACK_COUNT = 6
MAX_CHUNK_STEPS = 25
# Parameters × rows per chunk: under a second, which bounds Ctrl-C's latency.
MAX_CPU_CHUNK_COST, MAX_ACCELERATOR_CHUNK_COST = 5e8, 1e11

type Callback = Callable[[TrainingRun], None]


class DivergenceError(BrenierError):
    """The loss was still not finite after `MAX_ROLLBACK_COUNT` rollbacks."""


class RunStatus(StrEnum):
    """The state of a run. A final value is stored in `model.record["stopped"]`."""

    RUNNING = "running"
    COMPLETED = "completed"
    EARLY_STOPPED = "held-out score stalled"
    TIME_BUDGET = "time budget"
    INTERRUPTED = "interrupted"


@dataclass
class TrainingRun:
    """The state of a run, as passed to callbacks.

    Attributes:
        networks: the current networks, with the averaged generator if averaging is enabled.
        step: the number of completed steps.
        reset_count: the number of critic resets.
        history: for each validation, the step, the last chunk's mean metrics and, if there is a
            model selector, the validation loss under the key "held_out".
    """

    networks: Networks
    step: int = 0
    progress_fraction: float = 0.0
    status: RunStatus = RunStatus.RUNNING
    rollback_count: int = 0
    reset_count: int = 0
    history: list[dict[str, float]] = field(default_factory=list)


def train(
    objective: Objective,
    generator: Generator,
    build_auxiliary_network: Callable[[np.random.Generator], Any],
    source: Dataset,
    data: Dataset,
    config: TrainingConfig,
    rng: np.random.Generator,
    *,
    penalty: Penalty | None = None,
    selector: ModelSelector | None = None,
    deadline: float | None = None,
    callbacks: Sequence[Callback] = (),
    checkpoint: Checkpoint | None = None,
    device_mesh: DeviceMesh | None = None,
) -> TrainingRun:
    """Train until the last step, the deadline, early stopping or an interrupt.

    Args:
        selector: validates the networks `config.validation_count` times.
        deadline: a `time.monotonic()` value. The schedule is compressed to end by then.
        callbacks: called after every chunk of steps.
        checkpoint: an open checkpoint, which restores the run and records each chunk's snapshot.
        device_mesh: the devices over which each batch is sharded; by default, one.

    Returns:
        The run, whose `status` says why it ended.

    Raises:
        DivergenceError: if no rollback makes the loss finite.
    """
    device_mesh = device_mesh or DeviceMesh()
    step_config = StepConfig(
        objective,
        penalty,
        {"generator": config.optimizer, "auxiliary_network": config.auxiliary_optimizer},
        config.critic_resets,
        config.averaging_fraction > 0,
        device_mesh.mesh,
    )
    auxiliary_rng, *loader_rngs = rng.spawn(3)
    loaders = [BatchLoader(source, data, x) for x in loader_rngs[: 2 if penalty else 1]]
    with use_precision(np.float32), jax.default_matmul_precision(config.matmul_precision):
        loop = _TrainingLoop(
            step_config,
            config,
            generator,
            build_auxiliary_network,
            auxiliary_rng,
            loaders,
            selector,
            deadline,
            device_mesh,
        )
        run = loop.run
        if checkpoint is not None:
            checkpoint.begin_run(loop.restore_snapshot)
        try:
            while run.status is RunStatus.RUNNING and not loop.is_interrupted:
                if loop.run_chunk():
                    if checkpoint is not None:
                        checkpoint.record_snapshot(loop.create_snapshot())
                    _run_callbacks(run, callbacks, device_mesh)
        except KeyboardInterrupt:
            loop.is_interrupted = True
        if loop.is_interrupted:
            run.status = RunStatus.INTERRUPTED
            if run.step and (not run.history or run.history[-1]["step"] != run.step):
                loop.record_validation()
    return run


def _run_callbacks(
    run: TrainingRun, callbacks: Sequence[Callback], device_mesh: DeviceMesh
) -> None:
    try:
        for callback in callbacks:
            callback(run)
    except KeyboardInterrupt:
        if not device_mesh.is_multiprocess:
            raise
        device_mesh.request_stop()


class _TrainingLoop:
    """The mutable state of a run, all of which a snapshot must restore."""

    _PYTREE_ATTRIBUTES = ("state", "rollback_state", "replacement_critic")
    _METADATA_ATTRIBUTES = ("rollback_step", "metrics", "validation_count", "quarter_count")

    def __init__(
        self,
        step_config: StepConfig,
        config: TrainingConfig,
        generator: Generator,
        build_auxiliary_network: Callable[[np.random.Generator], Any],
        auxiliary_rng: np.random.Generator,
        loaders: list[BatchLoader],
        selector: ModelSelector | None,
        deadline: float | None,
        device_mesh: DeviceMesh,
    ) -> None:
        self.step_config, self.config, self.loaders = step_config, config, loaders
        self.selector, self.device_mesh = selector, device_mesh
        self.build_auxiliary_network, self.auxiliary_rng = build_auxiliary_network, auxiliary_rng
        networks = Networks(cast_module(generator, np.float32), self._init_auxiliary_network())
        self.run = TrainingRun(networks)
        # The chunk length depends on sizes and never on timing, so that runs are reproducible.
        parameter_count = sum(x.size for x in jax.tree.leaves(networks) if eqx.is_array(x))
        step_cost = max(parameter_count, 1) * config.batch_size
        is_cpu = jax.default_backend() == "cpu"
        max_cost = MAX_CPU_CHUNK_COST if is_cpu else MAX_ACCELERATOR_CHUNK_COST
        self.chunk_steps = int(np.clip(max_cost / step_cost, 1, MAX_CHUNK_STEPS))
        self.clock = ProgressClock(config.steps, deadline)
        self.state: TrainState = device_mesh.replicate_pytree(
            init_train_state(step_config, networks)
        )
        self.rollback_state, self.rollback_step = self.state, 0
        self.replacement_critic = None
        if config.critic_resets != CriticResetConfig():
            self.replacement_critic = device_mesh.replicate_pytree(self._init_auxiliary_network())
        self.metrics: dict[str, float] = {}
        self.validation_count = 0
        self.quarter_count = 0  # The completed quarters of the run, at the last validation.
        self.is_interrupted = False

    def run_chunk(self) -> bool:
        """Run a chunk of steps. If its result is not finite, roll back and return False."""
        run, config, device_mesh = self.run, self.config, self.device_mesh
        step_count = int(min(self.chunk_steps, self.clock.steps - run.step))
        inputs = device_mesh.shard_batch(self._create_step_inputs())
        state, metrics, is_finite = run_steps(
            self.step_config, self.state, inputs, np.int32(step_count), self.replacement_critic
        )
        has_diverged, time_fraction, stop_requested = device_mesh.all_reduce_max(
            not is_finite, self.clock.measure_time_fraction(), device_mesh.stop_requested
        )
        if has_diverged:
            self._roll_back_state()
            return False
        self.state, self.clock.time_fraction = state, time_fraction
        self.is_interrupted = bool(stop_requested)
        means = {name: float(value) for name, value in metrics.items()}
        if reset_count := round(means.pop("resets", 0) * step_count):
            run.reset_count += reset_count
            self.replacement_critic = device_mesh.replicate_pytree(self._init_auxiliary_network())
        networks = state.networks
        if self.step_config.use_averaging:
            networks = networks._replace(generator=state.averaged_generator)
        networks = device_mesh.get_local_pytree(networks)
        self.metrics, run.networks, run.step = means, networks, run.step + step_count
        validation_count = int(self.clock.get_elapsed_fraction(run.step) * config.validation_count)
        if validation_count > self.validation_count:
            self.validation_count = validation_count
            self.rollback_state, self.rollback_step = state, run.step
            self.record_validation()
            self._extend_run_if_improving()
        run.progress_fraction = float(self.clock.get_progress_fraction(run.step))
        if self.selector and self.selector.bad_validation_count == config.max_bad_validation_count:
            run.status = RunStatus.EARLY_STOPPED
        elif run.progress_fraction >= 1:
            is_complete = run.step >= self.clock.steps
            run.status = RunStatus.COMPLETED if is_complete else RunStatus.TIME_BUDGET
        return True

    def record_validation(self) -> None:
        entry = {"step": self.run.step} | self.metrics
        if self.selector is not None:
            entry["held_out"] = self.selector.validate(self.run.networks, self.run.step)
        self.run.history.append(entry)

    def create_snapshot(self) -> Snapshot:
        """Return the state without copying arrays, which is cheap enough for every chunk."""
        metadata, pytrees = self.selector.create_snapshot() if self.selector else ({}, {})
        metadata["run"] = vars(self.run) | {"history": list(self.run.history)}
        pytrees["networks"] = metadata["run"].pop("networks")
        if self.run.status is RunStatus.RUNNING:
            pytrees |= {name: getattr(self, name) for name in self._PYTREE_ATTRIBUTES}
            metadata |= {name: getattr(self, name) for name in self._METADATA_ATTRIBUTES}
            metadata["loaders"] = [loader.get_state() for loader in self.loaders]
            metadata["auxiliary_rng"] = self.auxiliary_rng.bit_generator.state
            metadata["clock"] = self.clock.get_state()
        return Snapshot(metadata, pytrees)

    def restore_snapshot(self, snapshot: Snapshot) -> None:
        metadata, run = snapshot.metadata, self.run
        vars(run).update(
            metadata["run"], networks=snapshot.restore_pytree("networks", run.networks)
        )
        run.status, run.history = RunStatus(run.status), list(run.history)
        if self.selector is not None:
            self.selector.restore_snapshot(snapshot, run.networks.generator)
        if run.status is not RunStatus.RUNNING:
            return
        for name in self._PYTREE_ATTRIBUTES:
            pytree = snapshot.restore_pytree(name, getattr(self, name))
            setattr(self, name, self.device_mesh.replicate_pytree(pytree))
        for name in self._METADATA_ATTRIBUTES:
            setattr(self, name, metadata[name])
        for loader, state in zip(self.loaders, metadata["loaders"], strict=True):
            loader.set_state(state)
        self.auxiliary_rng.bit_generator.state = metadata["auxiliary_rng"]
        self.clock.set_state(metadata["clock"])

    def _extend_run_if_improving(self) -> None:
        """Compare the validation losses at a quarter and a half of the run; see `max_steps`."""
        config, clock = self.config, self.clock
        quarter_count = 4 * self.run.step // clock.steps
        if self.selector is None or config.max_steps is None or quarter_count <= self.quarter_count:
            return
        self.quarter_count = quarter_count
        is_improving = self.selector.update_reference()
        if quarter_count == 2 and is_improving and clock.steps < config.max_steps:
            clock.extend_steps(self.run.step, min(2 * clock.steps, config.max_steps))
            self.quarter_count = 4 * self.run.step // clock.steps
            elapsed_fraction = clock.get_elapsed_fraction(self.run.step)
            self.validation_count = int(elapsed_fraction * config.validation_count)

    def _init_auxiliary_network(self) -> Any:
        return cast_module(self.build_auxiliary_network(self.auxiliary_rng), np.float32)

    def _create_step_inputs(self) -> StepInputs:
        config, penalty, step_count = self.config, self.step_config.penalty, self.chunk_steps
        steps = self.run.step + np.arange(step_count)
        progress = self.clock.get_progress_fraction(steps)
        factor, auxiliary_factor = (
            np.float32(
                config.compute_learning_rate_factor(progress, x) / 2**self.run.rollback_count
            )
            for x in config.decay_exponents
        )
        return StepInputs(
            np.int32(steps + 1),
            self.loaders[0].draw_batches(step_count, config.batch_size, config.batch_size),
            self.loaders[1].draw_batches(step_count, *[2 * penalty.pairs] * 2) if penalty else None,
            {
                "generator": factor * config.learning_rate,
                "auxiliary_network": auxiliary_factor * config.auxiliary_learning_rate,
            },
            np.float32(1 / np.maximum(config.averaging_fraction * (steps + 1), 1)),
        )

    def _roll_back_state(self) -> None:
        self.run.rollback_count += 1
        if self.run.rollback_count > MAX_ROLLBACK_COUNT:
            raise DivergenceError(
                f"The loss is not finite near step {self.run.step}, even at "
                f"1/{2**MAX_ROLLBACK_COUNT} of the learning rate. Check the data for extreme "
                "values, or choose a lower learning_rate or another generator."
            )
        self.state, self.run.step = self.rollback_state, self.rollback_step
