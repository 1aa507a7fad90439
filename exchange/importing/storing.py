"""Storing a checked file, all of it or none, and undoing one."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from exchange.importing.checking import Checked, Progress
from exchange.importing.report import summarise
from exchange.importing.staging import stage
from exchange.importing.tidying import drop_draft
from exchange.models.imports import Import
from registry import audit
from registry.models import Action, Source, User
from registry.writing import ConflictError, Draft
from registry.writing.undoing import undo

GAPS_REASON = "Filled in from an imported file"


def store(record: Import, checked: Checked, reason: str, progress: Progress) -> None:
    """Stage the rows and publish them. A `reason` confirms the conflicts. On any failure nothing is left."""
    if not checked.is_sound or (checked.findings.conflicts and not reason):
        raise ValueError("Only a sound file whose conflicts are confirmed can be stored.")
    summary = summarise(checked)
    _begin_attempt(record)
    ours = Import.objects.filter(pk=record.pk, state=Import.State.STORING, attempt=record.attempt)

    def keep_hold(**fields: object) -> None:
        if not ours.update(touched_at=timezone.now(), **fields):
            raise ConflictError(_("The import was cancelled."))

    def report(fraction: float, message: str) -> None:
        progress(fraction, message)
        keep_hold()

    sites = [checked.sites.by_code[code] for code in checked.people.new]
    reason = reason if checked.findings.conflicts else GAPS_REASON if checked.people.revised else ""
    try:
        with transaction.atomic():
            created = [site for site in sites if site.pk is None]
            for site in created:
                site.save()
            draft = Draft(by=record.author, source=Source.IMPORT, reason=reason, base=checked.base)
            record.change, record.created_sites = draft.change, [site.pk for site in created]
            keep_hold(change=record.change, created_sites=record.created_sites)
        stage(checked, draft, report)
        with transaction.atomic():
            keep_hold(state=Import.State.DONE, summary=summary, created_sites=[])
            record.sites.set(sites)
            for site in created:
                audit.record(Action.SITE_CHANGED, by=record.author, site=site, created=True)
            draft.publish()
    except BaseException:
        # An interrupt can arrive just after the commit, when the sites are there to stay.
        if not Import.objects.filter(pk=record.pk, state=Import.State.DONE, attempt=record.attempt).exists():
            drop_draft(record)
        raise
    record.refresh_from_db()


def _begin_attempt(record: Import) -> None:
    """Take over from any earlier run, and delete what it had staged."""
    unclaimed = Import.objects.open().filter(pk=record.pk, attempt=record.attempt)
    if not unclaimed.update(state=Import.State.STORING, attempt=record.attempt + 1, touched_at=timezone.now()):
        raise ConflictError(_("The import was cancelled."))
    record.refresh_from_db()
    drop_draft(record)


def begin_undo(record: Import) -> bool:
    """Whether this call is the one that starts it."""
    stored = Import.objects.filter(pk=record.pk, state=Import.State.DONE, change__isnull=False)
    is_started = bool(stored.update(state=Import.State.UNDOING, touched_at=timezone.now()))
    record.refresh_from_db()
    return is_started


def finish_undo(record: Import, *, by: User | None) -> None:
    assert record.change is not None
    try:
        undone = undo(record.change, by=by, reason=_("Import {number} was undone.").format(number=record.pk))
    except BaseException:
        Import.objects.filter(pk=record.pk).update(state=Import.State.DONE)
        raise
    counts = {"reverted": undone.reverted, "kept": undone.kept, "patients_removed": undone.patients_removed}
    record.state, record.summary = Import.State.UNDONE, (record.summary or {}) | {"undone": counts}
    record.touched_at = timezone.now()
    record.save(update_fields=["state", "summary", "touched_at"])
