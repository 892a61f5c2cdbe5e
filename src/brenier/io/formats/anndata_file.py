"""AnnData's .h5ad files and Zarr stores, accessed element by element through `anndata.io`."""

import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from brenier.errors import BrenierError, format_name_list, log_warning
from brenier.io.formats.anndata_object import get_annotations, join_annotations
from brenier.io.frame_table import FrameTable
from brenier.io.limits import check_element_count, compute_chunk_size, translate_read_errors
from brenier.io.path_spec import PathSpec
from brenier.io.row_filters import filter_rows
from brenier.io.values import ValueKind

try:
    import h5py
    import zarr
    from anndata.io import read_elem, sparse_dataset, write_elem
except ImportError as error:
    raise BrenierError(
        ".h5ad files and Zarr stores require anndata; install it with: pip install anndata"
    ) from error

_DERIVED_KEYS = (
    "varm/PCs",
    *(f"uns/{name}" for name in ("pca", "umap", "tsne", "diffmap_evals", "draw_graph", "paga")),
)
"""Where Scanpy stores the loadings and parameters of its embeddings."""


def read_table(spec: PathSpec) -> FrameTable:
    """Filter rows by their annotations first, so that only the matching ones are loaded."""
    with _open_store(spec) as store:
        key = _select_matrix(store, spec)
        node, names = store[key], _read_column_names(store, key)
        annotations = get_annotations(_read_frame(store["obs"]), set(names))
        annotations = annotations.reset_index(drop=True)
        if spec.filters:
            table = FrameTable.from_frame(annotations, f"the obs of {str(spec.path)!r}")
            (table,) = filter_rows([table], spec)
            annotations = table.frame
        rows = annotations.index.to_numpy()
        check_element_count((len(rows), len(names)), spec.input_name)
        if _get_encoding(node) == "dataframe":
            matrix = _read_frame(node).iloc[rows].set_axis(annotations.index)
        else:
            matrix = pd.DataFrame(_read_rows(node, rows), annotations.index, names, copy=False)
        return join_annotations(matrix, annotations, spec.input_name, is_from_file=True)


def write_chunks(
    chunks: Iterable[pd.DataFrame], path: Path, output_name: str, origin: PathSpec
) -> None:
    """Copy `origin`, then store the changed values, and new columns in `obs`."""
    result, original = pd.concat(list(chunks)), read_table(origin)
    rows, original_count = original.frame.index.to_numpy(), len(original.names)
    if tuple(result.columns[:original_count]) != original.names or len(result) != len(rows):
        raise BrenierError(
            f"Cannot write {output_name}: the results are not the rows and columns of "
            f"{origin.input_name}; end the name in .csv or .parquet."
        )
    result = result.set_axis(original.frame.index)
    count = original_count - list(original.kinds.values()).count(ValueKind.ANNOTATION)
    matrix, original_matrix = result.iloc[:, :count], original.frame.iloc[:, :count]
    shutil.copyfile(origin.path, path)
    with (
        warnings.catch_warnings(action="ignore"),
        h5py.File(origin.path) as source,
        h5py.File(path, "r+") as file,
    ):
        key = _select_matrix(source, origin)
        if _get_encoding(source[key]) == "dataframe":
            changes = _find_changed_columns(matrix, original_matrix, list(matrix))
            _update_frame(file, key, rows, changes)
            is_changed = bool(changes)
        else:
            values = matrix.to_numpy(np.float64)
            if is_changed := not np.array_equal(values, original_matrix, equal_nan=True):
                _update_matrix(source[key], file, rows, values)
        stored_names = list(source["obs"].attrs["column-order"])
        annotations, original_annotations = result.iloc[:, count:], original.frame.iloc[:, count:]
        _update_frame(
            file,
            "obs",
            rows,
            _find_changed_columns(annotations, original_annotations, stored_names),
        )
        if is_changed and (derived_keys := _find_derived_keys(file, key)):
            for derived_key in derived_keys:
                del file[derived_key]
            log_warning(
                f"Dropped from {output_name}, because they do not match the new values of "
                f"{key!r}: {format_name_list(derived_keys, len(derived_keys))}."
            )


