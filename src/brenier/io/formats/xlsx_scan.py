"""What Calamine does not report of an .xlsx workbook: formulas, number formats, blank cells.

The XML is searched rather than parsed, so that no workbook that Calamine reads is rejected.
"""

import html
import io
import re
from collections.abc import Iterator
from zipfile import ZipFile

_PREFIX = rb"(?:\w+:)?"  # Some writers qualify every tag with a namespace.
_BLANK = rb"(?:\s|\xc2\xa0|&#(?:9|10|13|32|160);|_x000[9AD]_)*"


class XlsxArchive:
    """The parts of a workbook, as XML bytes."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        targets = {
            _get_attribute(attributes, rb"Id"): _get_attribute(attributes, rb"Target")
            for attributes, _ in _find_elements(self._read("workbook.xml.rels"), b"Relationship")
        }
        workbook = self._read("workbook.xml")
        self._sheet_paths = {
            _get_attribute(attributes, b"name"): targets.get(_get_attribute(attributes, rb"\w+:id"))
            for attributes, _ in _find_elements(workbook, b"sheet")
        }
        # Programs that write formulas store 0 as each result, and request a recalculation.
        self._has_stale_results = bool(re.search(rb'fullCalcOnLoad="(?:1|true)"', workbook))

    def remove_whitespace_cells(self) -> io.BytesIO | None:
        """Return a copy of the workbook without cells of whitespace, or None if it has none.

        Calamine allocates the rectangle around all cells, so one such cell can take gigabytes.
        """
        blank_string = re.compile(rb"(?:%s<[^>]*>)*%s" % (_BLANK, _BLANK))
        strings = _find_elements(self._read("sharedStrings.xml"), b"si")
        indices = [b"%d" % i for i, (_, xml) in enumerate(strings) if blank_string.fullmatch(xml)]
        patterns = {b"inlineStr": rb"(?:%s<(?!/?%sc[ >])[^>]*>)*?" % (_BLANK, _PREFIX)}
        if indices:
            patterns[b"s"] = rb"\s*<%sv>(?:%s)</%sv>" % (_PREFIX, b"|".join(indices), _PREFIX)
        replacements = {}
        for path in filter(None, map(self._find_path, filter(None, self._sheet_paths.values()))):
            xml = original = self._archive.read(path)
            for cell_type, content in patterns.items():
                # The cell stays, without a value, because the next one may have no reference.
                pattern = rb't="%s"([^>/]*>)%s\s*(</%sc>)' % (cell_type, content, _PREFIX)
                xml = re.sub(pattern, rb"\1\2", xml)
            if len(xml) < len(original):
                replacements[path] = xml
        if not replacements:
            return None
        with ZipFile(buffer := io.BytesIO(), "w") as copy:
            for path in self._archive.namelist():
                copy.writestr(path, replacements.get(path) or self._archive.read(path))
        buffer.seek(0)
        return buffer

    def find_unevaluated_formula(self, sheet_name: str) -> str | None:
        """Return the reference of the first formula without a saved result, if there is one."""
        xml = self._read_sheet(sheet_name)
        if not re.search(rb"f[ >](?<=[<:]f.)", xml):
            return None
        for attributes, content in _find_elements(xml, b"c"):
            if re.match(rb"\s*<%sf\b" % _PREFIX, content):
                value = next((value for _, value in _find_elements(content, b"v")), None)
                is_empty_string = value == b"" and _get_attribute(attributes, b"t") == "str"
                is_stale = self._has_stale_results and value in (b"", b"0")
                if is_stale or not (value or is_empty_string):
                    return _get_attribute(attributes, b"r") or "without a reference"
        return None

    def find_padded_columns(self, sheet_name: str) -> dict[int, int]:
        """Return the digit count of each column index that has a format such as `00000`."""
        styles = self._read("styles.xml")
        digit_counts = {
            _get_attribute(attributes, b"numFmtId"): len(code)
            for attributes, _ in _find_elements(styles, b"numFmt")
            if re.fullmatch("00+", code := _get_attribute(attributes, b"formatCode"))
        }
        cell_styles = b"".join(content for _, content in _find_elements(styles, b"cellXfs"))
        style_digit_counts = {
            str(index): digit_counts[format_id]
            for index, (attributes, _) in enumerate(_find_elements(cell_styles, b"xf"))
            if (format_id := _get_attribute(attributes, b"numFmtId")) in digit_counts
        }
        columns = {}
        xml = self._read_sheet(sheet_name) if style_digit_counts else b""
        for attributes, content in _find_elements(xml, b"c"):
            if content and (count := style_digit_counts.get(_get_attribute(attributes, b"s"))):
                letters = _get_attribute(attributes, b"r").rstrip("0123456789")
                number = sum(26**i * (ord(letter) - 64) for i, letter in enumerate(letters[::-1]))
                columns[number - 1] = count
        return columns

    def _find_path(self, target: str) -> str | None:
        suffix = "/" + target.lstrip("/").lower()
        return next((p for p in self._archive.namelist() if f"/{p.lower()}".endswith(suffix)), None)

    def _read(self, target: str) -> bytes:
        path = self._find_path(target)
        return self._archive.read(path) if path else b""

    def _read_sheet(self, name: str) -> bytes:
        return self._read(self._sheet_paths.get(name) or "?")


def _find_elements(xml: bytes, tag: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the attributes and the content of each element `tag`, which must not be nested."""
    name = _PREFIX + tag
    pattern = rb'<%s((?:\s+[\w:]+\s*=\s*(?:"[^"]*"|\'[^\']*\'))*)\s*(?:/>|>(.*?)</%s>)' % (
        name,
        name,
    )
    return ((match[1], match[2] or b"") for match in re.finditer(pattern, xml, re.S))


def _get_attribute(attributes: bytes, name: bytes) -> str:
    match = re.search(rb"\s%s\s*=\s*([\"'])(.*?)\1" % name, attributes)
    return html.unescape(match[2].decode(errors="replace")) if match else ""
