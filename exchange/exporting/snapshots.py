"""Asking for snapshots, by hand or on a project's schedule. `freezing` makes them."""

from django.db import transaction
from django.utils import timezone

from exchange.exporting.projects import require_administrator
from exchange.models import Project, Snapshot
from jobs.queue import cancel, enqueue
from jobs.work import Work
from registry import audit
from registry.models import Action, User


@transaction.atomic
def request_snapshot(project: Project, *, name: str, by: User | None) -> Snapshot:
    """Asking twice for one name makes one snapshot. An attempt that failed is tried again."""
    require_administrator(by)
    snapshot, _ = Snapshot.objects.get_or_create(project=project, name=name)
    if not snapshot.made_at:
        handler = "exchange.exporting.freezing.make_snapshot"
        snapshot.job = enqueue(handler, key=f"snapshot:{snapshot.pk}", snapshot_id=snapshot.pk)
        snapshot.save(update_fields=["job"])
        audit.record(Action.PROJECT_CHANGED, by=by, project=project.name, snapshot_requested=name)
    return snapshot


@transaction.atomic
def delete_snapshot(snapshot: Snapshot, *, by: User | None) -> None:
    require_administrator(by)
    if snapshot.job:
        cancel(snapshot.job)
    audit.record(Action.PROJECT_CHANGED, by=by, project=snapshot.project.name, snapshot_deleted=snapshot.name)
    snapshot.delete()


def request_due(work: Work) -> None:
    today = timezone.localdate()
    for project in Project.objects.running().filter(months_between_snapshots__gt=0):
        name = f"{today:%Y-%m}"
        last = project.snapshots.ready().exclude(name=name).first()
        made = timezone.localdate(last.made_at) if last else None
        elapsed = 12 * (today.year - made.year) + today.month - made.month - (today.day < made.day) if made else None
        if elapsed is None or elapsed >= project.months_between_snapshots:
            request_snapshot(project, name=name, by=None)
