"""E-mailing links to patients whose schedule has fallen due."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np
from django.db import transaction
from django.utils import timezone
from numpy.typing import ArrayLike

from jobs.outbox import can_deliver
from registry.models import Patient, Registry, Schedule
from registry.reading import permitting, read_patients
from registry.schedules import due_by_schedule
from registry.self_report import links
from registry.writing import ConflictError

# The first link and one reminder. After that the patient stays on the overdue list for staff to call.
LINKS_PER_DUE_DATE = 2


def email_due(patient_ids: Sequence[int], remission_on: ArrayLike) -> int:
    """Send one link to each of these patients who is due and has agreed to it. Returns how many were sent."""
    if not can_deliver():
        return 0
    reachable = Patient.objects.enrolled().filter(pk__among=patient_ids).exclude(identity__email="")
    patients = permitting("contact", read_patients(reachable))
    remitted = dict(zip(patient_ids, np.asarray(remission_on, dtype="datetime64[D]"), strict=True))
    remissions = np.array([remitted[pk] for pk in patients.id.tolist()], dtype="datetime64[D]")
    schedules = Schedule.objects.filter(by_email=True, site__among=np.unique(patients.site)).select_related("site")
    due: dict[int, dict[str, date]] = defaultdict(dict)
    for schedule, dates in due_by_schedule(list(schedules), patients, remissions):
        if schedule.instrument in [instrument.key for instrument in links.offered(schedule.site)]:
            for row in np.flatnonzero(dates <= np.datetime64(schedule.site.today())):
                due[int(patients.id[row])][schedule.instrument] = dates[row].item()
    sent = 0
    for patient in Patient.objects.filter(pk__among=due).select_related("identity", "site"):
        with suppress(ConflictError), transaction.atomic(), timezone.override(patient.site.time_zone):
            Registry.lock()
            earlier = patient.report_links.filter(created_by=None, created_at__date__gte=max(due[patient.pk].values()))
            if not links.waiting(patient).exists() and earlier.count() < LINKS_PER_DUE_DATE:
                links.issue_by_email(patient, list(due[patient.pk]), by=None, scheduled=True)
                sent += 1
    return sent
