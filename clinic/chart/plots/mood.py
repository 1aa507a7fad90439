"""Questionnaire scores over their severity bands."""

import math
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from django.utils.translation import gettext as _

from clinic.aggregates.updating import expected_course
from clinic.change import tracked_scales
from clinic.chart.plots import drawing
from clinic.chart.plots.drawing import Rows, layer, x, y
from clinic.chart.plots.panel import Panel, TimeAxis
from clinic.chart.record import Record, Score
from clinic.screening import MOOD_INSTRUMENTS
from registry.instruments import INSTRUMENTS, Scale
from registry.plots import Plot
from scoring.adjustment.panel import Panel as Adjustment

PHQ9 = INSTRUMENTS["phq9"].scales["phq9_total"]
# How far ahead of today the expected course is drawn.
OUTLOOK = timedelta(days=92)


def course_of(record: Record) -> Rows:
    """The registry's course from the start of this patient's latest episode or, without one, their first PHQ-9."""
    if PHQ9.key not in record.scores:
        return []
    episodes, start = record.assessment.episodes, record.scores[PHQ9.key][0]
    if len(episodes["number"]):
        start = Score(episodes["index_on"][-1].item(), episodes["baseline"][-1])
    rows = [
        {"day": day, "patients": patients, "low": low, "median": median, "high": high}
        for days, patients, low, median, high in expected_course(int(start.value))
        if (day := start.day + timedelta(days)) <= record.today + OUTLOOK
    ]
    return rows if len(rows) > 1 else []


def phq9_plot(record: Record, axis: TimeAxis, course: Rows) -> Plot | None:
    if PHQ9.key not in record.scores:
        return None
    panel, episodes = _over_bands(record, [PHQ9]), record.assessment.episodes
    remissions, relapses = (list(filter(None, episodes[name].tolist())) for name in ("remission_on", "relapse_on"))
    if course:
        _add_course(panel, course)
    panel.events("remission", _("Remission"), remissions, "triangle-down", drawing.GOOD)
    panel.events("relapse", _("Relapse"), relapses, "triangle-up", drawing.BAD)
    if flagged := sorted({each.day for each in record.self_harm_answers if each.value > 0}):
        # A form with no total has its ring on the axis, since the answer matters whatever the total.
        totals = {score.day: score.value for score in record.scores[PHQ9.key]}
        ring = {"type": "point", "filled": False, "color": drawing.BAD, "size": 190, "strokeWidth": 1.5}
        panel.layers.append(layer(ring, [{"day": day, "at": totals.get(day, 0)} for day in flagged], x=x(), y=y("at")))
        panel.keys["self-harm"] = _("Item 9 above zero")
        panel.note(_("Item 9 above zero"), flagged)
    return _plot(panel, axis, "PHQ-9", PHQ9, height=280)


def other_plots(record: Record, axis: TimeAxis) -> Iterator[Plot]:
    """Scales of one questionnaire that have the same range and bands share a panel, two at a time."""
    for instrument in map(INSTRUMENTS.__getitem__, MOOD_INSTRUMENTS):
        alike: dict[Any, list[Scale]] = {}
        for scale in tracked_scales(instrument):
            if scale.key in record.scores and scale is not PHQ9:
                alike.setdefault((scale.maximum, scale.bands), []).append(scale)
        for scales in alike.values():
            for pair in (scales[start : start + 2] for start in range(0, len(scales), 2)):
                title = (
                    instrument.label
                    if pair[0].bands
                    else _("{form}, scales with no cut-off").format(form=instrument.label)
                )
                yield _plot(_over_bands(record, pair), axis, title, pair[0], height=160)


def _over_bands(record: Record, scales: Sequence[Scale]) -> Panel:
    panel = Panel()
    panel.behind += drawing.severity_bands(scales[0]) if scales[0].bands else []
    adjustment = record.adjustment_of(scales[0].key) if len(scales) == 1 else None
    for scale, style in zip(scales, drawing.STYLES, strict=False):
        scores = record.scores[scale.key]
        keyed = bool(adjustment) or not scale.key.endswith("_total")
        panel.series(scale.key, _("Raw total") if adjustment else scale.label, scores, style, keyed=keyed)
        panel.note(_("{scale} prorated").format(scale=scale.label), [score.day for score in scores if score.partial])
    if adjustment:
        _add_adjusted(panel, adjustment)
    return panel


def _add_adjusted(panel: Panel, adjustment: Adjustment) -> None:
    scores = adjustment.scores
    columns = (adjustment.responses.day, scores.rounded, scores.low, scores.high, scores.version)
    rows = [
        {"day": day, "score": score, "low": round(low, 2), "high": round(high, 2), "version": version}
        for day, score, low, high, version in zip(*(column.tolist() for column in columns), strict=True)
        if not math.isnan(score)
    ]
    if not rows:
        return
    panel.series("adjusted", _("Adjusted"), [Score(row["day"], row["score"]) for row in rows], "second")
    panel.layers.insert(0, drawing.whiskers(rows, drawing.SECOND))
    panel.column("interval", _("95% interval"), {row["day"]: "{low:.0f}–{high:.0f}".format(**row) for row in rows})
    panel.column("version", _("Version"), {row["day"]: row["version"] for row in rows})
    versions = ", ".join(map(str, sorted({row["version"] for row in rows})))
    panel.keys["second"] = _("Adjusted, 95% interval (version {number})").format(number=versions)


def _add_course(panel: Panel, course: Rows) -> None:
    band = {"type": "area", "color": drawing.THIRD, "opacity": 0.13}
    median = {"type": "line", "color": drawing.THIRD, "strokeDash": [1, 3], "strokeWidth": 1.5}
    panel.behind.append(layer(band, course, x=x(), y=y("low"), y2={"field": "high"}))
    panel.behind.append(layer(median, course, x=x(), y=y("median")))
    wording = _("{median:g} ({low:g} to {high:g}), of {patients} patients")
    panel.column(
        "course",
        _("Median and middle half of those who began alike"),
        {row["day"]: wording.format(**row) for row in course},
    )
    panel.keys["course"] = _("Expected course (middle half)")


def _plot(panel: Panel, axis: TimeAxis, title: str, scale: Scale, *, height: int) -> Plot:
    edges = [*(band.lowest for band in scale.bands), scale.maximum]
    ticks = {"values": edges, "grid": False, "tickCount": len(edges)} if scale.bands else {"tickCount": 3}
    return panel.plot(axis, title, height=height, scale={"domain": [0, scale.maximum], "nice": False}, ticks=ticks)
