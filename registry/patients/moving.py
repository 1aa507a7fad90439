"""Merging two records of one person, undoing that, and transferring a patient. None of them rewrites a fact."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _

from jobs.outbox import queue_email
from registry import audit
from registry.alerts.notices import notify
from registry.details import DETAIL_KINDS
from registry.history import newest_revision, revisions
from registry.models import (
    Action,
    Alert,
    ChangeSet,
    Detail,
    Identity,
    Note,
    Patient,
    PatientEvent,
    Response,
    Site,
    Source,
    User,
)
from registry.models.facts import FACTS
from registry.models.patients import IdentityFields
from registry.permissions import Permission
from registry.self_report import links
from registry.writing import ConflictError, IdentityRow, change
from registry.writing.checks import identity_faults
from registry.writing.errors import refuse
from registry.writing.identities import replace_identities


@transaction.atomic
def merge(duplicate: Patient, *, into: Patient, reason: str, by: User) -> None:
    with change(by=by, source=Source.MOVE, reason=reason) as draft:
        both = _managed(by).filter(pk__in=[duplicate.pk, into.pk], site=into.site)
        if len(both) < 2:
            raise ConflictError(_("One of the two records has been moved in the meantime."))
        _refuse_erased(both)
        if duplicate.merged.exists():
            raise ConflictError(_("Other records were merged into that one. Undo that, or merge the other way round."))
        draft.log(PatientEvent.Kind.MERGE, both)
        draft.revise(duplicate.responses.unreplaced(), patient=into)
        draft.revise(Detail.objects.filter(pk__in=_details_to_move(duplicate, into)), patient=into)
        Patient.objects.filter(pk=duplicate.pk).update(merged_into=into)
        duplicate.alerts.update(patient=into)
    if lent := _lendable(Identity.objects.get(patient=duplicate), to=Identity.objects.get(patient=into)):
        _revise_identity(into, lent, reason=_("Blanks filled in from the merged record"), by=by)


def _lendable(identity: Identity, *, to: IdentityFields) -> dict[str, Any]:
    """The parts of an identity that another lacks."""
    parts = {name: getattr(identity, name) for name in IdentityRow.__slots__}
    return {name: value for name, value in parts.items() if value and not getattr(to, name)}


def _revise_identity(patient: Patient, parts: dict[str, Any], *, reason: str, by: User) -> None:
    # In a change of its own, because a former identity that belongs to a move marks a transfer.
    with change(by=by, source=Source.FORM, reason=reason) as draft:
        draft.revise_identity(patient, replace(IdentityRow.of(Identity.objects.get(patient=patient)), **parts))


def _details_to_move(duplicate: Patient, into: Patient) -> list[int]:
    """Where both records give a state for one date, the kept record's stands, unless the other refuses a permission."""
    kept = list(into.details.current())
    states = {(each.kind, each.starts_on) for each in kept if DETAIL_KINDS[each.kind].shape == "state"}
    copies = {(each.kind, each.value, each.starts_on, each.ends_on) for each in kept}
    return [
        each.pk
        for each in duplicate.details.unreplaced()
        if (each.kind, each.value, each.starts_on, each.ends_on) not in copies
        and ((each.kind, each.starts_on) not in states or (each.declaration.group, each.value) == ("permission", "no"))
    ]


