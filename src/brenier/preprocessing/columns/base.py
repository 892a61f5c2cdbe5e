"""The interface of a column type, and the resolver that infers each column's type."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, Self

import numpy as np

from brenier.preprocessing.inputs import InputTable

_COLUMN_TYPES: list[type[Column]] = []


class Usage(Enum):
    """How the user's options refer to a column."""

    AUTOMATIC = auto()
    SELECTED = auto()  # In `columns`.
    GIVEN = auto()
    DECLARED_CATEGORY = auto()


class Role(Enum):
    """What a model does with a column's codes."""

    CONTINUOUS = auto()  # The map transports them, unless the column is given.
    DISCRETE = auto()  # They condition the map, and are drawn unless the column is given.
    PASSTHROUGH = auto()


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """A column type converts between the user's values and float64 codes, NaN where missing.

    Attributes:
        priority: the resolver tries types in increasing order of it.
    """

    role: ClassVar[Role]
    priority: ClassVar[int]
    name: str

    def __init_subclass__(cls) -> None:
        _COLUMN_TYPES.append(cls)

    @classmethod
    @abstractmethod
    def infer(cls, table: InputTable, index: int, usage: Usage) -> Self | None:
        """Return the column at `index` of `table` if it has this type."""

    @abstractmethod
    def read(self, table: InputTable, index: int) -> np.ndarray:
        """Return the values at `index` of `table`, for `encode`."""

    @abstractmethod
    def encode(self, values: Any, input_name: str, is_strict: bool = False) -> np.ndarray:
        """Return the codes of `values`. With `is_strict`, no value is approximated by another."""

    @abstractmethod
    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Invert `encode`."""

    @abstractmethod
    def describe(self) -> str:
        """Return the type in a few words. No value that only a few rows have appears in it."""

    def format_samples(self, codes: np.ndarray) -> Any:
        """Return sampled codes as a column of a data frame."""
        return self.decode(codes)

    def extend(self, samples: list[np.ndarray]) -> Self:
        """Return a column that encodes the values of all `samples`, of which this had the first."""
        return self


@dataclass(frozen=True, eq=False)
class ConditionColumn(Column):
    """A column type that can condition a network, through features of its codes."""

    @property
    @abstractmethod
    def feature_count(self) -> int: ...

    @abstractmethod
    def fit_features(self, values: np.ndarray) -> Self:
        """Return the column with the statistics of `values` that its features need."""

    @abstractmethod
    def compute_features(self, codes: np.ndarray) -> np.ndarray:
        """Return an array of shape `(len(codes), feature_count)`."""

    @abstractmethod
    def get_typical_codes(self) -> np.ndarray:
        """Return codes that span the training values."""

    def get_linear_feature_mask(self) -> np.ndarray:
        """Return which features the regression of the modelled columns may use."""
        return np.ones(self.feature_count, bool)

    def warn_if_extrapolated(self, codes: np.ndarray) -> None:
        """Log a warning if `codes` lie beyond the training values."""


def infer_column(
    table: InputTable, index: int, usage: Usage, allow_discrete: bool = True
) -> Column:
    """Return the column at `index` of `table`, as the first type that accepts it."""
    types = [cls for cls in _COLUMN_TYPES if not cls.__abstractmethods__]
    candidates = (
        cls.infer(table, index, usage)
        for cls in sorted(types, key=lambda cls: cls.priority)
        if allow_discrete or cls.role is not Role.DISCRETE
    )
    return next(column for column in candidates if column is not None)
