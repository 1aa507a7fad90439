"""The report's Vega-Lite specifications. Each takes its fields' names and titles from a plot's columns."""

from typing import Any

Spec = dict[str, Any]


def series_bars(columns: dict[str, str], names: list[str]) -> Spec:
    series, x, y = columns
    encoding = {
        "x": {"field": x, "type": "ordinal", "title": columns[x], "axis": {"labelAngle": 0}},
        "y": {"field": y, "type": "quantitative", "title": columns[y]},
        "color": {"field": series, "type": "nominal", "title": None, "scale": {"domain": names}},
        "xOffset": {"field": series, "sort": names},
        "tooltip": [{"field": field, "title": title} for field, title in columns.items()],
    }
    return {"mark": "bar", "encoding": encoding}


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
