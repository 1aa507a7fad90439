"""The chart's plots, one above the other on one time axis."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from django.utils.translation import gettext as _

from clinic.aggregates.updating import expected_course
from clinic.chart import drawing
from clinic.chart.drawing import Key, Layer, TimeAxis, layer, line, markers, tip_day, x, y
from clinic.chart.record import Record, Score
from clinic.chart.summary import day_text
from clinic.chart.worsening import relapse_end
from clinic.screening import SCALES, short_label
from predictions.explaining import in_100
from registry.details import DETAIL_KINDS
from registry.instruments import UNABLE
from registry.plots import Plot

STYLES = ("first", "second", "third")
LANE_HEIGHT = 32
LANES = {
    "depression_treatment": drawing.FIRST,
    "ms_relapse": drawing.MS_RELAPSE,
    "steroids": drawing.THIRD,
    "dmt": drawing.MUTED,
}
# How far ahead of today the expected course is drawn.
OUTLOOK = timedelta(days=92)
USUAL_HADS = ("hads_anxiety", "hads_depression")
SHORT_HADS = ("hads_anxiety5", "hads_depression5")


class Panel:
    """A panel while it is put together: its layers, its key, and the table behind it, which has a row for each day."""

    def __init__(self) -> None:
        self.behind: list[Layer] = []
        self.layers: list[Layer] = []
        self.keys: list[Key] = []
        self.columns: dict[str, Any] = {}
        self.by_day: dict[date, dict[str, Any]] = defaultdict(dict)

    def column(self, field: str, label: Any, values: Mapping[date, Any]) -> None:
        self.columns[field] = label
        for day, value in values.items():
            self.by_day[day][field] = value

    def series(self, field: str, label: Any, scores: Sequence[Score], style: str) -> None:
        self.column(
            field, label, {each.day: _("unable") if each.value == UNABLE else round(each.value, 2) for each in scores}
        )
        self.layers.append(line(field, style))
        self.keys.append((style, label))

    def events(self, key: str, label: Any, days: Mapping[date, Any], shape: str, colour: str) -> None:
        if days:
            self.behind += markers([{"day": day, "what": what} for day, what in days.items()], shape, colour)
            self.keys.append((key, label))
            self.note(days)

    def note(self, notes: Mapping[date, Any]) -> None:
        for day, note in notes.items():
            self.by_day[day]["notes"] = "; ".join(filter(None, [self.by_day[day].get("notes"), note]))

    def plot(self, axis: TimeAxis, title: Any, *, height: int, scale: Layer, ticks: Layer) -> Plot:
        columns = self.columns | ({"notes": _("Notes")} if any("notes" in row for row in self.by_day.values()) else {})
        rows = [{"day": day, **dict.fromkeys(columns, "–"), **row} for day, row in sorted(self.by_day.items())]
        layers = [*self.behind, *self.layers, drawing.tooltips(columns)]
        return axis.panel(title, layers, rows, columns, keys=self.keys, height=height, y_scale=scale, y_axis=ticks)


class Timeline:
    def __init__(self, record: Record) -> None:
        self.record, self.scores = record, record.scores

    @cached_property
    def axis(self) -> TimeAxis:
        """From the first visit to today, or to the last visit once follow-up has ended."""
        record = self.record
        last = record.today if record.state("follow_up") == "active" else record.visits[-1]
        begun = [day for kind in LANES for day in record.details.of(kind).starts_on.tolist()]
        return TimeAxis.around(
            record.visits[0], max([last, record.visits[-1], *begun, *(row["day"] for row in self.course)])
        )

    @cached_property
    def mood(self) -> list[Plot]:
        panels = [
            self._phq9(),
            self._treatments(),
            self._risk(),
            self._questionnaire("GAD-7", ["gad7_total"]),
            self._questionnaire("HADS", USUAL_HADS),
            self._questionnaire(_("HADS, 5-item scales"), SHORT_HADS),
            *(self._questionnaire(short_label(key), [key]) for key in self._other_questionnaires()),
        ]
        return [each for each in panels if each]

    @cached_property
    def ms(self) -> list[Plot]:
        measures = [
            (_("EDSS"), ["edss"]),
            (_("Timed 25-foot walk, in seconds"), ["walk"]),
            (_("9-hole peg test, in seconds"), ["peg_dominant", "peg_other"]),
            (_("Cognition, correct answers"), ["sdmt", "pasat"]),
            (_("Performance Scales"), ["performance_total"]),
        ]
        panels = [
            self._ms_measure(title, {key: self.scores[key] for key in keys if key in self.scores})
            for title, keys in measures
        ]
        panels.append(self._ms_measure(_("MSFC, as a z-score"), {"msfc": self.record.msfc} if self.record.msfc else {}))
        return [each for each in panels if each]

    @cached_property
    def course(self) -> list[dict[str, Any]]:
        """The registry's course from the start of this patient's latest episode or, without one, their first PHQ-9."""
        if "phq9_total" not in self.scores:
            return []
        episodes, first = self.record.assessment.episodes, self.scores["phq9_total"][0]
        began = (
            (episodes["index_on"][-1].item(), episodes["baseline"][-1])
            if len(episodes["number"])
            else (first.day, first.value)
        )
        rows = [
            {"day": began[0] + timedelta(days), "patients": patients, "low": low, "median": median, "high": high}
            for days, patients, low, median, high in expected_course(int(began[1]))
        ]
        shown = [row for row in rows if row["day"] <= self.record.today + OUTLOOK]
        return shown if len(shown) > 1 else []

    def _other_questionnaires(self) -> Iterator[str]:
        for key, rows in self.record.responses.items():
            if rows.instrument.kind == "mood" and key not in ("phq9", "gad7", "hads"):
                yield from (scale for scale in rows.instrument.scales if scale in self.scores)

    def _phq9(self) -> Plot | None:
        if "phq9_total" not in self.scores:
            return None
        panel, episodes = self._over_bands(["phq9_total"]), self.record.assessment.episodes
        if self.course:
            band = {"type": "area", "color": drawing.THIRD, "opacity": 0.13}
            median = {"type": "line", "color": drawing.THIRD, "strokeDash": [1, 3], "strokeWidth": 1.5}
            panel.behind += [
                layer(band, self.course, x=x(), y=y("low"), y2={"field": "high"}),
                layer(median, self.course, x=x(), y=y("median")),
            ]
            wording = _("{median:g} ({low:g} to {high:g}), of {patients} patients")
            panel.column("course", _("Expected course"), {row["day"]: wording.format(**row) for row in self.course})
            panel.keys.append(("course", _("Expected course: the middle half of patients who began alike")))
        remissions = {day: _("Remission") for day in episodes["remission_on"].tolist() if day}
        relapses = {day: _("Relapse") for day in episodes["relapse_on"].tolist() if day}
        panel.events("remission", _("Remission"), remissions, "triangle-down", drawing.GOOD)
        panel.events("relapse", _("Relapse"), relapses, "triangle-up", drawing.BAD)
        totals = {score.day: score.value for score in self.scores["phq9_total"]}
        # A form with no total has its ring on the axis, since the answer matters whatever the total.
        flagged = [
            {"day": each.day, "at": totals.get(each.day, 0)} for each in self.record.self_harm_answers if each.value > 0
        ]
        if flagged:
            ring = {"type": "point", "filled": False, "color": drawing.BAD, "size": 230, "strokeWidth": 2}
            panel.layers.append(layer(ring, flagged, x=x(), y=y("at")))
            panel.keys.append(("self-harm", _("Item 9 above zero")))
            panel.note({row["day"]: _("Item 9 above zero") for row in flagged})
        return self._on_scale(panel, "PHQ-9", "phq9_total", height=270)

    def _questionnaire(self, title: str, keys: Sequence[str]) -> Plot | None:
        present = [key for key in keys if key in self.scores]
        return self._on_scale(self._over_bands(present), title, present[0], height=160) if present else None

    def _over_bands(self, keys: Sequence[str]) -> Panel:
        panel, scale = Panel(), SCALES[keys[0]]
        panel.behind += drawing.severity_bands(scale) if scale.bands else []
        adjustment = self.record.adjustment_of(scale.key) if len(keys) == 1 else None
        for key, style in zip(keys, STYLES, strict=False):
            panel.series(key, _("Raw total") if adjustment else SCALES[key].label, self.scores[key], style)
        panel.note({score.day: _("Prorated") for key in keys for score in self.scores[key] if score.partial})
        if adjustment is None:
            return panel
        scores = adjustment.scores
        columns = (adjustment.responses.day, scores.rounded, scores.low, scores.high, scores.version)
        rows = [
            dict(zip(("day", "score", "low", "high", "version"), values, strict=True))
            for values in zip(*(column.tolist() for column in columns), strict=True)
            if not math.isnan(values[1])
        ]
        if rows:
            versions = ", ".join(map(str, sorted({row["version"] for row in rows})))
            panel.series("adjusted", _("Adjusted"), [Score(row["day"], row["score"]) for row in rows], "second")
            panel.keys[-1] = ("second", _("Adjusted, with its 95% interval (version {number})").format(number=versions))
            panel.column(
                "interval", _("95% interval"), {row["day"]: "{low:.0f}–{high:.0f}".format(**row) for row in rows}
            )
            panel.column("version", _("Version"), {row["day"]: row["version"] for row in rows})
            whisker = {"type": "rule", "color": drawing.SECOND, "opacity": 0.28, "strokeWidth": 4, "strokeCap": "round"}
            # Under the raw total, which is never hidden.
            panel.layers = [layer(whisker, rows, x=x(), y=y("low"), y2={"field": "high"}), *reversed(panel.layers)]
        return panel

    def _on_scale(self, panel: Panel, title: str, key: str, *, height: int) -> Plot:
        scale = SCALES[key]
        ticks = [*(band.lowest for band in scale.bands), scale.maximum]
        axis = {"values": ticks, "grid": False} if scale.bands else {"tickCount": 3}
        return panel.plot(
            self.axis, title, height=height, scale={"domain": [0, scale.maximum], "nice": False}, ticks=axis
        )

    def _risk(self) -> Plot | None:
        panel, visits, remissions = Panel(), self.record.risk.visits, self.record.risk.remissions
        models = self.record.assessment.models
        if not (visits or remissions):
            return None
        series = (
            ("visit", visits, _("Within six months of each visit"), models.trajectory),
            ("remission", remissions, _("At remission"), models.relapse),
        )
        for field, risks, label, version in series:
            if not (risks and version):
                continue
            rows = [
                {
                    "day": row["day"],
                    "episode": row.get("episode"),
                    **{end: in_100(row[end]) for end in ("risk", "low", "high")},
                }
                for row in risks
            ]
            label = f"{label} ({version.label})"
            panel.column(field, label, {row["day"]: "{risk} ({low}–{high})".format(**row) for row in rows})
            whole, interval = {"x": x(), "y": y("risk")}, {"x": x(), "y": y("low"), "y2": {"field": "high"}}
            colour, style = (drawing.FIRST, "first") if field == "visit" else (drawing.SECOND, "second alone")
            panel.behind.append(
                layer(
                    {"type": "rule", "color": colour, "opacity": 0.28, "strokeWidth": 4, "strokeCap": "round"},
                    rows,
                    **interval,
                )
            )
            if field == "visit":
                panel.layers.append(layer({"type": "line", "point": True}, rows, **whole, detail={"field": "episode"}))
            else:
                panel.layers.append(
                    layer({"type": "point", "shape": "diamond", "size": 70, "color": colour}, rows, **whole)
                )
            panel.keys.append((style, label))
        top = 50 if max(row["high"] for row in [*visits, *remissions]) <= 0.5 else 100
        title = _("Risk of relapse, in 100 patients like this")
        return panel.plot(self.axis, title, height=140, scale={"domain": [0, top]}, ticks={"values": [0, top / 2, top]})

    def _treatments(self) -> Plot | None:
        axis, rows, lanes = self.axis, [], {}
        for kind, colour in LANES.items():
            declared, periods = DETAIL_KINDS[kind], self.record.details.of(kind)
            for value, start, end in zip(
                *(each.tolist() for each in (periods.value, periods.starts_on, periods.ends_on)), strict=True
            ):
                until = relapse_end(start, end) if kind == "ms_relapse" else end or self.record.today
                if until < axis.first:
                    continue
                what = (
                    declared.values[value]
                    if kind != "steroids"
                    else f"{declared.label}, {declared.values[value].lower()}"
                )
                lane = lanes.setdefault(declared.label if kind == "steroids" else what, len(lanes))
                drawn = {"from": max(start, axis.first), "to": max(start, min(until, self.record.today, axis.last))}
                ended = day_text(end) if end else _("No end recorded")
                rows.append(
                    {"day": start, "what": what, "ended": ended, "lane": lane + 0.72, "colour": colour, **drawn}
                )
        if not rows:
            return None
        names = [{"name": name, "lane": lane + 0.28} for name, lane in lanes.items()]
        columns = {"what": _("What"), "ended": _("Ended")}
        tips = [
            {"field": "what", "title": columns["what"]},
            tip_day(title=_("Began")),
            {"field": "ended", "title": columns["ended"]},
        ]
        bar = {"type": "rule", "strokeWidth": 8, "strokeCap": "round"}
        layers = [
            layer(
                {"type": "text", "x": 0, "align": "left", "fontSize": 11, "color": drawing.MUTED},
                names,
                y=y("lane"),
                text={"field": "name"},
            ),
            layer(
                bar,
                rows,
                x=x("from"),
                x2={"field": "to"},
                y=y("lane"),
                color={"field": "colour", "scale": None},
                tooltip=tips,
            ),
        ]
        title = _("Treatment and MS relapses") if self.record.ms_relapses else _("Treatment")
        scale = {"domain": [len(lanes) + 0.1, 0], "nice": False}
        return axis.panel(
            title, layers, rows, columns, keys=[], height=36 + LANE_HEIGHT * len(lanes), y_scale=scale, y_axis=None
        )

    def _ms_measure(self, title: str, series: Mapping[str, Sequence[Score]]) -> Plot | None:
        if not series:
            return None
        panel, axis, confirmed, unable = Panel(), self.axis, defaultdict(list), defaultdict(list)
        for (key, scores), style in zip(series.items(), STYLES, strict=False):
            label = SCALES[key].label if key in SCALES else _("Against the Task Force reference; higher is better")
            panel.series(key, label, scores, style)
            for worsening in self.record.worsenings.get(key, []):
                if worsening.confirmed:
                    confirmed[worsening.confirmed.day].append(_("Worsening confirmed: {scale}").format(scale=label))
            for score in scores:
                if score.value == UNABLE:
                    unable[score.day].append(_("Unable: {scale}").format(scale=label))
        panel.events(
            "relapse",
            _("Worsening confirmed"),
            {day: "; ".join(each) for day, each in confirmed.items() if day not in unable},
            "triangle-up",
            drawing.BAD,
        )
        panel.events(
            "unable",
            _("Unable"),
            {day: "; ".join(each + confirmed.get(day, [])) for day, each in unable.items()},
            "cross",
            drawing.BAD,
        )
        relapses = [
            {"from": max(onset, axis.first), "to": min(relapse_end(onset, end) + timedelta(1), axis.last)}
            for onset, end in self.record.ms_relapses
            if relapse_end(onset, end) >= axis.first
        ]
        if relapses:
            panel.behind.insert(
                0,
                layer(
                    {"type": "rect", "color": drawing.MS_RELAPSE, "opacity": 0.12},
                    relapses,
                    x=x("from"),
                    x2={"field": "to"},
                ),
            )
            panel.keys.append(("ms-relapse", _("MS relapse")))
        scale = {"domain": [0, 10]} if "edss" in series else {"zero": True, "nice": True}
        return panel.plot(axis, title, height=124, scale=scale, ticks={"tickCount": 3})
