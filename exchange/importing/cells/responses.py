"""The responses of a file, as one matrix for each instrument."""

from collections import Counter, defaultdict
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from exchange.files.table import Indices
from exchange.importing.cells import codings, hands
from exchange.importing.cells.answers import Reading, read_answers, settle, status_in
from exchange.importing.cells.days import Days
from exchange.importing.cells.patients import NOBODY
from exchange.importing.cells.visits import Visits
from exchange.importing.findings import Findings, Outcome
from exchange.importing.layout import Block, Cells, Sheet
from exchange.importing.mapping import Mapping
from exchange.importing.targets import TARGETS, questions_of, totals_of
from registry.instruments import INSTRUMENTS, NOT_DONE, Instrument, describe
from registry.instruments.instrument import Floats
from registry.instruments.validation import answer_faults, without_redundant_totals


@dataclass(frozen=True)
class Responses:
    """`spoken` marks the answers that the file speaks of: a blank there is a blank, and elsewhere it is silence."""

    rows: Indices
    patients: Indices
    days: Days
    scheduled: Floats
    answers: Floats
    spoken: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: NDArray[np.bool_] | Indices | slice) -> "Responses":
        return Responses(*(getattr(self, each.name)[which] for each in fields(self)))

    @classmethod
    def join(cls, parts: list["Responses"]) -> "Responses":
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


def read_responses(
    visits: Visits, mapping: Mapping, findings: Findings, blanked: Counter[str]
) -> list[tuple[Instrument, Responses]]:
    found: list[tuple[Block, Instrument, list[Reading]]] = []
    everything: dict[str, list[Reading]] = defaultdict(list)
    for block in visits.sheet.blocks:
        for instrument in INSTRUMENTS.values():
            items = [item for item in instrument.items if item.key in block.cells]
            present = {item.key for item in items}
            if items and codings.keeps_despite_absent_items(instrument, present, visits.sheet, mapping, findings):
                found.append((block, instrument, [read_answers(block.cells[i.key], i, mapping) for i in items]))
                everything[instrument.key] += found[-1][2]
    shifts = codings.coding_shifts(everything, mapping, findings)
    parts = []
    for block, instrument, readings in found:
        answers = np.full((len(block.rows), len(instrument.items)), np.nan, order="F")
        for reading in readings:
            shift = shifts[instrument.key] * codings.is_four_point(reading)
            _place(answers, instrument, reading.cells, settle(reading, shift, mapping, findings, blanked), findings)
        is_plain = not shifts[instrument.key] and all(each.cells.key.lower() == each.item.key for each in readings)
        answers = codings.as_scores(instrument, answers, block.rows, is_plain, mapping, findings)
        parts.append((instrument, _responses(block, instrument, answers, visits, mapping, findings)))
    return parts


def _place(answers: Floats, instrument: Instrument, cells: Cells, values: Floats, findings: Findings) -> None:
    column = answers[:, instrument.columns[cells.assignment.target]]
    column[cells.at] = values
    # Only a long layout can give one answer twice.
    differing = np.flatnonzero((column[cells.at] != values) & ~(np.isnan(values) & np.isnan(column[cells.at])))
    if len(differing):
        winners = np.empty(len(column), np.int64)
        winners[cells.at] = np.arange(len(values))

        def cause(at: int) -> str:
            other = winners[cells.at[differing[at]]]
            given = [describe(values[each]) or "a blank" for each in (differing[at], other)]
            return f"The same visit has {given[0]} here and {given[1]} at {findings.rows.place(cells.rows[other])}."

        findings.faults.add(cells.rows[differing], cells.key, cause)


