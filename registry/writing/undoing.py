"""Undoing a whole change set, by publishing rows that put things back."""

import time
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from jobs.work import Work
from registry.models import Alert, ChangeSet, Patient, PatientEvent, Registry, Source, User
from registry.models.facts import FACTS
from registry.writing.discarding import discard
from registry.writing.draft import Draft
from registry.writing.identities import forget_identities
from registry.writing.rows import IdentityRow

ROWS_PER_STEP = 5000


@dataclass(frozen=True)
class Undone:
    """`kept` counts the rows that someone has corrected, voided or merged since: their work stands."""

    change: ChangeSet | None
    reverted: int
    kept: int
    patients_removed: int


def undo(original: ChangeSet, *, by: User | None, reason: str) -> Undone:
    """Void what a change added, restore what it replaced, and remove patients of whom nothing else is recorded."""
    draft = Draft(by=by, source=Source.UNDO, reason=reason)
    try:
        reverted = revert_facts(draft, original)
        formers = original.former_identities.filter(~Exists(_later_events(original)))
        draft.revise_identities({former.patient_id: IdentityRow.of(former) for former in formers})
        with transaction.atomic():
            Registry.lock()
            removed = _remove_patients(draft, original)
            published = draft.publish()
    except BaseException:
        draft.discard()
        raise
    written = sum(model.objects.filter(change=original).count() for model in FACTS)
    return Undone(published, reverted, written - reverted, removed)


def sweep(work: Work) -> None:
    """Delete what a killed undo left unpublished."""
    for abandoned in ChangeSet.objects.hidden().filter(source=Source.UNDO, at__lt=timezone.now() - timedelta(days=1)):
        discard(abandoned)


def revert_facts(draft: Draft, original: ChangeSet) -> int:
    reverted = 0
    for model in FACTS:
        standing = model.objects.filter(change=original).unreplaced()
        if draft.by:
            standing = standing.filter(patient__in=Patient.objects.visible_to(draft.by))
        pairs = list(standing.order_by("pk").values_list("pk", "replaces"))
        for start in range(0, len(pairs), ROWS_PER_STEP):
            # Back-to-back commits would starve other writers on SQLite.
            time.sleep(0.02 if start else 0)
            step = pairs[start : start + ROWS_PER_STEP]
            restored = {replaced: pk for pk, replaced in step if replaced}
            draft.revise(model.objects.filter(pk__among=[pk for pk, replaced in step if not replaced]), voided=True)
            draft.copy(model.objects.filter(pk__among=restored), restored)
        reverted += len(pairs)
    return reverted


def _later_events(original: ChangeSet) -> QuerySet[PatientEvent]:
    return PatientEvent.objects.filter(patient=OuterRef("patient"), change__number__gt=original.number)


def _remove_patients(draft: Draft, original: ChangeSet) -> int:
    """Nobody could reach a removed record to erase it, so its identity goes now. An alert needs it, and keeps it."""
    alerted = Alert.objects.values("patient")
    alone = Patient.objects.enrolled().filter(enrolment=original).exclude(pk__in=alerted)
    for model in (*FACTS, PatientEvent):
        others = model.objects.exclude(change__in=[original, draft.change]).exclude(change__source=Source.UNDO)
        alone = alone.filter(~Exists(others.filter(patient=OuterRef("pk"))))
    ids = list(alone.values_list("pk", flat=True))
    removed = Patient.objects.filter(pk__among=ids)
    draft.log(PatientEvent.Kind.REMOVAL, removed)
    forget_identities(ids)
    return removed.update(removed=True)
