"""The questions whose wrong answer would change a score: absent items, 1-4 coding and HADS box positions."""

import numpy as np

from exchange.files.table import Column
from exchange.importing.cells.answers import Reading, meaning_of
from exchange.importing.columns.items import hints_at
from exchange.importing.findings import Findings, listed
from exchange.importing.layout import Sheet
from exchange.importing.mapping import Mapping
from exchange.importing.targets import questions_of, totals_of
from registry.instruments import Instrument, Item, describe
from registry.instruments.instrument import Floats

# So many forms without a single 0 are all but impossible when 0 is an answer.
FORMS_WITHOUT_ZERO = 30


def is_four_point(reading: Reading) -> bool:
    return [option.value for option in reading.item.options] == [0, 1, 2, 3] and reading.item.role == "answer"


def coding_shifts(readings: dict[str, list[Reading]], mapping: Mapping, findings: Findings) -> dict[str, int]:
    """By instrument, what to take off each bare number. While the question is open, 1 keeps its faults quiet."""
    scored = {key: [each for each in found if is_four_point(each)] for key, found in readings.items()}
    used = {key: set().union(*(each.codes_used() for each in found)) & {0, 1, 2, 3, 4} for key, found in scored.items()}
    any_has_four = any(4 in codes and 0 not in codes for codes in used.values())
    shifts = {}
    for key, codes in used.items():
        coding = mapping.get("coding", key)
        is_long = len(codes) > 1 and max(len(each.cells.rows) for each in scored[key]) >= FORMS_WITHOUT_ZERO
        # Survey tools, which write each question beside its column, number the choices from 1 unless told otherwise.
        is_survey = 1 in codes and all(each.cells.column.label for each in scored[key])
        if not coding and codes and 0 not in codes and (any_has_four or is_long or is_survey):
            coding = "1-4"
            _ask_coding(key, scored[key], 4 in codes, findings)
        shifts[key] = int(coding == "1-4")
    return shifts


def _ask_coding(key: str, readings: list[Reading], has_four: bool, findings: Findings) -> None:
    number = max(code for each in readings for code in each.codes_used() if code in (1, 2, 3, 4))
    first = next(each for each in readings if number in each.codes_used())
    position = int((first.coded & (first.values == number))[first.cells.column.codes].argmax())
    example = f"the {number:g} in column {first.cells.key} at {findings.rows.place(int(first.cells.rows[position]))}"
    findings.ask(
        ("coding", key),
        f"Columns {listed([each.cells.key for each in readings], 3)} have no 0{' and some 4s' * has_four}, which "
        "suggests 1-4 coding. How are they coded?",
        {
            "1-4": f"From 1 to 4: {example} scores {number - 1:g}",
            "0-3": f"From 0 to 3: {example} {'is a fault' if has_four else f'scores {number:g}'}",
        },
    )


def as_scores(
    instrument: Instrument, answers: Floats, rows: np.ndarray, is_plain: bool, mapping: Mapping, findings: Findings
) -> Floats:
    """Reverse the items that are printed from 3 down to 0, if the file holds the positions of the ticked boxes."""
    descending = np.array([item.printed_descending for item in instrument.items])
    if not descending.any() or mapping.get("hads") == "scores":
        return answers
    reversed_answers = np.where(descending & np.isfinite(answers), 3 - answers, answers)
    if mapping.get("hads") == "positions":
        return reversed_answers
    # A patient's answers within a subscale agree, so the wrong reading scatters them. The registry's own column
    # names are defined to hold scores, and are doubted only on evidence; other names need evidence to be believed.
    as_written, as_reversed = _scatter(instrument, answers), _scatter(instrument, reversed_answers)
    is_doubtful = as_written > 1.4 * as_reversed + 8 if is_plain else as_written > 0.8 * as_reversed
    if is_doubtful:
        at = int(np.isfinite(answers[:, descending]).sum(axis=1).argmax())
        place = findings.rows.place(int(rows[at]))
        findings.ask(
            ("hads",),
            f"Does the file hold {instrument.label} scores, or the positions of the ticked boxes from the top?",
            {
                "scores": f"Scores, where 3 is the worst: {place} has {_totals(instrument, answers[[at]])}",
                "positions": f"Box positions: {place} has {_totals(instrument, reversed_answers[[at]])}",
            },
        )
    return answers


