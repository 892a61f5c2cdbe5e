"""Reading and alignment of arrays, data frames and text files, and their error messages."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from brenier.errors import BrenierError
from brenier.preprocessing.columns.numerical import NumericalColumn
from brenier.preprocessing.reading import read_numeric_sample, read_samples
from brenier.preprocessing.sample import ReadOptions
from brenier.preprocessing.tables.schema import TableSchema

VALID_CSV = "x,y\n1.5,-2.25\n3,4.5\n0.125,6.75\n"
VALUES = [[1.5, -2.25], [3, 4.5], [0.125, 6.75]]
CSV_BODY = VALID_CSV.removeprefix("x,y\n")


def create_schema(names, column_count):
    column_names = names or tuple(map(str, range(column_count)))
    return TableSchema(column_names, tuple(map(NumericalColumn, column_names)), is_array=not names)


def align_rows(data, names, column_count):
    return create_schema(names, column_count).align(data)


def read_data_and_source(data, source, columns=None):
    return read_samples(ReadOptions(columns), {"data": (data, None), "source": (source, None)})


@pytest.fixture
def write_file(tmp_path):
    def write_content(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


def convert_to_decimal_comma(text, delimiter=";"):
    return text.replace(",", delimiter).replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        CSV_BODY,
        convert_to_decimal_comma(CSV_BODY),
        convert_to_decimal_comma(CSV_BODY, "\t"),
        CSV_BODY.replace(",", " "),
        "Results\n" + CSV_BODY,
        pd.DataFrame(VALUES).to_csv(),
        pd.DataFrame(VALUES).to_csv(index=False),
    ],
)
def test_headerless_files_are_aligned_by_column_index(write_file, text):
    table = read_numeric_sample(write_file(text))
    assert table.schema.column_names == ("column_1", "column_2")
    assert table.values.tolist() == VALUES
    assert align_rows(write_file(text), ("a", "b"), 2).values.tolist() == VALUES
    assert align_rows(write_file(VALID_CSV), table.schema.column_names, 2).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n", "0 row"),
        ("x,y\n1,2\n", "1 row"),
        ("a,b\nc,d\ne,f\n", "no numeric column"),
        ("x,x\n1,2\n3,4\n", "'x' is repeated"),
        ("t,x\na,1\nb,2\nTotal,3\n", "total"),
    ],
)
def test_invalid_files_raise_specific_errors(write_file, content, message):
    with pytest.raises(BrenierError, match=message):
        read_numeric_sample(write_file(content))


def test_incomplete_rows_are_dropped_up_to_five_percent(write_file, caplog):
    incomplete_rows = ",1\nNA,2\ninf,3\n"
    assert (
        read_numeric_sample(write_file("x,y\n" + incomplete_rows + CSV_BODY * 19)).values.tolist()
        == VALUES * 19
    )
    assert "3 of 60 rows" in caplog.text
    with pytest.raises(BrenierError, match=r"3 of 57 rows .* 'x'\. That is over 5%"):
        read_numeric_sample(write_file("x,y\n" + incomplete_rows + CSV_BODY * 18))


def test_identifier_date_and_text_columns_are_excluded_by_default(write_file, caplog):
    path = write_file("zip,user_id,day,note,acid\n00501,7,2024-01-02,a,1\n10001,9,2024-01-03,b,2\n")
    assert read_numeric_sample(path).schema.column_names == ("acid",)
    assert all(name in caplog.text for name in ["'zip'", "'user_id'", "'day'", "'note'"])
    assert read_numeric_sample(path, columns=["ACID", "zip"]).values.tolist() == [
        [1, 501],
        [2, 10001],
    ]


def test_numerical_columns_are_selected_from_mixed_dtype_frame():
    frame = pd.DataFrame(
        {
            "Unnamed: 0": [0, 1],
            "when": pd.to_datetime(["2024-01-01", "2024-01-02"]),
            "kind": pd.Categorical([1, 2]),
            "n": pd.array([1, 2], dtype="Int64"),
            "typed": ["0.5", "1.5"],
        }
    )
    table = read_numeric_sample(frame)
    assert table.schema.column_names == ("n", "typed")
    assert table.values.tolist() == [[1, 0.5], [2, 1.5]]


@pytest.mark.parametrize(
    "data", [[1, 2], np.array([[1], [2]], np.uint8), np.float32([1, 2]), pd.Series([1, 2])]
)
def test_array_likes_are_converted_to_float64_matrix(data):
    values = read_numeric_sample(data).values
    assert values.dtype == np.float64
    assert values.tolist() == [[1], [2]]


def test_float64_array_is_neither_copied_nor_mutated():
    data = np.array(VALUES)
    assert read_numeric_sample(data).values is data
    assert read_numeric_sample(data, columns=[1]).values.tolist() == [[-2.25], [4.5], [6.75]]
    data[0, 0] = np.inf
    assert align_rows(data, None, 2).is_complete.tolist() == [False, True, True]
    assert data[0].tolist() == [np.inf, -2.25]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones((3, 0)), "no numeric column"),
        ([[1, 2], [3, "oops"]], "'oops'"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "missing"),
        ("absent.csv", "Cannot read 'absent.csv'"),
    ],
)
def test_invalid_arrays_raise_specific_errors(data, message):
    with pytest.raises(BrenierError, match=message):
        read_numeric_sample(data, input_role="source")


def test_arrays_do_not_import_pandas():
    code = (
        "import sys, brenier; brenier.fit([1.5, 2, 4]).transport([1, 2]);"
        "assert not {'pandas', 'clevercsv'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_source_columns_are_aligned_by_name_or_index(write_file):
    source_frame = pd.DataFrame({"Y": [1, 2], "extra": [0, 0], "X": [3, 4]})
    source_sample = read_data_and_source(write_file(VALID_CSV), source_frame)[1]
    assert source_sample.values.tolist() == [[3, 1], [4, 2]]
    assert read_data_and_source(write_file(VALID_CSV), np.eye(2))[1].schema.column_names == (
        "x",
        "y",
    )
    with pytest.raises(BrenierError, match="No column 'y' in the source"):
        read_data_and_source(write_file(VALID_CSV), source_frame.drop(columns="Y"))
    with pytest.raises(BrenierError, match=r"3 numeric column.* expected 2"):
        read_data_and_source(write_file(CSV_BODY), write_file("1.5,2,3\n4.5,5,6\n", "wider.csv"))
    assert read_data_and_source(np.eye(3), 2 * np.eye(3), columns=[2])[1].values.tolist() == [
        [0],
        [0],
        [2],
    ]


def test_index_column_is_not_aligned_to_model_column(write_file):
    with pytest.raises(BrenierError, match="expected 2"):
        align_rows(write_file(",x\n0,1.5\n1,2.5\n"), None, 2)


def test_passthrough_columns_preserve_original_text(write_file):
    text = "zip,Y,note,x,version,n\n007,2,NA,1,1.10,5\n010,NA, b ,3,1.2,6\n"
    aligned = align_rows(write_file(text), ("x", "y"), 2)
    assert aligned.is_complete.tolist() == [True, False]
    output = aligned.replace_values(aligned.scatter_results(aligned.values * 10))
    assert output.to_csv(index=False, lineterminator="\n") == (
        "zip,Y,note,x,version,n\n007,20.0,NA,10.0,1.10,5\n010,, b ,,1.2,6\n"
    )
    assert output["n"].tolist() == [5, 6]


def test_output_frame_preserves_index_and_input_is_not_mutated():
    frame = pd.DataFrame({"rank": ["a", "b"], "x": [1, 2]}, index=[7, 7])
    original = frame.copy()
    aligned = align_rows(frame, ("x",), 1)
    pd.testing.assert_frame_equal(
        aligned.replace_values(aligned.scatter_results(aligned.values / 2)),
        frame.assign(x=[0.5, 1]),
    )
    assert aligned.format_series(np.zeros(2), "score").index.tolist() == [7, 7]
    extended = aligned.append_columns({"rank": np.array([0.1, 0.2])})
    pd.testing.assert_frame_equal(extended, frame.assign(rank_2=[0.1, 0.2]))
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize(
    ("shape", "column_count"), [((3,), 1), ((3,), 3), ((4, 3), 3), ((0, 3), 3)]
)
def test_output_array_preserves_input_shape(shape, column_count):
    aligned = align_rows(np.ones(shape), None, column_count)
    assert np.array_equal(
        aligned.replace_values(aligned.scatter_results(aligned.values + 1)), np.full(shape, 2)
    )
    assert aligned.append_columns({"s": aligned.values[:, 0]}).shape == (
        len(aligned.values),
        column_count + 1,
    )


@pytest.mark.parametrize(
    ("body", "expected_rows"), [("", []), ("1,2\n", [[1, 2]]), (",2\n", [[np.nan] * 2])]
)
def test_align_accepts_empty_and_single_row_files(write_file, body, expected_rows):
    aligned = align_rows(write_file("x,y\n" + body), ("x", "y"), 2)
    np.testing.assert_array_equal(
        aligned.scatter_results(aligned.values), np.reshape(expected_rows, (-1, 2))
    )
    assert list(aligned.replace_values(aligned.scatter_results(aligned.values)).columns) == [
        "x",
        "y",
    ]


def test_format_rows_returns_frame_only_for_named_columns():
    assert create_schema(("a", "b"), 2).format_rows(np.eye(2), np.zeros((2, 0)))["b"].tolist() == [
        0,
        1,
    ]
    assert isinstance(create_schema(None, 2).format_rows(np.eye(2), np.zeros((2, 0))), np.ndarray)
