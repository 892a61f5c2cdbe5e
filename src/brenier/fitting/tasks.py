"""One function per task. Each reads its samples, settles their conditions, and plans the fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from brenier.config.options import FitOptions
from brenier.config.resolution import resolve_config
from brenier.generators.categorical import CategoryRegressions
from brenier.generators.noise import Noise
from brenier.preprocessing.images.plan import ImagePlan
from brenier.preprocessing.plan import PreprocessingOptions, PreprocessingPlan
from brenier.preprocessing.preconditioning import NoiseSpec
from brenier.preprocessing.reading import WeightedInputs, read_samples
from brenier.preprocessing.sample import ReadOptions, Sample
from brenier.preprocessing.tables.condition_roles import (
    convert_one_hot_columns,
    fit_conditions,
    share_conditions,
)
from brenier.preprocessing.tables.plan import TablePlan
from brenier.presets import FitConfig

PLANS: dict[str, type[PreprocessingPlan]] = {"table": TablePlan, "image": ImagePlan}


@dataclass(frozen=True)
class Task:
    """What a fit has to learn, before any rows are held out."""

    config: FitConfig
    plan: PreprocessingPlan
    categories: CategoryRegressions


def create_density_task(options: FitOptions) -> Task:
    """Plan the map from noise onto the data, and fit the distribution of its categories."""
    (data,) = _read_samples(options, {"data": (options.data, options.weights)})
    # A user's module is sized for the numeric columns, so those stay as they are.
    if isinstance(options.generator, str) and options.coordinates in ("auto", "marginal"):
        data = convert_one_hot_columns(data)
    (data,) = samples = fit_conditions([data])
    config = resolve_config(options, samples)
    noise, is_latent = (
        Noise(config.noise, 1),
        options.generator == "free" or bool(config.latent_dim),
    )
    spec = NoiseSpec(noise.mean, noise.std, config.latent_dim, noise.bounds is not None, is_latent)
    categories = CategoryRegressions.fit(
        data.schema.conditions, data.encode_conditions(), data.weights
    )
    return Task(config, _plan_preprocessing(options, config, samples, spec), categories)


def create_transport_task(options: FitOptions) -> Task:
    """Plan the map from the source onto the data, under the conditions that they share."""
    inputs = {
        "data": (options.data, options.weights),
        "source": (options.source, options.source_weights),
    }
    samples = fit_conditions(share_conditions(*_read_samples(options, inputs)))
    config = resolve_config(options, samples)
    return Task(config, _plan_preprocessing(options, config, samples, None), CategoryRegressions())


def _read_samples(options: FitOptions, inputs: WeightedInputs) -> list[Sample]:
    def get_selection(selection: Any) -> Any:
        return selection if np.size(selection) else None

    exclude, categories = get_selection(options.exclude), get_selection(options.categories)
    return read_samples(
        ReadOptions(options.columns, exclude, categories, options.given, True), inputs
    )


def _plan_preprocessing(
    options: FitOptions, config: FitConfig, samples: list[Sample], noise: NoiseSpec | None
) -> PreprocessingPlan:
    preprocessing = PreprocessingOptions(
        noise,
        options.coordinates,
        options.bounds,
        not config.use_validation_and_fallback,
        config.use_marginal_transforms,
        config.data_std,
        config.pixel_std,
    )
    return PLANS[samples[0].schema.modality](samples, preprocessing)
