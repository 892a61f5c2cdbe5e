"""The interface of a fit's defaults, which depend on the size of the problem alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

from brenier.config.components import OBJECTIVES, PENALTIES, RECTIFIED_GENERATORS
from brenier.generators import build_icnn, build_rectified_potential, make_conditional
from brenier.nn import NetworkBuilder
from brenier.objectives import Objective
from brenier.presets import FitConfig
from brenier.training import TrainingConfig


@dataclass(frozen=True)
class ProblemSize:
    """`row_count` is the effective sample size of the smaller side."""

    dim: int
    row_count: int
    has_source: bool
    effort: str


@dataclass(frozen=True)
class Defaults(ABC):
    """The defaults of one modality. A `generator_name` of None stands for a user's module.

    Attributes:
        allows_inversion: whether the options leave the direction of the potential open.
    """

    size: ProblemSize
    allows_inversion: bool = False

    @abstractmethod
    def check_size(self) -> None:
        """Raise if the rows are wider than the documented limit."""

    @abstractmethod
    def select_objective_name(self, is_convex: bool, is_gaussian: bool) -> str: ...

    def tune_objective(self, name: str) -> Objective:
        return OBJECTIVES[name]

    def create_generator_builder(self, name: str, objective: Objective) -> NetworkBuilder:
        if name in RECTIFIED_GENERATORS:
            return partial(build_rectified_potential, activation=name)
        return make_conditional(build_icnn)

    @abstractmethod
    def create_training_config(
        self, objective: Objective, generator_name: str | None
    ) -> TrainingConfig: ...

    def create_config(
        self, objective: Objective, generator_name: str | None, builder: NetworkBuilder, noise: str
    ) -> FitConfig:
        penalty = PENALTIES["midpoint"] if generator_name in RECTIFIED_GENERATORS else None
        training = self.create_training_config(objective, generator_name)
        return FitConfig(objective, builder, training, penalty=penalty, noise=noise)

    def add_final_stage(self, config: FitConfig) -> FitConfig:
        """Return the configuration for when the user names neither objective nor generator."""
        return config
