"""The types of options: how each is checked, and how it is written on the command line.

This module imports only the standard library, so that `--help` is instant.
"""

import csv
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

from brenier.errors import BrenierError, require_choice, require_count, require_positive


class OptionType(ABC):
    """`command_type` is the type that the command line parses an argument to."""

    command_type: ClassVar[Any] = str

    @abstractmethod
    def check(self, name: str, value: Any) -> None:
        """Raise a `BrenierError` unless `value` is valid for the option `name`."""

    def parse_argument(self, argument: Any) -> Any:
        return argument


@dataclass(frozen=True)
class Choice(OptionType):
    choices: tuple[str, ...]

    def check(self, name: str, value: Any) -> None:
        require_choice(name, value, self.choices)


class Component(OptionType):
    """A name or an object, which `config.components.check_components` checks further."""

    def check(self, name: str, value: Any) -> None:
        if isinstance(value, type):
            raise BrenierError(f"{name} is the class {value.__name__}; give an instance of it.")


@dataclass(frozen=True)
class Count(OptionType):
    command_type = int
    minimum: int = 1
    maximum: int | None = None

    def check(self, name: str, value: Any) -> None:
        require_count(name, value, self.minimum, self.maximum)


@dataclass(frozen=True)
class Positive(OptionType):
    command_type = float
    allow_zero: bool = False

    def check(self, name: str, value: Any) -> None:
        require_positive(name, value, self.allow_zero)


@dataclass(frozen=True)
class Flag(OptionType):
    command_type = bool
    allow_callable: bool = False

    def check(self, name: str, value: Any) -> None:
        is_bool = type(value).__name__ == "bool"  # Python's or NumPy's.
        _require(is_bool or (self.allow_callable and callable(value)), name, value, "True or False")


class FilePath(OptionType):
    command_type = Path

    def check(self, name: str, value: Any) -> None:
        _require(isinstance(value, str | os.PathLike), name, value, "a path")


class ColumnList(OptionType):
    def check(self, name: str, value: Any) -> None:
        keys = value if _is_sequence(value) else [value]
        expected = "a column's name or position, or a list of them"
        _require(all(map(_is_column_key, keys)), name, value, expected)

    def parse_argument(self, argument: str) -> list[str]:
        return split_list(argument)


class Weights(OptionType):
    def check(self, name: str, value: Any) -> None:
        expected = "a column's name or position, or one number per row"
        _require(_is_column_key(value) or _is_sequence(value), name, value, expected)


class Bounds(OptionType):
    def check(self, name: str, value: Any) -> None:
        _require(isinstance(value, Mapping), name, value, "a dictionary such as {'age': (0, 120)}")

    def parse_argument(self, argument: str) -> dict[str, tuple[str | None, ...]]:
        bounds = {}
        for item in split_list(argument):
            name, _, ends = item.rpartition("=")
            if not name or ends.count(":") != 1:
                raise BrenierError(f"--bounds has {item!r}; write each as NAME=LOW:HIGH.")
            bounds[name] = tuple(end.strip() or None for end in ends.split(":"))
        return bounds


def split_list(argument: str) -> list[str]:
    """Split a command-line argument at the commas outside double quotes."""
    return next(csv.reader([argument], skipinitialspace=True), [])


def _is_column_key(value: Any) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


def _is_sequence(value: Any) -> bool:
    is_collection = isinstance(value, Collection) or hasattr(value, "__array__")
    return is_collection and not isinstance(value, str | bytes | Mapping | set | Integral | float)


def _require(is_valid: bool, name: str, value: Any, expected: str) -> None:
    if not is_valid:
        text = repr(value)
        actual = text if len(text) < 60 and "\n" not in text else f"a {type(value).__name__}"
        raise BrenierError(f"{name} is {actual}; give {expected}.")