@contextmanager
def _open_store(spec: PathSpec) -> Iterator[Any]:
    is_zarr = spec.suffix == ".zarr"
    expected_format = "an AnnData Zarr store" if is_zarr else "a complete .h5ad file"
    remedy = "write it with anndata 0.7 or later, or save the table as .npy or .parquet"
    with (
        translate_read_errors(spec.path, expected_format, remedy),
        warnings.catch_warnings(action="ignore"),  # About elements that older versions wrote.
    ):
        spec.path.stat()
        if is_zarr:
            store = zarr.open_group(spec.path, mode="r")
            store["obs"]  # Raises for a store that is not AnnData.
            yield store
        else:
            with h5py.File(spec.path) as file:
                yield file


def _get_encoding(node: Any) -> str:
    encoding = node.attrs.get("encoding-type", "array")
    return encoding.decode() if isinstance(encoding, bytes) else str(encoding)


def _open_matrix(node: Any) -> Any:
    return sparse_dataset(node) if _get_encoding(node).endswith("_matrix") else node


def _select_matrix(store: Any, spec: PathSpec) -> str:
    """Return the matrix's key. A name in only one of `obsm` and `layers` needs no prefix."""
    keys = [key for key in ("X", "raw/X") if key in store and _get_encoding(store[key]) != "null"]
    keys += [f"{group}/{name}" for group in ("obsm", "layers") for name in store.get(group, ())]
    part = (spec.part or "X").replace("\\", "/")
    matches = [key for key in keys if key in (f"obsm/{part}", f"layers/{part}", f"{part}/X")]
    part = matches[0] if part not in keys and len(matches) == 1 else part
    return replace(spec, part=part).select_part("matrix", keys, keys)


def _read_frame(node: Any) -> Any:
    index = node[node.attrs["_index"]]
    shape = (index if hasattr(index, "shape") else index["values"]).shape
    check_element_count(shape, repr(node.name))
    return read_elem(node)


def _read_column_names(store: Any, key: str) -> list[str]:
    if _get_encoding(node := store[key]) == "dataframe":
        return list(node.attrs["column-order"])
    _, column_count = _open_matrix(node).shape
    check_element_count([column_count], repr(key))
    if key.startswith("obsm/"):
        return [f"{key.removeprefix('obsm/')}_{index + 1}" for index in range(column_count)]
    return list(map(str, _read_frame(store["raw/var" if key == "raw/X" else "var"]).index))


