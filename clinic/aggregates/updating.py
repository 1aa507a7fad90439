"""One pass over the registry gives every aggregate. Only counts and percentiles are stored."""

import numpy as np
from django.db import transaction
from django.utils import timezone

from clinic.aggregates.course import expected_courses
from clinic.aggregates.sites import SiteCounts
from clinic.models import Aggregate
from jobs.work import Work
from predictions.records import Records
from predictions.timeline import Timeline
from registry.reading import in_chunks, latest_change, read_details, read_patients, read_responses


def update_aggregates(work: Work | None = None) -> None:
    stored = Aggregate.objects.filter(key="sites").values_list("as_of", "at").first()
    if not stored or stored[0] != latest_change() or timezone.localdate(stored[1]) != timezone.localdate():
        work_out_aggregates()


def work_out_aggregates() -> None:
    as_of, at = latest_change(), timezone.now()
    counts, visits = SiteCounts(), [np.empty((3, 0))]
    site_of: dict[int, int] = {}
    for patients in in_chunks(read_patients(as_of=as_of)):
        responses = read_responses(patients=patients.id, as_of=as_of)
        details = read_details(patients=patients.id, as_of=as_of)
        records = Records(patients, responses["phq9"], responses["gad7"], details, timezone.localdate())
        counts.add(records, responses)
        site_of.update(zip(patients.id.tolist(), patients.site.tolist(), strict=True))
        totals = records.for_fitting().phq9
        visits.append(np.array([totals.patient, totals.day, totals.value]))
    figures = {"sites": counts.by_site, "courses": expected_courses(Timeline.of(*np.hstack(visits)), site_of)}
    with transaction.atomic():
        for key, each in figures.items():
            Aggregate.objects.update_or_create(key=key, defaults={"as_of": as_of, "at": at, "figures": each})


def expected_course(total: int) -> list[list[float]]:
    courses = Aggregate.objects.filter(key="courses").values_list("figures", flat=True).first()
    return (courses or {}).get(str(total), [])
