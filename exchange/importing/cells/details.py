"""Patient details: from a column for each kind, or from rows of kind, value and dates."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

import numpy as np

from exchange.files.table import Column, Indices
from exchange.importing.cells.days import NO_DAY, Days
from exchange.importing.cells.patients import NOBODY
from exchange.importing.cells.visits import Visits
from exchange.importing.columns.headers import match_header
from exchange.importing.columns.plan import Assignment
from exchange.importing.findings import Findings, Outcome, listed, quoted
from exchange.importing.layout import Block
from exchange.importing.mapping import Mapping
from exchange.importing.targets import TARGETS, Target
from exchange.importing.vocabulary import detail_value, is_blank, says
from registry.details import DETAIL_KINDS, DetailKind

MAX_VALUE_QUESTIONS = 15

# What a cell says: pairs of kind and value, or None if it is not understood.
Meaning = tuple[tuple[str, str], ...] | None


class Claim(NamedTuple):
    """A detail as the file gives it. `seen_on` is the visit at which an undated state was first recorded."""

    patient: int
    kind: str
    value: str
    starts_on: date | None
    ends_on: date | None
    seen_on: date | None
    row: int
    column: str


def read_details(visits: Visits, mapping: Mapping, findings: Findings) -> list[Claim]:
    claims: list[Claim] = []
    for block in visits.sheet.blocks:
        reader = _Reader(visits, block, mapping, findings)
        slots: dict[str, dict[str, Assignment]] = defaultdict(dict)
        for key, cells in block.cells.items():
            if TARGETS[key].kind:
                slots[TARGETS[key].slot][TARGETS[key].part] = cells.assignment
        loose_dates = reader.loose_dates()
        if "kind" in block.cells:
            claims += reader.read_events(loose_dates)
            loose_dates = {}
        for slot, parts in slots.items():
            takes_dates = "date" not in parts and _takes_loose_dates(TARGETS[slot], slots)
            claims += reader.read_slot(TARGETS[slot], loose_dates | parts if takes_dates else parts)
    return claims


def _takes_loose_dates(target: Target, slots: dict[str, dict[str, Assignment]]) -> bool:
    """A plain "date" column in a table of details dates those that need one, or else its only dated kind."""
    dated = [kind for slot in slots if (kind := TARGETS[slot].kind) and kind.dated != "never"]
    return target.kind in dated and (len(dated) == 1 or bool(target.kind and target.kind.dated == "required"))


class _Reader:
    def __init__(self, visits: Visits, block: Block, mapping: Mapping, findings: Findings) -> None:
        self.visits, self.block, self.mapping, self.findings = visits, block, mapping, findings

    def loose_dates(self) -> dict[str, Assignment]:
        if self.visits.sheet.has_answers:
            return {}
        parts = (("date", "date"), ("starts_on", "date"), ("ends_on", "end"))
        return {part: self.block.cells[key].assignment for key, part in parts if key in self.block.cells}

    def read_slot(self, target: Target, parts: dict[str, Assignment]) -> Iterator[Claim]:
        kind, source = target.kind, parts.get("value") or parts.get("date")
        assert kind is not None
        implied = target.value or next((value for value in kind.values if value in ("relapse", "unspecified")), "")
        if source is None or ("value" not in parts and not implied):
            return self._drop(parts, f"No column gives the value of {kind.label}")
        if kind.shape == "period" and kind.dated == "required" and "date" not in parts:
            return self._drop(parts, f"{kind.label} needs a column for its date")
        if "value" not in parts:
            meanings: list[Meaning] = [
                () if is_blank(text) else ((kind.key, implied),) for text in source.column.values
            ]
            return self._claims(source, meanings, parts)
        meanings = self._meanings(source, lambda text: _meaning(kind, target.value, text))
        if None in meanings and not any(meanings) and not source.is_mapped:
            return self._drop(parts, f"Its values are not those of {kind.label}. Map it to be asked what they mean")
        options = {"yes": "Yes", "no": "No"} if target.value else kind.values
        self._question(source, meanings, options)
        return self._claims(source, meanings, parts)

    def read_events(self, dates: dict[str, Assignment]) -> Iterator[Claim]:
        source = self.block.cells["kind"].assignment
        if values := self.block.cells.get("value"):
            source = Assignment(values.key, _paired(source.column, values.column))
        meanings = self._meanings(source, _event)
        options = {
            f"{kind.key}: {value}": f"{kind.label}: {label}"
            for kind in DETAIL_KINDS.values()
            for value, label in kind.values.items()
            if "value" in self.block.cells or kind.shape == "period"
        }
        self._question(source, meanings, options)
        return self._claims(source, meanings, dates)

    def _drop(self, parts: dict[str, Assignment], reason: str) -> Iterator[Claim]:
        for each in parts.values():
            if each.is_mapped and TARGETS[each.target].kind:
                self.findings.faults.add_for_file(f"Column {each.key} cannot be imported. {reason}.")
            elif TARGETS[each.target].kind:
                each.drop(reason)
        return iter(())

    def _meanings(self, source: Assignment, interpret: Callable[[str], Meaning]) -> list[Meaning]:
        column, declared = source.column, self.mapping.under("values", source.key)
        renamed = column.value_labels | dict.fromkeys(column.declared_missing, "") | declared
        texts = (renamed.get(text, text) for text in column.values)
        return [interpret(text) or (() if is_blank(text) else interpret(text)) for text in texts]

    def _question(self, source: Assignment, meanings: list[Meaning], options: dict[str, str]) -> None:
        column = source.column
        unknown = [text for text, meaning in zip(column.values, meanings, strict=True) if meaning is None]
        if len(unknown) <= MAX_VALUE_QUESTIONS:
            for text in unknown:
                question = f"What does {quoted(column.value_labels.get(text, text))} mean in column {source.key}?"
                self.findings.ask(("values", source.key, text), question, options | {"": "Leave it out"})
            return
        faulty = np.flatnonzero(np.array([meaning is None for meaning in meanings])[column.codes])
        known = listed(list(options))
        self.findings.faults.add(
            self.block.rows[faulty], source.key, lambda at: f"{quoted(column[faulty[at]])} is not one of {known}."
        )

    def _claims(self, source: Assignment, meanings: list[Meaning], parts: dict[str, Assignment]) -> Iterator[Claim]:
        positions = np.flatnonzero(np.array(list(map(bool, meanings)), bool)[source.column.codes])
        rows, codes = self.block.rows[positions], source.column.codes[positions]
        patients = self.visits.patients.of(rows)
        starts = self._days(parts.get("date"), rows)
        ends = self._days(parts.get("end"), rows)
        seen = self.visits.known_days(self.block, rows)
        self.findings.rows.mark(rows, Outcome.REPEATED)
        # Details are often copied onto every visit's row. Only the first of a run of equal ones is kept.
        order = np.lexsort((rows, seen, patients))
        columns = [patients[order], codes[order], starts[order].view(np.int64), ends[order].view(np.int64)]
        is_new = np.r_[True, np.any([column[1:] != column[:-1] for column in columns], axis=0)][: len(order)]
        kept = order[is_new]
        kept = kept[(patients[kept] != NOBODY) & (self.findings.rows.outcomes[rows[kept]] != Outcome.REFUSED)]
        for patient, code, start, end, day, row in zip(
            *(column[kept].tolist() for column in (patients, codes, starts, ends, seen, rows)), strict=True
        ):
            for kind, value in meanings[code]:
                yield Claim(patient, kind, value, start, end, day, row, source.key)
            # Files of MS clinics give the type and take the diagnosis for granted.
            if source.target == "ms_type":
                yield Claim(patient, "condition", "ms", None, None, day, row, source.key)

    def _days(self, assignment: Assignment | None, rows: Indices) -> Days:
        return self.visits.dates_in(assignment, rows) if assignment else np.full(len(rows), NO_DAY)


def _meaning(kind: DetailKind, only: str, text: str) -> Meaning:
    if only:
        return ((kind.key, only),) if says(text, "yes") else () if says(text, "no") else None
    if value := detail_value(kind, text):
        return ((kind.key, value),)
    if kind.shape != "period":
        return None
    if says(text, "no"):
        return ()
    several = [detail_value(kind, part) for part in re.split(r"[;,|]", text)]
    return tuple((kind.key, value) for value in several if value) if all(several) else None


def _event(text: str) -> Meaning:
    """A kind and its value, as in "dmt: natalizumab", or a value that only one kind has."""
    name, _, value = text.partition(": ")
    match = match_header(name)
    target = TARGETS[match.target] if match else None
    if target and target.kind and target.part == "value":
        is_event = target.kind.shape == "period" and not value
        return _meaning(target.kind, target.value, "yes" if is_event else value)
    if says(text, "yes") or is_blank(text):
        return None
    found = [(kind.key, detail_value(kind, value or name)) for kind in DETAIL_KINDS.values() if kind.shape == "period"]
    named = tuple((kind, value) for kind, value in found if value and value != "other")
    return named if len(named) == 1 else None


def _paired(kinds: Column, values: Column) -> Column:
    pairs, codes = np.unique(kinds.codes.astype(np.int64) * len(values.values) + values.codes, return_inverse=True)
    texts = []
    for pair in pairs.tolist():
        kind, value = kinds.values[pair // len(values.values)], values.values[pair % len(values.values)]
        kind, value = kinds.value_labels.get(kind, kind), values.value_labels.get(value, value)
        texts.append(f"{kind}: {value}" if value else kind)
    return Column(values.name, texts, codes)
