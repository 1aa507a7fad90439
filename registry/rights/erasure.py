"""Erasing whatever can name a patient. The scores stay, under a record number that no longer leads to anyone."""

import csv
import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from jobs.outbox import forget_address
from jobs.queue import enqueue
from registry import audit
from registry.accounts.signals import patient_erased
from registry.models import (
    Action,
    Alert,
    FormerIdentity,
    Identity,
    Note,
    Patient,
    PatientEvent,
    Registry,
    Source,
    User,
)
from registry.permissions import Permission
from registry.reading import changes_touching
from registry.rights.withdrawal import PERMISSIONS, add_withdrawals
from registry.writing import change
from registry.writing.identities import forget_identities

LIST_COLUMNS = ["record", "enrolled_at"]


def records_of(patient: Patient) -> list[Patient]:
    """The patient's record, and every record that was merged into it."""
    records, newest = [], [patient]
    while newest:
        records += newest
        newest = list(Patient.objects.filter(merged_into__in=newest))
    return records


def _notes_on(records: Sequence[Patient]) -> Q:
    """A merge or an import has one reason for several patients, and it may name any of them."""
    return Q(patient__in=records) | Q(change__in={pk for record in records for pk in changes_touching(record)})


@transaction.atomic
def erase(patient: Patient, *, by: User) -> None:
    Registry.lock()
    if not Patient.objects.visible_to(by, Permission.MANAGE_SITE).filter(pk=patient.pk).exists():
        raise PermissionDenied
    records = records_of(patient)
    if Alert.objects.open().filter(patient__in=records).exists():
        raise ValidationError(_("This patient has an open safety alert. Deal with it while they can still be reached."))
    _erase(records, by=by)


def erased_records() -> list[Patient]:
    erasures = PatientEvent.objects.filter(kind=PatientEvent.Kind.ERASURE)
    return list(Patient.objects.filter(pk__in=erasures.values("patient")).select_related("enrolment").order_by("pk"))


def write_list(records: Iterable[Patient], output: TextIO, *, header: bool = True) -> None:
    """A restored registry gives out some record numbers anew, so the moment of enrolment goes with each."""
    rows = [[record.pk, record.enrolment.at.astimezone(UTC).isoformat()] for record in records]
    csv.writer(output, lineterminator="\n").writerows([LIST_COLUMNS, *rows] if header else rows)


def read_list(rows: Iterable[Sequence[str]]) -> set[tuple[int, datetime]]:
    listed = set()
    for number, row in enumerate(rows, start=1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if cells and [cell.lower() for cell in cells] != LIST_COLUMNS:
            try:
                record, enrolled_at = cells
                listed.add((int(record), datetime.fromisoformat(enrolled_at)))
                if not datetime.fromisoformat(enrolled_at).tzinfo:
                    raise ValueError
            except ValueError:
                raise ValidationError(
                    f"Line {number} is not a record number and a time with its zone. Use the list as moodbase wrote it."
                ) from None
    return listed


@transaction.atomic
def erase_again(listed: set[tuple[int, datetime]]) -> list[Patient]:
    """After a restore, erase the listed records that the backup brought back."""
    Registry.lock()
    candidates = Patient.objects.published().filter(pk__among={pk for pk, _at in listed}).select_related("enrolment")
    found = [record for record in candidates if (record.pk, record.enrolment.at) in listed]
    restored = [record for record in found if not record.identity.erased]
    for record in restored:
        _erase([record], by=None)
    return restored


def _erase(records: Sequence[Patient], *, by: User | None) -> None:
    ids = [record.pk for record in records]
    # A merged record may have stayed at another site, so the change is the system's, and the audit row the user's.
    with change(by=None, source=Source.FORM, reason=_("Erasure")) as draft:
        for record in Patient.objects.enrolled().filter(pk__in=ids):
            add_withdrawals(draft, record, PERMISSIONS)
        draft.log(PatientEvent.Kind.ERASURE, Patient.objects.filter(pk__in=ids))
        patient_erased.send(Patient, patients=records)
        identities = [*Identity.objects.filter(patient__in=ids), *FormerIdentity.objects.filter(patient__in=ids)]
        for address in {identity.email for identity in identities} - {""}:
            forget_address(address)
        _forget_messages({word for each in identities for word in (each.identifier, each.family_name, each.given_name)})
        forget_identities(ids)
    Note.objects.filter(_notes_on(records)).delete()
    audit.record(Action.PATIENT_ERASED, by=by, patient=records[0], records=len(records))
    enqueue("registry.rights.scrubbing.scrub")
    transaction.on_commit(lambda: _keep_listed(records), robust=True)


def _forget_messages(words: set[str]) -> None:
    """A message such as "Saved for …" waits in its user's session until their next page."""
    escaped = [json.dumps(word)[1:-1] for word in words if word]
    for session in Session.objects.all():
        data = session.get_decoded()
        if any(word in data.get("_messages", "") for word in escaped):
            del data["_messages"]
            encoded = Session.objects.encode(data)
            Session.objects.filter(pk=session.pk).update(session_data=encoded)


def list_path() -> Path:
    """Outside the database, since it is needed just when the database has been lost."""
    return Path(settings.HOME) / "erasures.csv"


def _keep_listed(records: Sequence[Patient]) -> None:
    with list_path().open("a") as output:
        write_list(records, output, header=output.tell() == 0)
