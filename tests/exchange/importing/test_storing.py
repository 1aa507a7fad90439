import csv
import io
import json
import signal
import sqlite3
from contextlib import closing

import psycopg2
import pytest
from django.core.management import call_command
from django.utils import timezone

from exchange.files.reading import read_tables
from exchange.importing import staging
from exchange.importing.checking import check_tables
from exchange.importing.mapping import Mapping
from exchange.importing.sites import Sites
from exchange.importing.storing import store
from exchange.importing.tidying import abandon
from exchange.models import Import
from registry.models import Action, Alert, AuditEvent, Identity, Patient, Response, Site, Source
from registry.writing import ConflictError, change
from tests.exchange.importing.support import PHQ, SAMPLES, answers, is_empty, run_import, scores, values
from tests.factories import add_response, make_patient, make_site
from tests.processes import Home, stop, wait_until

DAY = ("--date", "2024-01-15")
FORM = "1,1,1,1,1,1,1,1,0"


def undo_latest():
    out = io.StringIO()
    call_command("import", "--undo", str(Import.objects.first().pk), stdout=out)
    return out.getvalue()


def test_a_dry_run_previews_and_stores_nothing(db):
    ran = run_import(SAMPLES / "redcap-raw.csv", "--create-sites", "--dry-run")
    assert ran.ok
    assert "23 (prorated)" in ran.text
    assert "12 rows read: 8 new, 4 with nothing to import" in ran.text
    assert is_empty()
    assert not Import.objects.exists()


def test_an_unknown_site_is_not_created_unasked(db):
    assert "--create-sites" in run_import(SAMPLES / "clean.csv").text
    assert is_empty()


def test_a_different_value_is_a_conflict_then_a_revision_that_can_be_undone(load):
    assert load(f"id,{PHQ},difficulty\n1,{FORM},2", *DAY).ok
    changed = f"id,{PHQ}\n1,3{FORM[1:]}\n2,{FORM}"
    assert "phq1 is 3 here and 1 in the registry" in load(changed, *DAY).text
    assert values("phq9_total") == ["8"]

    assert load(changed, *DAY, "--revise", "Checked against the paper form").ok
    assert values("phq9_total") == ["10", "8"]
    assert answers("phq9")[0][9] == 2, "a column that the file lacks is kept"

    assert "Patients removed: 1" in undo_latest()
    assert scores("phq9_total") == {("A", "1", "2024-01-15"): "8"}
    assert load(f"id,{PHQ}\n2,{FORM}", *DAY).ok
    assert values("phq9_total") == ["8", "8"]


def test_a_blank_does_not_erase_a_stored_answer_unasked(load):
    assert load(f"id,{PHQ}\n1,{FORM[:-1]}2", *DAY).ok
    assert "phq9 is blank here and 2 in the registry" in load(f"id,{PHQ}\n1,{FORM[:-1]}", *DAY).text


def test_a_total_is_known_if_the_stored_items_give_it(load):
    assert load(f"id,{PHQ}\n1,{FORM[:-1]}2", *DAY).ok
    assert "Nothing was added" in load("id,phq9\n1,10", *DAY).text
    assert "1 conflict" in load("id,phq9\n1,12", *DAY).text
    assert load("id,phq9\n1,12", *DAY, "--revise", "Total is right").ok
    assert (values("phq9_total"), answers("phq9")[0][8]) == (["12"], 2)


def test_a_response_that_staff_withdrew_does_not_come_back_unasked(load):
    assert load("id,phq9\n1,10", *DAY).ok
    with change(by=None, source=Source.FORM, reason="Another patient’s form") as draft:
        draft.revise(Response.objects.all(), voided=True)
    assert "Staff have withdrawn" in load("id,phq9\n1,10", *DAY).text
    assert load("id,phq9\n1,10", *DAY, "--revise", "It was theirs").ok
    assert "Nothing was added" in load("id,phq9\n1,10", *DAY).text


