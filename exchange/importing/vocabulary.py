"""Looks words up in `vocabulary.toml`."""

import re
import tomllib
from pathlib import Path

from exchange.files.numbers import is_no_value
from exchange.importing.words import squashed
from registry.details import YES_NO, DetailKind

VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def says(text: str, meaning: str) -> bool:
    """Whether a cell is a way to say unable, not_done, yes, no, right or left."""
    return bool(re.fullmatch(VOCABULARY["answers"][meaning], squashed(text))) and not text.startswith("-")


def is_blank(text: str) -> bool:
    return is_no_value(text) or (says(text, "blank") and squashed(text) != "") or set(text) <= set("-–—")


def detail_value(kind: DetailKind, text: str) -> str | None:
    """The declared value that this text names, if any."""
    if kind.values == YES_NO:
        return next((value for value in YES_NO if says(text, value)), None)
    plain = squashed(text)
    for value, label in kind.values.items():
        if plain in (squashed(value), squashed(label)):
            return value
    patterns = VOCABULARY["values"].get(kind.key, {})
    return next((value for value, pattern in patterns.items() if re.fullmatch(pattern, plain)), None)
