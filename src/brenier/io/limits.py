"""Size limits and error translation that all formats share."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from brenier.errors import BrenierError

CHUNK_VALUE_COUNT = 2**20
CHUNK_BYTE_COUNT = 2**24
"""A chunk ends at about `CHUNK_VALUE_COUNT` values or this many bytes, whichever is first."""

MAX_ELEMENT_COUNT = 10**9
"""The size of the largest matrix that is decompressed or densified: 8 GB as float64."""


def compute_chunk_size(column_count: int, row_byte_count: float = 1) -> int:
    """Return the number of rows in a chunk, given the mean size of a row."""
    by_bytes = int(CHUNK_BYTE_COUNT / max(1, row_byte_count))
    return max(1, min(CHUNK_VALUE_COUNT // max(1, column_count), by_bytes))


def check_element_count(shape: Sequence[int], name: str) -> None:
    """Raise if an array of `shape` would have more than `MAX_ELEMENT_COUNT` elements."""
    if math.prod(map(int, shape)) > MAX_ELEMENT_COUNT:
        size = " x ".join(f"{int(length):,}" for length in shape)
        raise BrenierError(
            f"The size of {name} is {size}, past the limit of {MAX_ELEMENT_COUNT:,} values; use "
            "fewer rows or columns, or a .npy or .parquet file, which have no limit."
        )


@contextmanager
def translate_read_errors(path: Path, expected_format: str, remedy: str) -> Iterator[None]:
    """Convert a library's failure to read `path` as `expected_format` into a `BrenierError`."""
    try:
        yield
    except BrenierError, MemoryError:
        raise
    except Exception as error:  # Parsers raise many exception types.
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno)
            raise BrenierError(f"Cannot read {str(path)!r}: {cause}. Check the path.") from error
        raise BrenierError(f"{str(path)!r} is not {expected_format}; {remedy}.") from error
