"""The report's plots."""

import math
from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _

from predictions.prognosis.arrays import NORMAL_95
from predictions.relapse.report.wording import Interval, Report
from registry.plots import COLOURS, Plot

GUIDE = {"color": COLOURS[5], "strokeDash": [4, 4], "strokeWidth": 1}


def calibration_plot(calibration: Report) -> Plot:
    tenths, curve = _("Tenths of risk"), _("Loess")
    rows = [{"series": tenths, **group, **_wilson(group["observed"], group["n"])} for group in calibration["tenths"]]
    rows += [{"series": curve, **point} for point in calibration["loess"]]
    top = math.ceil(10 * max(row.get(key, 0) for row in rows for key in ("predicted", "observed", "high"))) / 10
    x, y = _share("predicted", _("Predicted risk"), top), _share("observed", _("Observed relapse"), top)
    colour = {"field": "series", "title": None, "sort": None}
    ideal = [{"predicted": end, "observed": end} for end in (0, top)]
    layers = [
        {"data": {"values": ideal}, "mark": {"type": "line", **GUIDE}},
        _only(tenths)
        | {
            "mark": {"type": "rule", "color": COLOURS[0]},
            "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}},
        },
        _only(tenths) | {"mark": {"type": "point", "tooltip": True}, "encoding": {"color": colour}},
        _only(curve) | {"mark": {"type": "line", "clip": True}, "encoding": {"color": colour}},
    ]
    return Plot(
        _("Calibration"),
        {"height": 320, "encoding": {"x": x, "y": y}, "layer": layers},
        rows,
        {"series": _("Series"), "n": _("Patients"), "predicted": _("Predicted"), "observed": _("Observed")},
        _("Before shrinkage, with 95% intervals. A model that is right on average lies along the dashed line."),
    )


def roc_plot(points: Sequence[Sequence[float]]) -> Plot:
    labels = {"false": _("1 − specificity"), "true": _("Sensitivity")}
    chance = [{"false": end, "true": end} for end in (0, 1)]
    spec = {
        "height": 320,
        "encoding": {"x": _share("false", labels["false"], 1), "y": _share("true", labels["true"], 1)},
        "layer": [{"data": {"values": chance}, "mark": {"type": "line", **GUIDE}}, {"mark": "line"}],
    }
    rows = [{"false": false, "true": true} for false, true in points]
    return Plot(_("ROC curve"), spec, rows, labels, _("Of the final equation. The dashed line is chance."))


def decision_plot(accuracy: Sequence[Report], rate: float, thresholds: Sequence[float]) -> Plot:
    """`accuracy` is at each whole percentage from 1."""
    last = min(max(round(100 * max([2 * rate, *thresholds])) + 10, 50), len(accuracy))
    strategies = {"net_benefit": _("Flag by the model"), "net_benefit_all": _("Flag everybody"), "": _("Flag nobody")}
    rows = [
        {"threshold": cut / 100, "strategy": strategy, "benefit": 100 * at.get(key, 0)}
        for key, strategy in strategies.items()
        for cut, at in enumerate(accuracy[:last], start=1)
    ]
    labels = {"threshold": _("Threshold"), "strategy": _("Strategy"), "benefit": _("Net benefit in 100 patients")}
    series = {"field": "strategy", "title": None, "sort": None}
    scale = {"domain": [-25 * rate, 105 * rate], "nice": False}
    y = {"field": "benefit", "type": "quantitative", "title": labels["benefit"], "scale": scale}
    layers = [
        {"mark": {"type": "line", "clip": True}, "encoding": {"y": y, "color": series, "strokeDash": series}},
        {"data": {"values": [{"threshold": cut} for cut in thresholds]}, "mark": {"type": "rule", "strokeWidth": 1}},
    ]
    return Plot(
        _("Decision curve"),
        {"height": 300, "encoding": {"x": _share("threshold", labels["threshold"], last / 100)}, "layer": layers},
        rows,
        labels,
        _(
            "Relapses found, less false alarms weighted by the odds of the threshold. "
            "The model helps only where its line is the highest."
        ),
    )


def odds_ratio_plot(label: Any, reference: int, points: Sequence[Sequence[float]]) -> Plot:
    """Each point is a score, its odds ratio against the `reference` score, and that ratio's interval."""
    columns = {"score": label, "ratio": _("Odds ratio"), "low": _("95% from"), "high": _("To")}
    x = {"field": "score", "type": "quantitative", "title": label, "scale": {"zero": False, "nice": False}}
    y = {"type": "quantitative", "title": columns["ratio"], "scale": {"type": "log", "base": 2, "nice": False}}
    band = {"x": x | {"axis": {"tickMinStep": 1}}, "y": y | {"field": "low"}, "y2": {"field": "high"}}
    layers = [
        {"mark": {"type": "area", "opacity": 0.15}, "encoding": band},
        {"mark": {"type": "line", "point": True, "tooltip": True}, "encoding": {"x": x, "y": y | {"field": "ratio"}}},
    ]
    return Plot(
        _("Adjusted odds ratio: %(predictor)s") % {"predictor": label},
        {"layer": layers},
        [dict(zip(columns, point, strict=True)) for point in points],
        columns,
        _("Against a score of %(reference)d, with its 95%% interval, before shrinkage.") % {"reference": reference},
    )


def forest_plot(
    title: Any, sites: Sequence[tuple[str, Interval]], pooled: Interval, new_site: Interval, mark: float
) -> Plot:
    """Each site's measure, their pooled value and the interval for a new site, beside a line at `mark`."""
    entries = [*sites, (_("Pooled"), pooled), (_("A new site"), new_site)]
    rows = [
        {"site": name, "estimate": estimate, "low": low, "high": high, "pooled": place >= len(sites)}
        for place, (name, (estimate, low, high)) in enumerate(entries)
        if low is not None
    ]
    x = {"type": "quantitative", "title": title, "scale": {"zero": False}, "axis": {"tickCount": 6}}
    y = {
        "field": "site",
        "type": "nominal",
        "title": None,
        "sort": None,
        "axis": {"labelLimit": {"expr": "min(260, containerSize()[0] / 2.5)"}},
    }
    colour = {"condition": {"test": "datum.pooled", "value": COLOURS[1]}, "value": COLOURS[0]}
    shape = {"condition": {"test": "datum.pooled", "value": "diamond"}, "value": "square"}
    layers = [
        {
            "data": {"values": [{"estimate": mark}]},
            "mark": {"type": "rule", **GUIDE},
            "encoding": {"x": x | {"field": "estimate"}},
        },
        {
            "mark": {"type": "rule", "strokeWidth": 2},
            "encoding": {"y": y, "x": x | {"field": "low"}, "x2": {"field": "high"}, "color": colour},
        },
        {
            "mark": {"type": "point", "size": 90, "tooltip": True},
            "encoding": {"y": y, "x": x | {"field": "estimate"}, "color": colour, "shape": shape},
        },
    ]
    columns = {"site": _("Site"), "estimate": title, "low": _("95% from"), "high": _("To")}
    return Plot(title, {"height": 22 * len(rows), "layer": layers}, rows, columns)


def _share(field: str, title: str, top: float) -> Report:
    scale = {"domain": [0, top], "nice": False}
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": scale,
        "axis": {"format": ".0%", "tickCount": 6},
    }


def _only(series: str) -> Report:
    return {"transform": [{"filter": {"field": "series", "equal": series}}]}


def _wilson(share: float, n: float) -> dict[str, float]:
    pull = NORMAL_95**2 / n
    centre, margin = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return {"low": max(centre - margin, 0) / (1 + pull), "high": min((centre + margin) / (1 + pull), 1)}
