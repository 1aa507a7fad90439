"""Issuing links, and storing the answers that come back."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from jobs.outbox import queue_email
from jobs.queue import BULK, URGENT
from registry import audit
from registry.entry.answers import AnswersForm
from registry.instruments import INSTRUMENTS, Instrument
from registry.models import Action, Patient, ReportLink, Response, Site, Source, User
from registry.permissions import Permission
from registry.reading import read_details
from registry.writing import AlreadySavedError, ConflictError, Draft, ResponseBatch, change

LIFETIME = timedelta(days=14)
TABLET_LIFETIME = timedelta(hours=2)
# Someone who opened the page in time may still send it.
GRACE = timedelta(hours=12)
# A page can stay open on a phone for weeks. For this long after its link expires, self-harm still opens an alert.
LATE = timedelta(days=30)


def offered(site: Site) -> list[Instrument]:
    """The questionnaires that a patient can read: licensed ones only where the site has entered the wording."""
    worded = set(site.wordings.values_list("instrument", flat=True))
    return [each for each in INSTRUMENTS.values() if each.self_report and (not each.licensed or each.key in worded)]


def site_lacks(site: Site) -> list[str]:
    """What must be in place before a patient is asked about self-harm with nobody in the room."""
    staff = set(site.staff(Permission.HANDLE_ALERTS).values_list("pk", flat=True))
    needs = {
        _("crisis advice"): site.crisis_advice.strip(),
        _("when answers are read"): site.answers_read.strip(),
        _("a duty clinician"): site.duty_clinician_id in staff,
        _("a deputy"): site.deputy_id in staff,
    }
    return [need for need, met in needs.items() if not met]


def may_email(patient: Patient) -> bool:
    agreed = read_details(["contact"], [patient.pk]).state("contact", [patient.pk])[0] == "yes"
    return bool(agreed and patient.identity.email)


@transaction.atomic
def issue(
    patient: Patient,
    instruments: Sequence[str],
    *,
    by: User | None,
    lifetime: timedelta = LIFETIME,
    scheduled: bool | None = None,
) -> str:
    """Make a link and return its path, which cannot be had again."""
    if lacking := site_lacks(patient.site):
        raise ConflictError(_("The site must first set: {needs}.").format(needs=", ".join(lacking)))
    if patient.identity.erased:
        raise ConflictError(_("This patient’s identity is erased, so nobody could follow up their answers."))
    if read_details(["follow_up"], [patient.pk]).state("follow_up", [patient.pk])[0] != "active":
        raise ConflictError(_("This patient is no longer in follow-up."))
    secret = secrets.token_urlsafe(24)
    link = ReportLink.objects.create(
        patient=patient,
        digest=_digest(secret),
        instruments=list(instruments),
        created_by=by,
        expires_at=timezone.now() + lifetime,
        scheduled=scheduled,
    )
    audit.record(Action.LINK_ISSUED, by=by, patient=patient, link=link.pk)
    return reverse("registry:report", args=[secret])


@transaction.atomic
def issue_by_email(
    patient: Patient, instruments: Sequence[str], *, by: User | None, scheduled: bool | None = None
) -> None:
    if not may_email(patient):
        raise ConflictError(_("The patient has not agreed to e-mail, or has no address on record."))
    address = settings.BASE_URL + issue(patient, instruments, by=by, scheduled=scheduled)
    # Others may read a patient's mail, so it names neither them, the clinic nor the subject.
    body = _("Your clinic asks you to answer a few questions. The link works once, for {days} days:\n\n{address}\n")
    queue_email(
        to=patient.identity.email,
        subject=_("A questionnaire from your clinic"),
        body=body.format(days=LIFETIME.days, address=address),
        queue=URGENT if by else BULK,
    )


def _links_of(patient: Patient) -> QuerySet[ReportLink]:
    """Those of records merged into this one too, since their answers come here."""
    return ReportLink.objects.filter(patient__in=[patient, *patient.merged.all()])


def waiting(patient: Patient) -> QuerySet[ReportLink]:
    return _links_of(patient).filter(used_at=None, expires_at__gt=timezone.now())


@transaction.atomic
def revoke(patient: Patient, *, by: User) -> None:
    _links_of(patient).filter(used_at=None).update(expires_at=timezone.now() - LATE)
    audit.record(Action.LINK_REVOKED, by=by, patient=patient)


def expire(patient: Patient, *, issued_since: datetime) -> None:
    """Answers through these links count no longer. Unlike revoking, this still lets self-harm open an alert."""
    ended = timezone.now() - GRACE
    patient.report_links.filter(created_at__gte=issued_since, expires_at__gt=ended).update(expires_at=ended)


def find(secret: str) -> ReportLink | None:
    links = ReportLink.objects.select_related("patient__site", "patient__merged_into__site")
    return links.filter(digest=_digest(secret), patient__removed=False).first()


def submit(link: ReportLink, secret: str, forms: Sequence[AnswersForm]) -> bool:
    """Store the answers and use up the link. False if it is expired or spent; the same answers again are fine."""
    token, now = _token(secret + repr([form.answers.tolist() for form in forms])), timezone.now()
    usable = ReportLink.objects.filter(pk=link.pk, used_at=None, expires_at__gt=now - GRACE)
    with suppress(AlreadySavedError), change(by=None, source=Source.SELF_REPORT, token=token) as draft:
        if not usable.update(used_at=now):
            return False
        _add(draft, link, [form for form in forms if form.is_answered])
    return True


@transaction.atomic
def alert_late(link: ReportLink, secret: str, forms: Sequence[AnswersForm]) -> bool:
    """Open an alert for self-harm that came through a closed link, once. The form is voided, so no score counts."""
    reporting = [form for form in forms if form.reports_self_harm]
    if not reporting or link.expires_at <= timezone.now() - LATE:
        return False
    with suppress(AlreadySavedError):
        with change(by=None, source=Source.SELF_REPORT, token=_token(f"{secret} late")) as stored:
            _add(stored, link, reporting)
        reason = _("The patient did send these answers, but through a link that had expired or been used.")
        with change(by=None, source=Source.SELF_REPORT, reason=reason) as draft:
            draft.revise(Response.objects.filter(change=stored.change), voided=True)
    return True


def _add(draft: Draft, link: ReportLink, forms: Sequence[AnswersForm]) -> None:
    # Read again, now that no merge or transfer can come between.
    holder = Patient.objects.get(pk=link.patient_id)
    patient = holder.merged_into or holder
    for form in forms:
        batch = ResponseBatch(
            form.instrument,
            patient=patient.pk,
            taken_on=patient.site.today(),
            answers=form.answers,
            scheduled=link.scheduled,
        )
        draft.add_responses(batch, beside_others=True)


def _token(text: str) -> UUID:
    return UUID(_digest(text)[:32])


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
