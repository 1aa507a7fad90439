"""The Vega-Lite layers from which the chart's plots are built."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.utils.translation import gettext as _

from registry.instruments import Scale
from registry.plots import COLOURS

Layer = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]

FIRST, SECOND, THIRD, MS_RELAPSE = COLOURS[:4]
GOOD, BAD, MUTED = "#1a6338", "#a32020", "#53636d"
BAND_FILLS = ("#ffffff", "#f8f9f5", "#fdf7ea", "#fcf0e4", "#fae9e4")

STYLES: dict[str, Layer] = {
    "first": {"color": FIRST, "point": {"color": FIRST}},
    "second": {"color": SECOND, "strokeDash": [5, 3], "point": {"color": SECOND, "shape": "diamond", "size": 95}},
}


def x(field: str = "day") -> Layer:
    return {"field": field, "type": "temporal"}


def y(field: str) -> Layer:
    return {"field": field, "type": "quantitative"}


def layer(mark: Layer, rows: Rows, **encoding: Any) -> Layer:
    return {"data": {"values": rows}, "mark": mark, "encoding": encoding}


def line(field: str, style: str) -> Layer:
    """One column of the panel's own rows, joined across the visits that lack it."""
    return {
        "transform": [{"filter": f"isNumber(datum.{field})"}],
        "mark": {"type": "line", **STYLES[style]},
        "encoding": {"x": x(), "y": y(field)},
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
    # A cross sits lower, because it can fall on the same day as a triangle.
    point = {"type": "point", "shape": shape, "color": colour, "size": 110, "y": 10 if shape == "cross" else -4}
    return [
        layer({"type": "rule", "color": colour, "opacity": 0.35}, rows, x=x()),
        layer(point, rows, x=x()),
    ]


def tip_day(title: Any = "") -> Layer:
    return {**x(), "title": title or _("Date"), "timeUnit": "utcyearmonthdate", "format": "%-d %b %Y"}


def tooltips(columns: Mapping[str, Any]) -> Layer:
    """An unseen strip at each visit, far easier to point at than its dots."""
    shown = [{"field": key, "title": title, "type": "nominal"} for key, title in columns.items()]
    return {
        "mark": {"type": "rule", "strokeWidth": 14, "opacity": 0},
        "encoding": {"x": x(), "tooltip": [tip_day(), *shown]},
    }


def whiskers(rows: Rows, colour: str) -> Layer:
    """An interval from `low` to `high` at each day."""
    mark = {"type": "rule", "color": colour, "opacity": 0.25, "strokeWidth": 4, "strokeCap": "round"}
    return layer(mark, rows, x=x(), y=y("low"), y2={"field": "high"})
