"""The scree plot, which the reports on adjustments and on scales both draw."""

from collections.abc import Mapping, Sequence

from django.utils.translation import gettext as _

from registry.plots import Plot


def scree_plot(found: Mapping[str, Sequence[float]], description: str) -> Plot:
    """`found` holds the `eigenvalues`, and the `thresholds` of parallel analysis."""
    series = {_("These data"): found["eigenvalues"], _("Random data, 95th percentile"): found["thresholds"]}
    rows = [
        {"number": number, "series": name, "value": value}
        for name, values in series.items()
        for number, value in enumerate(values, start=1)
    ]
    columns = {"number": _("Component"), "series": _("Source"), "value": _("Eigenvalue")}
    source = {
        "field": "series",
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(series)},
        "legend": {"symbolType": "stroke", "symbolSize": 400},
    }
    encoding = {
        "x": {"field": "number", "type": "ordinal", "title": columns["number"], "axis": {"labelAngle": 0}},
        "y": {"field": "value", "type": "quantitative", "title": columns["value"]},
        "color": source,
        "strokeDash": source,
    }
    spec = {"mark": {"type": "line", "point": True, "tooltip": True}, "encoding": encoding}
    return Plot(_("Scree plot"), spec, rows, columns, description)
