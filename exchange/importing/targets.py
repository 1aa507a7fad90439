"""Everything that a column can be mapped to, derived from the declarations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from registry.details import DETAIL_KINDS, DetailKind
from registry.instruments import INSTRUMENTS, Instrument, Item

IGNORE = "ignore"
IDENTITY = {"given_name": "Given name", "family_name": "Family name", "birth_date": "Birth date", "email": "E-mail"}

_VISIT = {
    "site": "Site",
    "patient_id": "Patient’s identifier",
    "date": "Visit date",
    "visit": "Visit name, in place of a date",
    "scheduled": "Visit was scheduled",
    "dominant_hand": "Dominant hand, for right and left peg times",
}
_LONG = {
    "instrument": "Name of the instrument",
    "item": "Name of the item",
    "kind": "Kind of detail or treatment",
    "value": "Answer or value",
    "starts_on": "Start date",
    "ends_on": "End date",
}


@dataclass(frozen=True)
class Target:
    """A detail's target fills one `part` of it; with a `value`, its column is about that value alone."""

    key: str
    label: str
    group: str
    instrument: Instrument | None = None
    item: Item | None = None
    kind: DetailKind | None = None
    value: str = ""
    part: Literal["value", "date", "end", "missing"] = "value"

    @property
    def slot(self) -> str:
        return self.key if self.part == "value" else self.key.rpartition("_")[0]


def _targets() -> Iterator[Target]:
    for group, labels in (("Visit", _VISIT), ("Identity", IDENTITY), ("One row per answer or detail", _LONG)):
        yield from (Target(key, label, group) for key, label in labels.items())
    for instrument in INSTRUMENTS.values():
        name = instrument.label
        for item in instrument.items:
            label = f"{name}: {item.label}" if name not in item.label else item.label
            yield Target(item.key, label, name, instrument, item)
            if item.can_be_unable or item.can_be_not_done:
                yield Target(
                    f"{item.key}_missing", f"{label}: unable or not done", name, instrument, item, part="missing"
                )
        yield Target(f"{instrument.key}_date", f"{name}: its own date", name, instrument, part="date")
    for kind in DETAIL_KINDS.values():
        yield from _detail_targets(kind, kind.key, kind.label)
        if kind.group in ("condition", "follow_up") or kind.key == "depression_treatment":
            for value, label in kind.values.items() if kind.key != "ms_type" else ():
                yield from _detail_targets(kind, f"{kind.key}.{value}", label, value)


def _detail_targets(kind: DetailKind, key: str, label: str, value: str = "") -> Iterator[Target]:
    group = "Patient details" if not value else kind.label
    yield Target(key, f"{label} (yes or no)" if value else label, group, kind=kind, value=value)
    if kind.dated != "never":
        yield Target(f"{key}_date", f"{label}: date", group, kind=kind, value=value, part="date")
    if kind.shape == "period":
        yield Target(f"{key}_end", f"{label}: end date", group, kind=kind, value=value, part="end")


TARGETS = {target.key: target for target in _targets()}


def is_answer(target: str) -> bool:
    return target in TARGETS and TARGETS[target].item is not None


def is_total(target: str) -> bool:
    item = TARGETS[target].item
    return item is not None and item.role == "total"


def questions_of(instrument: Instrument) -> list[Item]:
    """The items that some score is made from, in printed order."""
    scored = {key for scale in instrument.scales.values() for key in scale.items}
    return [item for item in instrument.items if item.key in scored]


def totals_of(instrument: Instrument) -> list[Item]:
    """The columns that hold a score which came without its items."""
    return [item for item in instrument.items if item.role == "total"]
