"""Conversion of array-likes and .npy files to arrays of real numbers."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from brenier.errors import BrenierError
from brenier.io.limits import check_element_count, translate_read_errors

if TYPE_CHECKING:
    import pandas as pd

type Rows = np.ndarray | pd.DataFrame


def read_npy(path: Path) -> np.ndarray:
    """Memory-map a .npy file read-only, which rejects pickles and truncated files."""
    remedy = "save a numeric array again with numpy.save"
    with translate_read_errors(path, "a complete .npy file of numbers", remedy):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def convert_to_array(data: Any, input_name: str) -> np.ndarray:
    """Return `data` as a dense array with one or two axes.

    A NumPy array of integers or floats is not copied. Strings and records keep their dtype.
    """
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        check_element_count(data.shape, input_name)
        data = data.toarray(order="C")
    try:
        if hasattr(data, "detach"):  # A PyTorch tensor, which may be recording gradients.
            data = data.detach() if data.is_complex() else data.detach().double()
        if isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "biuf":
            data = np.ma.filled(data.astype(np.float64), np.nan)
        array = np.asarray(data)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BrenierError(
            f"Cannot convert {input_name} to an array; give rows of equal length, on the CPU."
        ) from error
    if array.ndim == 0:
        raise BrenierError(
            f"Found a single {type(data).__name__} as {input_name}; "
            "give an array, a data frame or the path of a table."
        )
    if array.ndim > 2:
        raise BrenierError(
            f"The shape of {input_name} is {array.shape}, as for images, but a table is required; "
            "reshape it to (rows, columns)."
        )
    dtype = array.dtype
    if dtype.kind == "c":
        raise BrenierError(
            f"Found complex values in {input_name}; "
            "give real and imaginary parts as separate columns."
        )
    if dtype.kind == "S":
        return np.char.decode(array, errors="replace")
    is_native = dtype.kind in "iuf" and dtype.isnative and array.itemsize <= 8
    if is_native and isinstance(data, np.ndarray):
        return array
    is_real = dtype.kind == "f" or (dtype.names is None and np.can_cast(dtype, np.float64))
    return array.astype(np.float64, copy=False) if is_real else array
