"""The chunks of a file are bounded in size, and together equal the whole file."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from brenier.errors import BrenierError, log_warning
from brenier.io import limits
from brenier.io.reading import open_chunks
from brenier.io.writing import write_chunks, write_rows
from tests.io.builders import get_kinds, open_table, read_first_column, write_text

LATE_TYPES = "x,n,code,real,late,note\n" + "1,5,7,1.0,,a\n" * 300 + '2.5,6,007,2.5,w,"b\n\nc"\n' * 3


@pytest.mark.parametrize("name", ["a.csv", "whole.parquet"])
def test_chunks_have_the_types_and_values_of_the_whole_file(set_chunk_value_count, name):
    set_chunk_value_count(600)
    write_rows(open_table(write_text(LATE_TYPES)).get_passthrough_frame([0]), "whole.parquet")
    chunks = list(open_chunks(name))
    assert len(chunks) > 2
    assert chunks[1].start_row == len(chunks[0].table.frame)
    assert all(get_kinds(chunk.table)["late"] == "text" for chunk in chunks)
    frames = [chunk.table.get_passthrough_frame([0]) for chunk in chunks]
    write_chunks(frames, "chunks.parquet")
    assert pl.read_parquet("chunks.parquet").equals(pl.read_parquet("whole.parquet"))
    if name == "a.csv":
        write_chunks(frames, "b.csv")
        assert Path("b.csv").read_text().replace('"', "") == LATE_TYPES.replace('"', "")


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.feather"])
def test_chunk_size_is_bounded_in_bytes(monkeypatch, name):
    monkeypatch.setattr(limits, "CHUNK_BYTE_COUNT", 2**19)
    frame = pd.DataFrame({"x": range(10_000), "note": ["a"] * 2000 + ["b" * 500] * 8000})
    {"a.csv": frame.set_index("x").to_csv, "a.parquet": frame.to_parquet}.get(
        name, frame.to_feather
    )(name)
    byte_counts = [chunk.table.frame.iloc[:, 1].str.len().sum() for chunk in open_chunks(name)]
    assert max(byte_counts) < 2**20 < sum(byte_counts) / 3
    assert read_first_column(name, is_chunked=True) == list(range(10_000))


def test_invalid_value_is_located_in_the_whole_file(set_chunk_value_count):
    set_chunk_value_count(12)
    with pytest.raises(BrenierError, match=r"Data row 31 .* 'oops'"):
        read_first_column(write_text("Title\nx,y\n" + "1.5,2\n" * 30 + "oops,2\n"), True)


def test_open_chunks_logs_each_warning_once(set_chunk_value_count, caplog):
    set_chunk_value_count(12)
    for _ in open_chunks(write_text("1.5,2\n" * 30)):
        log_warning("Repeated.")
    log_warning("Repeated.")
    assert (caplog.text.count("no header"), caplog.text.count("Repeated.")) == (1, 2)


def test_npy_chunks_equal_the_array(set_chunk_value_count):
    set_chunk_value_count(12)
    np.save("a.npy", values := np.arange(40).reshape(20, 2))
    assert [chunk.start_row for chunk in open_chunks("a.npy")] == [0, 6, 12, 18]
    write_chunks(map(open_table, open_chunks("a.npy")), "b.npy")
    assert np.array_equal(np.load("b.npy"), values)


def test_filter_skips_chunks_without_matching_rows(set_chunk_value_count):
    set_chunk_value_count(12)
    write_text("g,x\n" + "a,1\n" * 13 + "b,2\n")
    assert [chunk.start_row for chunk in open_chunks("a.csv[g=b]")] == [13]


def test_table_without_rows_is_one_chunk():
    write_rows(open_table(write_text("x,y\n")).get_passthrough_frame([0]), "a.parquet")
    for data in ["a.csv", "a.parquet", pd.DataFrame(columns=["x", "y"])]:
        (chunk,) = open_chunks(data)
        assert chunk.table.read_numbers([0, 1]).shape == (0, 2)
