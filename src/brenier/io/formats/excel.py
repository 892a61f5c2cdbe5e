"""Workbooks. A sheet is converted to delimited text, so that the same layout rules apply.

Calamine reads every workbook format, and openpyxl writes .xlsx.
"""

import csv
import datetime
import io
import math
import re
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, is_zipfile

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from brenier.errors import BrenierError
from brenier.io.formats.text import TextReader
from brenier.io.formats.xlsx_scan import XlsxArchive
from brenier.io.frame_table import FrameTable
from brenier.io.limits import translate_read_errors
from brenier.io.number_format import NumberFormat, infer_number_format
from brenier.io.path_spec import PathSpec

MAX_CELL_LENGTH = 32_767

_CONTROL_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_table(spec: PathSpec) -> FrameTable:
    remedy = "save it again as .xlsx without a password, or as 'CSV UTF-8'"
    with (
        translate_read_errors(spec.path, "a workbook that can be opened", remedy),
        spec.path.open("rb") as file,
    ):
        columns = [column for column in _read_columns(file, spec) if set(column) != {""}]
    # Only numbers that are stored as strings depend on a locale.
    strings = [[value if isinstance(value, str) else None for value in c] for c in columns]
    arrays = [pa.array(column, pa.large_string()) for column in strings]
    number_format = infer_number_format([arrays]) if arrays else NumberFormat()
    if number_format.decimal_mark == ",":
        columns = [
            [
                str(value).replace(".", ",") if isinstance(value, float) else value
                for value in column
            ]
            for column in columns
        ]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", quoting=csv.QUOTE_NONNUMERIC)
    # In a single column, an empty row must be an empty line to be skipped.
    writer.writerows(row if set(row) != {""} else () for row in zip(*columns, strict=True))
    text = buffer.getvalue()
    reader = TextReader(lambda: io.StringIO(text, newline=""), spec.input_name, number_format)
    return reader.read_table()


def write_chunks(chunks: Iterable[pd.DataFrame], path: Path, output_name: str) -> None:
    from openpyxl import Workbook

    frames = list(chunks)  # An oversized table is rejected before the slow conversion.
    workbook = Workbook(write_only=True)
    with closing(workbook.create_sheet("Sheet1")) as sheet:
        sheet.append([_create_cell(sheet, name, output_name) for name in frames[0].columns])
        for frame in frames:
            for row in frame.astype(object).mask(frame.isna(), None).to_numpy().tolist():
                sheet.append([_create_cell(sheet, value, output_name) for value in row])
    workbook.save(path)


def _read_columns(file: BinaryIO, spec: PathSpec) -> list[list[float | str]]:
    """Return the selected sheet's columns from A on. A hidden sheet is selected only by name."""
    archive = XlsxArchive(ZipFile(file)) if is_zipfile(file) else None
    copy = archive and archive.remove_whitespace_cells()
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(copy or file)
    metadata = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    candidates = {
        sheet.name: cells
        for sheet in metadata
        if spec.part is None and sheet.visible == SheetVisibleEnum.Visible
        if (cells := workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)).height
    }
    name = spec.select_part("sheet", [sheet.name for sheet in metadata], list(candidates))
    if archive and (reference := archive.find_unevaluated_formula(name)):
        raise BrenierError(
            f"Cell {reference} of {spec.input_name} is a formula with no saved result; "
            "open the workbook in a spreadsheet program and save it again."
        )
    cells = candidates.get(name) or workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows = cells.to_python(skip_empty_area=False, preserve_errors=True)
    columns = [list(map(_convert_value, column)) for column in zip(*rows, strict=True)]
    for index, digit_count in (archive.find_padded_columns(name) if archive else {}).items():
        if 0 <= index < len(columns):
            columns[index] = [
                str(value).zfill(digit_count) if type(value) is int and value >= 0 else value
                for value in columns[index]
            ]
    return columns


def _convert_value(value: Any) -> float | str:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, CellError):
        return value.value
    return value if type(value) is int else str(value)


def _create_cell(sheet: Any, value: Any, output_name: str) -> Any:
    """Set the cell's type, or openpyxl would round numbers and take `=` for a formula."""
    from openpyxl.cell import WriteOnlyCell

    is_date = isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None
    if value is None or isinstance(value, bool) or (is_date and value.year >= 1900):
        return value
    text = str(value)
    if len(text) > MAX_CELL_LENGTH or _CONTROL_PATTERN.search(text):
        raise BrenierError(
            f"Cannot write {output_name}: the value {text[:60]!r} has a control character or over "
            f"{MAX_CELL_LENGTH:,} characters; end the name in .csv or .parquet."
        )
    # Excel would round an integer of more than 15 digits.
    is_short_integer = type(value) is int and abs(value) < 10**15
    is_number = is_short_integer or (isinstance(value, float) and math.isfinite(value))
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if is_number else "s"
    return cell
