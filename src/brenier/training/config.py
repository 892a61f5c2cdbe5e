"""The length, learning rates and optimizers of a run."""

from dataclasses import dataclass, replace

import numpy as np
import optax

from brenier.errors import require_count, require_positive
from brenier.training.soap import scale_by_soap


@dataclass(frozen=True)
class OptimizerConfig:
    """Adam or SOAP, after optional gradient clipping. The learning rate is applied separately."""

    soap: bool = False
    b1: float = 0.9
    b2: float = 0.99
    max_gradient_norm: float | None = None

    def build_transformation(self) -> optax.GradientTransformation:
        scale = (scale_by_soap if self.soap else optax.scale_by_adam)(self.b1, self.b2)
        if self.max_gradient_norm is None:
            return scale
        return optax.chain(optax.clip_by_global_norm(self.max_gradient_norm), scale)


@dataclass(frozen=True)
class CriticResetConfig:
    """When the critic and its optimizer state are reinitialized.

    Attributes:
        interval, last_step: reset on every `interval`-th step up to `last_step`.
        loss_range: also reset whenever the critic's loss is outside this range.

    Example:
        >>> CriticResetConfig(interval=100, last_step=1000).scale_steps(0.5)
        CriticResetConfig(interval=50, last_step=500, loss_range=None)
    """

    interval: int | None = None
    last_step: int = 2**31 - 1
    loss_range: tuple[float, float] | None = None

    def scale_steps(self, factor: float) -> CriticResetConfig:
        """Return the configuration with the same reset count in a run `factor` times as long."""
        if self.interval is None:
            return self
        last_step = min(round(self.last_step * factor), CriticResetConfig.last_step)
        return replace(self, interval=max(round(self.interval * factor), 1), last_step=last_step)


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of one run, apart from its networks, objective and data.

    Attributes:
        auxiliary_learning_rate, auxiliary_optimizer: those of the critic or amortizer.
        warmup_fraction: the fraction of the run over which the learning rates rise from zero.
        decay: whether the learning rates fall to zero over the run.
        decay_exponents: the powers of the remaining fraction of the run by which the generator's
            and the auxiliary network's learning rates fall. An adversarial game converges, where
            it would otherwise cycle, if the generator's falls faster.
        averaging_fraction: the window of the generator's weight average, as a fraction of the
            steps so far; 0 disables averaging.
        validation_count: how many times the run is validated and saved for a rollback.
        max_bad_validation_count: the run stops early after this many consecutive validation
            losses that are significantly above the lowest. None disables early stopping.
        max_steps: `steps` doubles, up to this count, whenever the run is half complete and its
            validation loss is significantly below that of half as many steps. None fixes `steps`.
        matmul_precision: as in `jax.default_matmul_precision`. It has no effect on a CPU.

    Raises:
        BrenierError: if `steps`, `batch_size` or `learning_rate` is out of range.

    Example:
        >>> config = TrainingConfig(steps=100, warmup_fraction=0)
        >>> config.compute_learning_rate_factor(np.array([0, 0.5, 1])).tolist()
        [1.0, 0.5, 0.0]
    """

    steps: int
    batch_size: int = 256
    learning_rate: float = 1e-3
    auxiliary_learning_rate: float = 1e-3
    optimizer: OptimizerConfig = OptimizerConfig()
    auxiliary_optimizer: OptimizerConfig = OptimizerConfig()
    warmup_fraction: float = 0.02
    decay: bool = True
    decay_exponents: tuple[float, float] = (1, 1)
    averaging_fraction: float = 0.05
    critic_resets: CriticResetConfig = CriticResetConfig()
    validation_count: int = 20
    max_bad_validation_count: int | None = None
    max_steps: int | None = None
    matmul_precision: str = "highest"

    def __post_init__(self) -> None:
        require_count("steps", self.steps, maximum=10**9)
        require_count("batch_size", self.batch_size, minimum=2, maximum=2**16)
        require_positive("learning_rate", self.learning_rate)

    def compute_learning_rate_factor(
        self, progress_fraction: np.ndarray, decay_exponent: float = 1
    ) -> np.ndarray:
        """Return the multiplier of a learning rate at each `progress_fraction`."""
        factor = np.ones_like(progress_fraction)
        if self.warmup_fraction:
            factor = np.minimum((progress_fraction + 1 / self.steps) / self.warmup_fraction, 1)
        remaining_fraction = np.maximum(1 - progress_fraction, 0)
        return factor * remaining_fraction**decay_exponent if self.decay else factor
