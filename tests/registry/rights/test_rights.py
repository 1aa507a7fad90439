import io
import json
import subprocess
import zipfile
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.urls import reverse
from django.utils import timezone

from jobs.outbox import queue_email
from jobs.work import JobError, work_off
from registry.alerts.views import acknowledge
from registry.models import Action, Alert, AuditEvent, Note, Patient, Source
from registry.patients.moving import merge, unmerge
from registry.permissions import Role
from registry.reading import permitting, read_patients
from registry.rights import erasure, scrubbing
from registry.writing import IdentityRow, change
from registry.writing.undoing import undo
from tests.factories import add_detail, add_response, make_patient, make_site, make_user

SECRETS = ["MRN-90417", "MRN-55102", "Zwartkruis", "Quillfeather", "Ysolde", "1961-07-23", "@example.net", "her sister"]


@pytest.fixture
def manager(db, client):
    user = make_user(Role.SITE_MANAGER, make_site())
    client.force_login(user)
    return user


@pytest.fixture
def patient(manager):
    """A patient with a former name, a merged duplicate, an undone enrolment, a correction and a waiting e-mail."""
    site = manager.memberships.get().site
    undo(make_patient(site, "MRN-90417", given_name="Ysolde").enrolment, by=None, reason="The wrong file")
    patient = make_patient(site, "MRN-90417", family_name="Zwartkruis", given_name="Ysolde")
    with change(by=None, source=Source.FORM, reason="Married, says her sister") as draft:
        married = IdentityRow("MRN-90417", "Quillfeather", "Ysolde", date(1961, 7, 23), "ysolde@example.net")
        draft.revise_identity(patient, married)
    merge(make_patient(site, "MRN-55102", family_name="Zwartkruis"), into=patient, reason="Both are Ysolde", by=manager)
    first = add_response(patient, "phq9", "2024-01-05", [1] * 8 + [0])
    add_response(patient, "phq9", "2024-01-05", [2] * 8 + [0], replaces=first)
    add_detail(patient, "research", "yes", site.today())
    queue_email(to="ysolde@example.net", subject="A questionnaire", body="A link")
    return Patient.objects.get(pk=patient.pk)


def erase(client, patient, identifier="MRN-90417"):
    return client.post(reverse("accounts:erase", args=[patient.pk]), {"identifier": identifier})


def secrets_in(text):
    text = text.lower()
    return [secret for secret in SECRETS if secret.lower() in text]


def every_row():
    rows = [row for model in apps.get_models() for row in model._base_manager.values_list()]
    cells = [bytes(cell) if isinstance(cell, memoryview) else cell for row in rows for cell in row]
    return " ".join(map(str, cells + [session.get_decoded() for session in Session.objects.all()]))


def test_the_download_holds_the_whole_record_and_nobody_elses(client, patient, manager):
    make_patient(patient.site, family_name="Bystander")
    Note.objects.create(patient=patient, text="<script>")
    files = zipfile.ZipFile(io.BytesIO(client.post(reverse("accounts:record_download", args=[patient.pk])).content))
    page, record = files.read("record.html").decode(), json.loads(files.read("record.json"))
    assert secrets_in(json.dumps(record)) == SECRETS
    revisions = [(row["status"], row["answers"][0]["value"]) for row in record["responses"]]
    assert revisions == [("replaced", 1), ("current", 2)]
    assert record["access"][-1]["who"] == str(manager)
    assert "PHQ-9 total: 16" in page and "&lt;script&gt;" in page and "Bystander" not in page


def test_after_an_undone_merge_each_download_and_erasure_covers_its_own_person(client, manager):
    def downloaded(patient):
        archive = client.post(reverse("accounts:record_download", args=[patient.pk])).content
        return json.loads(zipfile.ZipFile(io.BytesIO(archive)).read("record.json"))

    site = manager.memberships.get().site
    kept = make_patient(site)
    twin = make_patient(site, "MRN-90417", given_name="Ysolde", birth_date=date(1961, 7, 23))
    add_response(twin, "phq9", "2024-01-05", [1] * 9), add_detail(twin, "condition", "psychosis")
    merge(twin, into=kept, reason="Same", by=manager)
    acknowledge(kept.alerts.get(), outcome="assessed", note="Rang her sister", by=manager)
    with change(by=manager, source=Source.FORM, reason="Zwartkruis denies it") as draft:
        draft.revise(kept.details.current(), voided=True)
    unmerge(twin, reason="Twins", by=manager)

    theirs, twins = downloaded(kept), downloaded(twin)
    assert (theirs["responses"], theirs["details"], theirs["alerts"]) == ([], [], [])
    assert secrets_in(json.dumps(theirs)) == []
    assert [row["status"] for row in twins["responses"]] == ["replaced", "replaced", "current"]
    assert secrets_in(json.dumps(twins["notes"])) == ["Zwartkruis", "her sister"]
    erase(client, twin)
    assert secrets_in(every_row()) == []


