from datetime import date, timedelta

import numpy as np
import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from registry import audit
from registry.guards import missing_guards
from registry.instruments import INSTRUMENTS
from registry.models import AuditEvent, ChangeSet, Detail, Identity, Patient, Response, Source
from registry.permissions import Role
from registry.reading import (
    changed_patients,
    latest_change,
    permitting,
    read_details,
    read_patients,
    read_responses,
)
from registry.writing import ConflictError, DetailRow, Draft, IdentityRow, InvalidDataError, ResponseBatch, change
from registry.writing.undoing import undo
from tests.factories import add_detail, add_response, make_patient, make_site, make_user

pytestmark = pytest.mark.django_db
PHQ9 = INSTRUMENTS["phq9"]


def totals(patient=None, as_of=None):
    responses = read_responses(["phq9"], patient and [patient.pk], as_of=as_of)["phq9"]
    return responses.score("phq9_total").values.tolist()


def batch(patient, day, total, **more):
    return ResponseBatch(PHQ9, patient=patient, taken_on=day, answers=PHQ9.row({"phq9_total": total}), **more)


def test_a_correction_replaces_its_original_and_the_past_can_still_be_read():
    patient = make_patient()
    first = add_response(patient, "phq9", "2024-01-15", [1] * 8 + [0])
    before = latest_change()
    add_response(patient, "phq9", "2024-01-16", [2] * 8 + [0], replaces=first)

    assert totals(patient) == [16]
    assert totals(patient, as_of=before) == [8]
    assert changed_patients(before).tolist() == [patient.pk]


def test_a_correction_needs_a_reason_and_the_newest_revision_of_the_same_patient():
    patient = make_patient()
    first = add_response(patient, "phq9", "2024-01-15", [0] * 9)
    with pytest.raises(InvalidDataError, match="reason"), change(by=None, source=Source.FORM) as draft:
        draft.add_responses(batch(patient.pk, "2024-01-15", 3, replaces=first.pk))
    with pytest.raises(ConflictError):
        add_response(make_patient(), "phq9", "2024-01-15", [0] * 9, replaces=first)
    add_response(patient, "phq9", "2024-01-15", [1, *[0] * 8], replaces=first)
    with pytest.raises(ConflictError):
        add_response(patient, "phq9", "2024-01-15", [2, *[0] * 8], replaces=first)
    with pytest.raises(ConflictError, match="already has a PHQ-9"):
        add_response(patient, "phq9", "2024-01-15", [3, *[0] * 8])
    assert totals(patient) == [1]


@pytest.mark.parametrize(
    ("day", "answers", "cause"),
    [
        ("2999-01-01", [0] * 9, "future"),
        ("1979-12-31", [0] * 9, "before the patient was born"),
        ("2024-01-15", [4] + [0] * 8, "from 0 to 3, not 4"),
        ("2024-01-15", [1.5] + [0] * 8, "not 1.5"),
        ("2024-01-15", [], "no answers"),
    ],
)
def test_bad_responses_are_refused_with_their_cause(day, answers, cause):
    patient = make_patient(birth_date=date(1980, 1, 1))
    with pytest.raises(InvalidDataError, match=cause):
        add_response(patient, "phq9", day, answers)
    assert not Response.objects.exists()


def test_an_author_writes_only_at_their_own_sites():
    ours, theirs = make_patient(), make_patient()
    clerk = make_user(Role.DATA_ENTRY, ours.site)
    add_response(ours, "phq9", "2024-01-15", [0] * 9, by=clerk)
    with pytest.raises(PermissionDenied):
        add_response(theirs, "phq9", "2024-01-15", [0] * 9, by=clerk)
    assert audit.events_of(ours).filter(user=clerk).count() == 1