def test_two_forms_on_one_day_can_both_be_kept(load):
    text = "id,phq9\n1,10\n1,12\n1,12"
    assert load(text, *DAY, "--set", "same_day=keep").ok
    assert "Nothing was added" in load(text, *DAY, "--set", "same_day=keep").text
    assert Response.objects.count() == 2


def test_recent_self_harm_opens_an_alert_and_the_import_is_audited(load):
    assert load(f"id,date,{PHQ}\n1,{timezone.localdate()},{FORM[:-1]}1\n2,2020-01-01,{FORM[:-1]}1").ok
    assert [alert.patient.identity.identifier for alert in Alert.objects.all()] == ["1"]
    assert AuditEvent.objects.get(action=Action.DATA_WRITTEN).detail["responses"] == 2


def test_faults_and_mappings_are_written_as_files(load, tmp_path):
    text = "id,=cmd,phq2\n" + "\n".join(f"{at},5,0" for at in range(300))
    options = ("--faults", tmp_path / "faults.csv", "--save-map", tmp_path / "map.json")
    assert "100 more" in load(text, *DAY, "--set", "columns.=cmd=phq1", *options).text
    rows = list(csv.DictReader((tmp_path / "faults.csv").read_text("utf-8-sig").splitlines()))
    assert (len(rows), rows[-1]["row"], rows[-1]["column"]) == (300, "301", "'=cmd")
    assert json.loads((tmp_path / "map.json").read_text())["columns"]["=cmd"] == "phq1"


@pytest.mark.parametrize("interference", ["saves the same visit", "cancels", "fails"])
def test_nothing_is_left_when_storing_is_interrupted(db, monkeypatch, interference):
    monkeypatch.setattr(staging, "ROWS_PER_STEP", 4)
    patient = make_patient(make_site("NORTH"), "0007")
    sites = Sites(Site.objects.all(), is_everything=True, may_create=True)
    checked = check_tables(read_tables(SAMPLES / "clean.csv"), Mapping(), sites, lambda *_: None)
    record, seen = Import.objects.create(), []

    def meanwhile(*_):
        seen.append((Patient.objects.enrolled().count(), Response.objects.current().count()))
        if len(seen) == 2 and interference == "fails":
            raise ConflictError
        if len(seen) == 2 and interference == "cancels":
            abandon(Import.objects.get())
        elif len(seen) == 2:
            add_response(patient, "phq9", "2024-01-15", [0] * 9)

    with pytest.raises(ConflictError):
        store(record, checked, "", meanwhile)
    assert seen[:2] == [(1, 0), (1, 0)]
    assert (Identity.objects.count(), Site.objects.count()) == (1, 1)
    assert Response.objects.count() == (interference == "saves the same visit")


def staged(home):
    url = home.environment.get("DATABASE_URL")
    with closing(psycopg2.connect(url) if url else sqlite3.connect(home.path / "registry.sqlite3")) as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT count(*) FROM registry_response")
        return cursor.fetchone()[0]


@pytest.mark.faults
def test_a_killed_import_stores_nothing_and_can_be_run_again(tmp_path):
    rows = "\n".join(f"{at},2024-01-{day},5" for at in range(6000) for day in range(10, 20))
    (tmp_path / "large.csv").write_text(f"id,date,phq9\n{rows}")
    arguments = ("import", tmp_path / "large.csv", "--site", "A", "--create-sites")
    with Home(tmp_path) as home:
        home.run("init")
        process = home.start(*arguments)
        wait_until(lambda: staged(home))
        stop(process, signal.SIGKILL)
        assert 0 < staged(home) < 60_000
        assert "6,000 new patients, 60,000 responses" in home.run(*arguments).stdout
        result = home.python("""
from datetime import timedelta
from django.utils import timezone
from exchange.importing.tidying import tidy_up
Import.objects.update(touched_at=timezone.now() - timedelta(hours=1))
tidy_up()
result = [Response.objects.count(), Identity.objects.count()]""")
        assert result == [60_000, 6000]
