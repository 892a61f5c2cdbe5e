"""Splitting of delimited text into columns of strings, with a check of every record."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from brenier.errors import BrenierError
from brenier.io.values import is_word, unescape_formula

MAX_FIELD_LENGTH = 2**24
"""In characters. It bounds the memory that an unclosed quotation mark takes."""


@dataclass(frozen=True)
class RecordFormat:
    """The structure that every record of a file must have.

    Attributes:
        number_fields: The indices of the fields that hold numbers.
        has_padded_quotes: Whether spaces may precede an opening quotation mark.
        is_sheet: Whether the text was generated from a sheet, so that its quotation marks are
            balanced and its formulas are not escaped.
    """

    delimiter: str
    field_count: int
    number_fields: frozenset[int]
    has_padded_quotes: bool
    is_sheet: bool


def split_records(
    lines: Iterable[str], delimiter: str, skips_padding: bool = True
) -> Iterator[tuple[list[str], int]]:
    """Yield the fields of each record, and the number of lines consumed so far."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=skips_padding)
    while True:
        previous_limit = csv.field_size_limit(MAX_FIELD_LENGTH)  # The limit is process-wide.
        try:
            fields = next(reader, None)
        finally:
            csv.field_size_limit(previous_limit)
        if fields is None:
            return
        yield fields, reader.line_num


def read_columns(
    text: str, stream: TextIO, record_format: RecordFormat, line_offset: int, input_name: str
) -> tuple[list[pa.Array], int]:
    """Split the lines in `text`, which follow `line_offset` lines and precede `stream`.

    Return one string array per field, null where empty, and the number of lines read. Records
    whose fields are all empty are skipped.
    """
    if "\0" in text:  # UTF-16 without a byte-order mark decodes as UTF-8 with null characters.
        raise UnicodeError("Text has no null characters.")
    columns, line_count = _split_regular_text(text, record_format) or _split_irregular_text(
        text, stream, record_format, line_offset, input_name
    )
    # `""` before unquoted empty fields is a row of missing values, as pandas writes one column.
    is_empty = pc.not_equal(columns[0], "").fill_null(True)
    if len(columns) > 1:
        is_empty = pc.or_(is_empty, columns[-1].is_valid())
    for column in columns:
        is_empty = pc.and_(is_empty, pc.match_substring_regex(column, r"^\s*$").fill_null(True))
        if not is_empty.true_count:
            break
    else:
        columns = [column.filter(pc.invert(is_empty)) for column in columns]
    if '"' in text and '""' in text:  # A search for one character is much faster.
        columns = [pc.if_else(pc.equal(column, ""), None, column) for column in columns]
    if "'" in text and not record_format.is_sheet:
        columns = list(map(_unescape_formulas, columns))
    return columns, line_count


def _split_regular_text(
    text: str, record_format: RecordFormat
) -> tuple[list[pa.Array], int] | None:
    """Split `text` with Arrow, or return None unless each line is one complete record."""
    delimiter, has_quotes = record_format.delimiter, '"' in text
    if delimiter == " ":
        if any(padding in text for padding in ("  ", "\t", "\n ", " \n", " \r")) or text[0] == " ":
            if has_quotes:
                return None
            text = "\n".join(" ".join(line.split()) for line in io.StringIO(text, newline=""))
    elif has_quotes and record_format.has_padded_quotes:
        return None
    # An unclosed quotation mark in the last line absorbs the empty line that is appended.
    content = (text + ("\n" if text.endswith("\n") else "\n\n")).encode()
    names = list(map(str, range(record_format.field_count)))
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        if not has_quotes or len(table) == len(content.splitlines()):
            return [column.combine_chunks()[:-1] for column in table.columns], len(table) - 1
    return None


def _split_irregular_text(
    text: str, stream: TextIO, record_format: RecordFormat, line_offset: int, input_name: str
) -> tuple[list[pa.Array], int]:
    """Split `text` record by record. The last record may continue in `stream`."""
    lines = io.StringIO(text, newline="").readlines()
    line_count, start, records = len(lines), 0, []
    field_count, delimiter = record_format.field_count, record_format.delimiter

    def read_further_lines() -> Iterator[str]:
        for line in stream:
            lines.append(line)
            yield line
        raise csv.Error("End of file in a quoted field.")

    all_lines = chain(lines.copy(), read_further_lines())
    try:
        for fields, end in split_records(all_lines, delimiter, record_format.has_padded_quotes):
            if end - start > 1 and _are_merged_records(lines[start:end], record_format):
                raise csv.Error("Quotation marks enclose other records.")
            if len(fields) == field_count:
                is_quoted = lines[start].rstrip("\r\n") == '""' + delimiter * (field_count - 1)
                records.append(
                    [fields[0] or ("" if is_quoted else None), *(f or None for f in fields[1:])]
                )
            elif any(map(str.strip, fields)):
                raise BrenierError(
                    f"{input_name} is not a regular table: line {line_offset + start + 1} has "
                    f"{len(fields)} field(s), expected {field_count}. Give every row the same "
                    "number of fields, and quote values that contain the delimiter."
                )
            if (start := end) >= line_count:
                break
    except csv.Error as error:
        raise BrenierError(
            f"{input_name} has an unbalanced quotation mark in line {line_offset + start + 1}; "
            'remove it, or quote the value and double the mark, as in "5"" pipe".'
        ) from error
    columns = list(zip(*records, strict=True)) or [()] * field_count
    return [pa.array(column, pa.large_string()) for column in columns], start


def _are_merged_records(lines: list[str], record_format: RecordFormat) -> bool:
    """Return whether the `lines` of one quoted record are records of their own."""
    delimiter = None if record_format.delimiter == " " else record_format.delimiter
    first, *others = (
        [field.strip() for field in line.split(delimiter)] for line in lines if line.strip()
    )
    record_count = sum(
        len(fields) == record_format.field_count
        and not any(is_word(fields[index].strip('"')) for index in record_format.number_fields)
        for fields in others
    )
    # Without numbers, one line of a multiline value may have the right field count by chance.
    is_certain = bool(record_format.number_fields) or record_count > 1 or '"' in first
    is_complete = len(first) >= record_format.field_count and 2 * record_count > len(others)
    return is_certain and is_complete and not record_format.is_sheet


def _unescape_formulas(column: pa.Array) -> pa.Array:
    if not (mask := pc.starts_with(column, "'").fill_null(False)).true_count:
        return column
    values = list(map(unescape_formula, column.filter(mask).to_pylist()))
    return pc.replace_with_mask(column, mask, pa.array(values, column.type))
