"""Delimiters, titles and headers are inferred, or the error names the cause."""

import gzip
import os
import threading

import pandas as pd
import pytest

from brenier.errors import BrenierError
from tests.io.builders import (
    CLEAN_TEXT,
    CLEAN_VALUES,
    open_table,
    read_numeric_columns,
    read_string_columns,
    write_text,
)

BODY = CLEAN_TEXT.removeprefix("x,y\n")


def use_decimal_commas(text, delimiter=";"):
    return text.replace(",", delimiter).replace(".", ",")


LAYOUTS = {
    "clean": CLEAN_TEXT,
    "no final line end": CLEAN_TEXT.strip(),
    "semicolons": CLEAN_TEXT.replace(",", ";"),
    "decimal commas": use_decimal_commas(CLEAN_TEXT),
    "decimal commas and tabs": use_decimal_commas(CLEAN_TEXT, "\t"),
    "decimal commas and spaces": use_decimal_commas(CLEAN_TEXT, " "),
    "quoted decimal commas": 'x,y\n"1,5","-2,25"\n3,"4,5"\n"0,125","6,75"\n',
    "tabs": CLEAN_TEXT.replace(",", "\t"),
    "aligned": "    x      y\n  1.5  -2.25\n    3    4.5\n0.125   6.75  \n",
    "padded": CLEAN_TEXT.replace(",", ", "),
    "padded quotes": 'x, t, y\n1.5, "a, b", -2.25\n3, "c", 4.5\n0.125, "d", 6.75\n',
    "bom and crlf": "\ufeff" + CLEAN_TEXT.replace("\n", "\r\n"),
    "cr": CLEAN_TEXT.replace("\n", "\r"),
    "sep line": "sep=;\r\n" + use_decimal_commas(CLEAN_TEXT),
    "sep line after a bom": "\ufeffsep=,\n" + CLEAN_TEXT,
    "empty rows": "\n" + CLEAN_TEXT.replace("\n", "\n\n,\n"),
    "quoted empty rows": CLEAN_TEXT + '"",""\n',
    "whitespace rows": CLEAN_TEXT.replace("\n", "\n \n , \n"),
    "title": "Résultats of run 7\n\n" + CLEAN_TEXT,
    "padded title": "Results,\n,\n" + CLEAN_TEXT,
    "title with a comma": "Results, final\n\n" + CLEAN_TEXT,
    "title and spaces": "My results\n" + CLEAN_TEXT.replace(",", " "),
    "trailing delimiters": CLEAN_TEXT.replace("\n", ",\n"),
    "trailing delimiter in the header": "x,y,\n" + BODY,
    "trailing delimiters in rows": "x,y\n" + BODY.replace("\n", ",\n"),
    "title with a comma and semicolons": "Results, final\n\n" + use_decimal_commas(CLEAN_TEXT),
    "savetxt": "# " + CLEAN_TEXT.replace(",", " "),
    "savetxt with commas": "# " + CLEAN_TEXT,
    "pandas index": ",x,y\n0,1.5,-2.25\n1,3,4.5\n2,0.125,6.75\n",
    "R write.csv": '"","x","y"\n"1",1.5,-2.25\n"2",3,4.5\n"3",0.125,6.75\n',
    "R write.table": '"x" "y"\n"1" 1.5 -2.25\n"2" 3 4.5\n"3" 0.125 6.75\n',
    "text with spaces": "t,x,y\na b c,1.5,-2.25\nd e f,3,4.5\ng h i,0.125,6.75\n",
    "text with commas": "t\tx\ty\na, b\t1.5\t-2.25\nc, d\t3\t4.5\ne, f\t0.125\t6.75\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_clean_table(layout):
    assert read_numeric_columns(write_text(LAYOUTS[layout])) == (["x", "y"], CLEAN_VALUES)


def test_compressed_text_is_read():
    path = write_text(gzip.compress(CLEAN_TEXT.encode()), "a.csv.gz")
    assert read_numeric_columns(path) == (["x", "y"], CLEAN_VALUES)


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX files")
def test_pipe_is_read_once():
    os.mkfifo("pipe")
    arguments = ("n,x\n1.10,2\n1.2,3\n", "pipe")
    threading.Thread(target=write_text, args=arguments, daemon=True).start()
    assert open_table("pipe").read_strings(0).tolist() == ["1.10", "1.2"]


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        use_decimal_commas(BODY),
        use_decimal_commas(BODY, "\t"),
        BODY.replace(",", " "),
        "Results\n" + BODY,
        pd.DataFrame(CLEAN_VALUES).to_csv(),
        pd.DataFrame(CLEAN_VALUES).to_csv(index=False),
    ],
)
def test_file_without_names_gets_generated_names(text):
    assert read_numeric_columns(write_text(text)) == (["column_1", "column_2"], CLEAN_VALUES)
    assert not open_table("a.csv").has_names


