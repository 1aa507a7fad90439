"""What the user has said about a file: which column is what, and the answers to the importer's questions."""

import json
from dataclasses import dataclass, field
from datetime import date
from difflib import get_close_matches
from typing import Any

from exchange.importing import dates
from exchange.importing.targets import IGNORE, TARGETS
from registry.instruments import INSTRUMENTS

Path = tuple[str, ...]

MAX_MAPPING_BYTES = 1_000_000

# Each setting: how many names may follow it, and its choices if they are fixed.
SETTINGS: dict[str, tuple[int, tuple[str, ...]]] = {
    "site": (0, ()),
    "date": (0, ()),
    "columns": (1, ()),
    "column_for": (1, ()),
    "numbered": (1, (*(key for key, each in INSTRUMENTS.items() if each.kind == "mood"), IGNORE)),
    "sheets": (1, (IGNORE, "read")),
    "values": (2, ()),
    "visit_dates": (1, ()),
    "date_order": (1, (dates.DAY_FIRST, dates.MONTH_FIRST, dates.YEAR_FIRST, dates.EXCEL_DAYS, dates.STATA_DAYS)),
    "partial_dates": (1, ("middle", "blank")),
    "coding": (1, ("0-3", "1-4")),
    "hads": (0, ("scores", "positions")),
    "dominant_hand": (0, ("right", "left")),
    "missing_codes": (1, ("blank", "refuse")),
    "absent_items": (1, ("blank", "skip")),
    "other_sites": (0, ("skip", "refuse")),
    "same_day": (0, ("keep", "refuse")),
    "zero_totals": (1, ("blank", "keep")),
}
# One word may stand for every column or instrument in these.
_BLANKET = {"date_order", "partial_dates", "coding", "absent_items", "zero_totals"}
# These describe one file's contents, where the rest describe a layout.
_NOT_SAVED = {"site", "date", "visit_dates", "dominant_hand"}


class MappingError(ValueError):
    """The mapping cannot be used. The message names the entry and the cause."""


@dataclass
class Mapping:
    entries: dict[Path, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str | bytes) -> "Mapping":
        if len(text) > MAX_MAPPING_BYTES:
            raise MappingError("The mapping is larger than the limit of 1 MB.")
        try:
            return cls.from_json(json.loads(text))
        except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
            raise MappingError(
                f'The mapping is not valid JSON ({error}). It looks like {{"columns": {{"anxious": "gad1"}}}}.'
            ) from error

    @classmethod
    def from_json(cls, document: Any) -> "Mapping":
        if not isinstance(document, dict):
            raise MappingError('A mapping is a JSON object, such as {"columns": {"anxious": "gad1"}}.')
        mapping = cls()
        for name, value in document.items():
            if name == "missing_codes" and isinstance(value, list):
                value = {str(code): "blank" for code in value}
            mapping._read((name,), value)
        return mapping

    def _read(self, path: Path, value: Any) -> None:
        if isinstance(value, dict) and len(path) < 3:
            for name, inner in value.items():
                self._read((*path, name), inner)
        else:
            self.set(path, "" if value is None else str(value))

    def to_json(self, for_reuse: bool = False) -> dict[str, Any]:
        document: dict[str, Any] = {}
        for path, value in sorted(self.entries.items(), key=lambda entry: len(entry[0])):
            if for_reuse and path[0] in _NOT_SAVED:
                continue
            holder = document
            for name in path[:-1]:
                if isinstance(holder.get(name), str):
                    holder[name] = {"*": holder[name]}
                holder = holder.setdefault(name, {})
            holder[path[-1]] = value
        return document

    def get(self, *path: str) -> str | None:
        blanket = self.entries.get(path[:1]) if path[0] in _BLANKET else None
        return self.entries.get(path, blanket)

    def under(self, *prefix: str) -> dict[str, str]:
        return {path[-1]: value for path, value in self.entries.items() if path[:-1] == prefix}

    def set(self, path: Path, value: str) -> None:
        if path[0] in _BLANKET and path[1:] == ("*",):
            path = path[:1]
        _check(path, value)
        self.entries[path] = (value or IGNORE) if path[0] == "columns" else value

    def set_from_text(self, text: str) -> None:
        """Take `name.name=value`, as the command line has it."""
        names, equals, value = text.rpartition("=")
        if not equals:
            raise MappingError(f"“{text}” needs the form name=value, such as coding=1-4.")
        depth, _ = SETTINGS.get(names.partition(".")[0], (0, ()))
        self.set(tuple(names.split(".", depth or 1)), value)


def _check(path: Path, value: str) -> None:
    name, where = path[0], ".".join(path)
    if name not in SETTINGS:
        raise MappingError(
            f"The mapping has no setting “{name}”. Its settings are {', '.join(SETTINGS)}; "
            'a column is mapped as {"columns": {"anxious": "gad1"}}.'
        )
    depth, choices = SETTINGS[name]
    if len(path) - 1 != depth and not (len(path) == 1 and name in _BLANKET):
        raise MappingError(f"In the mapping, {where} needs the form {name}{'.NAME' * depth}=VALUE.")
    if "\0" in where + value:
        raise MappingError("The mapping holds a null character.")
    if choices and value not in choices:
        raise MappingError(f"In the mapping, {where} must be {' or '.join(choices)}, not “{value}”.")
    if name == "columns" and (target := value.partition("@")[0]) not in (*TARGETS, IGNORE, ""):
        near = get_close_matches(target.lower(), TARGETS)
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        raise MappingError(f"Column {path[1]} is mapped to “{target}”, which the registry does not have.{hint}")
    if name in ("date", "visit_dates"):
        try:
            date.fromisoformat(value)
        except ValueError:
            raise MappingError(f"{where} must be a date such as 2024-01-31, not “{value}”.") from None
