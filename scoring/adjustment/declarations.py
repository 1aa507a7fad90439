"""Finds the adjustments: the one that ships, and the operator's files in the home's `config/adjustments`."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from django.conf import settings

from scoring.adjustment.declaration import Declaration, DeclarationError, parse_declaration

KIND = "adjustment"
DEFAULT = "phq9-ms"
MAX_KEY_LENGTH = 100

_parse = lru_cache(maxsize=64)(parse_declaration)


@cache
def _shipped() -> str:
    return (Path(__file__).parent / "declared" / f"{DEFAULT}.toml").read_text(encoding="utf-8")


def operator_files() -> dict[str, Path]:
    paths = sorted((settings.HOME / "config" / "adjustments").glob("*.toml"))
    return {path.stem[:MAX_KEY_LENGTH]: path for path in paths}


def declaration_text(key: str = DEFAULT) -> str:
    if key == DEFAULT:
        return _shipped()
    try:
        return operator_files()[key].read_text(encoding="utf-8-sig", errors="replace")
    except (KeyError, OSError):
        raise DeclarationError(f"The declaration {key}.toml is missing or cannot be read.") from None


def get_declaration(key: str = DEFAULT, text: str | None = None) -> Declaration:
    """As it stands now or, given the `text` that a version kept, as it stood then."""
    return _parse(key, declaration_text(key) if text is None else text)


def declarations() -> dict[str, Declaration]:
    """Those that can be used. An operator's faulty file must not take charts or exports down."""
    found = {}
    for key in (DEFAULT, *operator_files()):
        with suppress(DeclarationError):
            found[key] = get_declaration(key)
    return found


def titles() -> dict[str, str]:
    """A faulty file is listed under its name, so that its refit can say what is wrong with it."""
    return {key: key for key in (DEFAULT, *operator_files())} | {key: d.title for key, d in declarations().items()}


def problems() -> list[str]:
    found = []
    for key in operator_files():
        try:
            get_declaration(key)
        except DeclarationError as fault:
            found.append(str(fault))
        if key == DEFAULT:
            found.append(f"The declaration {key}.toml is ignored: that name is taken, so give it another.")
    return found
