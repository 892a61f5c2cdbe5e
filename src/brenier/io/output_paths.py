"""Checking an output path against inputs, which may have a part and row filters."""

import os
from collections.abc import Iterable
from pathlib import Path

from brenier.errors import BrenierError
from brenier.io.path_spec import get_file_path
from brenier.storage.paths import check_writable_path


def check_output_path(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Raise if `path` is not writable, or is the same file as one of `inputs`."""
    for input_path in (get_file_path(spec) for spec in inputs if spec is not None):
        if os.path.isfile(input_path) and os.path.exists(path) and input_path.samefile(path):
            raise BrenierError(f"The output {str(path)!r} is also an input; choose another name.")
    check_writable_path(path)
