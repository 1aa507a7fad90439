"""Turns the TOML declarations into instruments."""

import tomllib
from pathlib import Path
from typing import Any

from registry.instruments.instrument import Band, Instrument, Item, Option, Scale

DECLARATIONS = Path(__file__).parent / "declarations"


def load_instruments() -> dict[str, Instrument]:
    instruments = [read_instrument(path) for path in DECLARATIONS.glob("*.toml")]
    return {each.key: each for each in sorted(instruments, key=lambda each: each.position)}


def read_instrument(path: Path) -> Instrument:
    declared = tomllib.loads(path.read_text(encoding="utf-8"))
    every_item = declared.pop("every_item", {})
    omitted = declared.get("short_form_omits", [])
    items = {}
    for item in declared.pop("items"):
        defaults = {} if item.get("role") == "context" else every_item
        items[item["key"]] = _item({"can_be_not_done": item["key"] in omitted} | defaults | item)
    scales = {}
    for scale in declared.pop("scales"):
        total_aliases = scale.pop("total_aliases", None)
        scales[scale["key"]] = built = _scale(scale, items)
        if total_aliases is not None:
            total = {"key": built.key, "label": built.label, "role": "total", "maximum": built.maximum}
            # A mean is written as its trials are.
            like_trials = every_item if built.method == "mean" else {}
            items[built.key] = _item(like_trials | total | {"loinc": built.loinc, "aliases": total_aliases})
    return Instrument(key=path.stem, items=tuple(items.values()), scales=scales, **_frozen(declared))


def _item(declared: dict[str, Any]) -> Item:
    options = [Option(**each) if isinstance(each, dict) else Option(each) for each in declared.get("options", [])]
    if options:
        declared |= {"options": options, "minimum": options[0].value, "maximum": options[-1].value}
    return Item(**_frozen(declared))


def _scale(declared: dict[str, Any], items: dict[str, Item]) -> Scale:
    groups = declared.get("groups") or [declared["items"]]
    keys = [key for group in groups for key in group]
    combine: Any = max if declared.get("method") == "mean" else sum
    derived = {
        "items": keys,
        "groups": [tuple(group) for group in groups],
        "minimum": 0,
        "maximum": combine(items[key].maximum for key in keys),
        "bands": [Band(**band) for band in declared.get("bands", [])],
    }
    return Scale(**_frozen({"min_answered": len(keys)} | declared | derived))


def _frozen(declared: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in declared.items()}
