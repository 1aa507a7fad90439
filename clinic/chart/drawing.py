"""Vega-Lite layers for panels that share one time axis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.utils.html import format_html_join
from django.utils.translation import gettext as _

from registry.instruments import Scale
from registry.plots import COLOURS, Plot

Layer = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]
Key = tuple[str, Any]  # a swatch's class in clinic.css, and its words

FIRST, SECOND, THIRD, MS_RELAPSE = COLOURS[:4]
GOOD, BAD, MUTED = "#1a6338", "#a32020", "#53636d"
BAND_FILLS = ("#ffffff", "#f8f8f3", "#fbf4e4", "#faecdc", "#f8e3dc")
SHORTEST_SPAN = timedelta(days=120)

_STYLES: dict[str, Layer] = {
    "first": {"color": FIRST, "point": {"color": FIRST}},
    "second": {"color": SECOND, "strokeDash": [5, 3], "point": {"color": SECOND, "shape": "diamond", "size": 60}},
    "third": {"color": THIRD, "strokeDash": [1, 3], "point": {"color": THIRD, "shape": "square", "size": 36}},
}


def x(field: str = "day") -> Layer:
    return {"field": field, "type": "temporal"}


def y(field: str) -> Layer:
    return {"field": field, "type": "quantitative"}


def layer(mark: Layer, rows: Rows, **encoding: Any) -> Layer:
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


def line(field: str, style: str = "first", **encoding: Any) -> Layer:
    """One column of the panel's own rows, joined across the visits that lack it."""
    return {
        "transform": [{"filter": f"isNumber(datum.{field})"}],
        "mark": {"type": "line", **_STYLES[style]},
        "encoding": {"x": x(), "y": y(field), **encoding},
    }


def severity_bands(scale: Scale) -> list[Layer]:
    tops = [band.lowest - 0.5 for band in scale.bands[1:]] + [scale.maximum]
    fills = (BAND_FILLS[0], *BAND_FILLS[1 - len(scale.bands) :])
    rows = [
        {
            "from": max(band.lowest - 0.5, 0),
            "to": top,
            "middle": (band.lowest + top) / 2,
            "label": band.label,
            "fill": fill,
        }
        for band, top, fill in zip(scale.bands, tops, fills, strict=True)
    ]
    words = {"type": "text", "x": "width", "dx": 8, "align": "left", "fontSize": 11, "color": MUTED}
    return [
        layer({"type": "rect"}, rows, y=y("from"), y2={"field": "to"}, fill={"field": "fill", "scale": None}),
        layer(words, rows, y=y("middle"), text={"field": "label"}),
    ]


def markers(rows: Rows, shape: str, colour: str) -> list[Layer]:
    """Events, as a faint upright line with a shape at its top."""
    if not rows:
        return []
    point = {"type": "point", "shape": shape, "color": colour, "size": 110, "y": -4}
    return [
        layer({"type": "rule", "color": colour, "opacity": 0.35}, rows, x=x()),
        layer(point, rows, x=x(), tooltip=[{"field": "what", "title": _("Event")}, tip_day()]),
    ]


def tip_day(field: str = "day", title: Any = "") -> Layer:
    return {**x(field), "title": title or _("Date"), "timeUnit": "utcyearmonthdate", "format": "%-d %b %Y"}


@dataclass(frozen=True)
class TimeAxis:
    first: date
    last: date

    @classmethod
    def around(cls, first: date, last: date) -> "TimeAxis":
        first = min(first, last - SHORTEST_SPAN)
        margin = (last - first) / 50
        return cls(first - margin, last + margin)

    def panel(
        self,
        title: Any,
        layers: Sequence[Layer],
        rows: Rows,
        columns: Mapping[str, Any],
        *,
        keys: Sequence[Key],
        height: int,
        y_scale: Layer,
        y_axis: Layer | None,
    ) -> Plot:
        """Every panel has the same padding, so a date falls at the same place in each."""
        labels = "utcFormat(datum.value, utcmonth(datum.value) ? '%b' : '%Y')"
        months = (self.last - self.first).days / 30
        ticks = {"interval": "month", "step": next((step for step in (1, 2, 3, 6) if months / step <= 14), 12)}
        time = {
            "scale": {"type": "utc", "domain": [_milliseconds(self.first), _milliseconds(self.last)], "nice": False},
            "axis": {
                "title": None,
                "labelExpr": labels,
                "tickCount": ticks,
                "labelFlush": False,
                "labelSeparation": 6,
                "grid": False,
            },
        }
        value = {
            "scale": y_scale,
            "axis": y_axis and {"title": None, "domain": False, "ticks": False, "labelPadding": 6, **y_axis},
        }
        if months <= 14:
            time["axis"]["labelExpr"] = "utcFormat(datum.value, '%b %Y')"
        padding = {"left": 34, "top": 12, "bottom": 24}
        spec = {
            "height": height,
            "autosize": {"type": "none", "contains": "padding"},
            "padding": padding | {"right": 116},
            "usermeta": {"narrow": {"padding": padding | {"right": 7}}},
            "layer": [_on_axes(each, x=time, y=value) for each in layers],
        }
        key = format_html_join(" ", '<span class="key {}">{}</span>', keys)
        return Plot(title, spec, rows, {"day": _("Date"), **columns}, key)


def _on_axes(drawn: Layer, **axes: Layer) -> Layer:
    encoding = {
        name: channel | axes.get(name, {}) if name in axes else channel for name, channel in drawn["encoding"].items()
    }
    return drawn | {"encoding": encoding}


def tooltips(columns: Mapping[str, Any]) -> Layer:
    """An unseen strip at each visit, far easier to point at than its dots."""
    shown = [{"field": key, "title": title, "type": "nominal"} for key, title in columns.items()]
    return {
        "mark": {"type": "rule", "strokeWidth": 14, "opacity": 0},
        "encoding": {"x": x(), "tooltip": [tip_day(), *shown]},
    }


def _milliseconds(day: date) -> int:
    return (day - date(1970, 1, 1)).days * 86_400_000
