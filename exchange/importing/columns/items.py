"""Recognises an instrument's item from a header: by name, number, LOINC code or wording."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from exchange.importing.targets import is_total, questions_of, totals_of
from exchange.importing.vocabulary import VOCABULARY, says
from exchange.importing.words import Words, squashed, words
from registry.instruments import INSTRUMENTS, Instrument, Item

# How sure a rule is. The last two count only when most of the instrument is found beside the column.
WORDING, NAME, DERIVED, PREFIXED, LOOSE = range(5)

_LOINC = re.compile(r"(?<![0-9])[0-9]{4,5}-[0-9](?![0-9])")
_TOTAL_WORDS = {"total", "tot", "score", "totalscore", "sum", "sumscore", "raw", "gesamt", "summe", "subscale"}
_TOTAL_WORDS |= {
    "totale",
    "totaal",
    "summenscore",
    "summenwert",
    "gesamtscore",
    "gesamtwert",
    "puntuacion",
    "punteggio",
}
_SUBJECT_WORDS = {"depression", "anxiety"}
NUMBER_WORDS = {"q", "item", "i", "it", "question", "qn", "no", "nr", "sq"}
NUMBER_WORDS |= {"frage", "pregunta", "pergunta", "vraag", "domanda"}
_PADDING = {"score", "total", "value", "raw", "answer", "response", "result", "rating", "correct", "test"}
_PADDING |= {"trial", "s", "sec", "secs", "seconds", "in", "step"}
# Only of a timed test: sdmt_t is a T-score.
_TIMED_PADDING = {"t", "time"}
_SMALL_WORDS = frozenset(
    words("a about an and are as at be been by for have i if in is it of on or so that the to you")
)
BY_SIDE = {"right": "dominant", "left": "other"}
SHORT_FORMS = {"phq9": ("2", "8"), "gad7": ("2",)}


@dataclass(frozen=True)
class Match:
    target: str
    rank: int


def match_item(name: str, label: str = "") -> Match | None:
    found = (match for text in (name, label) if text for match in _matches(text))
    return min(found, key=lambda match: match.rank, default=None)


def split_instrument(header: Words) -> tuple[Instrument, Words] | None:
    """The instrument that a header opens with, by its longest name, and the words that follow."""
    for length in range(min(len(header), 8), 0, -1):
        if instrument := _instrument_names().get(squashed(header[:length])):
            return instrument, header[length:]
    return None


def side_in(header: Words) -> str:
    return next((side for side in BY_SIDE if any(says(word, side) for word in header)), "")


def instrument_named_in(text: str) -> Instrument | None:
    """The instrument that a title names, unless it names several."""
    header = words(text[-300:])
    named = {key for key, each in INSTRUMENTS.items() if each.loinc in _LOINC.findall(text)}
    named |= {found[0].key for at in range(len(header)) if (found := split_instrument(header[at:]))}
    return INSTRUMENTS[named.pop()] if len(named) == 1 else None


def match_item_name(header: Words) -> Match | None:
    if target := _item_names().get(squashed(header)):
        return Match(target, NAME)
    # PHQ-9 is the instrument and phq9 its last item, so each length of the opening name is tried.
    for length in range(min(len(header), 8), 0, -1):
        instrument = _instrument_names().get(squashed(header[:length]))
        if instrument and (match := _after_instrument(instrument, header[length:], header[length - 1].isdigit())):
            return match
    if len(header) > 1 and header[0] in _TOTAL_WORDS | _SUBJECT_WORDS and split_instrument(header[1:]):
        match = match_item_name((*header[1:], header[0]))
        return match if match and is_total(match.target) else None
    return None


def _matches(text: str) -> Iterator[Match]:
    header = words(text[-1000:])
    codes = _LOINC.findall(text)
    plain = squashed(header)
    for item in _items():
        if item.loinc in codes or (item.wording and squashed(item.wording) in plain):
            yield Match(item.key, WORDING)
    yield from (Match(key, LOOSE) for key, phrases in VOCABULARY["translations"].items() if re.search(phrases, plain))
    if match := match_item_name(header):
        yield match
    if len(header) > 2 and header[0] in NUMBER_WORDS and (match := match_item_name(header[2:] + header[:2])):
        yield Match(match.target, PREFIXED)
    for skipped in (1, 2, 3):
        opening = split_instrument(header[skipped:])
        if opening and opening[0].kind == "mood" and (match := match_item_name(header[skipped:])):
            yield Match(match.target, PREFIXED)
    # A grid's header is its instruction and then the item, in brackets or after a dash.
    own_part = re.split(r"\[|[?:] +-? *(?=\w)| - (?=[A-Z])", text[-1000:].rstrip("]? "))[-1]
    for part in (own_part, text[-1000:]):
        if resembling := _resembling(_stems(words(part))):
            yield Match(resembling.key, LOOSE)


def _after_instrument(instrument: Instrument, rest: Words, is_versioned: bool) -> Match | None:
    if instrument.kind == "ms":
        padding = _PADDING | _TIMED_PADDING if instrument.items[0].unit == "seconds" else _PADDING
        # Read as a right-handed patient's. `cells.hands` turns the others round.
        core = tuple(BY_SIDE.get(side_in((word,)), word) for word in rest if word not in padding)
        return _measure(instrument, tuple(word for word in core if word not in ("hand", "mean", "average")) or core)
    totals = totals_of(instrument)
    subject = [word for word in rest if word not in _TOTAL_WORDS]
    if len(totals) == 1 and is_versioned:
        subject = [word for word in subject if word not in _SUBJECT_WORDS]
    for total in totals:
        if not subject if len(totals) == 1 else len(subject) == 1 and total.key.split("_")[-1].startswith(subject[0]):
            return Match(total.key, NAME if rest else DERIVED)
    core = tuple(word for at, word in enumerate(rest) if not (word in NUMBER_WORDS and at < len(rest) - 1))
    core = tuple(word for word in core if word not in ("score", "value", "raw", "answer", "response"))
    if item := _numbered(instrument, core, is_versioned):
        return Match(item.key, NAME)
    stems = _stems(core)
    described = [item for item in instrument.items if stems and stems <= _keywords(item)]
    described = described or [
        item for item in instrument.items if item.wording and stems and stems <= _vocabulary(item)
    ]
    return Match(described[0].key, DERIVED) if len(described) == 1 else None


def _numbered(instrument: Instrument, rest: Words, is_versioned: bool) -> Item | None:
    """phq9_3, phq93, phq9_c, phq9_1c, phq8_3, phq3_sleep and hads3_a."""
    items = [item for item in instrument.items if item.role == "answer"]
    if len(rest) == 2 and rest[1].isdigit() and rest[0] in SHORT_FORMS.get(instrument.key, ()) and not is_versioned:
        rest = rest[1:]
    letter = re.fullmatch(r"1?([a-j])", squashed(rest))
    if letter and items[0].wording:
        rest = (str(ord(letter[1]) - ord("a") + 1),)
    if not rest or not rest[0].isdecimal() or len(rest[0]) > 3:
        return None
    number, after = int(rest[0]), rest[1:]
    version = str(len(questions_of(instrument)))
    if number > len(items) and not is_versioned and rest[0].startswith(version):
        number = int(rest[0].removeprefix(version) or 0)
    if not 1 <= number <= len(items):
        return None
    item = items[number - 1]
    # What follows the number must describe the item: phq3_sleep is an answer, and phq3_comment is not.
    own = _vocabulary(item)
    if not item.wording:
        subscale = next(scale.key for scale in instrument.scales.values() if item.key in scale.items).split("_")[-1]
        return item if all(subscale.startswith(word) for word in after) else None
    stems = _stems(after)
    describes = not after or 2 * len(stems & own) >= max(len(stems), 1)
    return item if describes and not (len(after) == 1 and after[0].isdigit()) else None


def _measure(instrument: Instrument, rest: Words) -> Match | None:
    plain = squashed(rest)
    for item in instrument.items:
        if plain in _own_names(instrument, item.key, *item.aliases, item.label):
            return Match(item.key, NAME)
    # A time without trials is kept as the one trial that is known.
    for scale in instrument.scales.values():
        if scale.method == "mean" and len(scale.groups) == 1:
            first = instrument.item(scale.items[0])
            if f"{plain}1" in _own_names(instrument, first.key, *first.aliases):
                return Match(first.key, DERIVED)
    return None


def _own_names(instrument: Instrument, *names: str) -> set[str]:
    """Names without the instrument's own name in front."""
    openings = ((words(name), split_instrument(words(name))) for name in names)
    return {squashed(found[1] if found and found[0] is instrument else whole) for whole, found in openings}