def _responses(
    block: Block, instrument: Instrument, answers: Floats, visits: Visits, mapping: Mapping, findings: Findings
) -> Responses:
    spoken = np.zeros(answers.shape, bool)
    for at, item in enumerate(instrument.items):
        if item.key in block.cells:
            spoken[block.cells[item.key].at, at] = True
        if statuses := block.cells.get(f"{item.key}_missing"):
            _add_statuses(answers[:, at], statuses, findings)
    if codings.is_short_form(instrument, set(block.cells)):
        answers[:, [instrument.columns[key] for key in instrument.short_form_omits]] = NOT_DONE
    _settle_zero_totals(block, instrument, answers, visits.sheet, mapping, findings)
    is_sound = findings.rows.outcomes[block.rows] != Outcome.REFUSED
    if not findings.questions:
        check_totals(instrument, answers, block.rows, is_sound, findings, block.cells)
    answers = without_redundant_totals(instrument, answers)
    for total in totals_of(instrument):
        # A total without items says nothing of the items, and items say nothing of a total.
        has_total = np.isfinite(answers[:, instrument.columns[total.key]])
        spoken[:, instrument.columns[total.key]] = False
        for key in instrument.scales[total.key].items:
            spoken[has_total, instrument.columns[key]] = False
    spoken |= ~np.isnan(answers)
    held = np.flatnonzero(instrument.is_response(answers))
    rows = block.rows[held]
    patients, days = visits.patients.of(rows), visits.days(block, rows, instrument)
    responses = Responses(rows, patients, days, visits.scheduled(block, rows), answers[held], spoken[held])
    if instrument is hands.PEGS and any(cells.assignment.is_by_side for cells in block.cells.values()):
        left = hands.left_handed(patients, rows, visits, mapping, findings)
        for matrix in (responses.answers, responses.spoken):
            matrix[left] = matrix[left][:, hands.MIRRORED]
    is_placed = (patients != NOBODY) & ~np.isnat(days)
    return responses if is_placed.all() else responses.take(is_placed)


def _add_statuses(answers: Floats, cells: Cells, findings: Findings) -> None:
    """Take "unable" and "not done" from a column that gives the reason for a missing value."""
    column = cells.column
    statuses = np.array([status_in(column.value_labels.get(text, text)) or np.nan for text in column.values], float)
    stated = np.flatnonzero(~np.isnan(statuses[column.codes]))
    values, at = statuses[column.codes[stated]], cells.at[stated]
    item = TARGETS[cells.assignment.target].item
    assert item is not None
    is_wrong = np.isfinite(answers[at]) | ~item.accepts(values)
    findings.faults.add(cells.rows[stated[is_wrong]], cells.key, f"This does not fit the value of {item.label}.")
    answers[at[~is_wrong]] = values[~is_wrong]


def _settle_zero_totals(
    block: Block, instrument: Instrument, answers: Floats, sheet: Sheet, mapping: Mapping, findings: Findings
) -> None:
    """A spreadsheet's sum of empty cells is 0, which would be stored as a full recovery."""
    for total in (item for item in totals_of(instrument) if item.key in block.cells):
        keys = [key for key in instrument.scales[total.key].items if key in block.cells]
        totals = answers[:, instrument.columns[total.key]]
        # The registry's own exports give the reason for a missing total, and so never write 0 for one.
        if len(keys) < 2 or any(each.key == f"{total.key}_missing" for each in sheet.plan):
            continue
        is_hollow = (totals == 0) & np.isnan(instrument.select(answers, keys)).all(axis=1)
        choice = mapping.get("zero_totals", instrument.key)
        if is_hollow.any() and not choice:
            findings.ask(
                ("zero_totals", instrument.key),
                f"Column {block.cells[total.key].key} is 0 at {findings.rows.place(block.rows[is_hollow.argmax()])}, "
                "where no item is answered. What does such a 0 mean?",
                {"blank": "The form was not filled in: there is no score", "keep": "A true total of 0"},
            )
        if choice != "keep":
            totals[is_hollow] = np.nan


def check_totals(
    instrument: Instrument,
    answers: Floats,
    rows: Indices,
    among: NDArray[np.bool_],
    findings: Findings,
    cells: dict[str, Cells],
) -> None:
    scored = {item.key for item in questions_of(instrument)}
    outside = [item for item in instrument.items if item.role == "answer" and item.key not in scored & set(cells)]
    by_column: dict[str, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    for fault in answer_faults(instrument, answers):
        if not among[fault.row]:
            continue
        message, row = fault.message, answers[[fault.row]]
        if instrument.kind == "mood" and fault.field in instrument.scales:
            gap = row[0, instrument.columns[fault.field]] - np.nansum(instrument.select(row, list(scored)))
            for item in outside:
                if item.key in cells and row[0, instrument.columns[item.key]] == gap:
                    name = f"{cells[item.key].key}, the {item.label.lower()} question"
                    message += f" The gap equals {name}, which is not part of the total."
        column = by_column[cells[fault.field].key if fault.field in cells else fault.field]
        column[0].append(rows[fault.row])
        column[1].append(message)
    for key, (faulty, messages) in by_column.items():
        findings.faults.add(faulty, key, messages.__getitem__)
