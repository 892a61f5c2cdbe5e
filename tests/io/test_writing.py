"""Written tables read back unchanged, and their strings are inert in spreadsheets and terminals."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from brenier.errors import BrenierError
from brenier.io import limits
from brenier.io.writing import check_output_format, write_chunks, write_rows
from tests.io.builders import open_table, read_string_columns

FORMULAS = ["=1+1", "+/-", "-A1", "@a", "'=1+1", "''-x", "a;=1", 'a,"=1"', "a\n=1"]
PLAIN_STRINGS = ["'tis", "'", "'-5", "-1.50", "-", "007", "NA", "two words", "# a", "é"]


def read_numbers(path):
    table = open_table(path)
    return table if isinstance(table, np.ndarray) else table.read_numbers(range(len(table.names)))


def run_writer(value, **options):
    """Write one string to standard output in a process whose default encoding is ASCII."""
    code = (
        "import sys, numpy, brenier.errors, brenier.io.writing as w\n"
        f"try: w.write_rows(numpy.array([{value!a}]), None)\n"
        "except brenier.errors.BrenierError as error: sys.exit(str(error))"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    return subprocess.run([sys.executable, "-c", code], env=environment, **options)


@pytest.mark.parametrize("name", ["a.xls", "a.FEATHER", "a.csv.gz", "a.json", "a.zarr"])
def test_unsupported_format_is_rejected(name):
    with pytest.raises(BrenierError, match=r"\.csv, \.tsv, \.parquet"):
        check_output_format(name)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("a.xlsx", (2**20, 1)), ("a.xlsx", (1, 20_000)), ("a.npz", (10**9, 2)), ("a.npz", (10**10,))],
)
def test_oversized_output_is_rejected_in_advance(name, shape):
    check_output_format("a.csv", *shape)
    with pytest.raises(BrenierError, match=r"at most 1,048,575 rows|past the limit"):
        check_output_format(name, *shape)


@pytest.mark.parametrize("name", ["a.npz", "a.xlsx"])
def test_endless_chunks_stop_at_the_size_limit(monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_ELEMENT_COUNT", 100)
    with pytest.raises(BrenierError, match="past the limit"):
        write_chunks((np.eye(2) for _ in iter(int, 1)), name)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".npy", ".npz", ".parquet", ".xlsx"])
@pytest.mark.parametrize("column_count", [1, 2, 5])
def test_numbers_read_back_exactly(suffix, column_count):
    rng, shape = np.random.default_rng(0), (300, column_count)
    values = rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape)
    write_rows(values, f"a{suffix}")
    assert np.array_equal(read_numbers(f"a{suffix}"), values)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".npz", ".parquet"])
@pytest.mark.parametrize(
    "names",
    [
        ["=1+1", "-log p", "'=a", "'a"],
        ["a, b", 'c;"d"'],
        ["two words"],
        ["400.5", "410"],
        ["x", "7"],
        ["# n"],
    ],
)
def test_names_read_back(suffix, names):
    values = np.random.default_rng(0).normal(size=(4, len(names)))
    write_rows(pd.DataFrame(values, columns=names), f"a{suffix}")
    assert open_table(f"a{suffix}").names == tuple(names)
    assert np.array_equal(read_numbers(f"a{suffix}"), values)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("other_columns", [{}, {"x": "1.5"}, {"arm": "a"}])
@pytest.mark.parametrize("values", [FORMULAS, PLAIN_STRINGS, ["+/+", "+/-", "-/-"], ["a b", "c d"]])
def test_strings_read_back_and_are_not_formulas(name, other_columns, values):
    frame = pd.DataFrame({"gene type": values, **other_columns})
    write_rows(frame, name)
    assert read_string_columns(name) == frame.to_dict("list")
    with open(name, newline="", encoding="utf-8") as file:
        fields = [row[0] for row in csv.reader(file, delimiter="," if name == "a.csv" else "\t")]
    assert all(field[0] not in "=+-@" or field in ("-", "-1.50") for field in fields)


def test_csv_has_no_unnecessary_quotation_marks(capsys):
    strings = ["=1+1", "@a", "-1.50", "a b", None]
    write_rows(pd.DataFrame({"=x": [-1.5, np.nan, 2, -np.inf, 0], "t": strings}), None)
    assert capsys.readouterr().out == "'=x,t\n-1.5,'=1+1\n,'@a\n2,-1.50\n-inf,a b\n0,\n"


@pytest.mark.parametrize("column_count", [1, 2])
def test_row_of_missing_values_reads_back(column_count):
    values = np.repeat([[1.5], [np.nan], [2.5]], column_count, axis=1)
    write_rows(values, "a.csv")
    np.testing.assert_array_equal(read_numbers("a.csv"), values)


@pytest.mark.parametrize("value", ["a", "a\nb"])
def test_row_of_missing_categories_reads_back(value):
    write_rows(pd.DataFrame({"t": [value, None, "c"], "n": pd.Categorical([1, None, 2])}), "a.csv")
    assert read_string_columns("a.csv") == {"t": [value, None, "c"], "n": ["1", None, "2"]}


def test_whole_numbers_print_equally_in_every_chunk(capsys):
    write_chunks([pd.DataFrame({"n": n}) for n in ([3, 10**12], [3.0, 1e12], [2.5, 1e300])], None)
    expected = ["n", "3", "1000000000000", "3", "1000000000000", "2.5", "1e+300"]
    assert capsys.readouterr().out.split() == expected


def test_pipe_gets_exact_utf8():
    output = run_writer("é\x1b[2J", capture_output=True, check=True).stdout
    assert output.decode() == "column_1\né\x1b[2J\n"


@pytest.mark.skipif(os.name != "posix", reason="requires a pseudo-terminal")
def test_terminal_gets_escaped_control_characters():
    controller, terminal = os.openpty()
    with open(controller, "rb", buffering=0) as reader, open(terminal, "wb") as writer:
        run_writer("é\x1b[2J\x9b\x07", stdout=writer, check=True)
        assert reader.read(100).decode().split() == ["column_1", r"é\x1b[2J\x9b\x07"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="requires /dev/full")
def test_full_disk_on_standard_output_gives_one_message():
    with open("/dev/full", "wb") as file:
        result = run_writer("a", stdout=file, stderr=subprocess.PIPE, text=True)
    assert result.stderr == "Cannot write to standard output: No space left on device.\n"
    assert result.returncode == 1


def test_npy_rejects_strings():
    with pytest.raises(BrenierError, match="'label'"):
        write_rows(pd.DataFrame({"x": [1.0], "label": ["a"]}), "a.npy")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".npz", ".parquet", ".xlsx"])
def test_failing_chunk_keeps_the_previous_file(suffix):
    values, path = np.arange(24).reshape(12, 2) + 0.5, Path(f"a{suffix}")
    write_chunks(iter([values[:0], values[:1], values[1:]]), path)

    def generate_failing_chunks():
        yield values[:3]
        raise BrenierError("an invalid row")

    with pytest.raises(BrenierError, match="an invalid row"):
        write_chunks(generate_failing_chunks(), path)
    assert np.array_equal(read_numbers(path), values)
    assert list(Path().iterdir()) == [path]


def test_later_parquet_chunks_may_have_more_categories_and_first_strings():
    first = pd.DataFrame({"n": [1], "note": [None], "kind": pd.Categorical(["a"])})
    second = pd.DataFrame({"n": np.nan, "note": "x", "kind": pd.Categorical(map(str, range(300)))})
    write_chunks([first, second], "a.pq")
    assert pd.read_parquet("a.pq").count().tolist() == [1, 300, 301]
