"""Columns that a model leaves out: identifiers, free text, dates and annotations."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from brenier.io.values import ValueKind
from brenier.preprocessing.columns.base import Column, Role, Usage
from brenier.preprocessing.identifiers import infer_integer_type
from brenier.preprocessing.inputs import InputTable
from brenier.storage.layout import register_layout

_REASONS = {
    ValueKind.CODE: "identifier",
    ValueKind.TEXT: "free text or identifier",
    ValueKind.CATEGORY: "constant or identifier",
}


@register_layout("passthrough_column", "name", "reason")
@dataclass(frozen=True, eq=False)
class PassthroughColumn(Column):
    """Has no codes, and stores nothing of its values. They pass through a model's methods."""

    role = Role.PASSTHROUGH
    priority = 100
    reason: str

    @classmethod
    def infer(cls, table: InputTable, index: int, usage: Usage) -> Self:
        kind = table.get_value_kind(index)
        return cls(
            table.names[index], infer_integer_type(table, index) or _REASONS.get(kind, kind.value)
        )

    def read(self, table: InputTable, index: int) -> np.ndarray:
        return table.read_objects(index)

    def encode(self, values: Any, input_name: str, is_strict: bool = False) -> np.ndarray:
        return np.full(len(values), np.nan)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return np.full(len(codes), None)

    def describe(self) -> str:
        return self.reason
