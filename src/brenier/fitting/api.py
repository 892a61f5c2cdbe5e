"""`fit`: from rows and options to a model."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np

from brenier.config.components import check_components
from brenier.config.options import OPTION_SPECS, FitOptions
from brenier.errors import deduplicate_warnings
from brenier.fitting.fingerprint import compute_fingerprint
from brenier.fitting.problem import Problem
from brenier.fitting.sample_grids import create_sample_grid_callback
from brenier.fitting.session import Session
from brenier.fitting.tasks import create_density_task, create_transport_task
from brenier.fitting.trainer import Trainer
from brenier.generators import Potential
from brenier.model import Model
from brenier.model.convexity import check_model_convexity, get_check_point_count
from brenier.nn import cast_module
from brenier.presets import FitConfig
from brenier.training import BatchLoader, RunStatus
from brenier.training.devices import log_on_main_process
from brenier.training.progress import show_progress_bar


def _accept_options[**P](
    create_options: Callable[P, FitOptions],
) -> Callable[[Callable[[FitOptions], Model]], Callable[P, Model]]:
    """Return a decorator that gives a function the signature and the docs of the options."""

    def decorate(function: Callable[[FitOptions], Model]) -> Callable[P, Model]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> Model:
            return function(create_options(*args, **kwargs))

        lines = [f"{name}: {x.description} {x.python_note}" for name, x in OPTION_SPECS.items()]
        descriptions = "\n    ".join(textwrap.fill(x, 92, subsequent_indent=8 * " ") for x in lines)
        call.__doc__ = (function.__doc__ or "").replace("**options", descriptions)
        vars(call)["__signature__"] = inspect.signature(create_options).replace(
            return_annotation=Model
        )
        return call

    return decorate


@_accept_options(FitOptions)
@log_on_main_process()
@deduplicate_warnings()
def fit(options: FitOptions) -> Model:
    """Learn the optimal transport map from noise, or from `source`, onto `data`.

    Ctrl-C ends training and returns the best model so far. docs/options.md describes the choices.

    Args:
        data: an array of shape (rows, columns), a data frame, the path of a table, or images.
        source: the same for the rows to transport. By default, the map starts from noise.
        **options

    Returns:
        The fitted model.

    Raises:
        BrenierError: if an option has the wrong type or conflicts with another, if the data cannot
            be read or is past a limit, or if training diverges.
        KeyboardInterrupt: on Ctrl-C before the first training step.

    Example:
        >>> import brenier
        >>> source = np.random.default_rng(0).normal(size=(20, 1))
        >>> model = brenier.fit(source + 1, source)
        >>> model.transport([[4.0]]).round(1).tolist()
        [[5.0]]
    """
    check_components(options)
    session = Session(options)
    task = (create_density_task if options.source is None else create_transport_task)(options)
    trainer = Trainer(task, options.seed, session)
    is_main_process, progress = session.device_mesh.is_main_process, options.progress
    callbacks = []
    if options.previews is not None:
        callbacks.append(create_sample_grid_callback(options, trainer.problem, is_main_process))
    with (
        session.start_training(partial(compute_fingerprint, options, task, trainer.problem)),
        show_progress_bar(progress if is_main_process and not callable(progress) else False) as bar,
    ):
        result = trainer.train([*callbacks, progress if callable(progress) else bar])
    generator = cast_module(result.generator, np.float32)
    record = _describe_options(options, task.config, result.problem) | result.to_record()
    model = Model(
        generator, result.problem.coordinates, result.problem.noise, task.categories, record
    )
    if isinstance(generator, Potential) and not (generator.convex or result.is_interrupted):
        try:
            model = _check_convexity(model, result.problem, trainer.rng)
        except KeyboardInterrupt:
            record["stopped"] = RunStatus.INTERRUPTED.value
    record["seconds"] = session.elapsed_seconds
    return model


def fit_for_study(data: np.ndarray, config: FitConfig | None, seed: int, **options: Any) -> Model:
    """Fit without a progress bar, and let Ctrl-C end the whole study."""
    options.setdefault("progress", False)
    model = fit(data, preset=config, seed=seed, **options)
    if model.record["stopped"] == RunStatus.INTERRUPTED:
        raise KeyboardInterrupt
    return model


def _describe_options(options: FitOptions, config: FitConfig, problem: Problem) -> dict[str, Any]:
    weights = {"data": options.weights, "source": options.source_weights}
    return {
        "source": problem.source_description,
        "rows": len(problem.data.indices),
        "weights": {
            k: x if isinstance(x, str) else None for k, x in weights.items() if x is not None
        },
        "objective": config.objective.name,
        "preset": options.preset if isinstance(options.preset, str) else None,
        "effort": options.effort,
        "seed": int(options.seed),
        "batch_size": int(config.training.batch_size),
        "learning_rate": config.training.learning_rate,
    }


def _check_convexity(model: Model, problem: Problem, rng: np.random.Generator) -> Model:
    loader = BatchLoader(problem.source, problem.data, rng)
    batches = loader.draw_batches(1, get_check_point_count(model.coordinates), 64)
    points, context = np.asarray(batches.source[0]), np.asarray(batches.source_context[0])
    result = check_model_convexity(model.transport_map, points, context)
    # The worst point could be a source row, and a model's file holds none.
    return replace(
        model, convexity_result=result if model.noise else replace(result, worst_point=())
    )
