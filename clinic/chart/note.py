"""The summary as plain text, to paste into a clinical note."""

from collections.abc import Iterator

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from clinic.chart.summary import Latest, Summary


def note_lines(summary: Summary, *, open_alerts: int, is_demo: bool) -> Iterator[str]:
    record, identity = summary.record, summary.record.patient.identity
    if is_demo:
        yield _("SIMULATED DATA: not a real patient.")
    who = f"{identity.name} ({identity.identifier})" if identity.name else identity.title
    yield _("{patient}, {site}. Summary of {day}.").format(
        patient=who, site=record.patient.site, day=date_format(record.today)
    )
    if open_alerts:
        yield _("OPEN SAFETY ALERT: not yet acknowledged.")
    yield from _self_harm(summary)
    yield from summary.unscored
    for latest in summary.mood:
        yield _score(latest)
        adjusted = record.adjustment_of(latest.scale.key)
        if adjusted and adjusted.weighting and adjusted.latest["rounded"] is not None:
            yield _(
                "{title}: {rounded:.0f} (95% interval {low:.0f} to {high:.0f}) on {day}, version {version}; "
                "not validated against a diagnostic interview."
            ).format(
                title=adjusted.declaration.title,
                day=date_format(adjusted.day),
                version=adjusted.weighting.number,
                **adjusted.latest,
            )
    yield record.risk.state_text
    if record.risk.current:
        yield _("Risk of relapse: {risk} A low risk is no reason to withhold care.").format(risk=record.risk.headline)
    for latest in summary.ms:
        yield _score(latest)
        for is_confirmed, text in latest.worsenings:
            wording = (
                _("  Confirmed worsening {text}.") if is_confirmed else _("  Worsening {text}, not yet confirmed.")
            )
            yield wording.format(text=text)
    if summary.treatments:
        yield _("Current treatment: {treatments}.").format(treatments=", ".join(summary.treatments))


def _self_harm(summary: Summary) -> Iterator[str]:
    flag = summary.self_harm
    if flag.answered_on:
        wording = (
            _("PHQ-9 item 9 (self-harm) POSITIVE on {day}: {answer}.")
            if flag.answer
            else _("PHQ-9 item 9 (self-harm): 0 on {day}.")
        )
        yield wording.format(day=date_format(flag.answered_on), answer=flag.answer.lower())
    if flag.blank_on:
        yield _("PHQ-9 item 9 was not answered on {day}.").format(day=date_format(flag.blank_on))
    if flag.earlier:
        yield _("Item 9 was above zero earlier, last on {day}.").format(day=date_format(flag.earlier[-1]))


def _score(latest: Latest) -> str:
    remarks = f" ({latest.remarks})" if latest.remarks else ""
    verdict = f": {latest.verdict[1].lower()}" if latest.verdict else ""
    if latest.judged_by:
        verdict += f" ({latest.judged_by})"
    return _("{scale}: {score}{remarks} on {day}. {change}{verdict}.").format(
        scale=latest.label,
        score=latest.text,
        remarks=remarks,
        day=date_format(latest.now.day),
        change=latest.change,
        verdict=verdict,
    )
