"""The report's figures."""

from typing import Any

from django.utils.translation import gettext as _

from registry.plots import COLOURS, Plot
from scoring.scales.report.names import Result, in_order, item_label, score_label

PALE, INK = "#dfe5e8", "#1b2a33"
BAND_Z = 1.645


def pattern(instrument: str, found: Result, names: list[str]) -> Plot:
    def by_factor(item: str) -> tuple[int, float]:
        sizes = [abs(value) for value in found["loadings"][item].values()]
        return sizes.index(max(sizes)), -max(sizes)

    rows = [
        {"item": item_label(instrument, item), "factor": name, "value": value}
        for item in sorted(found["loadings"], key=by_factor)
        for name, value in zip(names, found["loadings"][item].values(), strict=True)
    ]
    columns = {"item": _("Item"), "factor": _("Factor"), "value": _("Loading")}
    shade = {"domain": [-1, 0, 1], "range": [COLOURS[1], "#ffffff", "#3fa9b5"], "clamp": True, "interpolate": "rgb"}
    spec = _grid(
        _channel("factor", "nominal", None, axis={"labelAngle": 0, "orient": "top"}),
        items=len(found["loadings"]),
        fill=_channel("value", "quantitative", None, scale=shade, legend=None),
        text={"mark": "text", "encoding": {"text": {"field": "value", "format": ".2f"}}},
    )
    return Plot(_("Which items go together"), spec, rows, columns, _("Items are sorted by their largest loading."))


def selection(instrument: str, selections: list[Result]) -> Plot:
    """Items that stay together longest are drawn together, and a scale keeps its colour for as long as it lasts."""
    names: dict[str, int] = {}
    history: dict[str, list[int]] = {item: [] for item in in_order(selections[0]["scale_of"])}
    for each in selections:
        scales = [[item for item in history if each["scale_of"][item] == n + 1] for n in range(len(each["h"]))]
        taken: dict[str, int] = {}
        for members in sorted(scales, key=len, reverse=True):
            inherited = [names[item] for item in members if item in names and names[item] not in taken.values()]
            name = max(inherited, key=inherited.count) if inherited else max([0, *names.values(), *taken.values()]) + 1
            taken |= dict.fromkeys(members, name)
        names |= taken
        for item, line in history.items():
            line.append(taken.get(item, 0))
    order = sorted(history, key=lambda item: (names.get(item, len(history)), history[item].count(0)))
    rows = [
        {"item": item_label(instrument, item), "bound": f"{each['lower_bound']:.2f}", "scale": str(name or "–")}
        for item in order
        for each, name in zip(selections, history[item], strict=True)
    ]
    columns = {"item": _("Item"), "bound": _("Lower bound c"), "scale": _("Scale")}
    numbers = range(max([0, *names.values()], default=0) + len(history))
    shades = {
        "domain": ["–", *(str(n + 1) for n in numbers)],
        "range": [PALE, *(COLOURS[n % len(COLOURS)] for n in numbers)],
    }
    ink = {"condition": {"test": "datum.scale === '–'", "value": INK}, "value": "#ffffff"}
    spec = _grid(
        _channel("bound", "ordinal", columns["bound"], axis={"labelAngle": 0, "labelOverlap": True}),
        items=len(history),
        fill=_channel("scale", "nominal", None, scale=shades, legend=None),
        text={"mark": "text", "encoding": {"text": {"field": "scale"}, "color": ink}},
    )
    description = _("Items with the same number in a column form one scale. A dash is an unscalable item.")
    return Plot(_("How the scales split"), spec, rows, columns, description)


def item_steps(instrument: str, key: str, score: Result) -> Plot:
    rows = [
        {
            "panel": item_label(instrument, item),
            "step": _("{answer} or more").format(answer=step),
            "group": group,
            "rest": upper + score["shift"] * (len(score["items"]) - 1),
            "share": round(share, 4),
        }
        for item, check in score["monotonicity"].items()
        for step, shares in enumerate(check["step_proportions"], start=1 + score["shift"])
        for group, (upper, share) in enumerate(zip(check["group_upper"], shares, strict=True), start=1)
    ]
    columns = {
        "panel": _("Item"),
        "step": _("Answer"),
        "group": _("Rest-score group"),
        "rest": _("Highest rest score"),
        "share": _("Share of patients"),
    }
    step = _channel("step", "nominal", columns["step"])
    encoding = {
        "x": _channel("group", "ordinal", columns["group"], axis={"labelAngle": 0}),
        "y": _channel("share", "quantitative", columns["share"], axis={"format": "%"}, scale={"domain": [0, 1]}),
        "color": step,
        "strokeDash": step,
    }
    spec = _panels({"mark": {"type": "line", "point": {"size": 18}, "tooltip": True}, "encoding": encoding})
    title = _("{score}: item steps").format(score=score_label(instrument, key))
    return Plot(
        title, spec, rows, columns, _("Patients are grouped by their total on the other items. No line should fall.")
    )


