"""Excel workbooks. Calamine gives the values; the sheets' XML gives what it cannot: size and number formats."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.files.grid import table_from_rows
from exchange.files.table import Table, cell_text

_FILLED_CELL = rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]+)([0-9]+)")%s[^>/]*>'
# A format such as 0000 or "P-"000 shows more than the number holds, and people know the identifier as shown.
_MASK_PART = r'"([^"]*)"|\\(.)|([-/ ])|0'

Masks = dict[int, dict[int, str]]


def read_workbook(path: Path, archive: ZipFile) -> list[Table]:
    try:
        styles = _masking_styles(archive)
        masks = {name: _survey(archive, part, styles) for name, part in _sheet_parts(archive).items()}
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            tables = limits.gathered(
                table_from_rows(_rows(book.get_sheet_by_name(name, load_merged_cells=True), masks[name]), name)
                for name in names
            )
    except (CalamineError, ElementTree.ParseError, KeyError) as error:
        raise UnreadableFileError(f"The workbook is damaged or incomplete ({error}).") from error
    return [replace(table, row_word="row") for table in tables]


def _rows(sheet: CalamineSheet, masks: Masks) -> Iterator[list[str]]:
    if sheet.start is None:
        return
    left = sheet.start[1]
    # A cell merged downwards, such as one identifier beside a patient's visits, belongs to each of its rows.
    merged_down = defaultdict(list)
    for (top, column), (bottom, right) in sheet.merged_cell_ranges or ():
        if column == right and left <= column < left + sheet.width:
            for row in range(top + 1, min(bottom, sheet.total_height) + 1):
                merged_down[row].append(column - left)
    above: list[str] = []
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for at, cells in enumerate(rows):
        texts = list(map(cell_text, cells))
        for column, mask in masks.get(at, {}).items():
            if 0 <= column - left < len(cells):
                texts[column - left] = _as_displayed(cells[column - left], mask)
        for column in merged_down.get(at, ()):
            texts[column] = above[column]
        yield (above := texts)


def _as_displayed(cell: Any, mask: str) -> str:
    text = cell_text(cell)
    if isinstance(cell, str) or not text.isdigit():
        return text
    parts = list(re.finditer(_MASK_PART, mask))
    places = sum(part[0] == "0" for part in parts)
    text = text.zfill(places)
    first = len(text) - places + 1
    digits = iter([text[:first], *text[first:]])
    return "".join(next(digits) if part[0] == "0" else part[1] or part[2] or part[3] or "" for part in parts)


def _xml(archive: ZipFile, part: str) -> ElementTree.Element:
    limits.check_size(archive.getinfo(part).file_size, 20 * limits.MEGABYTE, "The workbook's list of sheets or styles")
    return ElementTree.fromstring(archive.read(part))


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    targets = {link.get("Id"): link.get("Target", "") for link in _xml(archive, "xl/_rels/workbook.xml.rels")}
    return {
        sheet.get("name", ""): str(PurePosixPath("/xl") / targets[link]).lstrip("/")
        for sheet in _xml(archive, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _masking_styles(archive: ZipFile) -> dict[bytes, str]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _xml(archive, "xl/styles.xml")
    formats = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = [formats.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    return {
        b"%d" % at: code for at, code in enumerate(codes) if "00" in code and re.fullmatch(f"(?:{_MASK_PART})+", code)
    }


def _survey(archive: ZipFile, part: str, styles: dict[bytes, str]) -> Masks:
    """Find the masked cells, and refuse a sheet that is too large before calamine lays all of it out in memory."""
    filled = re.compile(_FILLED_CELL % b"")
    masked = re.compile(_FILLED_CELL % (rb'(?=[^>]*?\bs="(%s)")' % b"|".join(styles)))
    masks: Masks = defaultdict(dict)
    height = width = 0
    rest = b""
    with archive.open(part) as xml:
        while block := xml.read(limits.MEGABYTE):
            whole, _, rest = (rest[-1000:] + block).rpartition(b">")
            whole += b">"
            if cells := filled.findall(whole):
                letters, numbers = zip(*cells, strict=True)
                height = max(height, *map(int, set(numbers)))
                width = max(width, *map(_column_number, set(letters)))
                limits.check_shape(height, width, limits.MAX_SHEET_CELLS)
            for letter, number, style in masked.findall(whole) if styles else ():
                masks[int(number) - 1][_column_number(letter) - 1] = styles[style]
    return masks


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:8])))
