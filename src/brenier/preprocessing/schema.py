"""What the layers above know of a model's rows: a schema, and inputs aligned to it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from brenier.errors import log_warning
from brenier.preprocessing.conditions import Conditions

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class AlignedInput(ABC):
    """Every row of an input in a schema's columns, and the way back to the input's container.

    Attributes:
        values: the modelled numbers of the complete rows.
        codes: the codes of the conditions of all rows.
        is_complete: which rows have no missing value.
        start_row: the number of rows that precede a chunk of a file.
    """

    values: np.ndarray
    codes: np.ndarray
    is_complete: np.ndarray
    start_row: int

    @abstractmethod
    def replace_values(self, values: np.ndarray) -> Any:
        """Return the input with `values`, one for every row, in the modelled columns."""

    @abstractmethod
    def format_series(self, values: np.ndarray, name: str) -> Any:
        """Return one value per row, with the input's index if it has one."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the columns that identify the input's rows."""

    def convert_output(self, frame: pd.DataFrame) -> Any:
        return frame

    def scatter_results(self, results: np.ndarray) -> np.ndarray:
        """Return the results of the complete rows among all rows, with NaN for the others."""
        if self.is_complete.all():
            return results
        scattered = np.full((len(self.is_complete), *results.shape[1:]), np.nan)
        scattered[self.is_complete] = results
        return scattered

    def describe_rows(self, mask: np.ndarray) -> str:
        """Return the numbers of some of the complete rows, for a message."""
        numbers = self.start_row + np.flatnonzero(self.is_complete)[mask] + 1
        suffix = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        return f"Rows {', '.join(map(str, numbers[:5]))}{suffix} (counting from 1)"

    def append_columns(self, columns: Mapping[str, np.ndarray]) -> Any:
        """Return the input's columns and then `columns`; as `name_2` where `name` is in use."""
        frame = self.to_frame()
        for name, values in columns.items():
            used_names = {str(used_name).casefold() for used_name in frame.columns}
            new_name, number = name, 1
            while new_name.casefold() in used_names:
                new_name = f"{name}_{(number := number + 1)}"
            if new_name != name:
                log_warning(f"The input has a column {name!r}, so the new one is {new_name!r}.")
            frame = frame.assign(**{new_name: values})
        return self.convert_output(frame)


class Schema(ABC):
    """The rows on one side of a map: how they are read, returned, described and written.

    Attributes:
        modality: "table" or "image", for looking up what is specific to one of them.
        row_noun: what messages call the rows.
        preserves_noise_norm: whether paths between noise draws keep their distance from 0.
    """

    modality: ClassVar[str]
    row_noun: ClassVar[str]
    default_sample_count: ClassVar[int]
    preserves_noise_norm: ClassVar[bool] = False
    conditions: Conditions

    @property
    @abstractmethod
    def value_count(self) -> int:
        """The number of modelled numbers in a row."""

    @property
    def value_names(self) -> list[Any]:
        """What messages call each of those numbers."""
        return list(range(self.value_count))

    @property
    def column_names(self) -> tuple[str, ...] | None:
        """The names of the modelled numbers, or None if they have none."""
        return None

    def is_quantized(self, rows: np.ndarray) -> np.ndarray:
        """Return which `rows` are too coarsely recorded for their preimages to give their ranks."""
        return np.zeros(len(rows), bool)

    def is_data_endpoint(self, endpoint: Any, noise_mean: float) -> bool:
        """Return whether an `endpoint` of an interpolation is a data row, and not noise."""
        return False

    def clip_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return decoded `rows` within the schema's value range, if it has one."""
        return rows

    @abstractmethod
    def align(self, data: Any, given: Any = None) -> AlignedInput:
        """Read `data` in this schema. Conditions come from `given`, or else from `data`."""

    @abstractmethod
    def format_rows(self, values: np.ndarray, codes: np.ndarray, are_samples: bool = False) -> Any:
        """Return new rows in the kind of container that the model was fitted on."""

    @abstractmethod
    def create_noise_schema(self) -> Schema:
        """Return the schema of noise that has one coordinate for each modelled number."""

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """Return lines of a model's summary, by label."""

    def to_dict(self) -> dict[str, Any]:
        """Return the columns and conditions in JSON terms, for `brenier inspect`."""
        return {"columns": self.column_names or self.value_count, "conditions": {}}

    @abstractmethod
    def is_well_formed(self) -> bool:
        """Return whether the fields read from a file are consistent."""

    @abstractmethod
    def open_chunks(self, path: Path) -> Iterable[Any]:
        """Return a file as inputs for `align`, each of bounded size where the format allows."""

    @abstractmethod
    def check_output(
        self, path: Path | None, row_count: int, input_paths: Iterable[Path | None]
    ) -> None:
        """Raise unless `row_count` rows of this schema can be written to `path`."""

    @abstractmethod
    def write_chunks(
        self,
        chunks: Iterable[Any],
        path: Path | None,
        origin: Path | None = None,
        rows_per_line: int | None = None,
    ) -> None:
        """Write results to `path` or standard output. `origin` is the input that they came from."""