def item_curves(instrument: str, key: str, score: Result) -> Plot:
    curves, shift = score["curves"], score["shift"]
    rows = [
        {
            "panel": item_label(instrument, item),
            "theta": round(theta, 3),
            "expected": round(shift + mean, 3),
            "low": round(shift + max(mean - BAND_Z * se, 0), 3),
            "high": round(shift + mean + BAND_Z * se, 3),
        }
        for item, curve in curves["items"].items()
        for theta, mean, se in list(zip(curves["theta"], curve["expected"], curve["se"], strict=True))[::2]
    ]
    columns = {
        "panel": _("Item"),
        "theta": _("Severity (z)"),
        "expected": _("Expected answer"),
        "low": _("From"),
        "high": _("To"),
    }
    layers = [
        {
            "mark": {"type": "area", "opacity": 0.25},
            "encoding": {"y": _channel("low", "quantitative", columns["expected"]), "y2": {"field": "high"}},
        },
        {"mark": "line", "encoding": {"y": _channel("expected", "quantitative", columns["expected"])}},
    ]
    spec = _panels({"encoding": {"x": _channel("theta", "quantitative", columns["theta"])}, "layer": layers})
    title = _("{score}: smoothed item curves").format(score=score_label(instrument, key))
    return Plot(title, spec, rows, columns, _("With 90% bands. The total includes the item, so these flatter it."))


def errors(instrument: str, scores: dict[str, Result]) -> Plot:
    rows = [
        {"panel": score_label(instrument, key), "score": total, "share": share, "local": local, "chart": chart}
        for key, score in scores.items()
        for total, (share, local, chart) in enumerate(
            zip(score["shares"], score["local_error"], score["chart_error"], strict=True)
        )
    ]
    columns = {
        "panel": _("Score"),
        "score": _("Total"),
        "share": _("Share of patients"),
        "local": _("Smoothed error"),
        "chart": _("Error on charts"),
    }
    error = _("Error, in points")
    bars = {
        "mark": {"type": "bar", "color": "#b3bec4", "width": 6},
        "encoding": {
            "y": _channel(
                "share", "quantitative", columns["share"], axis={"format": "%", "orient": "right", "grid": False}
            )
        },
    }
    which = _channel("key", "nominal", None, sort=["local", "chart"], legend=None)
    lines = {
        "transform": [{"fold": ["local", "chart"]}],
        "mark": "line",
        "encoding": {
            "y": _channel("value", "quantitative", error, axis={"orient": "left"}),
            "color": which,
            "strokeDash": which,
        },
    }
    view = {
        "encoding": {
            "x": _channel(
                "score", "quantitative", columns["score"], scale={"nice": False, "padding": 6}, axis={"grid": False}
            )
        },
        "layer": [bars, lines],
        "resolve": {"scale": {"y": "independent"}},
    }
    spec = _panels(view) | {"resolve": {"scale": {"x": "independent", "y": "independent"}}}
    description = _(
        "Bars are patients. The solid line is the smoothed error, which runs low on short scales and at their ends. "
        "Charts use the dashed line, which never falls below the overall error."
    )
    return Plot(_("Error of measurement against the scores that patients have"), spec, rows, columns, description)


def _channel(field: str, kind: str, title: str | None, **more: Any) -> dict[str, Any]:
    return {"field": field, "type": kind, "title": title, **more}


def _grid(across: dict[str, Any], *, items: int, fill: dict[str, Any], text: dict[str, Any]) -> dict[str, Any]:
    """A row of labelled cells for each item."""
    down = _channel("item", "nominal", None, sort=None, axis={"ticks": False, "domain": False, "labelPadding": 8})
    cells = {"mark": {"type": "rect", "stroke": "#ffffff", "strokeWidth": 2}, "encoding": {"color": fill}}
    return {
        "height": 24 * items,
        "encoding": {"x": across, "y": down},
        "layer": [cells, text],
        "resolve": {"scale": {"color": "independent"}},
    }


def _panels(view: dict[str, Any]) -> dict[str, Any]:
    """Small plots, as many to a row as the page has room for."""
    return {"facet": _channel("panel", "nominal", None, sort=None), "spec": {"width": 200, "height": 130, **view}}
