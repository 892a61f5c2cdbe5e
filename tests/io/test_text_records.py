"""No row is merged, shifted or dropped, wherever the fault is in the file."""

import csv

import pandas as pd
import pytest

from brenier.errors import BrenierError
from tests.io.builders import open_table, read_first_column, read_string_columns, write_text


@pytest.fixture(params=[False, True], ids=["whole", "chunked"])
def read_x(request, set_chunk_value_count):
    if request.param:
        set_chunk_value_count(300)
    return lambda lines, end="\n": read_first_column(write_text(end.join(lines)), request.param)


def build_lines(replacements):
    """Return a title, a header and 500 rows. `replacements` is keyed by line number."""
    lines = ["Title", "x,note,y", *(f"{index}.5,ok,1" for index in range(500))]
    return [replacements.get(number, line) for number, line in enumerate(lines, 1)]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("number", [3, 350, 502])
@pytest.mark.parametrize("line", ["0.5,1", "0.5", "0.5,a,b,1", "0.5,a,1,", '0.5,"a,1"'])
def test_row_with_wrong_field_count_is_named(read_x, line, number, end):
    with pytest.raises(BrenierError, match=f"line {number} has . field.s., expected 3"):
        read_x(build_lines({number: line}), end)


def test_short_row_between_spaces_is_named(read_x):
    with pytest.raises(BrenierError, match="line 4 has 2 field"):
        read_x(["x y z", "1.5 2 3", "1.5 2 3", "1.5  3", "1.5 2 3", "1.5 2 3"])


@pytest.mark.parametrize("numbers", [(3, 400), (10, 11), (250, 251), (300, 480), (300,), (502,)])
@pytest.mark.parametrize(("opening", "closing"), [('"', '"'), ('"big', '5"')])
def test_unbalanced_quotation_mark_is_named(read_x, numbers, opening, closing):
    lines = {
        number: f"0.5,{note},1" for number, note in zip(numbers, [opening, closing], strict=False)
    }
    with pytest.raises(BrenierError, match=f"quotation mark in line {numbers[0]};"):
        read_x(build_lines(lines))


@pytest.mark.parametrize("text", ['a,b\nu,v\nu,"\nw,"\nu,v\n', 'a,b\nu,v\nu,"x\nw,v\nu,v\nw,y"\n'])
def test_unbalanced_quotation_mark_is_named_in_table_without_numbers(text):
    with pytest.raises(BrenierError, match="quotation mark in line 3;"):
        open_table(write_text(text))


def test_quotation_marks_inside_values_are_literal(read_x):
    assert len(read_x(build_lines({10: '0.5,5" pipe,1', 400: '0.5,7" pipe,1'}))) == 500
    assert open_table("a.csv").read_strings(1)[7] == '5" pipe'


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_multiline_values_are_read_across_chunks(read_x, quoting):
    notes = ["1 Main St,\nPau, 64000,\n\nFrance", 'say "a",\r\nb', "ok", "long " * 10] * 100
    notes[-1] = "long\n" * 40_000 + "end"
    frame = pd.DataFrame({"x": range(400), "note": notes})
    assert read_x([frame.to_csv(index=False, quoting=quoting)]) == list(range(400))
    assert read_string_columns("a.csv")["note"] == [note.strip() for note in notes]


@pytest.mark.parametrize("text", ['x\n1\n""\n\n2\n', 'x\n1\n""\n\n"2"\n,\n'])
def test_single_column_keeps_quoted_empty_value_and_skips_empty_line(text):
    assert read_string_columns(write_text(text)) == {"x": ["1", None, "2"]}
