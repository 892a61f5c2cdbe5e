"""Writes grids of an image model's samples during training."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from brenier.config.options import FitOptions
from brenier.errors import BrenierError, log_warning
from brenier.fitting.problem import Problem
from brenier.model.inference import apply_generator
from brenier.storage.paths import create_output_directory
from brenier.training import BatchLoader, TrainingRun
from brenier.training.loop import Callback

IMAGE_COUNT = 64


def create_sample_grid_callback(options: FitOptions, problem: Problem, is_writer: bool) -> Callback:
    """Return a callback that writes the images of the same source rows at each validation."""
    if problem.image_spec is None:
        raise BrenierError("previews are grids of images; leave the option out for a table.")
    if not is_writer:
        return lambda run: None
    directory, preprocessor = Path(options.previews or "").expanduser(), problem.coordinates.data
    for path in filter(os.path.isdir, options.input_paths):
        if directory.resolve().is_relative_to(Path(path).resolve()):
            raise BrenierError(f"previews is inside the input {path!r}; choose another directory.")
    create_output_directory(directory)
    loader = BatchLoader(problem.source, problem.data, np.random.default_rng(0))
    points: Any = loader.draw_batches(1, IMAGE_COUNT, 1).source[0]

    def write_grid(run: TrainingRun) -> None:
        if run.history and run.history[-1]["step"] == run.step:
            rows = preprocessor.decode(apply_generator(run.networks.generator, points))
            images = preprocessor.schema.format_rows(rows, rows[:, :0])
            try:
                preprocessor.schema.write_chunks([images], directory / f"step-{run.step:06}.png")
            except BrenierError as error:
                log_warning(f"{error} The fit continues.")

    return write_grid
