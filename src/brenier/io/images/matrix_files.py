"""The IDX files of MNIST and the matrix files of NORB, plain or gzipped."""

import gzip
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from brenier.errors import BrenierError
from brenier.io.images.shapes import check_value_count

_IDX_MAGIC_PREFIX = b"\0\0\x08"  # The fourth byte is the number of axes.
_NORB_DTYPES_BY_MAGIC = {b"\x55\x4c\x3d\x1e": "u1", b"\x54\x4c\x3d\x1e": "<i4"}
_CHUNK_BYTES = 1 << 22


def count_images(path: Path) -> int:
    """Return the image count in the header, or 0 if `path` is not an images file."""
    try:
        with _open_file(path) as file:
            shape = _read_header(file, path)[1]
    except BrenierError:
        return 0
    return shape[0] if len(shape) >= 3 else 0


def read_images(path: Path) -> np.ndarray:
    """Read an images file. Of NORB's stereo pairs, return the left camera's image."""
    values = _read_array(path)
    if values.dtype == np.uint8 and values.size:
        if values.ndim == 4 and values.shape[1] == 2:
            return values[:, 0]
        if values.ndim == 3 or (values.ndim == 4 and values.shape[3] == 3):
            return values
    raise BrenierError(
        f"{str(path)!r} contains {values.dtype} values of shape {values.shape}, not images; "
        "give the file with 'images' or '-dat' in its name."
    )


def read_labels(path: Path) -> np.ndarray:
    """Read a labels file, as an array of shape (n,)."""
    values = _read_array(path)
    if values.ndim != 1:
        raise _create_corrupt_file_error(path, f"the labels have shape {values.shape}, not (n,)")
    return values


def _read_array(path: Path) -> np.ndarray:
    with _open_file(path) as file:
        dtype, shape = _read_header(file, path)
        check_value_count([max(1, side) for side in shape], f"the array in {str(path)!r}")
        expected_bytes = math.prod(shape) * dtype.itemsize
        # Allocate only for bytes that exist, and read at most one more than the header declares.
        data = bytearray()
        while chunk := file.read(min(_CHUNK_BYTES, expected_bytes + 1 - len(data))):
            data += chunk
    if len(data) != expected_bytes:
        actual_bytes = "more" if len(data) > expected_bytes else f"{len(data):,}"
        raise _create_corrupt_file_error(
            path,
            f"its header declares {expected_bytes:,} bytes for shape {shape}, "
            f"and it has {actual_bytes}",
        )
    return np.frombuffer(data, dtype).reshape(shape)


def _read_header(file: BufferedIOBase, path: Path) -> tuple[np.dtype, tuple[int, ...]]:
    magic = file.read(4)
    if magic in _NORB_DTYPES_BY_MAGIC:
        (axis_count,) = struct.unpack("<I", file.read(4))
        dtype, shape_format = _NORB_DTYPES_BY_MAGIC[magic], f"<{max(3, axis_count)}I"
    elif magic[:-1] == _IDX_MAGIC_PREFIX:
        axis_count = magic[3]
        dtype, shape_format = "u1", f">{axis_count}I"
    else:
        raise BrenierError(
            f"{str(path)!r} is not an IDX file of bytes or a NORB matrix file. Give one of "
            "those, PNG or JPEG files, or a .npy file."
        )
    if not 1 <= axis_count <= 4:
        raise _create_corrupt_file_error(path, f"its header declares {axis_count:,} axes")
    return np.dtype(dtype), struct.unpack(shape_format, file.read(struct.calcsize(shape_format)))[
        :axis_count
    ]


@contextmanager
def _open_file(path: Path) -> Iterator[BufferedIOBase]:
    """Detect gzip by content, since browsers decompress a download and keep its .gz name."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, struct.error) as error:
        raise _create_corrupt_file_error(path, "it is truncated") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise _create_corrupt_file_error(path, "its gzip data is invalid") from error
    except OSError as error:
        raise BrenierError(
            f"Cannot read {str(path)!r}: {error.strerror}. Check the path."
        ) from error


def _create_corrupt_file_error(path: Path, cause: str) -> BrenierError:
    return BrenierError(f"{str(path)!r} is corrupt: {cause}. Download or copy it again.")
