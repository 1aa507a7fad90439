"""The measures of multiple sclerosis, with MS relapses shaded and confirmed worsening marked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from django.utils.translation import gettext as _

from clinic.chart.plots import drawing
from clinic.chart.plots.drawing import Layer, layer, x
from clinic.chart.plots.panel import Panel, TimeAxis
from clinic.chart.record import Record, Score
from clinic.chart.worsening import relapse_end
from clinic.screening import SCALES
from registry.instruments import UNABLE
from registry.plots import Plot

FROM_ZERO = {"zero": True, "nice": True}
AROUND_ZERO = {"domain": {"unionWith": [-1, 1]}, "nice": True}

Series = Mapping[str, tuple[str, Sequence[Score]]]  # a label and scores, by key


def plots(record: Record, axis: TimeAxis) -> Iterator[Plot]:
    def scales(*keys: str) -> Series:
        return {key: (SCALES[key].label, record.scores.get(key, [])) for key in keys}

    panels: list[tuple[str, Series, Layer]] = [
        (_("EDSS"), scales("edss"), {"domain": [0, 10]}),
        (_("Timed 25-foot walk, in seconds"), scales("walk"), FROM_ZERO),
        (_("9-hole peg test, in seconds"), scales("peg_dominant", "peg_other"), FROM_ZERO),
        (_("Cognitive tests, correct answers"), scales("sdmt", "pasat"), FROM_ZERO),
        (_("Performance Scales"), _ratings(record, "fatigue", "cognitive"), {"domain": [0, 5]}),
        (_("MSFC, z-score against the Task Force reference"), {"msfc": (_("MSFC"), record.msfc)}, AROUND_ZERO),
    ]
    for title, series, scale in panels:
        if any(scores for _label, scores in series.values()):
            panel = _panel(record, series)
            _shade_relapses(panel, record, axis)
            yield panel.plot(axis, title, height=120, scale=scale, ticks={"tickCount": 3})


def _ratings(record: Record, *keys: str) -> Series:
    """The two domains that overlap with depression. The others are in the grid."""
    rows = record.responses["performance"].one_per_visit()
    days = rows.day.tolist()
    return {
        key: (
            rows.instrument.item(key).label,
            [score for score in map(Score, days, rows.item(key).tolist()) if math.isfinite(score.value)],
        )
        for key in keys
    }


def _panel(record: Record, series: Series) -> Panel:
    panel = Panel()
    for (key, (label, scores)), style in zip(series.items(), drawing.STYLES, strict=False):
        if not scores:
            continue
        panel.series(key, label, scores, style, keyed=len(series) > 1)
        unable = [score.day for score in scores if score.value == UNABLE]
        confirmed = [each.confirmed.day for each in record.worsenings.get(key, []) if each.confirmed]
        panel.events("unable", _("Unable"), unable, "cross", drawing.MUTED, of=label)
        panel.events("relapse", _("Worsening confirmed"), confirmed, "triangle-up", drawing.BAD, of=label)
    return panel


def _shade_relapses(panel: Panel, record: Record, axis: TimeAxis) -> None:
    spans = [
        {"from": max(onset, axis.first), "to": min(relapse_end(onset, end) + timedelta(1), axis.last)}
        for onset, end in record.ms_relapses
        if relapse_end(onset, end) >= axis.first
    ]
    if spans:
        shade = {"type": "rect", "color": drawing.MS_RELAPSE, "opacity": 0.12}
        panel.behind.insert(0, layer(shade, spans, x=x("from"), x2={"field": "to"}))
        panel.keys["ms-relapse"] = _("MS relapse")
