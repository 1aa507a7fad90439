"""Removing what an import leaves behind: its upload, and the draft of one that never finished."""

import shutil
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import ProtectedError, Q
from django.dispatch import receiver
from django.utils import timezone

from exchange.models.imports import Import, uploads_folder
from jobs.models import UNFINISHED
from jobs.queue import cancel
from registry.accounts.signals import patient_erased
from registry.models import Patient, Site
from registry.writing.discarding import discard

UPLOAD_LIFE = timedelta(hours=24)
# An import that is being stored reports every few seconds. An undo does not report.
SILENCE = timedelta(minutes=2)
LONGEST_UNDO = timedelta(minutes=15)


def drop_draft(record: Import) -> None:
    if record.change:
        discard(record.change)
    for site in Site.objects.filter(pk__in=record.created_sites, memberships=None):
        # Someone may have begun to use the site in the meantime.
        with suppress(ProtectedError):
            site.delete()
    record.change, record.created_sites = None, []
    Import.objects.filter(pk=record.pk, attempt=record.attempt).update(created_sites=[])


def drop_files(record: Import) -> None:
    shutil.rmtree(record.folder, ignore_errors=True)


def abandon(record: Import) -> None:
    """Give up an import that is not stored yet. One that is running finds that it may not publish, and cleans up."""
    Import.objects.open().filter(pk=record.pk).update(state=Import.State.DISCARDED)
    record.refresh_from_db()
    if record.state != Import.State.DISCARDED:
        return
    if record.job:
        cancel(record.job)
    drop_files(record)


def settle_if_job_ended(record: Import) -> None:
    """A job that failed or was cancelled leaves its import busy."""
    if record.is_busy and record.job and record.job.is_finished:
        same = Import.objects.filter(pk=record.pk, job=record.job)
        same.filter(state=Import.State.UNDOING).update(state=Import.State.DONE)
        same.filter(state__in=(Import.State.CHECKING, Import.State.STORING)).update(state=Import.State.DISCARDED)
        record.refresh_from_db()
        if record.state == Import.State.DISCARDED:
            abandon(record)


def tidy_up(work: Any = None) -> None:
    now, states = timezone.now(), Import.State
    is_dead = Q(touched_at__lt=now - SILENCE) & ~Q(job__state__in=UNFINISHED)
    stale = Q(state=states.REVIEW, touched_at__lt=now - UPLOAD_LIFE)
    stale |= Q(state__in=(states.CHECKING, states.STORING)) & is_dead
    for record in Import.objects.filter(stale):
        abandon(record)
    for record in Import.objects.filter(is_dead, state=states.DISCARDED, change__isnull=False):
        drop_draft(record)
    Import.objects.filter(is_dead, state=states.UNDOING, touched_at__lt=now - LONGEST_UNDO).update(state=states.DONE)
    folders = list(uploads_folder().glob("*"))
    wanted = {str(pk) for pk in Import.objects.open().values_list("pk", flat=True)}
    for folder in folders:
        if folder.name not in wanted:
            shutil.rmtree(folder, ignore_errors=True)


@receiver(patient_erased)
def abandon_uploads_on_erasure(patients: list[Patient], **_: Any) -> None:
    """An upload that is waiting for review may name the patient who has just been erased."""
    sites = {patient.site_id for patient in patients}
    for record in Import.objects.open().filter(author__memberships__site__in=sites).distinct():
        transaction.on_commit(partial(abandon, record))
