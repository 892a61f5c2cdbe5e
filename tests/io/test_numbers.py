"""Formatted numbers are read where the file shows what they mean, and rejected otherwise."""

import pandas as pd
import pytest

from brenier.errors import BrenierError
from tests.io.builders import open_table, read_first_column, read_numeric_columns, write_text


@pytest.fixture(params=[False, True], ids=["whole", "chunked"])
def read_x(request, set_chunk_value_count):
    if request.param:
        set_chunk_value_count(200)
    return lambda text: read_first_column(write_text(text), request.param)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1,376.98", "-12.50", "1,000"], [1376.98, -12.5, 1000]),
        (["1.376,98", "-12,50", "1.000"], [1376.98, -12.5, 1000]),
        (["1'376.5", "2'000'000", "7"], [1376.5, 2e6, 7]),
        (["1 376,5", "2 000", "7"], [1376.5, 2000, 7]),
        (["1\u202f376,5 €", "-2,5 €", "7 €"], [1376.5, -2.5, 7]),
        (["$1,234", "-$5.25", "$-3", "($3.00)", "$2-"], [1234, -5.25, -3, -3, -2]),
        (["$1,234", "$987", "$12,500"], [1234, 987, 12500]),
        (["1,234,567", "987", "12,500"], [1234567, 987, 12500]),
        (["1.234.567", "987", "12.500"], [1234567, 987, 12500]),
        (["61.0%", "1.4%", "-7%"], [0.61, 0.014, -0.07]),
        (["61,0 %", "1,4 %", "100 %"], [0.61, 0.014, 1]),
        (["2,626", "3,100"], [2.626, 3.1]),
        (["2.626", "0.950", "950"], [2.626, 0.95, 950]),
    ],
)
def test_formatted_numbers_are_parsed(read_x, values, expected):
    assert read_x("x;y\n" + "".join(f"{value};{i}\n" for i, value in enumerate(values))) == expected


@pytest.mark.parametrize(
    ("first", "last", "delimiter"),
    [
        ("2.626", "20,5", ";"),
        ("2.626", "20,5", "\t"),
        ("2,626", "20.5", ";"),
        ('"2,626"', "20.5", ","),
    ],
)
@pytest.mark.parametrize("row_count", [1, 400])
def test_decimal_mark_in_any_row_of_another_column_identifies_thousands(
    read_x, first, last, delimiter, row_count
):
    rows = [("x", "y"), (first, "1"), *[("950", "1")] * row_count, ("950", last)]
    text = "\n".join(map(delimiter.join, rows))
    assert read_x(text) == [2626] + [950] * (row_count + 1)


@pytest.mark.parametrize("row_count", [1, 400])
@pytest.mark.parametrize("value", ["2.626", "2,626"])
@pytest.mark.parametrize("suffix", [";1", "\t1", "|1", ""])
def test_thousands_without_evidence_are_rejected_in_any_row(read_x, row_count, value, suffix):
    text = "rent" + suffix.replace("1", "y") + f"\n950{suffix}" * row_count + f"\n{value}{suffix}"
    cause = f"'{value}' in column 'rent'.* decimals or thousands|line {row_count + 2} has 2 field"
    with pytest.raises(BrenierError, match=cause):
        read_x(text)


def test_ambiguous_column_passes_through_as_written():
    table = open_table(write_text("x;rent\n1;950\n2;2.620\n"))
    assert table.get_passthrough_frame([0])["rent"].tolist() == ["950", "2.620"]


@pytest.mark.parametrize("text", ["x,y\n2.626,1\n950,1\n", "x\ty\n2.626\t1\n950.000\t1\n"])
def test_point_is_a_decimal_mark_by_default(read_x, text):
    assert read_x(text) == [2.626, 950]


def test_late_decimal_commas_are_parsed(read_x):
    assert read_x("x;y\n" + "1;2\n" * 400 + "2,5;2\n")[-1] == 2.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n3,oops\n5,6\n", "row 2 .* 'oops' in column 'y'"),
        ("1,oops\n3,4\n5,6\n", "row 1 .* 'oops' in column 'column_2'"),
        ("x\noops\n3\n5\n", "row 1 .* 'oops' in column 'x'"),
        ("x,y\n1e3,2\n6,3\noops,4\n", "'oops' in column 'x'"),
        ("x,y\n1,2\n0x1F,3\n5,6\n", "'0x1F' in column 'x'"),
        ("x,y\n" + "1.5,2\n" * 3000 + "oops,2\n", "row 3001 .* 'oops' in column 'x'"),
        ("x,y\n1,2\n3,\x1b[2J\n5,6\n", r"'\\x1b\[2J'"),
        ("x\ty\n1,234\t2\n5,678\t3\n", "decimals or thousands"),
        ("x;y\n1.234;2\n5.678;3\n", "decimals or thousands"),
        ("x;y;z\n1.234;2,5;1.5\n7;3,5;2.5\n", "'1.234' in column 'x', which is ambiguous"),
        ("x;y\n1,5;2\n2,5;2\n3.5;2\n", "'3.5' in column 'x', which is ambiguous"),
        ("x,y\n$1.50,2\n$2.50,3\n€3.50,4\n", "'€3.50' in column 'x', which is ambiguous"),
        ("x;y\n1.234 €;2\n987 €;3\n", "'1.234 €' in column 'x', which is ambiguous"),
        ('x,y\n"€1,234",2\n€987,3\n', "decimals or thousands"),
        ("x,y\n5%,2\n6%,3\n0.07,4\n", "'0.07' in column 'x', which is ambiguous"),
        ("x,y\n5,2\n6,3\n7%,4\n", "'7%' in column 'x', which is ambiguous"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_number_is_named(text, cause):
    with pytest.raises(BrenierError, match=cause):
        read_numeric_columns(write_text(text))


def test_strings_in_a_frame_require_evidence_in_their_own_column():
    assert read_numeric_columns(pd.DataFrame({"x": ["1,234", "2.5"]}))[1] == [[1234], [2.5]]
    for values in (["1,234", "950"], ["1,5", "2,5"], ["1,234", "2,5"]):
        with pytest.raises(BrenierError, match="ambiguous"):
            read_numeric_columns(pd.DataFrame({"x": values}))


def test_day_and_month_column_does_not_prove_a_decimal_point(read_x):
    with pytest.raises(BrenierError, match="ambiguous"):
        read_x("x;day\n950;01.02\n2.626;15.03\n")
