"""From the rows of a text file or a sheet to a table: find the header, then gather the columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat, zip_longest
from statistics import median_low

import numpy as np

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.files.numbers import is_number
from exchange.files.table import Encoder, Indices, Table, tidied

HEADER_SEARCH_ROWS = 60
CELLS_PER_RUN = 20_000
HABITUAL_SHORT_ROWS = 3

_SUMMARY = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average|median|sd):?", re.IGNORECASE)
_SURVEY_HEADERS = {("StartDate", "Start Date"), ("RecordedDate", "Recorded Date"), ("ResponseId", "Response ID")}

Row = Sequence[str]


def table_from_rows(rows: Iterator[Row], name: str = "") -> Table:
    """Lines are counted as a spreadsheet counts them. Titles above the header and empty rows are left out."""
    opening = list(islice(rows, HEADER_SEARCH_ROWS))
    header_at = _find_header(opening)
    if header_at is None:
        return Table([], np.empty(0, np.int64), name)
    header, groups = _names_and_groups(opening[header_at - 1] if header_at else [], opening[header_at])
    encoders, widths = _encode(chain(opening[header_at + 1 :], rows), len(header))
    columns = [encoder.column(title) for encoder, title in zip(encoders, chain(header, repeat("")), strict=False)]
    columns[: len(groups)] = [replace(column, group=group) for column, group in zip(columns, groups, strict=False)]
    lines = np.arange(len(widths)) + header_at + 2
    for surplus in columns[len(header) :]:
        if any(surplus.values):
            row = int(surplus.filled().argmax())
            raise UnreadableFileError(
                f"Line {lines[row]} has more cells than the {len(header)} columns of the header: “{surplus[row]}” "
                "is left over. A value that holds the separator, such as a decimal comma, needs quotes."
            )
    columns = [column for column in columns if column.name or any(column.values)]
    table = _lift_labels(_only_data(Table(columns, lines, name)))
    named = max(at for at, title in enumerate(header, 1) if title)
    _check_short_rows(table, widths[table.lines - header_at - 2], named)
    return table


def _check_short_rows(table: Table, widths: Indices, width: int) -> None:
    """A lost separator shifts every answer after it. A program that omits closing empty cells does so throughout."""
    # A line of a few cells is a remark, such as when the file was exported.
    short = np.flatnonzero((widths < width) & (2 * widths > width))
    if len(short) and (len(short) < HABITUAL_SHORT_ROWS or not table.columns[-1].filled()[widths >= width].all()):
        raise UnreadableFileError(
            f"Line {table.lines[short[0]]} has {widths[short[0]]} cells, but the header has {width}, so its values "
            "may be in the wrong columns or cut off. Give each empty cell its separator."
        )


def _only_data(table: Table) -> Table:
    """Leave out empty rows and rules, the header where files were pasted together, and closing rows of totals."""
    is_data, is_header = np.zeros(len(table), bool), np.ones(len(table), bool)
    for column in table.columns:
        is_data |= np.array([text.strip("-=_*`") != "" for text in column.values], bool)[column.codes]
        is_header &= np.array([text == column.name for text in column.values], bool)[column.codes]
    rows = np.flatnonzero(is_data & ~is_header)
    notes = []
    for row in rows[:0:-1][:5].tolist():
        first = next(column for column in table.columns if column[row])
        if not _SUMMARY.fullmatch(first[row]) or np.count_nonzero(first.codes == first.codes[row]) > 1:
            break
        notes.append(f"Line {table.lines[row]}, “{first[row]}”, sums up the rows above it and is not read.")
        rows = rows[:-1]
    return replace(table if len(rows) == len(table) else table.take(rows), notes=tuple(notes))


def _encode(rows: Iterator[Row], width: int) -> tuple[list[Encoder], Indices]:
    """The columns, and how many cells each row had."""
    limits.check_shape(0, width)
    encoders = [Encoder() for _ in range(width)]
    count, widths = 0, [np.empty(0, np.int32)]
    while run := list(islice(rows, max(200, CELLS_PER_RUN // width))):
        widths.append(np.fromiter(map(len, run), np.int32, len(run)))
        longest = int(widths[-1].max())
        limits.check_shape(count + len(run), max(longest, len(encoders)))
        while len(encoders) < longest:
            encoders.append(Encoder())
            encoders[-1].add(repeat("", count))
        columns = chain(zip_longest(*run, fillvalue=""), repeat(("",) * len(run)))
        for encoder, cells in zip(encoders, columns, strict=False):
            encoder.add(cells)
        count += len(run)
    return encoders, np.concatenate(widths)


def _find_header(rows: list[Row]) -> int | None:
    """The first row that is about as full as the rows of data, unless a fuller row of names follows it."""
    filled = [(at, cells) for at, row in enumerate(rows) if (cells := [cell for cell in row if cell.strip()])]
    if not filled:
        return None
    counts = [len(cells) for _, cells in filled]
    # An index column, as R and pandas write it, has no name.
    needed = max(median_low(counts) - 1, min(2, max(counts)))
    for (at, cells), (_, following) in zip(filled, [*filled[1:], (0, [])], strict=True):
        if at + 1 < len(rows) and _is_split_header(rows[at], rows[at + 1], needed):
            return at + 1
        is_outdone = len(following) > len(cells) + (not rows[at][0].strip()) and _could_be_names(following)
        if len(cells) >= needed and not is_outdone:
            return at
    return filled[0][0]


def _is_split_header(upper: Row, lower: Row, needed: int) -> bool:
    """The first columns are named above, and the items of each question below, as SurveyMonkey has it."""
    pairs = [(bool(high.strip()), bool(low.strip())) for high, low in zip_longest(upper, lower, fillvalue="")]
    is_complementary = (
        pairs[:1] == [(True, False)] and pairs.count((False, True)) > 1 and sum(map(any, pairs)) >= needed
    )
    named_above = [cell for cell in upper if cell.strip()]
    return is_complementary and len(named_above) > 1 and _could_be_names(named_above)


def _names_and_groups(upper: Row, lower: Row) -> tuple[list[str], list[str]]:
    """Each column's name, and the heading in the row above that reaches it."""
    is_split, group = _is_split_header(upper, lower, 0), ""
    names, groups = [], []
    for high, low in zip_longest(map(tidied, upper), map(tidied, lower), fillvalue=""):
        group = high or group
        names.append(high if is_split and high and low in ("", "Response", "Open-Ended Response") else low)
        groups.append(group)
    return names[: None if is_split else len(lower)], groups


