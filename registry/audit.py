"""The audit trail. Calls are explicit, because signals would miss bulk writes."""

from typing import Any

from django.db.models import Q, QuerySet

from registry.models import Action, AuditEvent, ChangeSet, Patient, Site, User
from registry.reading import changes_touching


def record(
    action: Action,
    *,
    by: User | None,
    patient: Patient | None = None,
    site: Site | None = None,
    change: ChangeSet | None = None,
    **detail: Any,
) -> AuditEvent:
    """Add an event in the caller's transaction. `by` is None for the scheduler, the command line and patients."""
    site_id = site.pk if site else patient.site_id if patient else None
    return AuditEvent.objects.create(
        action=action, user=by, patient=patient, site_id=site_id, change=change, detail=detail
    )


def events_of(patient: Patient) -> QuerySet[AuditEvent]:
    """A patient's events, with the imports and merges that wrote to many patients at once."""
    sites = {patient.site_id, *patient.events.values_list("site", flat=True)}
    shared = Q(patient=None, change__in=changes_touching(patient), site__in=sites)
    return AuditEvent.objects.filter(Q(patient=patient) | shared)
