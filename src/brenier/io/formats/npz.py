"""The .npz archives of NumPy and of SciPy's sparse matrices, read without pickle."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from brenier.io.arrays import Rows
from brenier.io.limits import check_element_count, translate_read_errors
from brenier.io.path_spec import PathSpec


def read_table(spec: PathSpec) -> Any:
    """Return one array, a sparse matrix, or the frame that `write_chunks` stored."""
    remedy = "save numeric arrays again with numpy.savez"
    with (
        translate_read_errors(spec.path, "a complete .npz file of numbers", remedy),
        ZipFile(spec.path) as archive,
    ):
        names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        headers = {name: _read_header(archive, name) for name in names}

        def read_array(name: str) -> np.ndarray:
            check_element_count(headers[name][0], spec.input_name)
            return np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)

        if spec.part is None and {"format", "shape", "data"} <= headers.keys():
            from scipy import sparse

            for shape, _ in headers.values():
                check_element_count(shape, spec.input_name)
            matrix = sparse.load_npz(spec.path)
            if hasattr(matrix, "check_format"):  # An index out of range would crash SciPy.
                matrix.check_format()
            return matrix
        candidates = [
            n for n, (shape, dtype) in headers.items() if shape and dtype.kind in "biufcV"
        ]
        name = spec.select_part("array", names, candidates)
        values = read_array(name)
        if name != "rows" or "columns" not in headers or headers["columns"][1].kind != "U":
            return values
        import pandas as pd

        strings = {n.removeprefix("text/"): read_array(n) for n in names if n.startswith("text/")}
        return pd.DataFrame(values, columns=read_array("columns"), copy=False).assign(**strings)


def write_chunks(chunks: Iterable[Rows], path: Path, output_name: str) -> None:
    """Store numbers as `rows`, their names as `columns`, and each other column as `text/NAME`."""
    parts: list[Any] = list(chunks)
    arrays: dict[str, Any]
    if isinstance(parts[0], np.ndarray):
        arrays = {"rows": np.concatenate(parts)}
    else:
        import pandas as pd

        frame = pd.concat(parts)
        is_numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])
        numbers = frame.loc[:, is_numeric]
        arrays = {
            "rows": numbers.to_numpy(np.float64, na_value=np.nan),
            "columns": np.array(numbers.columns, str),
        }
        for name, column in frame.loc[:, ~is_numeric].items():
            arrays[f"text/{name}"] = column.astype("str").to_numpy(object, na_value="").astype(str)
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _read_header(archive: ZipFile, name: str) -> tuple[tuple[int, ...], np.dtype]:
    with archive.open(f"{name}.npy") as stream:
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    return shape, dtype
