"""Value kinds, strings, passthrough columns and total rows of a `FrameTable`."""

import numpy as np
import pandas as pd
import pytest

from brenier.errors import BrenierError
from brenier.io.totals import reject_total_rows
from tests.io.builders import get_kinds, open_table, read_string_columns, write_text


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        *((value, "date") for value in ["2024-01-02", "2024-01-02T03:04:05Z", "2/1/24 3:04 PM"]),
        *((value, "date") for value in ["02.01.2024", "2 Jan 2024", "Jan 2, 2024", "13:45"]),
        *((value, "text") for value in ["1.2.3", "May", "10-20", "MARCH1", "Marker 12"]),
        *((value, "number") for value in ["20240102", "0", "$5", "NA"]),
        ("007", "code"),
        ("", "empty"),
    ],
)
def test_value_kind_of_text_column(value, kind):
    assert open_table(write_text(f"t;x\n{value};1.5\n{value};2.5\n")).get_value_kind(0) == kind


def test_value_kind_of_frame_columns():
    frame = pd.DataFrame(
        {
            "Unnamed: 0": [0, 1],
            "date": pd.to_datetime(["2024-01-01", "2024-01-02"]),
            "category": pd.Categorical([1, 2]),
            "flag": [True, False],
            "count": pd.array([1, 2], dtype="Int64"),
            "strings": ["0.5", "1.5"],
        }
    )
    expected = ["index", "date", "category", "category", "number", "number"]
    assert list(get_kinds(open_table(frame)).values()) == expected


def test_leading_zero_in_any_row_makes_a_code():
    table = open_table(write_text("zip,x\n" + "90210,1\n" * 5000 + "01234,2\n90210,1\n"))
    assert (table.get_value_kind(0), table.read_strings(0)[-2]) == ("code", "01234")


def test_read_strings_returns_values_as_written():
    path = write_text("land,dose,ok,n\nNA,1.10,TRUE,1.50\n DE ,NA,FALSE,2\n,2,,\n")
    assert read_string_columns(path) == {
        "land": ["NA", "DE", None],
        "dose": ["1.10", None, "2"],
        "ok": ["TRUE", "FALSE", None],
        "n": ["1.50", "2", None],
    }
    frame = pd.DataFrame({"a": [1.0, 2.5, np.nan], "b": [True, 1, None], "c": [[1]] * 3})
    assert read_string_columns(frame) == {
        "a": ["1", "2.5", None],
        "b": ["True", "1", None],
        "c": ["[1]"] * 3,
    }


def test_passthrough_column_is_numeric_only_if_it_prints_as_written():
    table = open_table(write_text(f"x,version,n,real,big\n1,1.10,5,1.0,{10**20}\n2,1.2,6,2.5,1\n"))
    assert table.get_passthrough_frame([0]).iloc[0].tolist() == [1, "1.10", 5, 1, str(10**20)]


def test_repeated_name_is_rejected():
    with pytest.raises(BrenierError, match="'x' is repeated"):
        open_table(write_text("x,x\n1,2\n3,4\n")).find_columns(["x"])


def test_labelled_total_row_is_rejected():
    table = open_table(write_text("t,x\na,1\nb,2\nTotal,3\n"))
    with pytest.raises(BrenierError, match=r"The last row .* is a total"):
        reject_total_rows(table, table.read_numbers([1]))
