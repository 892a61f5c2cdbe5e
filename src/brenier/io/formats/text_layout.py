"""Inference of the delimiter, title rows and header from the first lines of delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from brenier.errors import BrenierError, log_warning
from brenier.io.formats.text_records import RecordFormat, split_records
from brenier.io.values import (
    DATE_PATTERN,
    FORMATTED_NUMBER_PATTERN,
    generate_column_names,
    is_missing,
    is_word,
    unescape_formula,
)

_DIALECT_LINE_COUNT = 40
_DIALECT_LINE_LENGTH = 1000
_DELIMITERS = ",;\t| "

type _Records = list[list[str]]
type _ValueTest = Callable[[str], object]


@dataclass(frozen=True)
class Layout:
    """The structure of a file whose data follows `skipped_line_count` lines.

    `names` has one entry per field, which is empty for an index or an unused column.
    """

    record_format: RecordFormat
    skipped_line_count: int
    names: tuple[str, ...]
    has_header: bool


def infer_layout(lines: list[str], input_name: str, is_sheet: bool) -> Layout:
    """Return the layout of a file that starts with `lines`. A sheet is tab-separated."""
    if hint := re.fullmatch(r'"?sep=([,;\t| ])"?[,;\s]*', "".join(lines[:1]), re.I):
        lines = ["\n", *lines[1:]]  # Excel's declaration of the delimiter.
    delimiter = "\t" if is_sheet else hint[1] if hint else _infer_delimiter(lines, input_name)
    records, end_lines = [], []
    with suppress(csv.Error):  # An overlong field is reported with its line when data is read.
        for fields, end_line in split_records(lines, delimiter):
            if any(fields := [field.strip() for field in fields]):
                records.append(fields)
                end_lines.append(end_line)
    if not records:
        raise BrenierError(f"{input_name} is empty; give a file with one row per sample.")

    lower_records = records[len(records) // 2 :]
    field_count = Counter(map(len, reversed(lower_records))).most_common(1)[0][0]
    number_fields = _find_fields(lower_records, FORMATTED_NUMBER_PATTERN.fullmatch)
    header, start = _find_header(records, end_lines, field_count, number_fields, delimiter)
    if end_lines[0] == 1 and start <= 1 and _is_only_first_line_quoted(lines):
        header, start = records[0], 1
    if title_count := start - (header is not None):
        title = " ".join(records[0]).strip()[:60]
        log_warning(f"Skipped {title_count} line(s) above the table in {input_name}: {title!r}.")
    if header is None:
        names = generate_column_names(field_count)
        log_warning(
            f"{input_name} has no header, so its first row is data and columns go by position."
        )
    else:
        names = _align_names(header, records[start:], field_count)
        names = names if is_sheet else tuple(map(unescape_formula, names))
    record_format = RecordFormat(
        delimiter=delimiter,
        field_count=len(names),
        number_fields=frozenset(index for index in number_fields if index < len(names)),
        has_padded_quotes=delimiter == " " or any(f'{delimiter} "' in line for line in lines),
        is_sheet=is_sheet,
    )
    skipped_line_count = end_lines[start - 1] if start else int(bool(hint))
    return Layout(record_format, skipped_line_count, names, header is not None)


def _infer_delimiter(lines: list[str], input_name: str) -> str:
    text = "".join(line for line in lines if line.strip() and not line.startswith("#"))
    # Quoted values and padding do not indicate the delimiter, and mislead the detector.
    rows = re.sub(r'"[^"]*"', "a", text).splitlines()
    if _is_decimal_comma_column([row.strip() for row in rows], input_name):
        return ";"
    rows = [row[:_DIALECT_LINE_LENGTH].strip(" ") for row in rows[:_DIALECT_LINE_COUNT]]
    rows = [re.sub(r" *([,;\t|]) *| +", lambda match: match[1] or " ", row) for row in rows]
    lower_rows = rows[len(rows) // 2 :]
    row_counts = {
        delimiter: sum(delimiter in row for row in rows)
        for delimiter in _DELIMITERS
        if 2 * sum(delimiter in row for row in lower_rows) >= len(lower_rows)
    }
    # Commas and spaces also occur within values, so an equally frequent delimiter precedes them.
    candidates = [
        delimiter
        for delimiter, count in row_counts.items()
        if delimiter not in ", " and count >= row_counts.get(",", 0)
    ] or list(row_counts)
    tokens = " ".join(lower_rows).split()
    if " " in candidates and not any(map(is_word, tokens)):
        return " "
    is_plain_text = candidates == [" "] and '"' not in text
    if is_plain_text and all(map(is_word, tokens)):
        # One column of phrases, unless every row, the header too, has equally many words.
        return " " if len({row.count(" ") for row in rows}) == 1 else ","
    if is_plain_text and " " not in rows[0] and not all(map(is_word, rows[1].split())):
        return ","  # One name above values such as `Room 12`.
    if len(candidates) > 1 and rows:
        import clevercsv

        dialect = clevercsv.Detector().detect("\n".join(rows), delimiters=candidates)
        if dialect is not None and dialect.delimiter in candidates:
            return str(dialect.delimiter)
    return candidates[0] if candidates else ","


def _is_decimal_comma_column(rows: list[str], input_name: str) -> bool:
    """Return whether `rows` such as `9,4` are one column. Raise if they may also be two."""
    pattern = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:\.\d{3})+),(\d+)(?:[eE][-+]?\d+)?\s?[%€]?")
    comma_rows = [row for row in rows if "," in row]
    matches = [match for row in comma_rows if (match := pattern.fullmatch(row))]
    if not matches or len(matches) < len(comma_rows):
        return False
    if len(matches) < len(rows) or any(re.search(r",0\d|^-0,", row) for row in rows):
        return True  # A single name, an integer among the rows, or a zero as in `1,05`.
    fractions = [match[1] for match in matches]
    if len(set(map(len, fractions))) > 1 and any(re.search(r"\d0$", f) for f in fractions):
        return False  # Fractions of varying length have no trailing zeros.
    raise BrenierError(
        f"{input_name} has no header, and rows such as {rows[0]!r} may be one number with a "
        "decimal comma or two integers; add a first line that names the column(s)."
    )


def _find_fields(records: _Records, test: _ValueTest) -> dict[int, _ValueTest]:
    """Map to `test` each field index where at least half of the present values pass it."""
    tests = {}
    for index, column in enumerate(zip_longest(*records, fillvalue="")):
        counts = Counter(column).items()
        votes = [
            count if test(value) else -count for value, count in counts if not is_missing(value)
        ]
        if votes and sum(votes) >= 0:
            tests[index] = test
    return tests


def _find_category_fields(records: _Records, field_count: int) -> dict[int, _ValueTest]:
    """Map each field index where most values recur to a test for a recurring value."""
    tests: dict[int, _ValueTest] = {}
    for index in range(field_count):
        counts = Counter(record[index] for record in records if len(record) > index)
        recurring = {value for value, count in counts.items() if count > 1 and value}
        if 2 * sum(counts[value] for value in recurring) > counts.total() - counts[""]:
            tests[index] = recurring.__contains__
    return tests


def _find_header(
    records: _Records,
    end_lines: list[int],
    field_count: int,
    number_fields: dict[int, _ValueTest],
    delimiter: str,
) -> tuple[list[str] | None, int]:
    """Return the header, if there is one, and the index of the first data record.

    A header has words where data records have numbers; in a table without numbers, where they
    have dates or else recurring categories.
    """
    lower_records = records[len(records) // 2 :]
    tests = number_fields or _find_fields(lower_records, DATE_PATTERN.fullmatch)
    if not tests and field_count > 1:
        tests = _find_category_fields(records, field_count)
    has_several_columns = any(any(record[1:]) for record in lower_records)

    best_index, best_name_count = None, 0
    for index, record in enumerate(records):
        values = [(record[j], test) for j, test in tests.items() if j < len(record)]
        data_count = sum(bool(test(value)) for value, test in values)
        word_count = sum(is_word(value) and not test(value) for value, test in values)
        name_count = sum(map(bool, record))
        is_complete = len(record) == field_count
        if best_index is None and is_complete and _is_numbered_header(record, records[index + 1 :]):
            return record, index + 1
        if not word_count and 2 * data_count > len(tests) and len(record) >= field_count:
            break
        has_names = word_count > data_count or (not data_count and any(map(is_word, record)))
        if not number_fields and best_index is None:  # A name may equal one of the categories.
            has_names = has_names or word_count > 0 or not tests
        is_title = name_count == 1 and bool(record[0]) and has_several_columns
        if not has_names or is_title or 2 * len(record) < field_count:
            continue
        # A title that is split at spaces, or above one column, can be as wide as the header.
        if best_index is None:
            is_better = True
        elif end_lines[index] - end_lines[index - 1] > 1 and name_count >= best_name_count:
            # An empty line follows a title, not a header.
            has_adjacent_rows = any(b - a == 1 for a, b in pairwise(end_lines[index : index + 3]))
            is_phrase = " " in "".join(records[best_index])
            is_better = has_adjacent_rows and (
                bool(number_fields) or (is_phrase and index == best_index + 1)
            )
        elif not tests:
            break
        elif field_count == 1:
            is_shorter = record[0].count(" ") < records[best_index][0].count(" ")
            is_better = record[0][0].isalpha() and is_shorter
        else:
            is_wider = min(name_count, field_count) > best_name_count
            is_better = is_wider or (delimiter == " " and bool(number_fields))
        if is_better:
            best_index, best_name_count = index, min(name_count, field_count)
    if best_index is not None:
        header = records[best_index]
        if header[0] == "#" and len(header) > field_count:  # As numpy.savetxt writes it.
            header = header[1:]
        return [header[0].removeprefix("# "), *header[1:]], best_index + 1
    are_titles = (
        sum(map(bool, record)) == 1 and is_word(record[0]) and field_count > 1 for record in records
    )
    return None, next((index for index, is_title in enumerate(are_titles) if not is_title), 0)


def _is_only_first_line_quoted(lines: list[str]) -> bool:
    """Return whether quotation marks identify the first line as a header, even of numbers."""
    matches = [re.fullmatch(r'"[^"]*"(?:[,\t]?"[^"]*")*\s*', line) for line in lines[:2]]
    # A number with a decimal comma is quoted because of the comma.
    return bool(matches[0]) and not any(matches[1:]) and not re.search(r"\d,\d", lines[0])


def _is_numbered_header(record: list[str], later_records: _Records) -> bool:
    """Return whether `record` numbers its columns, as in `0,1,2` or `2020,2021`."""
    start = int(not record[0] or is_word(record[0]))
    names = record[start:]
    if not names or not all(re.fullmatch(r"[0-9]{1,4}", name) for name in names):
        return False
    if any(int(right) - int(left) != 1 for left, right in pairwise(names)):
        return False
    if not record[0] and names[0] == "0":
        return bool(later_records) and all(other[0] for other in later_records)
    if len(names) < (2 if names[0] == "0" or len(names[0]) == 4 else 3):
        return False
    values = [value for other in later_records for value in other[start:]]
    return 2 * sum("." in value or "," in value for value in values) > len(values)


def _align_names(header: list[str], records: _Records, field_count: int) -> tuple[str, ...]:
    """Return one name per field, where the header omits an index or trailing delimiters differ."""
    if not records or len(header) == field_count:
        return tuple(header)
    if len(header) > field_count:
        return tuple(header if any(header[field_count:]) else header[:field_count])
    if not any(any(record[len(header) :]) for record in records):
        return (*header, *[""] * (field_count - len(header)))
    row_names = {record[0] for record in records if record[0].isdecimal() or is_word(record[0])}
    is_index = field_count == len(header) + 1 and len(row_names) == len(records)
    return ("", *header) if is_index else tuple(header)  # R writes no name above its row names.
