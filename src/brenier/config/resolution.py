"""Resolves a fit's options, over a preset or the defaults, into one `FitConfig`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import equinox as eqx

from brenier.config.components import CONVEX_GENERATORS, CRITICS, PENALTIES, RECTIFIED_GENERATORS
from brenier.config.defaults import Defaults, ProblemSize
from brenier.config.image_defaults import ImageDefaults
from brenier.config.options import FitOptions
from brenier.config.table_defaults import TableDefaults
from brenier.errors import BrenierError
from brenier.generators import Generator, UnconstrainedGenerator, wrap_module
from brenier.nn import NetworkBuilder
from brenier.objectives import GAN, Adversarial, Likelihood, Objective, Penalty
from brenier.preprocessing.sample import Sample
from brenier.presets import PRESETS, FitConfig
from brenier.training import CriticResetConfig, TrainingConfig

MAX_HESSIAN_OBJECTIVE_DIM = 64
MIN_EFFECTIVE_SAMPLE_SIZE = 1.5
DEFAULTS: dict[str, type[Defaults]] = {"table": TableDefaults, "image": ImageDefaults}


def resolve_config(options: FitOptions, samples: list[Sample]) -> FitConfig:
    """Return the configuration for the data, and any source, in `samples`."""
    schema, sample_size = samples[0].schema, min(x.effective_sample_size for x in samples)
    size = ProblemSize(schema.value_count, round(sample_size), len(samples) > 1, options.effort)
    defaults = DEFAULTS[schema.modality](size, _allows_inversion(options))
    defaults.check_size()
    if sample_size < MIN_EFFECTIVE_SAMPLE_SIZE:
        raise BrenierError(
            f"The weights have an effective sample size of {sample_size:.2f}; at least "
            f"{MIN_EFFECTIVE_SAMPLE_SIZE} is required. Clip or remove the largest weights."
        )
    module = options.generator if isinstance(options.generator, Generator) else None
    if isinstance(options.generator, eqx.Module):
        # Constraints may lower the dimension, so shapes are checked again after preprocessing.
        with suppress(BrenierError):
            module = wrap_module(options.generator, size.dim, schema.conditions.context_size)
    if options.preset is None:
        config = _resolve_defaults(options, defaults, module)
    else:
        config = _resolve_preset(options, defaults)
    if (critic := options.critic) != "auto":
        config = replace(
            config, critic=CRITICS[critic] if isinstance(critic, str) else _wrap_builder(critic)
        )
    uses_critic = config.critic is not None or config.training.critic_resets != CriticResetConfig()
    if uses_critic and not isinstance(config.objective, Adversarial):
        raise BrenierError(
            f"The objective {config.objective.name!r} has no critic; choose an adversarial "
            "objective such as 'gan', or leave out the critic and the preset."
        )
    config = _override_training(options, config)
    if options.warm_start:
        quick = replace(defaults, size=replace(size, effort="quick"))
        dual = quick.tune_objective("dual")
        config = replace(config, warm_start=(dual, quick.create_training_config(dual, None)))
    latent_dim = _resolve_latent_dim(options, config, module)
    return replace(config, penalty=_resolve_penalty(options, config.penalty), latent_dim=latent_dim)


def check_generator(config: FitConfig, generator: Generator, dim: int, has_source: bool) -> None:
    """Raise if `generator`, for rows of `dim` network coordinates, does not suit `config`."""
    if config.objective.requires_convex and not generator.convex:
        raise BrenierError(
            f"The objective {config.objective.name!r} needs a potential that is convex by "
            "construction; choose the generator 'convex' or 'icnn', or an objective such as 'gan'."
        )
    if config.warm_start and not generator.convex:
        raise BrenierError("warm_start needs the generator 'convex' or 'icnn'; leave it out.")
    if isinstance(config.objective, Likelihood) and (has_source or config.noise != "gaussian"):
        raise BrenierError(
            "The objective 'likelihood' needs Gaussian noise, whose density is known and nowhere "
            "zero; choose 'dual' for a source sample or a cube."
        )
    if isinstance(config.objective, Likelihood) and dim > MAX_HESSIAN_OBJECTIVE_DIM:
        raise BrenierError(
            "The objective 'likelihood' forms a Hessian per row, and is limited to "
            f"{MAX_HESSIAN_OBJECTIVE_DIM} columns; choose 'dual', whose model has a density too."
        )
    if isinstance(generator, UnconstrainedGenerator) and has_source:
        raise BrenierError(
            "A free generator has no reason to be the optimal map from a source sample; choose "
            "the generator 'convex', or leave out the source."
        )
    if isinstance(generator, UnconstrainedGenerator) and config.penalty is not None:
        raise BrenierError("A free generator has no potential to penalize; choose penalty 'none'.")


def _allows_inversion(options: FitOptions) -> bool:
    """Return whether no option names a part that expects a map from source to data."""
    return (
        isinstance(options.objective, str)
        and options.generator in ("auto", "convex")
        and options.noise in ("auto", "gaussian")
        and options.penalty in ("auto", "none")
        and (options.critic, options.preset, options.warm_start) == ("auto", None, False)
    )


def _resolve_defaults(
    options: FitOptions, defaults: Defaults, module: Generator | None
) -> FitConfig:
    generator = "convex" if options.generator == "auto" else options.generator
    name = generator if isinstance(generator, str) else None
    noise = options.noise
    if noise == "auto":
        noise = "cube" if name in RECTIFIED_GENERATORS else "gaussian"
    objective = options.objective
    if objective == "auto":
        is_convex = name in CONVEX_GENERATORS or (module is not None and module.convex)
        is_gaussian = noise == "gaussian" and not defaults.size.has_source
        objective = defaults.select_objective_name(is_convex, is_gaussian)
    if isinstance(objective, str):
        objective = defaults.tune_objective(objective)
    builder = _create_builder(generator, defaults, objective)
    config = defaults.create_config(objective, name, builder, noise)
    is_automatic = options.objective == "auto" and name == "convex" and not options.warm_start
    return defaults.add_final_stage(config) if is_automatic else config


def _resolve_preset(options: FitOptions, defaults: Defaults) -> FitConfig:
    config = PRESETS[options.preset] if isinstance(options.preset, str) else options.preset
    if options.effort != "default":
        raise BrenierError("A preset fixes its own length; change steps instead of effort.")
    objective = config.objective if options.objective == "auto" else options.objective
    if isinstance(objective, str):
        objective = defaults.tune_objective(objective)
        if isinstance(objective, GAN) and isinstance(config.objective, GAN):
            objective = replace(config.objective, name=objective.name)
    if options.generator != "auto":
        builder = _create_builder(options.generator, defaults, objective)
        latent_dim = config.latent_dim if options.generator == "free" else None
        config = replace(config, generator=builder, latent_dim=latent_dim)
    if config.epochs is not None:
        batch_size = options.batch_size or config.training.batch_size
        steps = config.epochs * -(-defaults.size.row_count // batch_size)
        config = replace(config, training=replace(config.training, steps=steps))
    noise = config.noise if options.noise == "auto" else options.noise
    return replace(config, objective=objective, noise=noise)


def _override_training(options: FitOptions, config: FitConfig) -> FitConfig:
    """Apply `steps`, `batch_size` and `learning_rate` to all stages, which keep their ratios."""
    first = config.warm_start[1] if config.warm_start else config.training
    first_steps = first.steps if config.warm_start else 0
    total = options.steps or first_steps + config.training.steps
    first_steps = first_steps * total // (first_steps + config.training.steps)
    peak_rate = max(first.learning_rate, config.training.learning_rate)
    new_rate = float(options.learning_rate or peak_rate)

    def override(training: TrainingConfig, steps: int) -> TrainingConfig:
        return replace(
            training,
            steps=steps,
            max_steps=None if options.steps else training.max_steps,
            batch_size=options.batch_size or training.batch_size,
            learning_rate=new_rate * (training.learning_rate / peak_rate),
            auxiliary_learning_rate=training.auxiliary_learning_rate * (new_rate / peak_rate),
            critic_resets=training.critic_resets.scale_steps(steps / training.steps),
        )

    warm_start = None
    if config.warm_start and first_steps:
        warm_start = config.warm_start[0], override(first, first_steps)
    return replace(
        config, warm_start=warm_start, training=override(config.training, total - first_steps)
    )


def _resolve_latent_dim(
    options: FitOptions, config: FitConfig, module: Generator | None
) -> int | None:
    if isinstance(module, UnconstrainedGenerator):
        return module.latent_dim
    is_possible = (
        options.generator == "free" or config.latent_dim or isinstance(options.preset, FitConfig)
    )
    if options.latent_dim is not None and not is_possible:
        raise BrenierError(
            "latent_dim needs the generator 'free'; a potential keeps the dimension."
        )
    return options.latent_dim or config.latent_dim


def _resolve_penalty(options: FitOptions, default: Penalty | None) -> Penalty | None:
    penalty = options.penalty
    if isinstance(penalty, str):
        penalty = default if penalty == "auto" else PENALTIES.get(penalty)
    settings = {"gamma": options.gamma, "kappa": options.kappa, "pairs": options.pairs}
    changes = {name: value for name, value in settings.items() if value is not None}
    if changes and penalty is None:
        raise BrenierError(
            f"{', '.join(changes)} can only adjust a penalty; choose the penalty 'midpoint' or "
            "'curvature'. The default generator is convex without one."
        )
    return replace(penalty, **changes) if changes else penalty


def _create_builder(generator: Any, defaults: Defaults, objective: Objective) -> NetworkBuilder:
    if isinstance(generator, str):
        return defaults.create_generator_builder(generator, objective)
    return _wrap_builder(generator)


def _wrap_builder(network: Any) -> NetworkBuilder:
    """A module is used as it is. Any other callable builds one."""
    return (lambda init_batch, rng: network) if isinstance(network, eqx.Module) else network
