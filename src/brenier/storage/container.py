"""Versioned safetensors files that hold arrays, a JSON description and a checksum."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from brenier.errors import BrenierError
from brenier.storage.paths import check_writable_path, write_atomically

type Arrays = dict[str, np.ndarray]


class FileKind(NamedTuple):
    """A kind of container, with the metadata key of its format and the format that is written."""

    name: str
    version_key: str
    version: int
    remedy: str


class Container(NamedTuple):
    description: dict[str, Any]
    arrays: Arrays
    version: int


MODEL_FILE = FileKind("model", "brenier_format", 3, "give a file that `fit` wrote, or fit again")
# Increase this version whenever the contents of a snapshot change. Checkpoints are not migrated.
CHECKPOINT_FILE = FileKind(
    "checkpoint", "brenier_checkpoint", 3, "delete it to start afresh, or choose another path"
)


def write_container(
    path: Path, description: dict[str, Any], arrays: Arrays, kind: FileKind
) -> None:
    """Write a container atomically."""
    check_writable_path(path)
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    # A checkpoint's metrics may be infinite. A model's description is strict JSON.
    text = json.dumps(description, allow_nan=kind is CHECKPOINT_FILE)
    checksum = compute_checksum(text, arrays)
    metadata = {kind.version_key: str(kind.version), "description": text, "sha256": checksum}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(arrays, metadata))


def read_container(path: Path, kind: FileKind) -> Container:
    """Read a container. safetensors checks every array size against the length of the file."""
    file_name = repr(str(path))
    if not os.path.isfile(path):
        raise BrenierError(f"There is no {kind.name} file at {file_name}.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = _read_version(metadata, file_name, kind)
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError, ValueError, AttributeError) as error:
        raise BrenierError(
            f"{file_name} is not a brenier {kind.name}, or is truncated ({error}); {kind.remedy}."
        ) from error
    text = metadata.get("description", "")
    with report_corruption(path, kind):
        if compute_checksum(text, arrays) != metadata.get("sha256"):
            raise ValueError("its checksum does not match")
        return Container(json.loads(text), arrays, version)


@contextmanager
def report_corruption(path: Path, kind: FileKind) -> Iterator[None]:
    """Convert any exception from interpreting the contents of `path` into a `BrenierError`."""
    try:
        yield
    except BrenierError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join((str(error) if type(error) is ValueError else repr(error)).split())
        raise BrenierError(f"{str(path)!r} is corrupt: {cause[:200]}; {kind.remedy}.") from error


def compute_checksum(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _read_version(metadata: dict[str, str], file_name: str, kind: FileKind) -> int:
    version = metadata.get(kind.version_key, "")
    if not version.isdecimal():
        other_kinds = {MODEL_FILE, CHECKPOINT_FILE} - {kind}
        actual = "".join(f" but a {k.name}" for k in other_kinds if k.version_key in metadata)
        raise BrenierError(f"{file_name} is not a brenier {kind.name}{actual}; {kind.remedy}.")
    if int(version) > kind.version:
        raise BrenierError(
            f"{file_name} has format {version}, and this brenier reads up to {kind.version}; "
            "upgrade brenier."
        )
    return int(version)


def is_container(path: Path, kind: FileKind) -> bool:
    """Return whether the header of `path` is that of a `kind` file, of any format."""
    try:
        with safe_open(path, framework="numpy") as file:
            return kind.version_key in (file.metadata() or {})
    except SafetensorError, OSError:
        return False