def _could_be_names(cells: list[str]) -> bool:
    return not any(is_number(cell) or cell[0].isdigit() for cell in cells)


def _lift_labels(table: Table) -> Table:
    """Qualtrics writes each question under its code, and in text files a row of import ids under that."""
    if len(table) >= 2 and any(column[1].startswith('{"ImportId"') for column in table.columns):
        extra_rows = 2
    elif len(table) and any((column.name, column[0]) in _SURVEY_HEADERS for column in table.columns):
        extra_rows = 1
    elif _opens_with_labels(table):
        note = f"Line {table.lines[0]} is read as the columns’ labels."
        table, extra_rows = replace(table, notes=(*table.notes, note)), 1
    else:
        return table
    labelled = replace(table, columns=[replace(column, label=column[0]) for column in table.columns])
    return labelled.take(np.arange(extra_rows, len(table)))


def _opens_with_labels(table: Table) -> bool:
    """Words in every cell, all different, above several columns of numbers."""
    if len(table) < 2:
        return False
    first = [column[0] for column in table.columns]
    are_names = all(map(len, first)) and len(set(first)) == len(first) and not any(map(is_number, first))
    has_date = any(re.search("[0-9]{4}|[0-9][-/.][0-9]", cell) for cell in first)
    return are_names and not has_date and sum(is_number(column[1]) for column in table.columns) > 4
