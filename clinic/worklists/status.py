"""Works out the status rows of any number of patients at once."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from django.utils import timezone

from clinic.change import reliable_from, tracked_scales
from clinic.screening import MOOD_INSTRUMENTS, UNANSWERED, unreviewed_findings
from predictions.records import SCORING_KINDS, Records
from predictions.risk import Assessment, Models
from predictions.timeline import Table, Timeline, pick, to_dates, to_days
from refits.versions import active_version
from registry.instruments import INSTRUMENTS
from registry.reading import Details, Patients, Responses, read_details, read_responses
from registry.schedules import NEVER, due_dates
from scoring.scales.norms import ScaleNorms

Columns = dict[str, list[Any]]
# The instruments with a score whose reliable change comes from the registry's own errors of measurement.
JUDGED_BY_NORMS = [
    key for key in MOOD_INSTRUMENTS if any(scale.reliable_change is None for scale in tracked_scales(INSTRUMENTS[key]))
]


def work_out_statuses(patients: Patients, as_of: int) -> Columns:
    """The fields of `Status` as lists, with dates as ISO text."""
    responses = read_responses(patients=patients.id, as_of=as_of)
    details = read_details(SCORING_KINDS, patients.id, as_of=as_of)
    models = Models.active()
    records = Records(patients, responses["phq9"], responses["gad7"], details, timezone.localdate())
    standing = Assessment(records, models).status
    followed = details.state("follow_up", patients.id) == "active"
    remission_on = np.where(standing["state"] == "in_remission", standing["since"], NEVER)
    last_visit = np.fmax.reduce([_last_day(rows, patients) for rows in responses.values()])
    return {
        "patient": patients.id.tolist(),
        "site": patients.site.tolist(),
        "conditions": _conditions(details, patients),
        "last_visit": _iso(last_visit),
        "phq9": [None if total != total else int(total) for total in _latest(records.phq9, patients).tolist()],
        "remission_on": _iso(remission_on),
        "due_on": _iso(due_dates(patients, remission_on, responses, details)),
        **_screens(responses, patients),
        **_worsening(responses, patients, standing, followed),
        **_risk(standing, models, followed),
    }


def _scores(rows: Responses, scale: str) -> Timeline:
    return Timeline.of(rows.patient, to_days(rows.day), rows.score(scale).values)


def _latest(scores: Timeline, patients: Patients) -> np.ndarray:
    return pick(scores.value, _last_row(scores.patient, patients))


def _last_row(owner: np.ndarray, patients: Patients, back: int = 0) -> np.ndarray:
    """Each patient's last row, or the one `back` before it, or -1."""
    row = np.searchsorted(owner, patients.id, side="right") - 1 - back
    return np.where(row >= np.searchsorted(owner, patients.id), row, -1)


def _last_day(rows: Responses, patients: Patients) -> np.ndarray:
    return np.asarray(np.append(rows.day, NEVER)[_last_row(rows.patient, patients)])


def _conditions(details: Details, patients: Patients) -> list[str]:
    conditions = details.of("condition")
    held: dict[int, str] = defaultdict(lambda: " ")
    current = conditions[~(conditions.ends_on < np.datetime64(timezone.localdate()))]
    for patient, condition in zip(current.patient.tolist(), current.value.tolist(), strict=True):
        held[patient] += f"{condition} "
    return [held[patient] for patient in patients.id.tolist()]


def _screens(responses: Mapping[str, Responses], patients: Patients) -> Columns:
    by_patient = unreviewed_findings(responses, patients.id)
    findings = [by_patient.get(patient, []) for patient in patients.id.tolist()]
    return {
        "findings": [json.dumps(each) if each else "[]" for each in findings],
        "screen_on": [next((one.day for one in each if one.what != UNANSWERED), None) for each in findings],
        "unanswered_on": [next((one.day for one in each if one.what == UNANSWERED), None) for each in findings],
    }


def _worsening(
    responses: Mapping[str, Responses], patients: Patients, standing: Table, followed: np.ndarray
) -> Columns:
    """Whose latest score on a mood scale is reliably above the one before, and who is in a relapse."""
    norms = ScaleNorms(active_version("scales"))
    relapsed_on = np.where(standing["state"] == "relapsed", standing["since"], NEVER)
    worsened_on, rises = relapsed_on, defaultdict(list)
    for key in MOOD_INSTRUMENTS:
        for scale in tracked_scales(responses[key].instrument) if len(responses[key]) else ():
            scores = _scores(responses[key], scale.key)
            last = _last_row(scores.patient, patients)
            before, now = pick(scores.value, _last_row(scores.patient, patients, back=1)), pick(scores.value, last)
            day = to_dates(pick(scores.day, last))
            rose = now - before >= reliable_from(scale, before, now, norms)
            worsened_on = np.fmax(worsened_on, np.where(rose, day, NEVER))
            for row in np.flatnonzero(rose).tolist():
                rises[row].append([scale.key, int(before[row]), int(now[row])])
    return {
        "rises": [json.dumps(rises[row]) if row in rises else "[]" for row in range(len(patients))],
        "relapsed_on": _iso(relapsed_on),
        "worsened_on": _iso(np.where(followed, worsened_on, NEVER)),
    }


def _risk(standing: Table, models: Models, followed: np.ndarray) -> Columns:
    numbers = {kind: version.number for kind in ("relapse", "trajectory") if (version := getattr(models, kind))}
    listed = followed & (standing["state"] == "in_remission")
    kinds = np.where(listed, standing["risk_model"], "").tolist()
    return {
        "risk": [None if risk != risk else risk for risk in np.where(listed, standing["risk"], np.nan).tolist()],
        "risk_until": _iso(np.where(listed, standing["risk_until"], NEVER)),
        "risk_model": kinds,
        "risk_version": [numbers.get(kind) for kind in kinds],
    }


def _iso(days: np.ndarray) -> list[str | None]:
    return [day and day.isoformat() for day in days.tolist()]
