"""Array-likes, sparse matrices, and .npy and .npz files."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from brenier.errors import BrenierError
from brenier.io import limits
from brenier.io.reading import open_rows
from tests.io.builders import open_table

COUNTS = np.array([[1, 0], [0, 2], [3, 0], [0, 4]], np.float32)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.ones((3, 2), complex), "complex values in the source"),
        (np.ones((3, 4, 4, 4, 4)), "shape"),
        ([[1, 2], [3]], "equal length"),
        (None, "single NoneType"),
    ],
)
def test_invalid_array_is_rejected(data, cause):
    with pytest.raises(BrenierError, match=cause):
        open_rows(data, "source")


def test_masked_values_are_missing():
    np.testing.assert_array_equal(open_table(np.ma.array([1, 2], mask=[0, 1])), [1, np.nan])


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.float64])
def test_memory_mapped_array_is_not_copied(dtype):
    np.save("a.npy", np.ones((3, 2), dtype))
    mapped = np.load("a.npy", mmap_mode="r+")
    values = open_table("a.npy")
    assert np.shares_memory(open_table(mapped), mapped)
    mapped[0, 0] = 5
    assert (values.dtype, values[0, 0]) == (dtype, 5)


def test_pickled_or_truncated_npy_is_rejected():
    np.save("pickled.npy", np.array([{}, {}]))
    np.save(path := Path("truncated.npy"), np.ones((50, 2)))
    path.write_bytes(path.read_bytes()[:-8])
    for name in ("pickled.npy", path):
        with pytest.raises(BrenierError, match="not a complete"):
            open_table(name)


def test_npz_array_is_selected_by_name():
    np.savez("a.npz", One=np.ones(2), Two=np.zeros(2), genes=["a", "b"])
    assert open_table("a.npz:two").tolist() == [0, 0]
    with pytest.raises(BrenierError, match=r"'One', 'Two'; choose one, as in 'a\.npz:One'"):
        open_table("a.npz")
    with pytest.raises(BrenierError, match=r"'Three' .* 'One', 'Two'"):
        open_table("a.npz:Three")


@pytest.mark.parametrize(
    "create_matrix", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dia_array]
)
def test_sparse_matrix_equals_dense_array(create_matrix):
    sparse.save_npz("a.npz", matrix := create_matrix(COUNTS))
    for data in (matrix, "a.npz"):
        np.testing.assert_array_equal(open_table(data), COUNTS, strict=True)


def test_sparse_npz_with_index_out_of_range_is_rejected():
    np.savez("a.npz", format="csr", shape=[1, 2], data=[1.0], indices=[10**8], indptr=[0, 1])
    with pytest.raises(BrenierError, match=r"not a complete \.npz"):
        open_table("a.npz")


def test_oversized_matrix_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ELEMENT_COUNT", 7)
    np.savez("dense.npz", COUNTS)
    sparse.save_npz("sparse.npz", matrix := sparse.csr_array(COUNTS))
    for data in ("dense.npz", "sparse.npz", matrix):
        with pytest.raises(BrenierError, match="4 x 2, past the limit"):
            open_table(data)


def test_reading_and_writing_arrays_does_not_import_pandas():
    code = (
        "import sys, numpy; from brenier.io import reading, writing;"
        "[writing.write_rows(numpy.eye(2) * 1e12, name) for name in ('a.csv', 'a.npy', 'a.npz')];"
        "[reading.open_rows(data, 'data') for data in ([1, 2], 'a.npy', 'a.npz')];"
        "assert not {'pandas', 'clevercsv'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
