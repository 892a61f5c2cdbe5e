"""Parts and row filters in a path."""

import os

import numpy as np
import pandas as pd
import pytest

from brenier.errors import BrenierError
from brenier.io.path_spec import get_file_path
from tests.io.builders import (
    CLEAN_TEXT,
    CLEAN_VALUES,
    get_kinds,
    open_table,
    read_numeric_columns,
    write_text,
)


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids a colon in a file name")
def test_existing_path_is_not_split():
    assert read_numeric_columns(write_text(CLEAN_TEXT, "a:b[c=d]"))[1] == CLEAN_VALUES


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("a.parquet", "not a complete Parquet"),
        ("a.feather", "not a complete Feather"),
        ("a.xlsx", "not a workbook"),
        ("a.npz", "not a complete .npz"),
        ("a.h5ad", "not a complete .h5ad"),
        ("a.csv:Sheet1", "no part 'Sheet1'"),
        ("a.csv[z=1]", "No column 'z'"),
        ("a.csv[x=7]", "No row matches .* '1.5', '3'"),
    ],
)
def test_error_names_the_cause(spec, cause):
    write_text(CLEAN_TEXT, spec.split(":")[0].split("[")[0])
    with pytest.raises(BrenierError, match=cause):
        open_table(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "b.csv",
        "b.xlsx:One",
        "b.npz:a",
        "b.h5ad:X_pca[a=b]",
        "b.parquet[a=b]",
        "b.feather",
        "b.zarr",
    ],
)
def test_missing_file_is_named_without_its_part(spec):
    with pytest.raises(BrenierError, match=f"Cannot read '{get_file_path(spec)}': No such file"):
        open_table(spec)


def test_filtered_rows_keep_their_row_numbers():
    write_text("g,dose,v,x\nNA,1,1.10,1\nb,1,1.2,2\nNA,2,1.3,oops\nNA,1,1.40,4\n")
    table = open_table("a.csv[G=NA][dose=1]")
    assert list(get_kinds(table).values()) == ["annotation", "annotation", "number", "number"]
    assert table.get_passthrough_frame([3])[["v", "x"]].values.tolist() == [
        ["1.10", 1],
        ["1.40", 4],
    ]
    with pytest.raises(BrenierError, match=r"Data row 3 .* 'oops'"):
        open_table("a.csv[g=NA]").read_numbers([3])


@pytest.mark.parametrize(
    ("values", "row_filter", "expected_rows"),
    [
        (["3.0", "4.0", "3", ""], "site!=3", [1]),
        (["3.0", "4.0", "3", ""], "site=3.00", [0, 2]),
        (["3.0", "4.0", "3", ""], "site=", [3]),
        (["3,0", "2,50", "x"], "site=2.5", [1]),
        (["3,0", "2,50", "x"], "site=2,5", [1]),
        (["007", "7", "07"], "site=007", [0]),
        (["01", "02", "1"], "site!=1", [1]),
        ([2**60, 2**60 + 1], f"site={2**60 + 1}", [1]),
    ],
)
def test_filter_compares_numbers_as_numbers(values, row_filter, expected_rows):
    write_text("site;x\n" + "".join(f"{value};1\n" for value in values))
    assert open_table(f"a.csv[{row_filter}]").frame.index.tolist() == expected_rows


def test_filter_matches_float32_by_its_printed_digits():
    pd.DataFrame({"dose": np.float32([0.1, 3]), "x": [1, 2]}).to_parquet("a.parquet")
    assert open_table("a.parquet[dose=0.1]").frame.index.tolist() == [0]
    assert open_table("a.parquet[dose!=3.0]").frame.index.tolist() == [0]