def _iterate_slices(node: Any) -> Iterator[tuple[slice, slice]]:
    """Yield the row and column slices of chunks along the axis that is stored contiguously."""
    matrix, is_csc = _open_matrix(node), _get_encoding(node) == "csc_matrix"
    length = matrix.shape[is_csc]
    value_count = node.size if matrix is node else node["data"].shape[0]
    chunk_size = compute_chunk_size(value_count // max(1, length))
    for start in range(0, length, chunk_size):
        major, minor = (
            slice(start, min(start + chunk_size, length)),
            slice(0, matrix.shape[not is_csc]),
        )
        yield (minor, major) if is_csc else (major, minor)


def _iterate_chunks(node: Any, rows: np.ndarray) -> Iterator[tuple[Any, np.ndarray, Any]]:
    """Yield each chunk's slices, its row indices among `rows`, and their index in the result."""
    for row_slice, column_slice in _iterate_slices(node):
        selected = slice(*np.searchsorted(rows, [row_slice.start, row_slice.stop]))
        yield (row_slice, column_slice), rows[selected] - row_slice.start, (selected, column_slice)


def _read_rows(node: Any, rows: np.ndarray) -> np.ndarray:
    matrix = _open_matrix(node)
    if len(rows) and rows[-1] >= matrix.shape[0]:
        raise ValueError("The matrix has fewer rows than obs.")
    values = np.zeros((len(rows), matrix.shape[1]), matrix.dtype)
    for slices, chunk_rows, result_index in _iterate_chunks(node, rows):
        if len(chunk_rows):
            chunk = matrix[slices]
            if sparse.issparse(chunk):
                chunk.check_format()  # An index out of range would crash SciPy.
            chunk = chunk[chunk_rows]
            values[result_index] = chunk.toarray() if sparse.issparse(chunk) else chunk
    return values


def _update_matrix(node: Any, file: Any, rows: np.ndarray, values: np.ndarray) -> None:
    """Copy `node` to `file` with `values` in `rows`. It stays sparse, and float32 stays."""
    matrix = _open_matrix(node)
    dtype = np.float32 if matrix.dtype == np.float32 else np.float64
    del file[node.name]
    if matrix is node:
        file.create_dataset(node.name, node.shape, dtype).attrs.update(node.attrs)
    for slices, chunk_rows, result_index in _iterate_chunks(node, rows):
        chunk = matrix[slices].astype(dtype)
        if matrix is node:
            chunk[chunk_rows] = values[result_index]
            file[node.name][slices] = chunk
            continue
        other_rows = np.setdiff1d(np.arange(chunk.shape[0]), chunk_rows)
        chunk = sparse.vstack([chunk[other_rows], sparse.csr_array(values[result_index])], "csr")
        chunk = chunk[np.argsort(np.concatenate([other_rows, chunk_rows]))]
        chunk = chunk.astype(dtype).asformat(matrix.format)
        if node.name in file:
            sparse_dataset(file[node.name]).append(chunk)
        else:
            group_key, _, name = node.name.rpartition("/")
            write_elem(
                file[group_key or "/"], name, chunk, dataset_kwargs={"indptr_dtype": np.int64}
            )


def _find_changed_columns(
    result: pd.DataFrame, original: pd.DataFrame, stored_names: list[str]
) -> dict[str, pd.Series]:
    """Return the new and changed columns of `result`, by their name in the file."""
    return {
        stored_names[index] if index < len(stored_names) else str(name): column
        for index, (name, column) in enumerate(result.items())
        if index >= original.shape[1] or not column.equals(original.iloc[:, index])
    }


def _update_frame(file: Any, key: str, rows: np.ndarray, columns: dict[str, pd.Series]) -> None:
    """Set `rows` of `columns` in a stored frame. In a new column, the other rows are missing."""
    group = file[key]
    frame, names = _read_frame(group), list(group.attrs["column-order"])
    for name, column in columns.items():
        values = np.array(frame[name] if name in frame else [None] * len(frame), object)
        values[rows] = column.to_numpy(object)
        series = pd.Series(values)
        if any(isinstance(value, str) for value in series.unique()):
            strings = series.map(str, na_action="ignore").astype(object)
            write_elem(group, name, pd.Categorical(strings))
        else:
            write_elem(group, name, series.to_numpy(np.float64, na_value=np.nan))
    if new_names := [name for name in columns if name not in names]:
        group.attrs["column-order"] = [*names, *new_names]


def _find_derived_keys(file: Any, changed_key: str) -> list[str]:
    """Return the embeddings, neighbor graphs and their parameters, apart from `changed_key`.

    Spatial coordinates and graphs are measurements, as are data frames not named `X_*`.
    """
    keys = [
        f"{group}/{name}"
        for group in ("obsm", "obsp")
        for name, node in file.get(group, {}).items()
        if "spatial" not in name and (name.startswith("X_") or _get_encoding(node) != "dataframe")
    ]
    keys += [
        f"uns/{name}"
        for name in file.get("uns", {})
        if "spatial" not in name
        and (name == "neighbors" or f"uns/{name}/connectivities_key" in file)
    ]
    # Loadings still map transported principal components back to genes.
    pca_keys = ("varm/PCs", "uns/pca") if changed_key == "obsm/X_pca" else ()
    keys += [key for key in _DERIVED_KEYS if key in file and key not in pca_keys]
    return [key for key in keys if key != changed_key]