@transaction.atomic
def unmerge(duplicate: Patient, *, reason: str, by: User) -> None:
    """Give a merged record back what it brought, as corrected since. What was entered after the merge stays."""
    with change(by=by, source=Source.MOVE, reason=reason) as draft:
        kept = _managed(by).filter(merged=duplicate, site=duplicate.site_id).first()
        if kept is None:
            raise ConflictError(_("This merge has been undone already, or the patient has moved to another site."))
        merging = duplicate.events.filter(kind=PatientEvent.Kind.MERGE).latest("pk").change
        Patient.objects.filter(pk=duplicate.pk).update(merged_into=None)
        draft.log(PatientEvent.Kind.UNMERGE, Patient.objects.filter(pk__in=[duplicate.pk, kept.pk]))
        chains = {model: [revisions(fact) for fact in model.objects.filter(change=merging)] for model in FACTS}
        brought = {model: {chain[0].pk for chain in each} for model, each in chains.items()}
        alerts = [alert.pk for alert in kept.alerts.all() if newest_revision(alert.response).pk in brought[Response]]
        Alert.objects.filter(pk__in=alerts).update(patient=duplicate)
        # What was written about those alerts and corrections must follow, or erasure and downloads would miss it.
        corrections = {fact.change_id for each in chains.values() for chain in each for fact in chain}
        kept.notes.filter(change__among=corrections).update(patient=duplicate)
        Note.objects.filter(pk__in=duplicate.alerts.values("note")).update(patient=duplicate)
        for model, ids in brought.items():
            draft.revise(model.objects.filter(pk__among=ids, patient=kept), patient=duplicate)
    _return_identity(kept, duplicate, merging, by=by)
    # Either person may hold a link that was issued meanwhile.
    links.expire(kept, issued_since=merging.at)


def _return_identity(kept: Patient, duplicate: Patient, merging: ChangeSet, *, by: User) -> None:
    """What the merge filled in is another person's, so it leaves the kept record's past identities too."""
    since = kept.former_identities.filter(change__number__gt=merging.number).order_by("pk")
    if (at_the_merge := since.first()) is None:
        return
    lent, blank = _lendable(Identity.objects.get(patient=duplicate), to=at_the_merge), IdentityRow("")
    present = Identity.objects.get(patient=kept)
    if cleared := {name: getattr(blank, name) for name, value in lent.items() if getattr(present, name) == value}:
        for still_merged in Identity.objects.filter(patient__merged_into=kept).order_by("pk"):
            cleared = {name: value or getattr(still_merged, name) for name, value in cleared.items()}
        _revise_identity(kept, cleared, reason=_("What the merge filled in is taken out again"), by=by)
    for name, value in lent.items():
        since.filter(**{name: value}).update(**{name: getattr(blank, name)})


def transfer(patient: Patient, *, to: Site, identifier: str, reason: str, by: User) -> None:
    """Hand a patient, with their history and open alerts, to another site. The old site sees them no longer."""
    with change(by=by, source=Source.MOVE, reason=reason) as draft:
        leaving = _managed(by).filter(pk=patient.pk)
        current = leaving.select_related("identity", "site").first()
        if current is None:
            raise PermissionDenied
        _refuse_erased(leaving)
        if not to.staff(Permission.HANDLE_ALERTS).exists():
            raise ConflictError(_("That site has no clinician or manager yet, so nobody could care for the patient."))
        identity = replace(IdentityRow.of(current.identity), identifier=identifier)
        refuse(identity_faults([identity], today=to.today()))
        draft.log(PatientEvent.Kind.TRANSFER, leaving)
        replace_identities(draft.change, {current.pk: identity}, to)
        Patient.objects.filter(pk=patient.pk).update(site=to)
        audit.record(Action.DATA_WRITTEN, by=by, patient=current, site=to, change=draft.change, received=1)
        notify(patient.alerts.open())
        link = settings.BASE_URL + reverse("registry:patient", args=[patient.pk])
        managers = to.staff(Permission.MANAGE_SITE).exclude(email="").values_list("email", flat=True)
        queue_email(to=managers, subject="moodbase: a patient was transferred to your site", body=f"{link}\n")


def _refuse_erased(patients: QuerySet[Patient]) -> None:
    if patients.filter(identity__identifier="").exists():
        raise ConflictError(_("This would tie an erased record to a person again."))


def _managed(user: User) -> QuerySet[Patient]:
    return Patient.objects.visible_to(user, Permission.MANAGE_SITE)
