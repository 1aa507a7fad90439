"""When each patient is next due, by their site's schedules."""

from collections.abc import Iterator, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from django.dispatch import Signal

from registry.instruments import NOT_DONE
from registry.models import Patient, Schedule, Site
from registry.reading import Days, Details, Patients, Responses, read_details, read_responses

DAYS_PER_MONTH = 30.4375
# The relapse models read their outcome at the first visit from day 183 of remission; a week's margin keeps it inside.
SIX_MONTHS = np.timedelta64(183, "D")
JUST_AFTER_SIX_MONTHS = np.timedelta64(190, "D")
NEVER = np.datetime64("NaT", "D")

# Sent with `site`, inside the transaction.
schedules_changed = Signal()


def add_default_schedules(instance: Site, created: bool, raw: bool, **_: Any) -> None:
    if created and not raw:
        Schedule.objects.create(site=instance, instrument="phq9", in_remission_only=True, by_email=True)


def due_dates(
    patients: Patients,
    remission_on: Days,
    responses: dict[str, Responses] | None = None,
    details: Details | None = None,
) -> Days:
    """Each patient's earliest due date, or NaT. `remission_on` is NaT for those who are not in remission."""
    schedules = list(Schedule.objects.filter(site__among=np.unique(patients.site)).select_related("site"))
    due = np.full(len(patients), NEVER)
    for _, dates in due_by_schedule(schedules, patients, remission_on, responses, details):
        due = np.fmin(due, dates)
    return due


def due_by_schedule(
    schedules: Sequence[Schedule],
    patients: Patients,
    remission_on: Days,
    responses: dict[str, Responses] | None = None,
    details: Details | None = None,
) -> Iterator[tuple[Schedule, Days]]:
    """Pass `responses` and `details` if they have been read already."""
    if not schedules:
        return
    keys, responses = {schedule.instrument for schedule in schedules}, responses or {}
    if missing := keys - responses.keys():
        responses = responses | read_responses(missing, patients.id)
    if details is None:
        details = read_details(["condition", "follow_up"], patients.id)
    followed = details.state("follow_up", patients.id) == "active"
    last_taken = {key: _last_taken(responses[key], patients) for key in keys}
    for schedule in schedules:
        applies = followed & (patients.site == schedule.site_id)
        if schedule.condition:
            periods = details.of("condition", schedule.condition)
            applies &= np.isin(patients.id, periods.patient[~(periods.ends_on < np.datetime64(schedule.site.today()))])
        last, gap = last_taken[schedule.instrument], np.timedelta64(round(schedule.every_months * DAYS_PER_MONTH), "D")
        if schedule.in_remission_only:
            applies &= ~np.isnat(remission_on)
            last, closing = np.fmax(last, remission_on), remission_on + JUST_AFTER_SIX_MONTHS
            # The visit that would fall nearest to month six is moved onto it.
            moved = (last < remission_on + SIX_MONTHS) & (last + gap + gap // 2 > closing)
            due = np.where(moved, closing, last + gap)
        else:
            due = last + gap
            never_taken = applies & np.isnat(last)
            due[never_taken] = _enrolled_on(patients[never_taken])
        yield schedule, np.where(applies, due, NEVER)


def _last_taken(responses: Responses, patients: Patients) -> Days:
    """The last day with a score, or unable. A test not done, or a PHQ-2 in place of a PHQ-9, leaves the patient due."""
    instrument = responses.instrument
    keys = [key for key, scale in instrument.scales.items() if not scale.prescreen]
    scored = responses[np.any([responses.score(key).values > NOT_DONE for key in keys], axis=0)]
    position = np.searchsorted(scored.patient, patients.id, side="right")
    return np.where(
        np.append(-1, scored.patient)[position] == patients.id, np.append(NEVER, scored.day)[position], NEVER
    )


def _enrolled_on(patients: Patients) -> Days:
    rows = Patient.objects.filter(pk__among=patients.id).order_by("pk").values_list("enrolment__at", "site__time_zone")
    return np.array([moment.astimezone(ZoneInfo(zone)).date() for moment, zone in rows], dtype="datetime64[D]")
