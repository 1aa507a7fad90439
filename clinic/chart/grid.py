"""The item-by-visit grid: every answer, with the newest response first."""

import math
from dataclasses import dataclass
from html import escape

from django.urls import reverse
from django.utils.formats import date_format
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from clinic.chart.record import Record
from registry.instruments import Item, describe
from registry.reading import Responses

RESPONSES_SHOWN = 12
SHADES = 3


@dataclass(frozen=True)
class Grid:
    label: str
    table: SafeString
    shown: int
    total: int


def grids(record: Record, *, show_all: bool) -> list[Grid]:
    newest = {
        key: rows[::-1][: None if show_all else RESPONSES_SHOWN] for key, rows in record.responses.items() if len(rows)
    }
    return [
        Grid(rows.instrument.label, _table(rows), len(rows), len(record.responses[key])) for key, rows in newest.items()
    ]


def _table(rows: Responses) -> SafeString:
    # Joined here because a chart has hundreds of cells, and a template loop costs some thirty times as much for each.
    instrument, address = rows.instrument, reverse("registry:response", args=[0])
    blank = f'<td><span aria-hidden="true">·</span><span class="visually-hidden">{escape(_("blank"))}</span></td>'
    head = "".join(
        f'<th scope="col"><a href="{address.replace("/0/", f"/{pk}/")}">{escape(date_format(day))}</a></th>'
        for pk, day in zip(rows.id.tolist(), rows.day.tolist(), strict=True)
    )
    lines = [
        _line(item.label, [blank if math.isnan(value) else _cell(item, value) for value in values])
        for item, values in zip(instrument.items, rows.answers.T.tolist(), strict=True)
        if item.role == "answer" or (item.role == "context" and not all(map(math.isnan, values)))
    ]
    for key, scale in instrument.scales.items():
        if not scale.export_only and len(scale.items) > 1:
            scores = rows.score(key)
            texts = zip(scores.values.round(2).tolist(), scores.partial.tolist(), strict=True)
            cells = [f"<td>{describe(value) or '–'}{'*' * partial}</td>" for value, partial in texts]
            lines.append(_line(scale.label, cells, ' class="score"'))
    corner = f'<th scope="col">{escape(_("Item"))}</th>'
    return SafeString(
        f'<table class="answers"><thead><tr>{corner}{head}</tr></thead><tbody>{"".join(lines)}</tbody></table>'
    )


def _line(label: str, cells: list[str], attributes: str = "") -> str:
    return f'<tr{attributes}><th scope="row">{escape(label)}</th>{"".join(cells)}</tr>'


def _cell(item: Item, value: float) -> str:
    if item.role == "context":
        return f"<td>{escape(next(option.label for option in item.options if option.value == value))}</td>"
    if item.flags_self_harm and value > 0:
        return f'<td class="flagged">{value:g}</td>'
    shade = math.ceil(SHADES * value / item.maximum) if item.options and math.isfinite(value) else 0
    return f'<td class="shade-{shade}">{describe(value)}</td>' if shade else f"<td>{describe(value)}</td>"
