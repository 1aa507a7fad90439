"""The report's Vega-Lite specifications. Each takes its fields' names and titles from a plot's columns."""

from typing import Any

Spec = dict[str, Any]


def _series(names: list[str]) -> Spec:
    return {"field": "series", "type": "nominal", "title": None, "scale": {"domain": names}}


def _axes(columns: dict[str, str]) -> Spec:
    _, x, y = columns
    return {
        "x": {"field": x, "type": "ordinal", "title": columns[x], "axis": {"labelAngle": 0}},
        "y": {"field": y, "type": "quantitative", "title": columns[y]},
        "tooltip": [{"field": field, "title": title} for field, title in columns.items()],
    }


def series_lines(columns: dict[str, str], names: list[str]) -> Spec:
    series = _series(names) | {"legend": {"symbolType": "stroke", "symbolSize": 400}}
    return {
        "mark": {"type": "line", "point": True},
        "encoding": _axes(columns) | {"color": series, "strokeDash": series},
    }


def series_bars(columns: dict[str, str], names: list[str]) -> Spec:
    offset = {"field": "series", "sort": names}
    return {"mark": "bar", "encoding": _axes(columns) | {"color": _series(names), "xOffset": offset}}


def roc_curve(columns: dict[str, str]) -> Spec:
    _, y, x = columns
    axes = {
        axis: {"field": field, "type": "quantitative", "title": columns[field], "scale": {"domain": [0, 1]}}
        for axis, field in (("x", x), ("y", y))
    }
    chance = {"values": [{x: 0, y: 0}, {x: 1, y: 1}]}
    layers = [
        {"data": chance, "mark": {"type": "line", "strokeDash": [4, 4], "color": "#78868f", "strokeWidth": 1}},
        {"mark": {"type": "line", "point": True}, "encoding": {"order": {"field": "cutoff"}}},
        {
            "transform": [{"filter": {"field": y, "gt": 0}}],
            "mark": {"type": "text", "dx": 10, "dy": 10},
            "encoding": {"text": {"field": "cutoff"}},
        },
    ]
    return {"width": 280, "height": 280, "encoding": axes, "layer": layers}