def test_a_write_that_cannot_be_audited_is_not_stored(monkeypatch):
    patient = make_patient()
    monkeypatch.setattr(audit, "record", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        add_response(patient, "phq9", "2024-01-15", [0] * 9)
    assert not Response.objects.exists()


def test_identifiers_are_text_and_unique_within_a_site():
    site = make_site()
    make_patient(site, "0007"), make_patient(site, "7"), make_patient(make_site(), "0007")
    with pytest.raises(InvalidDataError, match="Another patient"):
        make_patient(site, "0007")


def staged_import(site):
    draft = Draft(by=None, source=Source.IMPORT, reason="File")
    [pk] = draft.enrol(site, [IdentityRow("new")])
    draft.add_responses(batch(pk, "2024-01-15", 12))
    draft.add_details([DetailRow(pk, "sex", "male")])
    return draft


def test_a_staged_draft_is_invisible_until_published_and_leaves_nothing_when_discarded():
    site = make_site()
    draft = staged_import(site)
    assert (len(read_patients()), totals(), len(read_details())) == (0, [], 0)
    draft.discard()
    assert not any(model.objects.exists() for model in (Patient, Identity, Response, Detail, ChangeSet))

    staged_import(site).publish()
    assert (len(read_patients()), totals(), len(read_details())) == (1, [12], 1)


def test_a_staged_draft_yields_to_what_was_saved_meanwhile():
    patient = make_patient()
    enrolling, entering = staged_import(patient.site), Draft(by=None, source=Source.IMPORT)
    harmless = Draft(by=None, source=Source.IMPORT)
    entering.add_responses(batch(patient.pk, "2024-02-01", 5))
    harmless.add_responses(batch(patient.pk, "2024-03-01", 7))
    make_patient(patient.site, "new")
    add_response(patient, "phq9", "2024-02-01", {"phq9_total": 6})

    for draft in (enrolling, entering):
        with pytest.raises(ConflictError):
            draft.publish()
    harmless.publish()
    assert totals() == [6, 7]


def test_undo_puts_back_what_was_there_and_keeps_later_work():
    patient = make_patient(family_name="Before")
    stored = add_response(patient, "phq9", "2024-01-15", {"phq9_total": 4})
    draft = staged_import(patient.site)
    draft.add_responses(batch(patient.pk, "2024-01-15", 9, replaces=stored.pk))
    draft.add_responses(batch(patient.pk, "2024-02-15", 10))
    draft.revise_identity(patient, IdentityRow(patient.identity.identifier, "After"))
    imported = draft.publish()
    add_response(
        patient, "phq9", "2024-02-15", {"phq9_total": 11}, replaces=patient.responses.get(taken_on="2024-02-15")
    )

    undone = undo(imported, by=None, reason="Wrong file")

    assert totals() == [4, 11]
    assert (undone.reverted, undone.kept, undone.patients_removed) == (3, 1, 1)
    assert Patient.objects.enrolled().get().identity.family_name == "Before"
    assert not Identity.objects.filter(identifier="new").exists()


def test_undo_keeps_a_patient_whose_import_opened_an_alert():
    draft, site = Draft(by=None, source=Source.IMPORT), make_site()
    [pk] = draft.enrol(site, [IdentityRow("new")])
    draft.add_responses(ResponseBatch(PHQ9, patient=pk, taken_on=site.today(), answers=PHQ9.row({"phq9": 1})))
    undo(draft.publish(), by=None, reason="Wrong file")
    assert Patient.objects.enrolled().get(identity__identifier="new").alerts.open().exists()


def test_the_latest_dated_state_holds_and_permissions_have_safe_defaults():
    silent, withdrawn = make_patient(), make_patient()
    add_detail(withdrawn, "research", "no", "2024-06-01")
    add_detail(withdrawn, "research", "yes", "2024-01-01")
    add_detail(withdrawn, "fitting", "no", "2024-06-01")
    days = np.array(["2023-12-31", "2024-01-01", "2024-06-01"], dtype="datetime64[D]")

    assert read_details().state("research", [withdrawn.pk] * 3, days).tolist() == ["no", "yes", "no"]
    assert permitting("research", read_patients()).id.tolist() == []
    assert permitting("fitting", read_patients()).id.tolist() == [silent.pk]


def test_of_two_responses_at_one_visit_the_worse_stands_for_it():
    patient = make_patient()
    for total in (5, 14, 9):
        with change(by=None, source=Source.SELF_REPORT) as draft:
            draft.add_responses(batch(patient.pk, date.today() - timedelta(days=3), total), beside_others=True)  # noqa: DTZ011
    assert read_responses()["phq9"].one_per_visit().score("phq9_total").values.tolist() == [14]


@pytest.mark.parametrize("model", [Response, Detail, AuditEvent, ChangeSet])
@pytest.mark.parametrize("statement", ["UPDATE {} SET id = id", "DELETE FROM {}"])
def test_the_database_refuses_to_rewrite_history(model, statement):
    patient = make_patient()
    add_response(patient, "phq9", "2024-01-15", [0] * 9), add_detail(patient, "sex", "female")
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(statement.format(model._meta.db_table))


@pytest.mark.django_db(transaction=True)
def test_migrating_restores_a_guard_that_a_table_rebuild_dropped():
    with connection.cursor() as cursor:
        on_table = " ON registry_response" if connection.vendor == "postgresql" else ""
        cursor.execute(f"DROP TRIGGER guard_registry_response_update{on_table}")
    assert missing_guards() == ["guard_registry_response_update"]
    call_command("migrate", verbosity=0)
    assert missing_guards() == []
