"""Paths that select a part of a file and filter its rows: `cells.h5ad:X_pca[condition=ctrl]`."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from brenier.errors import BrenierError, format_name_list

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
MULTIPART_SUFFIXES = (*WORKBOOK_SUFFIXES, ".npz", ".h5ad", ".zarr")

_FILTER_PATTERN = re.compile(r"(.+)\[([^\[\]=]+)=(.*)\]", re.S)


@dataclass(frozen=True)
class RowFilter:
    """The condition `[name=value]` or, unless `is_equality`, `[name!=value]`."""

    name: str
    value: str
    is_equality: bool


@dataclass(frozen=True)
class PathSpec:
    """A file, the name of a sheet or matrix in it, and the filters that rows must pass."""

    path: Path
    part: str | None
    filters: tuple[RowFilter, ...]
    input_name: str

    @cached_property
    def suffix(self) -> str:
        """The lower-case suffix that identifies the format, also of a directory."""
        return _get_directory_suffix(self.path) or self.path.suffix.lower()

    def select_part(self, part_type: str, parts: list[str], candidates: list[str]) -> str:
        """Return the one of `parts` that is named or, without a name, the only candidate."""
        file_name = repr(str(self.path))
        if self.part is None:
            if len(candidates) > 1:
                raise BrenierError(
                    f"{file_name} has more than one {part_type}: {format_name_list(candidates)}; "
                    f"choose one, as in {f'{self.path}:{candidates[0]}'!r}."
                )
            if not candidates:
                raise BrenierError(
                    f"{file_name} has no {part_type} with data; give one row per sample."
                )
            return candidates[0]
        folded_name = self.part.strip().casefold()
        matches = [part for part in parts if part.strip().casefold() == folded_name]
        if self.part not in parts and len(matches) != 1:
            raise BrenierError(
                f"No {part_type} {self.part!r} in {file_name}; "
                f"choose from {format_name_list(parts)}."
            )
        return self.part if self.part in parts else matches[0]


def parse_path_spec(spec: str | os.PathLike[str]) -> PathSpec:
    """Split `file:part[column=value]`. A path that exists is never split."""
    full_text = text = os.path.expanduser(spec)
    filters: list[RowFilter] = []
    while not os.path.exists(text) and (match := _FILTER_PATTERN.fullmatch(text)):
        text, name = match[1], match[2].strip()
        filters.append(
            RowFilter(name.removesuffix("!").strip(), match[3].strip(), name[-1:] != "!")
        )
    part = None
    if not os.path.exists(text):
        splits = [(text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text)]
        candidates = [split for split in splits if os.path.isfile(split[0])] or [
            split for split in splits if split[0].lower().endswith(MULTIPART_SUFFIXES)
        ]
        if candidates:
            text, part = candidates[-1]
    return PathSpec(Path(text), part, tuple(reversed(filters)), repr(full_text))


def get_file_path(spec: str | os.PathLike[str]) -> Path:
    """Return the path in `spec`, without its part and filters."""
    return parse_path_spec(spec).path


def is_table_directory(spec: str | os.PathLike[str]) -> bool:
    """Return whether `spec` names a Parquet data set or a Zarr store."""
    return _get_directory_suffix(get_file_path(spec)) is not None


def _get_directory_suffix(path: Path) -> str | None:
    """Return ".zarr" or ".parquet" if `path` is a directory of that format, else None."""
    if any(os.path.isfile(path / name) for name in ("zarr.json", ".zgroup", ".zarray")):
        return ".zarr"
    for _, _, names in path.walk():
        if data_names := [name for name in names if not name.startswith((".", "_"))]:
            is_parquet = all(name.lower().endswith(PARQUET_SUFFIXES) for name in data_names)
            return ".parquet" if is_parquet or path.suffix.lower() in PARQUET_SUFFIXES else None
    return None
