"""Runs the stages of a fit: warm start, main run, comparison with the baseline, and refit."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from brenier.config.resolution import check_generator
from brenier.errors import log_warning
from brenier.fitting.problem import Problem, build_problem
from brenier.fitting.result import FitResult
from brenier.fitting.session import Session
from brenier.fitting.tasks import Task
from brenier.fitting.validation_split import split_rows
from brenier.generators import (
    Generator,
    MLPGenerator,
    QuadraticPotential,
    UnconstrainedGenerator,
    wrap_module,
)
from brenier.nn import InitBatch, cast_module
from brenier.objectives import Adversarial, Networks, Objective
from brenier.training import BatchLoader, RunStatus, TrainingConfig, TrainingRun, train
from brenier.training.datasets import create_validation_batches
from brenier.training.loop import Callback, DivergenceError
from brenier.training.selection import ModelSelector

MIN_ROW_COUNT = 50  # With fewer, validation cannot show that a network outperforms the baseline.
MIN_REFIT_FRACTION = 0.1  # Validation rows beyond this fraction justify a second run on all rows.
INIT_ROW_COUNT, MAX_INIT_ELEMENT_COUNT = 4096, 2**26


class Trainer:
    """Splits off the validation rows, fits the preprocessors on the others, and trains.

    Attributes:
        problem: all rows, in the coordinates that were fitted on the training rows.
    """

    def __init__(self, task: Task, seed: int, session: Session) -> None:
        self.task, self.config, self.session = task, task.config, session
        self.rng = np.random.default_rng(seed)
        self.callbacks: list[Callback] = []
        self.training_indices: list[np.ndarray] = []
        self.validation_indices: list[np.ndarray] = []
        samples = task.plan.samples
        if self.config.use_validation_and_fallback and all(
            len(x.values) >= MIN_ROW_COUNT for x in samples
        ):
            for sample in reversed(samples):
                training, validation = split_rows(sample.values, self.rng)
                self.training_indices.insert(0, training)
                self.validation_indices.insert(0, validation)
        self.problem = build_problem(task, self.validation_indices)

    def train(self, callbacks: list[Callback]) -> FitResult:
        self.callbacks = callbacks
        if self.problem.baseline is None:
            self._initialize(self.problem)
            return self._run_stages(self.problem, None)
        if self.validation_indices:
            return self._train_with_validation()
        self._initialize(self.problem)
        result = FitResult(self.initial_generator, self.problem)
        return self._fall_back(result, f"fewer than {MIN_ROW_COUNT} rows cannot support more")

    def _train_with_validation(self) -> FitResult:
        """Return the best generator on the validation rows, or else the baseline."""
        selector = self._create_selector(self.problem)
        training_problem = self.problem.select_rows(self.training_indices)
        self._initialize(training_problem)
        baseline = self._create_networks(self._create_baseline(self.problem))
        for networks in (self._create_networks(self.initial_generator), baseline):
            selector.compile_scoring(networks)
        seconds_before = self.session.get_remaining_seconds("first run")
        result = self._run_stages(training_problem, selector)
        result = replace(
            result, problem=self.problem, validation_row_count=len(self.validation_indices[0])
        )
        if (selected := selector.selected) is None:
            return self._fall_back(result, "no trained state could be scored on held-out rows")
        result = replace(
            result, generator=selected.generator, selected_step=self.warm_step_count + selected.step
        )
        try:
            baseline_score = selector.compute_score(baseline)
            if not selected.score.is_better_than(baseline_score):
                return self._fall_back(
                    result, "no trained state was significantly better on held-out rows"
                )
            result = replace(result, gain=baseline_score.value - selected.score.value)
            is_worthwhile = result.validation_row_count > MIN_REFIT_FRACTION * len(
                self.problem.data.indices
            )
            if not (is_worthwhile and selected.step) or result.is_interrupted:
                return result
            has_time = self.session.get_remaining_seconds("refit") >= seconds_before / 2
            result = self._refit(result, selected.step) if has_time else result
            is_interrupted = result.is_interrupted
        except KeyboardInterrupt:
            result, is_interrupted = replace(result, status=RunStatus.INTERRUPTED), True
        if is_interrupted:
            log_warning("Interrupted; keeping the best model so far.")
        return result

    def _refit(self, result: FitResult, step_count: int) -> FitResult:
        """Train on all rows for `step_count` steps. Return `result` if that run fails."""
        problem = self.problem
        if self.config.warm_start is None:  # A warm start is only valid in its own coordinates.
            problem = build_problem(self.task)
            self._initialize(problem)
        try:
            run = self._run(
                self.config.objective,
                replace(self.config.training, steps=step_count, max_steps=None),
                problem,
            )
        except DivergenceError:
            return result
        if run.status is RunStatus.INTERRUPTED:
            return replace(result, status=run.status)
        selector = self._create_selector(problem)
        baseline = run.networks._replace(
            generator=cast_module(self._create_baseline(problem), np.float32)
        )
        if not selector.compute_score(run.networks).is_better_than(
            selector.compute_score(baseline), 0
        ):
            return result
        return replace(result, generator=run.networks.generator, problem=problem, is_refitted=True)

    def _run_stages(self, problem: Problem, selector: ModelSelector | None) -> FitResult:
        """Run the warm start, if there is one, and then the main stage."""
        runs, objective = [], self.config.objective
        try:
            if self.config.warm_start is not None:
                deadline = self.session.deadline
                if deadline is not None:
                    deadline -= self.session.get_remaining_seconds("warm start") / 2
                runs.append(self._run(*self.config.warm_start, problem, deadline=deadline))
                self.initial_generator = runs[0].networks.generator
                if selector is not None and runs[0].step:
                    selector.validate(self._create_networks(self.initial_generator), 0)
            self.warm_step_count = sum(run.step for run in runs)
            if not runs or runs[0].status is not RunStatus.INTERRUPTED:
                runs.append(self._run(objective, self.config.training, problem, selector))
            status = runs[-1].status
        except KeyboardInterrupt:
            status, self.warm_step_count = RunStatus.INTERRUPTED, sum(run.step for run in runs)
        if not (runs := [run for run in runs if run.step]):
            raise KeyboardInterrupt  # The user's interrupt came before there was a model.
        step_count = sum(run.step for run in runs)
        if status is RunStatus.INTERRUPTED:
            log_warning(f"Interrupted at step {step_count:,}; keeping the best model so far.")
        offset = step_count - runs[-1].step
        return FitResult(
            runs[-1].networks.generator,
            problem,
            status,
            step_count,
            step_count,
            sum(run.rollback_count for run in runs),
            sum(run.reset_count for run in runs),
            history=[entry | {"step": offset + entry["step"]} for entry in runs[-1].history],
        )

    def _initialize(self, problem: Problem) -> None:
        """Draw rows for data-dependent initialization, and build the initial generator."""
        coordinates = problem.coordinates
        schema = coordinates.data.schema
        row_count = min(INIT_ROW_COUNT, MAX_INIT_ELEMENT_COUNT // schema.value_count)
        batches: Any = BatchLoader(problem.source, problem.data, self.rng).draw_batches(
            1, row_count, row_count
        )
        context_size = schema.conditions.context_size
        self.init_batch = InitBatch(
            batches.source[0],
            batches.data[0],
            coordinates.source_std,
            context_size,
            problem.image_spec,
        )
        self.init_batch = self.init_batch._replace(distinct_row_count=len(problem.data.indices))
        module = self.config.generator(self.init_batch, self.rng)
        self.initial_generator = wrap_module(module, coordinates.data.dim, context_size)
        self.init_batch = self.init_batch._replace(generator=self.initial_generator)
        check_generator(
            self.config, self.initial_generator, coordinates.data.dim, problem.noise is None
        )

    def _create_selector(self, problem: Problem) -> ModelSelector:
        validation = problem.select_rows(self.validation_indices)
        batches = create_validation_batches(validation.source, validation.data, self.rng)
        return ModelSelector(self.config.objective, batches, self.session.device_mesh)

    def _create_networks(self, generator: Generator) -> Networks:
        auxiliary = self._build_auxiliary_network(self.config.objective, np.random.default_rng(0))
        return cast_module(Networks(generator, auxiliary), np.float32)

    def _build_auxiliary_network(self, objective: Objective, rng: np.random.Generator) -> Any:
        if self.config.critic is not None and isinstance(objective, Adversarial):
            return objective.wrap_critic(self.config.critic(self.init_batch, rng))
        return objective.build_auxiliary_network(self.init_batch, rng)

    def _run(
        self,
        objective: Objective,
        training: TrainingConfig,
        problem: Problem,
        selector: ModelSelector | None = None,
        deadline: float | None = None,
    ) -> TrainingRun:
        return train(
            objective,
            self.initial_generator,
            partial(self._build_auxiliary_network, objective),
            problem.source,
            problem.data,
            training,
            self.rng,
            penalty=self.config.penalty,
            selector=selector,
            deadline=deadline or self.session.deadline,
            callbacks=self.callbacks,
            checkpoint=self.session.checkpoint,
            device_mesh=self.session.device_mesh,
        )

    def _create_baseline(self, problem: Problem) -> Generator:
        matrix: Any = problem.baseline
        if isinstance(self.initial_generator, UnconstrainedGenerator):
            layer: Any = np.pad(matrix, ((0, 0), (0, self.init_batch.context_size + 1)))
            return MLPGenerator((layer,), matrix.shape[1])
        arrays: Any = (np.linalg.cholesky(matrix).T, np.zeros(len(matrix)))
        return QuadraticPotential(*arrays)

    def _fall_back(self, result: FitResult, reason: str) -> FitResult:
        """Return the Gaussian baseline, of all rows unless the user is waiting after Ctrl-C."""
        log_warning(f"The model is the linear (Gaussian) map: {reason}.")
        is_current = not self.validation_indices or result.is_interrupted
        problem = self.problem if is_current else build_problem(self.task)
        generator = self._create_baseline(problem)
        return replace(
            result, generator=generator, problem=problem, selected_step=0, fallback_reason=reason
        )
