"""Keeps the status rows up with the registry.

Publishing a change puts its patients in the backlog, in the same transaction. Home works off its own sites' backlog
before it lists anyone, so a stopped worker never hides a positive screen. The worker does imports and rebuilds.
"""

import time
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from clinic.models import Backlog, Status
from clinic.worklists.status import JUDGED_BY_NORMS, work_out_statuses
from jobs.queue import enqueue
from jobs.work import Work
from registry.models import Patient, Registry, Response, Site
from registry.reading import changed_patients, in_chunks, latest_change, read_patients
from registry.self_report.mailing import email_due
from registry.sql import fetch_columns, insert_columns

PATIENTS_PER_PAGE_VIEW = 300
PATIENTS_PER_CHUNK = 4000

_IN_REMISSION = Q(status__remission_on__isnull=False)
_JUDGED = Response.objects.filter(instrument__in=JUDGED_BY_NORMS).values("patient").alias(forms=Count("pk"))
AFFECTED_BY = {"relapse": _IN_REMISSION, "trajectory": _IN_REMISSION, "scales": Q(pk__in=_JUDGED.filter(forms__gt=1))}


def on_change_published(patient_ids: Collection[int], **signal: Any) -> None:
    in_bulk = len(patient_ids) > PATIENTS_PER_PAGE_VIEW
    insert_columns(Backlog, len(patient_ids), patient=sorted(patient_ids), in_bulk=in_bulk)
    if in_bulk:
        enqueue("clinic.worklists.upkeep.work_through_backlog", key="worklists:backlog")
        enqueue("clinic.aggregates.updating.update_aggregates", key="aggregates")


def on_version_activated(kind: str, **signal: Any) -> None:
    # No key: a rebuild that is already running has done some patients under the version before.
    if kind in AFFECTED_BY:
        enqueue("clinic.worklists.upkeep.rebuild", activated=kind)


def on_schedules_changed(site: Site, **signal: Any) -> None:
    enqueue("clinic.worklists.upkeep.rebuild", site_id=site.pk)


def catch_up(site_ids: Collection[int]) -> bool:
    """Do what a page view has time for, forms before imports. False if these sites are still behind."""
    if not Backlog.objects.exists():
        return True
    ours = Backlog.objects.filter(Q(patient__site__in=site_ids) | Q(patient__status__site__in=site_ids))
    return (
        _work_off(ours.order_by("in_bulk", "pk"), PATIENTS_PER_PAGE_VIEW) < PATIENTS_PER_PAGE_VIEW or not ours.exists()
    )


def work_through_backlog(work: Work | None = None) -> None:
    while _work_off(Backlog.objects.order_by("in_bulk", "pk"), PATIENTS_PER_CHUNK):
        pass


def _work_off(backlog: QuerySet[Backlog], limit: int) -> int:
    rows, patient_ids = fetch_columns(backlog.values_list("pk", "patient")[:limit], 2)
    if rows:
        refresh(set(patient_ids), backlog_rows=rows)
    return len(rows)


def rebuild(work: Work | None = None, site_id: int | None = None, activated: str | None = None) -> None:
    """Everyone's rows, or one site's, or those that a new version of one kind of model can change."""
    patients = Patient.objects.enrolled().filter(pk__gt=(work and work.checkpoint) or 0)
    if site_id:
        patients = patients.filter(site=site_id)
    if activated:
        # A row in the backlog may be on its way in, worked out under the version before.
        patients = patients.filter(AFFECTED_BY[activated] | Q(pk__in=Backlog.objects.values("patient")))
    for chunk in in_chunks(read_patients(patients), PATIENTS_PER_CHUNK):
        [backlog_rows] = fetch_columns(Backlog.objects.filter(patient__among=chunk.id).values_list("pk"), 1)
        refresh(chunk.id.tolist(), backlog_rows)
        if work:
            work.save_checkpoint(int(chunk.id[-1]))


def refresh(patient_ids: Collection[int], backlog_rows: Collection[int] = ()) -> None:
    """Work the rows out with no lock held, then store those that nobody has stored from fresher data meanwhile."""
    read_at, as_of = time.time(), latest_change()
    patients = read_patients(Patient.objects.enrolled(as_of).filter(pk__among=patient_ids))
    columns = work_out_statuses(patients, as_of)
    with transaction.atomic():
        Registry.lock()
        stored = Status.objects.filter(patient__among=patient_ids)
        fresher = Q(as_of__gt=as_of) | Q(as_of=as_of, read_at__gt=read_at)
        kept = set(stored.filter(fresher).values_list("pk", flat=True))
        stored.exclude(fresher).delete()
        rows = [row for row, patient in enumerate(columns["patient"]) if patient not in kept]
        chosen = {name: [column[row] for row in rows] for name, column in columns.items()}
        insert_columns(Status, len(rows), as_of=as_of, read_at=read_at, **chosen)
        Backlog.objects.filter(pk__among=backlog_rows).delete()


def email_those_due(work: Work | None = None) -> None:
    """Schedules belong to the registry, but it cannot tell who is in remission."""
    work_through_backlog()
    for site in Site.objects.filter(schedules__by_email=True).distinct():
        due = Status.objects.filter(site=site, due_on__lte=site.today()).order_by("pk")
        ids, remission_on = fetch_columns(due.values_list("pk", "remission_on"), 2)
        if ids:
            email_due(ids, remission_on)


def verify() -> list[str]:
    """Compare each row that claims to be up to date with what the facts give, in the columns that no model affects."""
    as_of, wrong = latest_change(), set()
    names = ("site", "findings", "phq9")
    # Read now as well as afterwards, since a worker may catch up with these while the rows are compared.
    behind = set(Backlog.objects.values_list("patient", flat=True))
    for patients in in_chunks(read_patients(as_of=as_of)):
        expected = work_out_statuses(patients, as_of)
        stored = {pk: row for pk, *row in Status.objects.filter(patient__among=patients.id).values_list("pk", *names)}
        rows = zip(expected["patient"], *(expected[name] for name in names), strict=True)
        wrong |= {pk for pk, *row in rows if stored.get(pk) != row}
    wrong -= behind | set(Backlog.objects.values_list("patient", flat=True)) | set(changed_patients(as_of).tolist())
    if not wrong:
        return []
    return [f"The worklists are out of date for {len(wrong)} patients; `moodbase rebuild_worklists` mends them."]
