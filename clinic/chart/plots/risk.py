"""The trajectory of the risk of relapse."""

from django.utils.translation import gettext as _

from clinic.chart.plots import drawing
from clinic.chart.plots.drawing import Rows, layer, x, y
from clinic.chart.plots.panel import Panel, TimeAxis
from clinic.chart.record import Record
from predictions.explaining import in_100
from refits.models import Version
from registry.plots import Plot


def risk_plot(record: Record, axis: TimeAxis) -> Plot | None:
    panel, models = Panel(), record.assessment.models
    visits, remissions = record.risk.visits, record.risk.remissions
    if visits and models.trajectory:
        rows = _add(panel, "first", _("Within six months of each visit"), visits, models.trajectory)
        mark = {"type": "line", "point": True}
        panel.layers.append(layer(mark, rows, x=x(), y=y("risk"), detail={"field": "episode"}))
    if remissions and models.relapse:
        rows = _add(panel, "diamond", _("At remission"), remissions, models.relapse)
        mark = {"type": "point", "shape": "diamond", "size": 70, "color": drawing.SECOND}
        panel.layers.append(layer(mark, rows, x=x(), y=y("risk")))
    if not panel.layers:
        return None
    # One scale for all but the highest risks, so that a low risk does not look steep.
    top = 50 if max(row["high"] for row in [*visits, *remissions]) <= 0.5 else 100
    title = _("Risk of relapse, in 100 patients like this")
    return panel.plot(axis, title, height=140, scale={"domain": [0, top]}, ticks={"values": [0, top / 2, top]})


def _add(panel: Panel, key: str, label: str, risks: Rows, version: Version) -> Rows:
    rows: Rows = [
        {"day": row["day"], "episode": row.get("episode")} | {end: in_100(row[end]) for end in ("risk", "low", "high")}
        for row in risks
    ]
    panel.keys[key] = f"{label} ({version.label})"
    panel.column(key, panel.keys[key], {row["day"]: "{risk} ({low}–{high})".format(**row) for row in rows})
    panel.note(_("Recomputed by a later version"), [row["day"] for row in risks if row["recomputed"]])
    panel.behind.append(drawing.whiskers(rows, drawing.FIRST if key == "first" else drawing.SECOND))
    return rows
