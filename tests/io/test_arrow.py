"""Parquet and Feather files, and Polars and PyArrow tables."""

import datetime
import decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from brenier.io.path_spec import is_table_directory
from brenier.io.reading import open_chunks
from brenier.io.writing import write_rows
from tests.io.builders import (
    CLEAN_VALUES,
    get_kinds,
    open_table,
    read_numeric_columns,
    read_string_columns,
)


def test_parquet_index_and_types_pass_through():
    frame = pd.DataFrame(CLEAN_VALUES, pd.Index([7, 5, 9], name="subject"), ["x", "y"]).assign(
        user_id=pd.array([2**60 + 1, None, 3]),
        day=datetime.date(2024, 1, 2),
        price=decimal.Decimal("1.10"),
    )
    frame.to_parquet("a.parquet")
    table = open_table("a.parquet")
    assert list(get_kinds(table).values()) == ["index", *["number"] * 3, "date", "number"]
    write_rows(table.get_passthrough_frame([1, 2]), "b.csv")
    assert Path("b.csv").read_text().split()[1] == f"7,1.5,-2.25,{2**60 + 1},2024-01-02,1.10"


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_numbered_columns_are_unnamed(name):
    frame = pd.DataFrame(CLEAN_VALUES, [7, 5, 9])
    frame.to_parquet(name) if name == "a.parquet" else frame.to_feather(name)
    for data in (name, *open_chunks(name)):
        assert not open_table(data).has_names
        assert read_numeric_columns(data) == (["column_1", "column_2"], CLEAN_VALUES)


@pytest.mark.parametrize("name", ["dataset", "a.parquet"])
def test_partitioned_parquet_directory_is_one_table(name):
    pd.DataFrame({"x": [1, 2], "site": ["007", "010"]}).to_parquet(name, partition_cols=["site"])
    pd.DataFrame({"x": [2.5], "note": ["a"]}).to_parquet(f"{name}/site=010/z.parquet")
    Path(name, "_SUCCESS").touch()
    expected = {"x": ["1", "2", "2.5"], "note": [None, None, "a"], "site": ["007", "010", "010"]}
    assert is_table_directory(name)
    for data in (name, *open_chunks(name)):
        assert read_string_columns(data) == expected
    assert read_string_columns(f"{name}[site=007]")["x"] == ["1"]


def test_image_directory_is_not_a_table_directory():
    Path("images/cats").mkdir(parents=True)
    Path("images/cats/a.png").touch()
    assert not is_table_directory("images")


def test_polars_input_gives_polars_output():
    kind = pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"]))
    frame = pl.DataFrame({"x": [1, 2], "id": [2**60 + 1, None], "kind": kind, "t": ["u", None]})
    table = open_table(frame.lazy())
    assert list(get_kinds(table).values()) == ["number", "number", "category", "text"]
    result = table.convert_output(table.get_passthrough_frame([0]).assign(x=[0.5, 1.5]))
    assert result.equals(frame.with_columns(x=pl.Series([0.5, 1.5])))
    assert result.schema["kind"] == kind.dtype
    series = table.convert_output(pd.Series([1.5], name="rank"))
    assert series.equals(pl.Series("rank", [1.5]), check_names=True)
    assert read_numeric_columns(pl.Series([1.5, 2])) == (["column_1"], [[1.5], [2]])


def test_pyarrow_table_keeps_its_names_and_types():
    original = pa.table({"x": [1, 2], "id": [2**60 + 1, None], "t": pa.array(["u", None])})
    table = open_table(original)
    assert table.names == open_table(original.to_batches()[0]).names == ("x", "id", "t")
    result = table.convert_output(table.get_passthrough_frame([0]).assign(x=[0.5, 1.5]))
    assert result.equals(original.set_column(0, "x", [[0.5, 1.5]]))
    assert table.convert_output(pd.Series([1.5], name="rank")).equals(pa.chunked_array([[1.5]]))
