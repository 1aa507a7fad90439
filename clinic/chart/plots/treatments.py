"""Treatments and MS relapses, as bars in lanes."""

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from clinic.chart.plots import drawing
from clinic.chart.plots.drawing import layer, tip_day, x, y
from clinic.chart.plots.panel import TimeAxis
from clinic.chart.record import Record
from clinic.chart.worsening import relapse_end
from registry.details import DETAIL_KINDS
from registry.plots import Plot

LANES = {
    "depression_treatment": drawing.FIRST,
    "ms_relapse": drawing.MS_RELAPSE,
    "steroids": drawing.THIRD,
    "dmt": drawing.MUTED,
}
LANE_HEIGHT = 30
# Where a lane's name and its bars sit, from its top at 0 to its bottom at 1.
NAME_AT, BAR_AT = 0.24, 0.64


def treatments_plot(record: Record, axis: TimeAxis) -> Plot | None:
    rows, lanes = [], dict[str, int]()
    for kind, colour in LANES.items():
        declared, periods = DETAIL_KINDS[kind], record.details.of(kind)
        columns = (periods.value.tolist(), periods.starts_on.tolist(), periods.ends_on.tolist())
        for value, start, end in zip(*columns, strict=True):
            until = relapse_end(start, end) if kind == "ms_relapse" else end or record.today
            if until < axis.first:
                continue
            name = what = declared.values[value]
            if kind == "steroids":
                name, what = declared.label, f"{declared.label}, {what.lower()}"
            rows.append(
                {"day": start, "what": what, "ended": date_format(end) if end else _("No end recorded")}
                | {"from": max(start, axis.first), "to": max(start, min(until, record.today, axis.last))}
                | {"lane": lanes.setdefault(name, len(lanes)) + BAR_AT, "colour": colour}
            )
    if not rows:
        return None
    headings = {"what": _("What"), "day": _("Began"), "ended": _("Ended")}
    tips = [tip_day(title=title) if key == "day" else {"field": key, "title": title} for key, title in headings.items()]
    names = [{"name": name, "lane": lane + NAME_AT, "track": lane + BAR_AT} for name, lane in lanes.items()]
    words = {"type": "text", "x": 0, "align": "left", "fontSize": 11, "color": drawing.MUTED}
    bar = {"type": "rule", "strokeWidth": 7, "strokeCap": "round"}
    own_colour = {"field": "colour", "scale": None}
    layers = [
        layer({"type": "rule", "color": "#edf0f2", "strokeWidth": 7}, names, y=y("track")),
        layer(words, names, y=y("lane"), text={"field": "name"}),
        layer(bar, rows, x=x("from"), x2={"field": "to"}, y=y("lane"), color=own_colour, tooltip=tips),
    ]
    scale = {"domain": [len(lanes) + 0.1, 0], "nice": False}
    spec = axis.spec(layers, height=38 + LANE_HEIGHT * len(lanes), scale=scale, ticks=None)
    return Plot(_("Treatment and MS relapses") if record.ms_relapses else _("Treatment"), spec, rows, headings)
