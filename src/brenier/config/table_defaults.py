"""The defaults for tables. docs/options.md gives the reasons."""

from dataclasses import replace
from functools import partial

import numpy as np

from brenier.config.components import LIKELIHOOD
from brenier.config.defaults import Defaults
from brenier.config.options import EFFORTS
from brenier.errors import BrenierError
from brenier.generators import (
    add_separated_modes,
    build_convex_potential,
    build_mlp_generator,
    make_conditional,
    make_inverted,
)
from brenier.nn import NetworkBuilder
from brenier.objectives import GAN, WGAN, Adversarial, Likelihood, Objective, SemiDual
from brenier.objectives.adversarial import MAX_FOURIER_DIM
from brenier.objectives.conjugate import ConjugateObjective
from brenier.presets import FitConfig
from brenier.training import OptimizerConfig, TrainingConfig

MAX_COLUMN_COUNT = 4096
MAX_LIKELIHOOD_DIM = 4  # The likelihood costs d Hessian columns per row; past this, the dual wins.
BATCH_SIZE = 256
SMALL_SAMPLE_ROWS_PER_COLUMN = 100  # With fewer, a network hardly beats the Gaussian baseline.
LARGE_SAMPLE_ROWS_PER_COLUMN = 1000  # These support a large network and a likelihood stage.
INITIAL_EPOCH_COUNT, MIN_STEP_COUNT = 60, 400  # A run is extended while validation improves.
MAX_MIXTURE_DIM = 16  # Up to here, a Hessian per row and quadratic components are affordable.
SOAP = OptimizerConfig(soap=True, max_gradient_norm=5)


