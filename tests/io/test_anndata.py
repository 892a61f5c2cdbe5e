"""AnnData objects, .h5ad files and Zarr stores, as the anndata package writes and reads them."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

from brenier.errors import BrenierError
from brenier.io import limits
from brenier.io.path_spec import is_table_directory
from brenier.io.writing import write_rows
from tests.io.builders import get_kinds, open_table, read_numeric_columns, read_string_columns

COUNTS = np.array([[1, 0], [0, 2], [3, 0], [0, 4]], np.float32)


@pytest.fixture
def cells(set_chunk_value_count):
    """An object with every kind of element, also saved as `a.h5ad` and read in tiny chunks."""
    set_chunk_value_count(2)
    names = ["c1", "c2", "c3", "c4"]
    obs = {"arm": pd.Categorical(["ctrl", "stim", "ctrl", None]), "dose": pd.array([1, 2, None, 4])}
    cells = anndata.AnnData(
        COUNTS.copy(),
        pd.DataFrame(obs, names),
        pd.DataFrame(index=["ID", "dose"]),
        layers={"csc": sparse.csc_matrix(COUNTS.astype(int)), "csr": sparse.csr_matrix(COUNTS)},
        obsm={
            "X_pca": COUNTS / 2,
            "X_umap": COUNTS / 3,
            "spatial": COUNTS / 4,
            "protein": pd.DataFrame(COUNTS, names, ["CD3", "CD4"]).assign(panel=list("abab")),
        },
        obsp={"distances": sparse.csr_matrix(np.eye(4))},
        varm={"PCs": np.eye(2)},
        uns={"neighbors": {"distances_key": "distances"}, "umap": {"a": 1}, "title": "trial"},
    )
    cells.raw = anndata.AnnData(sparse.csr_matrix(COUNTS), var=pd.DataFrame(index=["r1", "r2"]))
    cells.write_h5ad("a.h5ad")
    return cells


@pytest.mark.parametrize(
    ("part", "names", "values"),
    [
        ("", ["ID", "dose"], COUNTS),
        (":layers/csc", ["ID", "dose"], COUNTS),
        (":raw", ["r1", "r2"], COUNTS),
        (":X_pca", ["X_pca_1", "X_pca_2"], COUNTS / 2),
        (":protein[arm=ctrl]", ["CD3", "CD4"], COUNTS[[0, 2]]),
        (":csc[arm=ctrl]", ["ID", "dose"], COUNTS[[0, 2]]),
        (":csr[arm!=ctrl]", ["ID", "dose"], COUNTS[[1]]),
        ("[obs/dose=4]", ["ID", "dose"], COUNTS[[3]]),
    ],
)
def test_matrix_and_rows_are_selected(cells, part, names, values):
    assert read_numeric_columns("a.h5ad" + part) == (names, values.tolist())


def test_annotations_follow_the_matrix(cells):
    columns = read_string_columns("a.h5ad")
    assert list(columns)[2:] == ["arm", "obs/dose", "obs_names"]
    assert list(get_kinds(open_table("a.h5ad")).values())[2:] == ["annotation"] * 3
    assert columns["arm"] == ["ctrl", "stim", "ctrl", None]
    assert columns["obs/dose"] == ["1", "2", None, "4"]
    assert columns["obs_names"] == cells.obs_names.tolist()
    with pytest.raises(BrenierError, match=r"No matrix 'tsne' .* 'obsm/X_pca'"):
        open_table("a.h5ad:tsne")


def test_object_in_memory_keeps_its_index(cells):
    cells.X = sparse.csr_array(COUNTS)
    assert read_numeric_columns(cells) == (["ID", "dose"], COUNTS.tolist())
    assert open_table(cells).frame.index.equals(cells.obs_names)


def test_zarr_store_is_read_only_if_it_is_anndata(cells):
    cells.write_zarr("a.zarr")
    assert is_table_directory("a.zarr:csr")
    assert read_numeric_columns("a.zarr:csr[arm=ctrl]")[1] == COUNTS[[0, 2]].tolist()
    zarr.save_array("plain", COUNTS)
    with pytest.raises(BrenierError, match="not an AnnData Zarr store"):
        open_table("plain")


def test_size_limit_applies_after_the_filter(cells, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ELEMENT_COUNT", 7)
    with pytest.raises(BrenierError, match="4 x 2, past the limit"):
        open_table("a.h5ad:csr")
    assert len(open_table("a.h5ad:csr[arm=ctrl]").frame) == 2


@pytest.mark.parametrize("sparse_format", ["csr", "csc"])
def test_row_filter_does_not_load_the_whole_sparse_matrix(sparse_format, set_chunk_value_count):
    set_chunk_value_count(50_000)
    matrix = sparse.csr_array(np.ones((4000, 250))).asformat(sparse_format)
    obs = pd.DataFrame({"batch": np.arange(4000) % 200}, map(str, range(4000)))
    anndata.AnnData(matrix, obs).write_h5ad("a.h5ad")
    open_table("a.h5ad[batch=0]")  # Imports are not measured.
    tracemalloc.start()
    try:
        frame = open_table("a.h5ad[batch=0]").frame
        write_rows(frame.assign(**{"0": 2.0}), "b.h5ad", "a.h5ad[batch=0]")
        peak_byte_count = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_byte_count < matrix.data.nbytes


@pytest.mark.parametrize("part", ["X", "csr", "csc", "protein"])
def test_results_update_a_copy(cells, part):
    origin = f"a.h5ad:{part}[arm=ctrl]"
    result = open_table(origin).get_passthrough_frame([0, 1]).assign(log_prob=[-1.0, -2.0])
    result.isetitem(0, [0.5, 1.5])
    write_rows(result, "b.h5ad", origin)
    assert read_numeric_columns(f"b.h5ad:{part}")[1] == [[0.5, 0], [0, 2], [1.5, 0], [0, 4]]
    assert read_numeric_columns("b.h5ad:raw")[1] == read_numeric_columns(f"a.h5ad:{part}")[1]
    output = anndata.read_h5ad("b.h5ad")
    pd.testing.assert_frame_equal(output.obs, cells.obs.assign(log_prob=[-1, np.nan, -2, np.nan]))
    assert (output.X.dtype, output.layers["csc"].format) == (np.float32, "csc")
    assert output.obsm["protein"]["panel"].tolist() == list("abab")


@pytest.mark.parametrize(("part", "expected_keys"), [("X", set()), ("X_pca", {"X_pca", "PCs"})])
def test_changed_matrix_drops_embeddings_and_neighbors(cells, caplog, part, expected_keys):
    result = open_table(f"a.h5ad:{part}").get_passthrough_frame([0, 1])
    result.isetitem(0, np.ones(4))
    write_rows(result, "b.h5ad", f"a.h5ad:{part}")
    output = anndata.read_h5ad("b.h5ad")
    keys = {*output.obsm, *output.obsp, *output.varm, *output.uns}
    assert keys == {"spatial", "protein", "title", *expected_keys}
    assert all(key in caplog.text for key in ("obsm/X_umap", "obsp/distances", "uns/neighbors"))


def test_added_column_keeps_embeddings(cells):
    write_rows(open_table("a.h5ad").frame.assign(inside=True, label="a"), "b.h5ad", "a.h5ad")
    output = anndata.read_h5ad("b.h5ad")
    assert {*output.obsm, *output.obsp} == {*cells.obsm, *cells.obsp}
    assert output.obs[["inside", "label"]].values.tolist() == [[1, "a"]] * 4


def test_h5ad_output_requires_h5ad_input():
    with pytest.raises(BrenierError, match=r"copy of an \.h5ad input"):
        write_rows(COUNTS, "b.h5ad")