def _resembling(stems: frozenset[str]) -> Item | None:
    """The one item whose wording has most of these words, or most of whose wording they have."""
    scored = []
    for item in _items():
        own = _stems(words(item.wording))
        shared = len(stems & own)
        if shared >= 2 and (share := max(shared / len(stems), shared / len(own))) >= 0.6:
            scored.append(((share, shared, -len(own)), item))
    scored.sort(key=lambda entry: entry[0], reverse=True)
    return scored[0][1] if scored and (len(scored) == 1 or scored[0][0] > scored[1][0]) else None


def _stems(header: Words) -> frozenset[str]:
    return frozenset(word[:4] for word in header if word not in _SMALL_WORDS and not word.isdigit())


def _vocabulary(item: Item) -> frozenset[str]:
    return _stems(words(f"{item.label} {item.wording}")) - {"item"} | _keywords(item)


def _keywords(item: Item) -> frozenset[str]:
    return _stems(words(VOCABULARY["keywords"].get(item.key, "")))


def hints_at(item: Item, text: str) -> bool:
    """Whether a header that is not sure enough to be mapped may still be the item, as Q9 or suicide_risk may."""
    header = words(text[-300:])
    is_numbered = len(header) == 2 and header[0] in NUMBER_WORDS and item.key.endswith(header[1])
    return is_numbered or bool(_stems(words(squashed(header).removeprefix("self")) + header) & _keywords(item))


@cache
def _items() -> list[Item]:
    return [item for instrument in INSTRUMENTS.values() for item in instrument.items if item.wording or item.loinc]


@cache
def _item_names() -> dict[str, str]:
    items = [item for instrument in INSTRUMENTS.values() for item in instrument.items]
    return {squashed(name): item.key for item in items for name in (item.key, *item.aliases)}


@cache
def _instrument_names() -> dict[str, Instrument]:
    return {
        squashed(name): instrument
        for instrument in INSTRUMENTS.values()
        for name in (instrument.key, instrument.label, instrument.title, *instrument.aliases)
    }