class TableDefaults(Defaults):
    def check_size(self) -> None:
        if self.size.dim > MAX_COLUMN_COUNT:
            raise BrenierError(
                f"The data has {self.size.dim:,} columns, past the limit of {MAX_COLUMN_COUNT:,}. "
                "Choose columns, or reduce them with principal components. If these are rows, "
                "transpose the array."
            )

    def select_objective_name(self, is_convex: bool, is_gaussian: bool) -> str:
        if not is_convex:
            return "gan"
        return "likelihood" if is_gaussian and self.size.dim <= MAX_LIKELIHOOD_DIM else "dual"

    def tune_objective(self, name: str) -> Objective:
        objective = super().tune_objective(name)
        if isinstance(objective, GAN) and name == "gan" and self._uses_inversion(objective):
            # The gradient penalty only serves to keep the critic from memorizing a small sample.
            smoothing = 0 if self._is_large_sample else 1e-2
            return replace(objective, smoothing=smoothing)
        if not isinstance(objective, SemiDual):
            return objective
        tolerance = min(0.1, 0.015 * self.size.dim**0.5) / (
            2 if self.size.effort == "thorough" else 1
        )
        return replace(objective, tolerance=tolerance, max_unconverged_fraction=0.2)

    def create_generator_builder(self, name: str, objective: Objective) -> NetworkBuilder:
        if name == "conv":
            raise BrenierError("The generator 'conv' needs images; choose 'convex' for a table.")
        if name == "free":
            return build_mlp_generator
        if name == "convex":
            build = make_conditional(self._create_convex_builder(objective))
            if not self._uses_inversion(objective):
                return add_separated_modes(build)
            # A jump between modes is cheap to represent from the source, and not from the data.
            # A critic also gains from it on closer modes, which the likelihood fits better without.
            # But from the source it cannot shape a wide cluster, which may hold several modes.
            build_shape = partial(build_convex_potential, depth=0, logsumexp_count=4)
            return add_separated_modes(
                build_shape, make_inverted(build), min_separation=3, max_mode_std=0.35
            )
        return super().create_generator_builder(name, objective)

    def create_training_config(
        self, objective: Objective, generator_name: str | None
    ) -> TrainingConfig:
        dim, row_count, effort = self.size.dim, self.size.row_count, self.size.effort
        initial_steps = np.inf
        if isinstance(objective, ConjugateObjective):
            # About equal time at every dimension, up to the 128 that the benchmarks reach.
            steps = float(np.interp(np.log2(dim), [1, 3, 4, 7], [7000, 5500, 2600, 900]))
            rate = 1e-2 if self._is_small_sample else 2e-2 if effort == "thorough" else 3e-2
            if isinstance(objective, Likelihood):
                steps, rate = max(8000 / max(dim, 2), MIN_STEP_COUNT), 1e-2
            config = TrainingConfig(1, BATCH_SIZE, rate, 5e-3, SOAP, SOAP)
            initial_steps = max(MIN_STEP_COUNT, INITIAL_EPOCH_COUNT * row_count / BATCH_SIZE)
        elif self._uses_inversion(objective):
            steps = float(np.interp(dim, [2, MAX_MIXTURE_DIM], [5000, 3000]))
            initial_steps = 3 * max(MIN_STEP_COUNT, INITIAL_EPOCH_COUNT * row_count / BATCH_SIZE)
            optimizers = replace(SOAP, b1=0.0), OptimizerConfig(soap=True, b1=0.8)
            config = TrainingConfig(
                1, BATCH_SIZE, 1e-2, 1e-2, *optimizers, decay_exponents=(1.5, 0.3)
            )
        elif isinstance(objective, Adversarial):
            is_stable = dim > MAX_FOURIER_DIM or self._omits_gated_layers(objective)
            rates = (3e-3, 8e-3) if generator_name == "convex" and is_stable else (1e-3, 3e-3)
            if type(objective) is WGAN:  # Its critic cannot diverge, and learns slowly.
                rates = (3e-3, 1e-2)
            steps = 8000
            config = TrainingConfig(
                1, BATCH_SIZE, *rates, replace(SOAP, b1=0.5), OptimizerConfig(b1=0.5)
            )
        else:
            steps, rate = 3000, 1e-2 if generator_name in ("convex", "icnn") else 3e-3
            config = TrainingConfig(1, BATCH_SIZE, rate, rate, SOAP, SOAP)
        # Gradient noise limits a long run, so half of the added effort goes to larger batches.
        batch_size = 2 * BATCH_SIZE if effort == "thorough" else BATCH_SIZE
        step_factor = EFFORTS[effort] * BATCH_SIZE / batch_size
        is_planar = isinstance(objective, Likelihood) and dim == 2 and effort == "default"
        if is_planar and INITIAL_EPOCH_COUNT * row_count >= 2 * BATCH_SIZE * steps:
            batch_size = 2 * BATCH_SIZE  # This lowers the KL by 15%.
        # Validation solves for every row, and with many rows the last state nearly always wins.
        is_validation_costly = dim > 128 or (dim > 8 and row_count >= 300 * dim)
        validation_count = 8 if is_validation_costly else config.validation_count
        if self._uses_inversion(objective):  # Its validation loss is too noisy to rank late states.
            validation_count = 2 if initial_steps >= steps else 8
        return replace(
            config,
            steps=int(step_factor * min(initial_steps, steps)),
            max_steps=int(step_factor * steps),
            batch_size=batch_size,
            # An adversarial run oscillates too much for early stopping.
            max_bad_validation_count=None if isinstance(objective, Adversarial) else 4,
            validation_count=validation_count,
        )

    def create_config(
        self, objective: Objective, generator_name: str | None, builder: NetworkBuilder, noise: str
    ) -> FitConfig:
        return replace(
            super().create_config(objective, generator_name, builder, noise),
            use_validation_and_fallback=True,
            use_marginal_transforms=noise == "gaussian",  # They make columns normal, not uniform.
        )

    def add_final_stage(self, config: FitConfig) -> FitConfig:
        """On a large sample, a last stage by likelihood gains about 0.3 nats."""
        is_eligible = self._is_mixture_like(config.objective) and self._is_large_sample
        if not is_eligible or config.noise != "gaussian" or self.size.effort == "quick":
            return config
        training = config.training
        steps = min(int(training.steps * 3 / self.size.dim), training.steps // 3)
        return replace(
            config,
            warm_start=(config.objective, replace(training, steps=int(0.8 * training.steps))),
            objective=replace(LIKELIHOOD, dual_weight=3.0),
            training=replace(
                training, steps=steps, max_steps=None, learning_rate=4e-3, validation_count=10
            ),
        )

    @property
    def _is_small_sample(self) -> bool:
        return self.size.row_count < SMALL_SAMPLE_ROWS_PER_COLUMN * self.size.dim

    @property
    def _is_large_sample(self) -> bool:
        return self.size.row_count >= LARGE_SAMPLE_ROWS_PER_COLUMN * self.size.dim

    def _uses_inversion(self, objective: Objective) -> bool:
        """Whether the potential maps data to noise, unless the data has separated modes."""
        is_eligible = self.allows_inversion and not self.size.has_source
        return is_eligible and isinstance(objective, GAN) and self.size.dim <= MAX_MIXTURE_DIM

    def _omits_gated_layers(self, objective: Objective) -> bool:
        """In the plane, gated layers lead these objectives into poor local optima."""
        is_sensitive = isinstance(objective, Adversarial | Likelihood)
        return self.size.dim <= 2 and not self.size.has_source and is_sensitive

    def _is_mixture_like(self, objective: Objective) -> bool:
        """From noise onto a dozen columns, quadratic components act as a mixture of Gaussians."""
        is_moderate = MAX_LIKELIHOOD_DIM < self.size.dim <= MAX_MIXTURE_DIM
        return isinstance(objective, SemiDual) and is_moderate and not self.size.has_source

    def _create_convex_builder(self, objective: Objective) -> NetworkBuilder:
        dim, is_likelihood = self.size.dim, isinstance(objective, Likelihood)
        build = partial(build_convex_potential, depth=2, logsumexp_count=8)
        if self._uses_inversion(objective):
            count = int(np.clip(self.size.row_count / (10 * dim**2), 2, 16 if dim < 5 else 8))
            return partial(build, depth=0, component_count=count, quadratic_components=True)
        if self._is_mixture_like(objective):
            build = partial(build, quadratic_components=True)
            if self._is_large_sample:
                return partial(build, hidden_size=32, logsumexp_count=16, component_count=8)
            return partial(
                build, hidden_size=16, component_count=4 if self.size.row_count < 500 * dim else 8
            )
        if self._is_small_sample:
            return partial(build, hidden_size=4, depth=1, logsumexp_count=2, component_count=8)
        if self._omits_gated_layers(objective):
            return partial(build, depth=0, quadratic_components=is_likelihood)
        # Log-sum-exp terms separate modes in few dimensions; in many, gated layers are faster.
        if dim <= 2:
            return partial(build, hidden_size=32 if self.size.effort == "thorough" else 16)
        if dim <= 6:
            return partial(build, hidden_size=32, cone_count=4, quadratic_components=is_likelihood)
        return partial(build, hidden_size=48 if dim <= 12 else 64, depth=3, logsumexp_count=0)
