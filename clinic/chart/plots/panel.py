"""The shared time axis, and a panel that is put together on it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

from django.utils.html import format_html_join
from django.utils.translation import gettext as _

from clinic.chart.plots.drawing import STYLES, Layer, layer, line, markers, tooltips, x
from clinic.chart.record import Score
from registry.instruments import UNABLE
from registry.plots import Plot

SHORTEST_SPAN = timedelta(days=120)
MOST_TICKS = 14
PADDING = {"left": 34, "top": 12, "bottom": 24}


@dataclass(frozen=True)
class TimeAxis:
    first: date
    last: date

    @classmethod
    def around(cls, first: date, last: date) -> Self:
        first = min(first, last - SHORTEST_SPAN)
        margin = (last - first) / 50
        return cls(first - margin, last + margin)

    def spec(self, layers: Sequence[Layer], *, height: int, scale: Layer, ticks: Layer | None) -> Layer:
        """Every panel has the same padding, so a date falls at the same place in each. An empty layer sets the axes."""
        ends = [{"year": day.year, "month": day.month, "date": day.day, "utc": True} for day in (self.first, self.last)]
        time = x() | {"scale": {"type": "utc", "domain": ends, "nice": False}, "axis": self._ticks()}
        plain = {"title": None, "domain": False, "ticks": False, "grid": True, "labelPadding": 6}
        value = {"datum": 0, "type": "quantitative", "scale": scale, "axis": ticks and plain | ticks}
        return {
            "height": height,
            "autosize": {"type": "none", "contains": "padding"},
            # The names of the bands stand on the right, where a phone has no room for them.
            "padding": PADDING | {"right": 116},
            "usermeta": {"narrow": {"padding": PADDING | {"right": 7}}},
            "layer": [layer({"type": "point"}, [], x=time, y=value), *layers],
        }

    def _ticks(self) -> Layer:
        months = (self.last - self.first).days / 30
        step = next((step for step in (1, 2, 3, 6) if months / step <= MOST_TICKS), 12)
        label = "'%b %Y'" if step < 6 else "utcmonth(datum.value) ? '%b' : '%Y'"
        return {
            "title": None,
            "grid": False,
            "tickCount": {"interval": "month", "step": step},
            "labelExpr": f"utcFormat(datum.value, {label})",
            "labelFlush": False,
            "labelSeparation": 6,
        }


class Panel:
    """Layers, a key to them, and the table behind them, which has a row for each day."""

    def __init__(self) -> None:
        self.behind: list[Layer] = []
        self.layers: list[Layer] = []
        self.keys: dict[str, Any] = {}  # by the class of their swatch in clinic.css
        self._columns: dict[str, Any] = {}
        self._by_day: dict[date, dict[str, Any]] = defaultdict(dict)

    def column(self, field: str, label: Any, values: Mapping[date, Any]) -> None:
        self._columns[field] = label
        for day, value in values.items():
            self._by_day[day][field] = value

    def series(self, field: str, label: Any, scores: Sequence[Score], style: str, *, keyed: bool = True) -> None:
        values = {each.day: _("unable") if each.value == UNABLE else round(each.value, 2) for each in scores}
        self.column(field, label, values)
        if all(each.value == UNABLE for each in scores):
            return
        # Under those before it, so that nothing hides a raw total.
        self.layers.insert(0, line(field, style))
        if keyed:
            self.keys[style] = label

    def events(self, key: str, label: Any, days: Sequence[date], shape: str, colour: str, *, of: Any = "") -> None:
        if days:
            what = f"{label}: {of}" if of else label
            self.behind += markers([{"day": day} for day in days], shape, colour)
            self.keys[key] = label
            self.note(what, days)

    def note(self, text: Any, days: Sequence[date]) -> None:
        for day in days:
            notes = self._by_day[day].get("notes", "")
            if text not in notes:
                self._by_day[day]["notes"] = f"{notes}; {text}" if notes else text

    def plot(self, axis: TimeAxis, title: Any, *, height: int, scale: Layer, ticks: Layer) -> Plot:
        has_notes = any("notes" in row for row in self._by_day.values())
        columns = self._columns | ({"notes": _("Notes")} if has_notes else {})
        rows = [{"day": day, **dict.fromkeys(columns, "–"), **row} for day, row in sorted(self._by_day.items())]
        spec = axis.spec([*self.behind, *self.layers, tooltips(columns)], height=height, scale=scale, ticks=ticks)
        lines_first = sorted(self.keys.items(), key=lambda each: each[0] not in STYLES)
        key = format_html_join(" ", '<span class="key {}">{}</span>', lines_first)
        return Plot(title, spec, rows, {"day": _("Date"), **columns}, key)
