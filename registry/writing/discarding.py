import time
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from registry.models import (
    ChangeSet,
    Identity,
    Patient,
    PatientEvent,
    SearchTerm,
)
from registry.models.facts import FACTS

ROWS_PER_DELETE = 5000


def discard(change_set: ChangeSet) -> None:
    """Delete an unpublished change set, a little at a time so that other writers get their turn."""
    if not ChangeSet.objects.hidden().filter(pk=change_set.pk).exists():
        return
    staged: list[QuerySet[Any]] = [model.objects.filter(change=change_set) for model in (*FACTS, PatientEvent)]
    staged += [model.objects.filter(patient__enrolment=change_set) for model in (SearchTerm, Identity)]
    for rows in (*staged, Patient.objects.filter(enrolment=change_set)):
        # Without the collector, which would load every row to look for references that cannot exist.
        while rows.model.objects.filter(pk__in=rows.values("pk")[:ROWS_PER_DELETE])._raw_delete(connection.alias):
            time.sleep(0.02)
    ChangeSet.objects.filter(pk=change_set.pk).delete()
