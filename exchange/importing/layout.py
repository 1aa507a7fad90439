"""Brings every layout to one shape: blocks of rows in which each target has one column."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from exchange.files.table import Column, Indices, Table, distinct
from exchange.importing.columns.items import instrument_named_in
from exchange.importing.columns.plan import Assignment, assign
from exchange.importing.columns.roles import settle_layout, settle_rivals
from exchange.importing.dates import without_time
from exchange.importing.findings import Findings, Outcome, counted, listed
from exchange.importing.mapping import Mapping
from exchange.importing.targets import TARGETS, is_answer

MAX_ITEM_NAMES = 2_000


@dataclass(frozen=True)
class Cells:
    """Cell `i` of the column comes from row `rows[i]` of the file and belongs to row `at[i]` of its block."""

    assignment: Assignment
    rows: Indices
    at: Indices

    @property
    def column(self) -> Column:
        return self.assignment.column

    @property
    def key(self) -> str:
        return self.assignment.key


@dataclass(frozen=True)
class Block:
    """One visit's columns of a wide table, one instrument's rows of a long one, or else the whole table."""

    rows: Indices
    cells: dict[str, Cells]
    visit: str = ""


@dataclass
class Sheet:
    """A table with its plan. Its rows are `start` onwards among the rows of the file."""

    name: str
    start: int
    size: int
    plan: list[Assignment]
    blocks: list[Block] = field(default_factory=list)
    skipped: str = ""

    @property
    def rows(self) -> Indices:
        return np.arange(self.start, self.start + self.size, dtype=np.int32)

    def find(self, target: str, visit: str = "") -> Assignment | None:
        return next((each for each in self.plan if (each.target, each.visit) == (target, visit)), None)

    @property
    def has_answers(self) -> bool:
        return any(is_answer(each.target) for each in self.plan)


def plan_sheet(table: Table, name: str, start: int, mapping: Mapping) -> Sheet:
    plan = assign(table.columns, mapping, name, instrument_named_in(table.name))
    settle_layout(plan)
    return Sheet(name, start, len(table), plan)


def cut_into_blocks(sheet: Sheet, mapping: Mapping, findings: Findings) -> None:
    settle_rivals(sheet.plan, mapping, findings)
    rows, at = sheet.rows, np.arange(sheet.size, dtype=np.int32)
    by_visit: dict[str, dict[str, Cells]] = defaultdict(dict, {"": {}})
    for each in sheet.plan:
        if each.target:
            by_visit[each.visit][each.target] = Cells(each, rows, at)
    sheet.blocks = [Block(rows, cells, visit) for visit, cells in by_visit.items()]
    value = sheet.find("value")
    if value and not sheet.find("kind"):
        sheet.blocks += _long_blocks(sheet, value, mapping, findings)


def _long_blocks(sheet: Sheet, value: Assignment, mapping: Mapping, findings: Findings) -> list[Block]:
    """A row per answer: each item's name acts as the header of a column that holds its rows."""
    names = _item_names([each.column for key in ("instrument", "item") if (each := sheet.find(key))])
    if len(names.values) > MAX_ITEM_NAMES:
        findings.faults.add_for_file(f"The file names more than {MAX_ITEM_NAMES:,} different items.")
        return []
    order = np.argsort(names.codes, kind="stable")
    positions = np.split(order, np.cumsum(np.bincount(names.codes))[:-1])
    columns = [replace(value.column.take(own), name=name) for name, own in zip(names.values, positions, strict=False)]
    plan = assign(columns, mapping, sheet.name, instrument_named_in(sheet.name))
    sheet.plan += plan
    visits = _same_visit(sheet)
    by_instrument: dict[str, list[tuple[Assignment, Indices]]] = defaultdict(list)
    for each, own in zip(plan, positions, strict=False):
        instrument = TARGETS[each.target].instrument if each.target else None
        if instrument and TARGETS[each.target].item:
            by_instrument[instrument.key].append((each, own))
        else:
            each.drop(each.reason)
            findings.rows.mark(own + sheet.start, Outcome.LEFT_OUT)
    if unread := [each for each in plan if not each.target]:
        count = counted(sum(len(each.column.codes) for each in unread), "row")
        findings.note(f"Not imported: {count} of the items {listed([each.key for each in unread])}.")
    return [_gather(items, visits, sheet.start, findings) for items in by_instrument.values()]


def _item_names(columns: list[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    instrument, item = columns
    pairs, codes = np.unique(instrument.codes.astype(np.int64) * len(item.values) + item.codes, return_inverse=True)
    texts = []
    for pair in pairs.tolist():
        first, second = instrument.values[pair // len(item.values)], item.values[pair % len(item.values)]
        texts.append(second if instrument_named_in(second) else f"{first} {second}".strip())
    names, merged = distinct(texts)
    return Column("", names, merged[codes])


def _same_visit(sheet: Sheet) -> Indices:
    """A number for each row, equal for rows whose patient and date are written alike."""
    visits = np.zeros(sheet.size, np.int64)
    for target in ("site", "patient_id", "date" if sheet.find("date") else "visit"):
        if each := sheet.find(target):
            days = distinct([without_time(text) for text in each.column.values])[1] if target == "date" else None
            codes = each.column.codes if days is None else days[each.column.codes]
            visits = np.unique(visits * len(each.column.values) + codes, return_inverse=True)[1]
    return visits


def _gather(items: list[tuple[Assignment, Indices]], visits: Indices, start: int, findings: Findings) -> Block:
    positions = np.sort(np.concatenate([own for _, own in items]))
    held, first = np.unique(visits[positions], return_index=True)
    leaders = positions[first] + start
    findings.rows.leaders[positions + start] = leaders[held.searchsorted(visits[positions])]
    cells: dict[str, Cells] = {}
    for each, own in items:
        if each.target in cells:
            each, own = _joined(cells[each.target].assignment, each), np.r_[cells[each.target].rows - start, own]
        cells[each.target] = Cells(each, own + start, held.searchsorted(visits[own]))
    return Block(leaders, cells)


def _joined(first: Assignment, second: Assignment) -> Assignment:
    """Two spellings of one item's name, as one column."""
    values, merged = distinct(first.column.values + second.column.values)
    codes = np.r_[merged[first.column.codes], merged[len(first.column.values) :][second.column.codes]]
    return replace(first, column=replace(first.column, values=values, codes=codes))
