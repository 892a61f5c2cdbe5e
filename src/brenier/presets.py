"""`FitConfig`, which holds every network and setting of a fit, and the published presets."""

from dataclasses import dataclass, replace
from functools import partial

from brenier.critics import build_dense_critic, build_groupsort_critic
from brenier.generators import (
    build_convex_potential,
    build_mlp_generator,
    build_rectified_image_potential,
    build_rectified_potential,
    build_vanilla_generator,
)
from brenier.nn import NetworkBuilder
from brenier.objectives import GAN, WGAN, Midpoint, Objective, Penalty
from brenier.training import CriticResetConfig, OptimizerConfig, TrainingConfig


@dataclass(frozen=True)
class FitConfig:
    """Every setting of a fit. Pass one as `preset=`; `dataclasses.replace` adapts a published one.

    Attributes:
        critic: None selects the objective's default critic.
        warm_start: a preliminary run, whose final generator initializes the main run.
        use_validation_and_fallback: whether to precondition, use quasi-random noise, select the
            model on validation rows and fall back to the Gaussian baseline. If False, the result
            is the final state of a run on all rows.
        epochs: if set, `training.steps` is replaced by this many passes over the rows.
        latent_dim: the dimension of the noise, for an unconstrained generator.
        use_marginal_transforms: whether `coordinates="auto"` applies marginal transforms to the
            columns that need them, or the logit to pixels.
        data_std: without `use_validation_and_fallback`, a table is centered and rescaled to this
            root mean square std. None keeps the table's units.
        pixel_std: without `use_marginal_transforms`, images are centered on their mean and rescaled
            to this root mean square std. None leaves the pixels on [−1, 1].

    Example:
        >>> replace(PRESETS["paper-mixture"], penalty=None).training.steps
        60000
    """

    objective: Objective
    generator: NetworkBuilder
    training: TrainingConfig
    critic: NetworkBuilder | None = None
    penalty: Penalty | None = None
    noise: str = "gaussian"
    warm_start: tuple[Objective, TrainingConfig] | None = None
    use_validation_and_fallback: bool = False
    epochs: int | None = None
    latent_dim: int | None = None
    use_marginal_transforms: bool = False
    data_std: float | None = None
    pixel_std: float | None = None


_MIXTURE_STEPS_PER_EPOCH = 60  # 60,000 rows in batches of 1,000.
_MIXTURE_STD = 0.67
_ADAM = OptimizerConfig(b1=0.5, b2=0.999)
_create_paper_training_config = partial(
    TrainingConfig,
    optimizer=_ADAM,
    auxiliary_optimizer=_ADAM,
    warmup_fraction=0,
    averaging_fraction=0,
)
_build_paper_critic = partial(build_dense_critic, activation="leaky_relu", frequency_count=0)
_create_image_training_config = partial(
    _create_paper_training_config, 1, 256, matmul_precision="default"
)
_PAPER_IMAGE_CONFIG = FitConfig(
    objective=GAN(smoothing=0),
    generator=build_rectified_image_potential,
    critic=partial(_build_paper_critic, hidden_sizes=(512, 256), scale=0.58),
    noise="cube",
    training=_create_image_training_config(
        5e-5, 5e-5, critic_resets=CriticResetConfig(loss_range=(0.001, 50))
    ),
    epochs=2000,
    data_std=_MIXTURE_STD,
    pixel_std=0.4,
)

PRESETS = {
    # Section 5.1 of Drygala et al. docs/papers.md says how the unstated settings were chosen.
    "paper-mixture": FitConfig(
        objective=GAN(smoothing=0),
        generator=partial(
            build_rectified_potential, activation="recu", hidden_sizes=(16, 32, 64, 32)
        ),
        critic=partial(_build_paper_critic, hidden_sizes=(128, 64), bias_std=0.5),
        penalty=Midpoint(gamma=0.1, kappa=0.1, pairs=20),
        noise="cube",
        training=_create_paper_training_config(
            steps=1000 * _MIXTURE_STEPS_PER_EPOCH,
            batch_size=1000,
            learning_rate=1e-3,
            auxiliary_learning_rate=1e-3,
            critic_resets=CriticResetConfig(
                interval=50 * _MIXTURE_STEPS_PER_EPOCH, last_step=500 * _MIXTURE_STEPS_PER_EPOCH
            ),
        ),
        data_std=_MIXTURE_STD,
    ),
    # Sections 5.2 and 5.3.
    "paper-mnist": replace(_PAPER_IMAGE_CONFIG, penalty=Midpoint(gamma=1, kappa=1e-6, pairs=10)),
    "paper-fashion": replace(_PAPER_IMAGE_CONFIG, penalty=Midpoint(gamma=1, kappa=1e-4, pairs=10)),
    "paper-norb": replace(
        _PAPER_IMAGE_CONFIG,
        generator=partial(build_rectified_image_potential, activation="requ"),
        penalty=Midpoint(gamma=1e-3, kappa=1e-5, pairs=10),
        epochs=4000,
    ),
    "vanilla-gan": replace(
        _PAPER_IMAGE_CONFIG,
        generator=build_vanilla_generator,
        noise="gaussian",
        latent_dim=100,
        training=_create_image_training_config(2e-4, 2e-4),
        pixel_std=None,
        epochs=4000,
    ),
}


def create_convex_gan_config(
    steps: int, logsumexp_count: int = 8, component_count: int = 16
) -> FitConfig:
    """Return a two-dimensional Brenier GAN that is convex by construction, for the studies."""
    optimizers = OptimizerConfig(soap=True, b1=0.5, max_gradient_norm=5), OptimizerConfig(b1=0.5)
    return FitConfig(
        objective=GAN(),
        generator=partial(
            build_convex_potential,
            depth=0,
            logsumexp_count=logsumexp_count,
            component_count=component_count,
        ),
        training=TrainingConfig(steps, 256, 2e-3, 3e-3, *optimizers, averaging_fraction=0),
    )


def create_slides_wgan_config(generator_depth: int, critic_depth: int, steps: int) -> FitConfig:
    """Return the slides' WGAN with a GroupSort critic. Each depth counts linear layers."""
    soap = OptimizerConfig(soap=True, b1=0.5)
    return FitConfig(
        objective=WGAN(critic_steps=3),
        generator=partial(build_mlp_generator, hidden_size=30, depth=generator_depth - 1),
        critic=partial(build_groupsort_critic, hidden_size=30, depth=critic_depth - 1),
        noise="cube",
        training=TrainingConfig(steps, 256, 3e-3, 1e-2, soap, soap, averaging_fraction=0),
    )
