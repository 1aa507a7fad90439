"""Registry objects for tests, made through the real write path."""

from datetime import date
from itertools import count

from registry.instruments import INSTRUMENTS
from registry.models import Membership, Patient, Response, Site, Source, User
from registry.writing import DetailRow, IdentityRow, ResponseBatch, change

serial = count(1)


def make_site(code=None, **fields):
    code = code or f"S{next(serial)}"
    return Site.objects.create(code=code, **{"name": code.title()} | fields)


def make_user(role=None, site=None, **fields):
    """`make_user(Role.CLINICIAN, site)`, `make_user(is_administrator=True)`. Sign in with `client.force_login`."""
    name = fields.pop("username", f"user{next(serial)}")
    user = User.objects.create_user(name, **{"email": f"{name}@example.org"} | fields)
    if role:
        Membership.objects.create(user=user, site=site, role=role)
    return user


def make_patient(site=None, identifier=None, **identity):
    with change(by=None, source=Source.FORM) as draft:
        [pk] = draft.enrol(site or make_site(), [IdentityRow(identifier or f"P{next(serial)}", **identity)])
    return Patient.objects.get(pk=pk)


def add_response(patient, instrument, day, answers, *, source=Source.FORM, by=None, replaces=None, scheduled=None):
    """`answers` is a list in item order, or a dict by item key. `day` is a date or ISO text."""
    declared = INSTRUMENTS[instrument]
    named = answers if isinstance(answers, dict) else dict(zip(declared.columns, answers, strict=False))
    batch = ResponseBatch(
        declared,
        patient=patient.pk,
        taken_on=day,
        answers=declared.row(named),
        scheduled=scheduled,
        replaces=replaces.pk if replaces else 0,
    )
    with change(by=by, source=source, reason="Corrected" if replaces else "") as draft:
        draft.add_responses(batch)
    return Response.objects.get(change=draft.change)


def add_detail(patient, kind, value, starts_on=None, ends_on=None):
    days = [date.fromisoformat(day) if isinstance(day, str) else day for day in (starts_on, ends_on)]
    with change(by=None, source=Source.FORM) as draft:
        draft.add_details([DetailRow(patient.pk, kind, value, *days)])
    return patient.details.get(change=draft.change)