def _scatter(instrument: Instrument, answers: Floats) -> float:
    scatter = 0.0
    for total in totals_of(instrument):
        items = np.ma.masked_invalid(instrument.select(answers[:20_000], instrument.scales[total.key].items))
        scatter += float(((items - items.mean(axis=1, keepdims=True)) ** 2).filled(0).sum())
    return scatter


def _totals(instrument: Instrument, answers: Floats) -> str:
    totals = totals_of(instrument)
    scores = (instrument.score_items(answers, instrument.scales[item.key])[0][0] for item in totals)
    return " and ".join(f"{item.label} {describe(score) or 'none'}" for item, score in zip(totals, scores, strict=True))


def keeps_despite_absent_items(
    instrument: Instrument, present: set[str], sheet: Sheet, mapping: Mapping, findings: Findings
) -> bool:
    """A column that was not recognised would otherwise have every score of the file prorated without it."""
    questions = questions_of(instrument)
    absent = [item for item in questions if item.key not in present]
    has_only_self_harm = all(item.flags_self_harm for item in questions if item.key in present)
    if instrument.kind != "mood" or not absent:
        return True
    spare = [each for each in sheet.plan if not each.target and not each.is_mapped and any(each.column.values)]
    hinted = [
        each.key
        for item in absent
        for each in (spare if item.flags_self_harm else ())
        if hints_at(item, each.column.label or each.key) and not each.reason and _could_be_answers(each.column, item)
    ]
    if not hinted and (has_only_self_harm or is_short_form(instrument, present)):
        return True
    names = listed([item.key for item in absent])
    if choice := mapping.get("absent_items", instrument.key):
        done = "read as unanswered" if choice == "blank" else f"absent, so the {instrument.label} is not imported"
        findings.note(f"{instrument.label} items {names}: {done}.")
        return choice == "blank"
    scales = [instrument.scales[item.key] for item in totals_of(instrument)]
    is_prorated = any(scale.min_answered <= len(present & set(scale.items)) < len(scale.items) for scale in scales)
    unused = [each.key for each in spare]
    alike = hinted or [each.key for each in spare if _could_be_answers(each.column, absent[0])]
    if not is_prorated and not hinted and not (alike and len(present) > 2):
        findings.note(f"The file has no column for {instrument.label} items {names}, so they are unanswered.")
        return True
    is_phq8 = len(absent) == 1 and absent[0].flags_self_harm
    reading = "totals are prorated from the other items" if is_prorated else "no total comes from the items"
    findings.ask(
        ("absent_items", instrument.key),
        f"The file has no column for {instrument.label} {'item' if len(absent) == 1 else 'items'} {names}."
        + (" It may be a PHQ-8, which is another instrument, scored from 0 to 24." if is_phq8 else "")
        + (f" Column {listed(hinted[:1])} may be the self-harm item." if hinted else "")
        + (f" Not used: {listed(alike or unused)}. If the item is there, map its column." if unused else ""),
        {
            "blank": f"Import it as the {instrument.label} with {names} unanswered: {reading}"
            + (", so a sum of 16 becomes 18" if is_phq8 else ""),
            "skip": f"Leave the {instrument.label} out of this import",
        },
    )
    return True


def _could_be_answers(column: Column, item: Item) -> bool:
    return len(column.values) <= 8 and any(meaning_of(text, item, column)[0] in (0, 1, 2, 3) for text in column.values)


def is_short_form(instrument: Instrument, present: set[str]) -> bool:
    absent = {item.key for item in questions_of(instrument)} - present
    return bool(absent) and absent == set(instrument.short_form_omits)
