"""A column of answers: numbers, answer texts, value labels and codes for missing."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from exchange.files.numbers import parse_number
from exchange.files.table import Column
from exchange.importing.findings import Findings, listed, quoted
from exchange.importing.layout import Cells
from exchange.importing.mapping import Mapping
from exchange.importing.vocabulary import VOCABULARY, is_blank, says
from exchange.importing.words import squashed
from registry.instruments import NOT_DONE, UNABLE, Item
from registry.instruments.instrument import Floats
from registry.instruments.validation import refusal

ALWAYS_MISSING = (-99, -999, 999)
# Outside an item's range these are probably codes for missing, but may be slips of the finger.
OFTEN_MISSING = (7, 8, 9, 77, 88, 97, 98, 99, 555, 666, 777, 888, 998, 9999, -7, -8, -9, -66, -77, -88, -98, -9999)
UNABLE_STAND_IN = 777


@dataclass
class Reading:
    """What each distinct text of a column means. Only `coded` ones are bare numbers, which a coding may shift."""

    cells: Cells
    item: Item
    values: Floats
    coded: np.ndarray
    unreadable: np.ndarray

    def codes_used(self) -> set[float]:
        return set(self.values[self.coded].tolist())


def read_answers(cells: Cells, item: Item, mapping: Mapping) -> Reading:
    words_for_missing = [code for code, choice in mapping.under("missing_codes").items() if choice == "blank"]
    declared = {code: "" for code in words_for_missing if parse_number(code) is None}
    declared |= mapping.under("values", _wording_key(cells, item)) | mapping.under("values", cells.key)
    meanings = [
        meaning_of(declared[text], item, None) if text in declared else meaning_of(text, item, cells.column)
        for text in cells.column.values
    ]
    values = np.array([np.nan if value is None else value for value, _ in meanings], float)
    is_own = np.array([text not in declared for text in cells.column.values], bool)
    coded = np.array([is_coded for _, is_coded in meanings], bool) & is_own
    unreadable = np.array([value is None for value, _ in meanings], bool)
    # Where labels show that the codes are not the scores, a code whose label is not understood is no score either.
    labelled = ((parse_number(code), _worded(label, item)) for code, label in cells.column.value_labels.items())
    if any(code is not None and value is not None and np.isfinite(value) and code != value for code, value in labelled):
        is_doubtful = coded & (values >= 0) & (values <= item.maximum + 1)
        unreadable, coded, values = (
            unreadable | is_doubtful,
            coded & ~is_doubtful,
            np.where(is_doubtful, np.nan, values),
        )
    return Reading(cells, item, values, coded, unreadable)


def _wording_key(cells: Cells, item: Item) -> str:
    """Items that share their answers' wording share what the mapping says of it, as "phq9 items"."""
    instrument = cells.assignment.instrument
    is_shared = instrument and item.options and item.options[0].label and item.options == instrument.items[0].options
    return f"{instrument.key} items" if instrument and is_shared and not cells.column.value_labels else cells.key


def _ask_about_wording(reading: Reading, findings: Findings) -> bool:
    """A column of answers in words that are not known, as in another language, is a question and not all faults."""
    cells, item, unknown = reading.cells, reading.item, np.flatnonzero(reading.unreadable).tolist()
    is_worded = bool(cells.column.value_labels) or not reading.coded.any()
    if not (is_worded and 0 < len(unknown) <= len(item.options) + 2 and item.options):
        return False
    options = {f"{option.value:g}": f"{option.value:g} {option.label}".strip() for option in item.options}
    for at in unknown:
        text = cells.column.values[at]
        place = findings.rows.place(int(cells.rows[(cells.column.codes == at).argmax()]))
        written = quoted(cells.column.value_labels.get(text, text))
        question = f"Which answer is {written}, in column {listed([cells.key])} at {place}?"
        findings.ask(("values", _wording_key(cells, item), text), question, options | {"": "No answer"})
    return True


