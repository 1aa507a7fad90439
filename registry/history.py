"""A record's revisions, and a response in a line of words."""

import math
from dataclasses import dataclass
from typing import TypeVar, cast

from django.utils.translation import gettext as _

from registry.instruments import Item, describe
from registry.models import Detail, Response

FactT = TypeVar("FactT", Response, Detail)


def newest_revision(fact: FactT) -> FactT:
    while successor := type(fact).objects.published().filter(replaces=fact).first():
        fact = successor
    return fact


def revisions(fact: FactT) -> list[FactT]:
    """All revisions of a record, newest first."""
    chain = [newest_revision(fact)]
    while replaced := chain[-1].replaces:
        chain.append(cast(FactT, replaced))
    return chain


def answer_text(item: Item, value: float) -> str:
    label = next((option.label for option in item.options if option.value == value), "")
    if item.role == "context" or not label:
        return label or describe(value)
    return f"{describe(value)} · {label}"


@dataclass(frozen=True)
class Summary:
    scores: list[str]
    self_harm: bool
    self_harm_unanswered: bool


def summarise(response: Response) -> Summary:
    instrument, scores = response.declaration, []
    for scale in instrument.scales.values():
        scored = instrument.score(response.answers, scale.key)
        value = float(scored.values[0])
        if scale.export_only or math.isnan(value):
            continue
        band = scale.band(value) if scale.method == "sum" else None
        remarks = [band.label] if band else []
        if scored.partial[0]:
            remarks.append(_("prorated") if scale.method == "sum" else _("a trial is missing"))
        if scored.stated[0]:
            remarks.append(_("without items"))
        number = f"{round(value, 2):g}{' s' if scale.unit else ''}" if math.isfinite(value) else describe(value)
        scores.append(f"{scale.label}: {number}" + (f" ({', '.join(remarks)})" if remarks else ""))
    if not scores and instrument.kind == "ms":
        answers = zip(instrument.items, response.answers[0].tolist(), strict=True)
        scores = [f"{item.label}: {answer_text(item, value)}" for item, value in answers if not math.isnan(value)]
    column = instrument.self_harm_column
    return Summary(
        scores or [_("Too few answers for a {instrument} score").format(instrument=instrument.label)],
        bool(instrument.reports_self_harm(response.answers)[0]),
        column is not None and math.isnan(response.answers[0, column]),
    )