@pytest.mark.parametrize(
    "header", ["", "net weight\n", "Results of the run\nweight\n", "Run: 7\n# A: b\n\nweight\n"]
)
@pytest.mark.parametrize("body", ["1.5\n2\n3.05\n", "1,5\n2\n3,05\n", "1,5\n2\n3,25\n"])
def test_single_column_is_not_split(header, body):
    expected = [[float(value.replace(",", "."))] for value in body.split()]
    assert read_numeric_columns(write_text(header + body))[1] == expected


@pytest.mark.parametrize("text", ["9,4\n10,2\n8,7\n", "9,4\n3,0\n8,75\n", "1.234,5\n950,25\n"])
def test_headerless_rows_that_may_be_decimals_or_pairs_are_rejected(text):
    with pytest.raises(BrenierError, match="decimal comma or two integers"):
        open_table(write_text(text))


@pytest.mark.parametrize("text", ["1,5\n2,20\n", "1,5\n2,-3\n", "a,b\n1,5\n2,7\n"])
def test_rows_that_cannot_be_decimals_are_two_columns(text):
    assert read_numeric_columns(write_text(text))[1][0] == [1, 5]


def test_consecutive_years_are_a_header():
    path = write_text("land,2020,2021\na,1.5,2.5\nb,3.5,4.5\n")
    assert open_table(path).names == ("land", "2020", "2021")


@pytest.mark.parametrize("title", ["", "Survey\n", "Survey,\n,\n", "Survey, wave 2\n\n"])
@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize(
    "columns",
    [
        {"smoker": ["yes", "no", "yes", "no"], "city": ["Le Mans", "Pau", "Pau", "Pau"]},
        {"start": ["2024-01-02", "2024-03-04"] * 2, "note": list("abcd")},
        {"first": list("abcd"), "second": list("efgh")},
    ],
    ids=["categories", "dates", "distinct"],
)
def test_header_is_found_in_table_without_numbers(title, gap, columns):
    text = pd.DataFrame(columns).to_csv(index=False, lineterminator="\n")
    assert read_string_columns(write_text(title + text.replace("\n", "\n" + gap, 1))) == columns


@pytest.mark.parametrize("text", ["a,u\nb,u\na,v\nb,v\n", "2024-01-02,a\n2024-01-03,b\n"])
def test_headerless_table_without_numbers_keeps_its_first_row(text):
    assert len(open_table(write_text(text)).frame) == text.count("\n")


def test_name_may_equal_a_category():
    assert open_table(write_text("smoker,city\n" + "smoker,Pau\nno,Pau\n" * 2)).has_names


@pytest.mark.parametrize(
    "lines", [["home city", "New York", "San Jose", "Pau", "Le Mans"], ["room", "Lab 1", "Lab 2"]]
)
def test_single_column_of_phrases_is_not_split_at_spaces(lines):
    assert read_string_columns(write_text("\n".join(lines))) == {lines[0]: lines[1:]}


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "is empty"),
        (CLEAN_TEXT.encode("utf-16"), "a.txt", "not UTF-8 .* 'Unicode Text'"),
        (CLEAN_TEXT.encode("utf-16-le"), "a.txt", "not UTF-8"),
        ((CLEAN_TEXT + "1,2\n" * 10**5 + "é,2\n").encode("cp1252"), "a.csv", "not UTF-8"),
        (gzip.compress(CLEAN_TEXT.encode())[:-9], "a.csv.gz", "complete .gz"),
    ],
    ids=["empty", "utf-16", "utf-16 without a bom", "late cp1252", "truncated gzip"],
)
def test_undecodable_file_is_rejected(content, name, cause):
    with pytest.raises(BrenierError, match=cause):
        open_table(write_text(content, name))
