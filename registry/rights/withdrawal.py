"""Withdrawing the permissions that a patient has given."""

from collections.abc import Collection

from django.utils.translation import gettext as _

from registry.details import DETAIL_KINDS
from registry.models import Patient, Source, User
from registry.reading import read_details
from registry.writing import DetailRow, Draft, change

PERMISSIONS = tuple(key for key, kind in DETAIL_KINDS.items() if kind.group == "permission")


def standing(patient: Patient) -> list[str]:
    details = read_details(PERMISSIONS, [patient.pk])
    return [kind for kind in PERMISSIONS if details.state(kind, [patient.pk])[0] == "yes"]


def withdraw(patient: Patient, permissions: Collection[str], *, by: User) -> None:
    with change(by=by, source=Source.FORM, reason=_("Withdrawn at the patient’s request")) as draft:
        add_withdrawals(draft, patient, permissions)


def add_withdrawals(draft: Draft, patient: Patient, permissions: Collection[str]) -> None:
    # After a transfer westwards, a permission can be dated a day ahead of the site's today; this must still outrank it.
    today, rows = patient.site.today(), []
    for kind in standing(patient):
        if kind in permissions:
            superseded = patient.details.current().filter(kind=kind, starts_on__gte=today).order_by("starts_on").last()
            rows.append(DetailRow(patient.pk, kind, "no", today, replaces=superseded.pk if superseded else None))
    if rows:
        draft.add_details(rows)
