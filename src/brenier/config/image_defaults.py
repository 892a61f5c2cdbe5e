"""The defaults for images. docs/images.md gives the reasons."""

from dataclasses import replace
from functools import partial

import numpy as np

from brenier.config.defaults import Defaults
from brenier.config.options import EFFORTS
from brenier.errors import BrenierError
from brenier.generators import build_image_potential, build_vanilla_generator
from brenier.nn import NetworkBuilder
from brenier.objectives import GAN, Objective
from brenier.presets import FitConfig
from brenier.training import OptimizerConfig, TrainingConfig

MAX_VALUE_COUNT = 128 * 128 * 4
BATCH_SIZE, MAX_STEP_COUNT, EPOCH_COUNT = 64, 6000, 100
IMAGE_POTENTIALS = ("convex", "conv")


class ImageDefaults(Defaults):
    def check_size(self) -> None:
        if self.size.dim > MAX_VALUE_COUNT:
            raise BrenierError(
                f"Each image has {self.size.dim:,} values, past the limit of {MAX_VALUE_COUNT:,}. "
                "Shrink them with `brenier images --size 64`, or with "
                "brenier.load_images(..., size=64)."
            )

    def select_objective_name(self, is_convex: bool, is_gaussian: bool) -> str:
        return "gan"

    def tune_objective(self, name: str) -> Objective:
        objective = super().tune_objective(name)
        if isinstance(objective, GAN):
            return replace(objective, smoothing=2 * self.size.dim / 1024, smoothed_fraction=0.25)
        return objective

    def create_generator_builder(self, name: str, objective: Objective) -> NetworkBuilder:
        if name == "free":
            return build_vanilla_generator
        if name not in IMAGE_POTENTIALS:
            return super().create_generator_builder(name, objective)
        row_count = self.size.row_count
        return partial(
            build_image_potential,
            prototype_count=int(np.clip(row_count // 80, 1, 128)),
            local_axis_count=int(np.clip(row_count // 20, 1, 10)),
            shared_axis_count=int(np.interp(row_count, [4, 256, 2000, 5000], [1, 64, 64, 256])),
            channel_count=8 if name == "conv" else 0,
            has_source=self.size.has_source,
        )

    def create_training_config(
        self, objective: Objective, generator_name: str | None
    ) -> TrainingConfig:
        steps = min(MAX_STEP_COUNT, max(EPOCH_COUNT * self.size.row_count / BATCH_SIZE, 100))
        learning_rates = (4e-3, 3e-3) if generator_name in IMAGE_POTENTIALS else (2e-4, 2e-4)
        adam = OptimizerConfig(b1=0.5)
        return TrainingConfig(
            int(steps * EFFORTS[self.size.effort]), BATCH_SIZE, *learning_rates, adam, adam
        )

    def create_config(
        self, objective: Objective, generator_name: str | None, builder: NetworkBuilder, noise: str
    ) -> FitConfig:
        return replace(
            super().create_config(objective, generator_name, builder, noise),
            latent_dim=100 if generator_name == "free" else None,
            use_marginal_transforms=generator_name in IMAGE_POTENTIALS,
        )
