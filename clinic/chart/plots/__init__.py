"""The chart's plots, one above the other on one time axis."""

from typing import NamedTuple

from clinic.chart.plots import mood, ms
from clinic.chart.plots.panel import TimeAxis
from clinic.chart.plots.risk import risk_plot
from clinic.chart.plots.treatments import LANES, treatments_plot
from clinic.chart.record import Record
from registry.plots import Plot


class Timeline(NamedTuple):
    mood: list[Plot]
    ms: list[Plot]


def timeline(record: Record) -> Timeline:
    """The axis runs from the first visit to today, or to the last record once follow-up has ended."""
    if not record.visits:
        return Timeline([], [])
    course = mood.course_of(record)
    days = [record.visits[-1], *(row["day"] for row in course)]
    days += [day for kind in LANES for day in record.details.of(kind).starts_on.tolist()]
    if record.state("follow_up") == "active":
        days.append(record.today)
    axis = TimeAxis.around(record.visits[0], max(days))
    first = [mood.phq9_plot(record, axis, course), treatments_plot(record, axis), risk_plot(record, axis)]
    return Timeline([*filter(None, first), *mood.other_plots(record, axis)], list(ms.plots(record, axis)))
