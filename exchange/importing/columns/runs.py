"""Numbered columns under a name that is not an instrument's, such as dep1 to dep9."""

import re
from collections import defaultdict
from dataclasses import dataclass

from exchange.files.table import Column
from exchange.importing.columns.headers import match_header
from exchange.importing.columns.items import split_instrument
from exchange.importing.columns.visits import visit_name
from exchange.importing.targets import questions_of
from exchange.importing.vocabulary import is_blank
from exchange.importing.words import Words, squashed, words
from registry.instruments import INSTRUMENTS, Instrument

_SHORTEST_ABBREVIATION = 3
_MISSING_CODE = re.compile(r"(-[0-9]+|[7-9]|[0-9]{2,})(\.0)?")


@dataclass(frozen=True)
class Run:
    """`stem` is the word before each number. `renamed` gives each column the name that it would have as an item."""

    stem: str
    instrument: Instrument
    renamed: dict[str, str]

    @property
    def is_abbreviation(self) -> bool:
        return len(self.stem) >= _SHORTEST_ABBREVIATION and self.instrument.key.startswith(self.stem)


def find_runs(columns: dict[str, Column]) -> list[Run]:
    """Those that are as long as a questionnaire, and hold what its answers could be."""
    numbered: dict[Words, dict[str, Words]] = defaultdict(dict)
    for key, column in columns.items():
        header = words(column.name[-300:])
        for at in range(1, len(header)):
            if header[at].isdecimal() and not header[at - 1].isdecimal():
                numbered[header[:at]][key] = header[at:]
    runs = []
    for opening, endings in numbered.items():
        numbers, stem = {ending[0] for ending in endings.values()}, opening[-1]
        visit = opening[:-1] if visit_name(opening[:-1]) or "arm" in opening else ()
        instrument = next((each for each in INSTRUMENTS.values() if _fits(each, numbers)), None)
        members = [columns[key] for key in endings]
        if not instrument or visit_name((stem, "1")) or split_instrument((stem,)):
            continue
        if any(match_header(each.name, each.label) for each in members):
            continue
        renamed = {key: " ".join((*visit, instrument.key, "item", *ending)) for key, ending in endings.items()}
        run = Run(stem, instrument, renamed)
        if run.is_abbreviation or _hold_answers(members):
            runs.append(run)
    return runs


def _fits(instrument: Instrument, numbers: set[str]) -> bool:
    """With or without a closing question that is not scored."""
    lengths = (len(questions_of(instrument)), sum(item.role == "answer" for item in instrument.items))
    return instrument.kind == "mood" and any(numbers == set(map(str, range(1, length + 1))) for length in lengths)


def _hold_answers(columns: list[Column]) -> bool:
    """Four-point answers: not ticks, and not the five or seven points of other scales."""
    texts = {text for column in columns for text in column.values if not is_blank(text)}
    options = {squashed(option.label) for each in INSTRUMENTS.values() for option in each.items[0].options}
    numbers = {text.removesuffix(".0") for text in texts if not _MISSING_CODE.fullmatch(text)}
    is_numbered = bool(numbers & {"2", "3"}) and (numbers <= set("0123") or numbers <= set("1234"))
    return is_numbered or any(len(text) > 3 and squashed(text) in options for text in texts)
