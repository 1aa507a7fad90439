"""Recognises one header, apart from the columns beside it."""

import re
from functools import cache

from exchange.importing.columns.items import DERIVED, NAME, Match, match_item, match_item_name, split_instrument
from exchange.importing.targets import TARGETS
from exchange.importing.vocabulary import VOCABULARY
from exchange.importing.words import Words, squashed, words

_PARTS = {
    "date": re.compile(r"(?:start)?date(?:of)?(.+)|(.+?)(?:start|started|onset)?(?:date|dt|on|start|from|since|onset)"),
    "end": re.compile(r"(?:end|stop)date(?:of)?(.+)|(.+?)(?:ends?|ended|stop|stopped|until)(?:date|dt|on)?"),
}
_RANGE = re.compile(
    r"[(\[](?:(?:range |score )?[0-9]+ ?(?:[-–]|to) ?[0-9.]+|(?:/|out of |max\.? ?)[0-9]+)[)\]]\W*$", re.I
)
_REQUEST = re.compile(r"^(?:whatis|(?:please)?(?:enter|type))?(?:your|the)")


def bare(name: str) -> str:
    """Without a closing range such as (0-27), and with a per cent sign as the word that it is."""
    return _RANGE.sub("", name[-1000:]).replace("%", " percent ")


def match_header(name: str, label: str = "") -> Match | None:
    # An aside such as (dd/mm/yyyy) or (optional) says how to fill a column in, not what it is.
    texts = [words(re.sub(r"\([^()]*\)\W*$", "", text[-300:])) for text in (name, label) if text]
    item = match_item(bare(name), bare(label))
    if item and item.rank <= NAME:
        return item
    return next(filter(None, map(_match_field, texts)), item)


def match_name(header: Words) -> Match | None:
    """Only the rules that leave no word unexplained."""
    return match_item_name(header) or _match_field(header)


def matches_column(target: str, name: str) -> bool:
    return any(re.fullmatch(pattern, squashed(name)) for pattern in VOCABULARY["columns"][target])


def _match_field(header: Words) -> Match | None:
    plain = _REQUEST.sub("", squashed(header)) if {"your", "the"} & set(header[:3]) else squashed(header)
    if target := _target_names().get(plain):
        return Match(target, NAME)
    for target, patterns in VOCABULARY["columns"].items():
        for rank, pattern in enumerate(patterns, start=NAME):
            if re.fullmatch(pattern, plain):
                return Match(target, rank)
    return _match_own_date(header) or _match_detail(plain)


def _match_own_date(header: Words) -> Match | None:
    """phq9_date, or date_of_edss."""
    is_date_first = header[:1] == ("date",)
    found = split_instrument(tuple(word for word in header[is_date_first:] if word != "of"))
    if found and (not found[1] if is_date_first else matches_column("date", squashed(found[1]))):
        return Match(f"{found[0].key}_date", DERIVED if "timestamp" in header else NAME)
    return None


def _match_detail(plain: str) -> Match | None:
    if slot := _detail_slot(plain):
        return Match(slot, NAME)
    for part, pattern in _PARTS.items():
        found = pattern.fullmatch(plain)
        if found and (target := f"{_detail_slot(found[1] or found[2])}_{part}") in TARGETS:
            return Match(target, NAME)
    return None


def _detail_slot(plain: str) -> str | None:
    further = (slot for slot, pattern in VOCABULARY["details"].items() if re.fullmatch(pattern, plain))
    return _detail_names().get(plain) or next(further, None)


@cache
def _target_names() -> dict[str, str]:
    """Answers are left to the rules for items, for which an aside matters: SDMT (z-score) is not the SDMT."""
    return {squashed(key): key for key, target in TARGETS.items() if not target.item or target.part == "missing"}


@cache
def _detail_names() -> dict[str, str]:
    names: dict[str, str] = {}
    for key, target in TARGETS.items():
        if target.kind and target.part == "value":
            kind, value = target.kind, target.value
            own = (value, kind.values[value]) if value else (kind.label, *kind.aliases)
            # On their own, these words say too little.
            names |= {squashed(name): key for name in (key, *own) if name not in ("active", "therapy")}
    return names
