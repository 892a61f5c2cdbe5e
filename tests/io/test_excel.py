"""Workbooks, read and written."""

import datetime
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from brenier.errors import BrenierError
from brenier.io.formats.xlsx_scan import XlsxArchive
from brenier.io.writing import write_rows
from tests.io.builders import CLEAN_VALUES, open_table, read_numeric_columns, read_string_columns

SHEET_PATH = "xl/worksheets/sheet2.xml"


def write_workbook(**sheets):
    """Write each list of rows to a sheet of that name, after one empty sheet."""
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save("a.xlsx")
    return "a.xlsx"


def replace_xml(path, old, new):
    with ZipFile("a.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert old in parts.setdefault(path, "")
    parts[path] = parts[path].replace(old, new)
    with ZipFile("a.xlsx", "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)


def test_sheet_with_title_gaps_and_padded_codes():
    day = datetime.datetime(2024, 1, 2)
    rows = [
        ["Results of run 7"],
        [],
        [None, "zip", "day", "x", None, "y", "code"],
        [None, "00501", day, 1.5, None, "-2.25", 7],
        [],
        [None, "10001", day, 3, None, " 4.5", 12],
        [None, "10002", day, 0.125, None, 6.75, 345],
    ]
    workbook = openpyxl.load_workbook(write_workbook(Data=rows))
    workbook["Data"]["G4"].number_format = "000"
    workbook.save("a.xlsx")
    assert read_numeric_columns("a.xlsx") == (["x", "y"], CLEAN_VALUES)
    frame = open_table("a.xlsx").get_passthrough_frame([2, 3])
    assert frame.iloc[0].tolist() == ["00501", "2024-01-02", 1.5, -2.25, "007"]


def test_numbers_stored_as_strings_can_be_a_header():
    assert open_table(write_workbook(A=[["400.5", "410"], [1, 2]])).names == ("400.5", "410")


def test_sheet_without_header():
    assert read_numeric_columns(write_workbook(A=CLEAN_VALUES))[1] == CLEAN_VALUES


def test_numeric_cell_is_never_read_as_thousands():
    assert read_numeric_columns(write_workbook(A=[["x"], [2.626], [950]]))[1] == [[2.626], [950]]
    path = write_workbook(A=[["x", "y"], [2.626, "1,5"], [950, "2,5"]])
    assert read_numeric_columns(path)[1] == [[2.626, 1.5], [950, 2.5]]


def test_sheet_is_selected_by_name():
    write_workbook(**{"One": [["x"], [1]], "R&D": [["y"], [2]]})
    assert read_numeric_columns("a.xlsx:r&d") == (["y"], [[2]])
    with pytest.raises(BrenierError, match=r"'One', 'R&D'; choose one, as in 'a\.xlsx:One'"):
        open_table("a.xlsx")


def test_error_value_is_named():
    with pytest.raises(BrenierError, match=r"row 2 .* '#DIV/0!'"):
        read_numeric_columns(write_workbook(A=[["x", "y"], [1, 2], [3, "#DIV/0!"], [5, 6]]))


@pytest.mark.parametrize("row_count", [1, 300])
@pytest.mark.parametrize("result", ["<v />", "", "<v>0</v>"])
def test_formula_without_saved_result_is_named_in_any_row(row_count, result):
    write_workbook(A=[["x", "y"], *[[1, 2]] * row_count, [3, "=A2*2"]])
    replace_xml(SHEET_PATH, "<v />", result)
    with pytest.raises(BrenierError, match=f"B{row_count + 2} .* no saved result"):
        open_table("a.xlsx")


def test_formula_gives_its_saved_result():
    write_workbook(A=[["x", "y"], [1, "=1-1"], [2, '=""'], [3, 4]])
    replace_xml("xl/workbook.xml", 'fullCalcOnLoad="1"', "")
    replace_xml(SHEET_PATH, "1-1</f><v />", "1-1</f><v>0</v>")
    replace_xml(SHEET_PATH, '<c r="B3">', '<c r="B3" t="str">')
    assert read_string_columns("a.xlsx")["y"] == ["0", None, "4"]


@pytest.mark.parametrize(
    "cell", ['t="inlineStr"><is><t xml:space="preserve"> </t></is>', 't="s"><v>1</v>']
)
def test_whitespace_cell_in_last_row_does_not_extend_the_sheet(cell):
    write_workbook(A=[["x", "y"], *CLEAN_VALUES])
    replace_xml("xl/sharedStrings.xml", "", "<sst><si><t>a</t></si><si><t> </t></si></sst>")
    row = f'<row r="1048576"><c r="A1048576" {cell}</c></row>'
    replace_xml(SHEET_PATH, "</sheetData>", row + "</sheetData>")
    with ZipFile("a.xlsx") as archive:
        workbook = CalamineWorkbook.from_filelike(XlsxArchive(archive).remove_whitespace_cells())
    assert workbook.get_sheet_by_name("A", load_merged_cells=False).height == 4
    assert read_numeric_columns("a.xlsx") == (["x", "y"], CLEAN_VALUES)


def test_workbook_that_openpyxl_rejects_is_read():
    write_workbook(A=[["x", "y"], *CLEAN_VALUES])
    replace_xml("xl/styles.xml", 'patternType="gray125"', 'patternType="unknown"')
    with pytest.raises(ValueError, match="Unable to read workbook"):
        openpyxl.load_workbook("a.xlsx")
    assert read_numeric_columns("a.xlsx") == (["x", "y"], CLEAN_VALUES)


def test_strings_are_written_as_strings():
    values = [
        "=1+1",
        "'=1",
        "007",
        "#N/A",
        2**60,
        3,
        0.1 + 0.2,
        np.inf,
        True,
        pd.Timestamp(2024, 1, 2),
    ]
    write_rows(pd.DataFrame({"=x": values}), "a.xlsx")
    (column,) = openpyxl.load_workbook("a.xlsx").active.columns
    assert "".join(cell.data_type for cell in column) == "ssssssnnsbd"
    assert read_string_columns("a.xlsx")["=x"][:3] == ["=1+1", "'=1", "007"]
    with pytest.raises(BrenierError, match="control character"):
        write_rows(pd.DataFrame({"x": ["\x1b[2J"]}), "a.xlsx")