def test_withdrawal_takes_the_patient_out_of_research_and_fitting(client, patient):
    def permitted():
        return [len(permitting(kind, read_patients())) for kind in ("research", "fitting")]

    url = reverse("accounts:rights", args=[patient.pk])
    assert permitted() == [1, 1]
    client.post(url, {"permissions": ["research"]})
    assert permitted() == [0, 1]
    client.post(url, {"permissions": ["research", "fitting"]})
    assert permitted() == [0, 0]


def test_after_erasure_no_row_names_the_patient_and_the_scores_stay(client, patient, manager):
    other = make_patient(patient.site, family_name="Bystander")
    session = client.session
    session["_messages"] = json.dumps([["__json_message", 0, 25, "Saved for Ysolde Quillfeather", ""]])
    session.save()
    assert secrets_in(every_row()) == SECRETS
    erase(client, patient)
    assert secrets_in(every_row()) == []
    assert patient.responses.current().count() == 1 and "Bystander" in every_row()
    assert permitting("fitting", read_patients()).id.tolist() == [other.pk]
    assert AuditEvent.objects.get(action=Action.PATIENT_ERASED).user == manager
    assert "are erased" in client.get(reverse("accounts:rights", args=[patient.pk])).text


def test_erasure_needs_the_right_identifier_and_no_open_alert(client, patient):
    assert "Nothing was erased" in erase(client, patient, "MRN-1").text
    add_response(patient, "phq9", patient.site.today(), [1] * 9)
    assert "open safety alert" in erase(client, patient).text
    assert secrets_in(every_row()) == SECRETS
    note = Note.objects.create(patient=patient, text="Rang her sister")
    Alert.objects.update(acknowledged_at=timezone.now(), note=note)
    erase(client, patient)
    assert secrets_in(every_row()) == []


def stored_bytes():
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        # By another process: closing a file of its own would drop this one's locks on the database.
        return subprocess.check_output(["cat", *database.parent.glob(f"{database.name}*")])
    with connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")
        cursor.execute(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
            "WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')"
        )
        return b"".join(bytes(content) for (content,) in cursor.fetchall())


@pytest.mark.django_db(transaction=True)
def test_after_erasure_the_database_files_hold_no_trace(client, patient):
    with change(by=None, source=Source.FORM) as draft:  # enough neighbours to split and move the indexes' pages
        draft.enrol(patient.site, [IdentityRow(f"MRN-{n}x", f"Q{n}", f"Z{n}") for n in range(1000, 2500)])
    erase(client, patient)
    assert secrets_in(stored_bytes().decode("latin-1")) and scrubbing.is_pending()
    scrubbing.scrub()
    assert secrets_in(stored_bytes().decode("latin-1")) == [] and not scrubbing.is_pending()
    assert f"\n{patient.pk}," in erasure.list_path().read_text()


@pytest.mark.django_db(transaction=True)
def test_a_long_read_postpones_the_rewrite(client, patient, monkeypatch):
    monkeypatch.setattr(scrubbing, "WAITS_FOR_READERS", 1)
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA busy_timeout = 100")
    with closing(connection.copy()) as reader, reader.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("SELECT count(*) FROM registry_patient")
        erase(client, patient)
        with pytest.raises(JobError, match="long read"):
            scrubbing.scrub()
        cursor.execute("ROLLBACK")
    connection.close()
    assert scrubbing.is_pending()
    scrubbing.scrub()
    assert secrets_in(stored_bytes().decode("latin-1")) == []


def test_the_list_erases_again_what_a_restore_brings_back_and_nobody_else(client, patient):
    listing = io.StringIO()
    with transaction.atomic():
        erase(client, patient)
        call_command("erasures", stdout=listing)
        transaction.set_rollback(True)
    assert secrets_in(listing.getvalue()) == []
    newcomer = make_patient(patient.site, family_name="Newcomer")
    rows = [line.split(",") for line in listing.getvalue().splitlines()]
    listed = erasure.read_list([*rows, [], [str(newcomer.pk), "2020-01-01T00:00:00+00:00"]])
    assert len(erasure.erase_again(listed)) == 2
    assert secrets_in(every_row()) == [] and "Newcomer" in every_row()
    assert erasure.erase_again(listed) == []


@pytest.mark.parametrize("line", ["7", "seven,2024-01-01T00:00:00+00:00", "7,01/01/2024", "7,2024-01-01"])
def test_a_spoiled_list_is_refused_by_line(tmp_path, line):
    (tmp_path / "list.csv").write_text(f"record,enrolled_at\n{line}\n")
    with pytest.raises(CommandError, match="Line 2"):
        call_command("erasures", "--apply", tmp_path / "list.csv")


def test_erasure_reaches_mail_that_was_written_to_the_home(client, patient, settings, tmp_path):
    settings.OUTBOX_DELIVERY_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = tmp_path
    work_off()
    (tmp_path / "other.log").write_text("To: not-ysolde@example.net\n")
    assert len(list(tmp_path.iterdir())) == 2
    erase(client, patient)
    assert [path.name for path in tmp_path.iterdir()] == ["other.log"]