def meaning_of(text: str, item: Item, column: Column | None) -> tuple[float | None, bool]:
    """The value, or None if the text cannot be read, and whether it was a bare number."""
    label = column.value_labels.get(text, "") if column else ""
    if column and text in column.declared_missing:
        return status if item.can_be_unable and (status := status_in(label)) is not None else np.nan, False
    if label and (value := _worded(label, item)) is not None:
        return value, False
    number = parse_number(re.sub(r"\s*(s|secs?|seconds)$", "", text) if item.unit == "seconds" else text)
    # The registry has no words for a licensed instrument's answers, so in "2 - Sometimes" only the number tells.
    if item.options and not item.options[0].label and (numbered := re.match(r"([0-9])\s*[-=:.)]\s*[^\W\d]", text)):
        number = float(numbered[1])
    return (number, True) if number is not None else (_worded(text, item), False)


def status_in(text: str) -> float | None:
    return UNABLE if says(text, "unable") else NOT_DONE if says(text, "not_done") else None


def _worded(text: str, item: Item) -> float | None:
    if is_blank(text):
        return np.nan
    if (status := status_in(text)) is not None:
        # A questionnaire that was not done simply has no answers.
        return np.nan if status == NOT_DONE and not item.can_be_not_done and len(text) > 2 else status
    # The words outrank a number beside them, as in "1 - Not at all".
    candidates = {squashed(text), squashed(re.sub(r"^\W*[0-9]+|[0-9]+\W*$", "", text)), squashed(text.split("(")[0])}
    for pattern, value in _option_patterns(item):
        if any(map(pattern.fullmatch, candidates)):
            return value
    return None


@cache
def _option_patterns(item: Item) -> list[tuple[re.Pattern[str], float]]:
    patterns = []
    for option in item.options:
        names = [squashed(option.label), squashed(option.loinc), VOCABULARY["options"].get(option.label)]
        if any(names):
            patterns.append((re.compile("|".join(filter(None, names))), option.value))
    return patterns


def settle(reading: Reading, shift: int, mapping: Mapping, findings: Findings, blanked: Counter[str]) -> Floats:
    """The value of each cell. What is faulty or in question is reported, and comes back blank."""
    cells, item, column = reading.cells, reading.item, reading.cells.column
    values = reading.values - shift * reading.coded
    refused = ~item.accepts(values)
    if not _ask_about_wording(reading, findings):
        refused |= reading.unreadable
    counts = np.bincount(column.codes, minlength=len(values))
    declared = {parse_number(code): choice for code, choice in mapping.under("missing_codes").items()}
    for at in np.flatnonzero(refused).tolist():
        text, number = column.values[at], reading.values[at]
        choice = declared.get(number) or ("blank" if number in ALWAYS_MISSING else None)
        if number == UNABLE_STAND_IN and item.can_be_unable and not choice:
            _ask_value(reading, at, findings, {"unable": "Unable, as the MSFC codes it", "": "No value"})
        elif not choice and number in OFTEN_MISSING:
            place = findings.rows.place(int(cells.rows[(column.codes == at).argmax()]))
            findings.ask(
                ("missing_codes", f"{number:g}"),
                f"Column {cells.key} has {text} at {place}, but it must be {item.allowed}. "
                f"Is {text} a code for missing?",
                {"blank": f"Yes: wherever {text} is out of range, there is no answer", "refuse": "No: it is a fault"},
            )
        elif choice != "blank":
            continue
        refused[at], values[at] = False, np.nan
    for at in np.flatnonzero(reading.coded & (values >= 77) & ~refused).tolist():
        if declared.get(values[at]) == "blank":
            _ask_value(reading, at, findings, {column.values[at]: "A real result", "": "The code for missing"})
    for at in np.flatnonzero(np.isnan(values) & ~refused).tolist():
        blanked[column.values[at]] += int(counts[at])
    faulty = np.flatnonzero(refused[column.codes])
    note = " The file is declared to be coded 1-4." if shift else ""

    def cause(at: int) -> str:
        text = column[faulty[at]]
        return refusal(item, text if parse_number(text) is not None else quoted(text)) + note

    findings.faults.add(cells.rows[faulty], cells.key, cause)
    values[refused] = np.nan
    return values[column.codes]


def _ask_value(reading: Reading, at: int, findings: Findings, options: dict[str, str]) -> None:
    key, text = reading.cells.key, reading.cells.column.values[at]
    findings.ask(("values", key, text), f"What does {quoted(text)} mean in column {key}?", options)
