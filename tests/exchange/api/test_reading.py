from itertools import count

import pytest

from exchange.exporting import people
from registry.models import Source
from registry.patients.moving import transfer
from registry.permissions import Role
from registry.writing import change
from tests.exchange.researching import Study, awkward_registry, body_of, consenting, phq9, withdraw
from tests.factories import add_response, make_patient, make_site, make_user

pytestmark = pytest.mark.django_db


def patients_with_visits(site, visits):
    """Each visit has a total of its own."""
    totals = count()
    return [consenting(site, visits=[(f"2024-0{month + 1}-01", next(totals)) for month in range(n)]) for n in visits]


@pytest.mark.parametrize("limit", [1, 2, 5, 13, 14])
def test_pages_of_any_size_join_into_the_table(monkeypatch, limit):
    patients_with_visits(make_site(), [3, 0, 1, 7, 2])
    study = Study()
    whole = study.rows("phq9")
    monkeypatch.setattr(people, "PATIENTS_PER_GROUP", 2)
    monkeypatch.setattr(people, "PATIENTS_PER_ROLL", 3)

    assert len(whole) == 13
    assert study.rows("phq9", limit=limit) == whole
    assert study.rows("model_versions", limit=1) == study.rows("model_versions")


def test_paging_during_writes_neither_repeats_nor_skips():
    site, elsewhere = make_site(), make_site()
    patients, days = patients_with_visits(site, [3, 3, 3]), count(1)
    manager, _ = make_user(Role.SITE_MANAGER, site), make_user(Role.CLINICIAN, elsewhere)
    study = Study(sites=[site])
    before = study.rows("phq9")

    def write():
        day = next(days)
        consenting(site, visits=[("2023-01-01", 20)])
        for patient in patients:
            add_response(patient, "phq9", f"2023-01-0{day}", phq9(21))
            with change(by=None, source=Source.FORM, reason="Wrong patient") as draft:
                draft.revise(patient.responses.current().filter(taken_on=f"2024-0{day}-01"), voided=True)
            if day == 2:
                transfer(patient, to=elsewhere, identifier=str(patient.pk), reason="Moved", by=manager)
        study.json("patients/")

    assert study.rows("phq9", write, limit=2) == before
    assert {row["phq9_total"] for row in study.rows("phq9")} == {20}


def test_a_withdrawal_between_pages_takes_only_that_patients_rows():
    patients_with_visits(make_site(), [3, 3])
    study = Study()
    before = study.rows("phq9")
    first = study.project.participants.order_by("pseudonym").first().patient

    page = study.json("phq9/", limit=2)
    withdraw(first)
    assert study.json(page["next"])["results"] == before[3:5]


def test_filters_choose_by_site_condition_and_instrument():
    awkward_registry()
    study = Study()

    assert [row["site"] for row in study.rows("visits", site="south")] == ["SOUTH"] * 3
    assert len(study.rows("visits", site=["NORTH", "SOUTH"])) == 6
    assert [row["has_ms"] for row in study.rows("patients", condition="ms")] == [1]
    assert [row["has_walk"] for row in study.rows("visits", instrument="walk")] == [1, 1]
    assert len(study.rows("patients", instrument=["hads", "walk"], site="SOUTH")) == 2
    assert study.rows("visits", condition="stroke") == []


def test_the_site_filter_goes_by_where_a_patient_was_at_the_checkpoint():
    north, south = make_site("NORTH"), make_site("SOUTH")
    [patient] = patients_with_visits(north, [1])
    manager, _ = make_user(Role.SITE_MANAGER, north), make_user(Role.CLINICIAN, south)
    study = Study()
    before = study.json("visits/")["checkpoint"]
    transfer(patient, to=south, identifier="1", reason="Moved", by=manager)

    assert [len(study.rows("visits", site=code, at=before)) for code in ("NORTH", "SOUTH")] == [1, 0]
    assert [len(study.rows("visits", site=code)) for code in ("NORTH", "SOUTH")] == [0, 1]


@pytest.mark.parametrize(
    ("address", "field"),
    [
        ("visits/?sight=NORTH", "sight"),
        ("visits/?site=WEST", "site"),
        ("visits/?site=", "site"),
        ("visits/?changed_since=", "changed_since"),
        ("visits/?condition=MS", "condition"),
        ("visits/?limit=10001", "limit"),
        ("visits/?format=csv&format=json", "format"),
        ("visits/?format=csv&limit=5", "limit"),
        ("visits/?cursor=é", "cursor"),
        ("model_versions/?site=NORTH", "site"),
        ("changes/", "changed_since"),
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_an_error(address, field):
    study = Study(sites=[make_site("NORTH")])
    make_site("WEST")

    error = study.get(address).json()["error"]
    assert (error["status"], error["code"], error["fields"][0]["field"]) == (400, "invalid", field)


def test_a_cursor_serves_only_its_own_project_and_table():
    patients_with_visits(make_site(), [2])
    study = Study()
    following = study.json("visits/", limit=1)["next"]

    assert study.get(following).status_code == 200
    assert Study("other").get(following).status_code == 400
    assert study.get(following.replace("/visits/", "/phq9/")).status_code == 400


@pytest.mark.parametrize("live", [True, False])
def test_applying_the_change_feed_to_old_rows_gives_the_present_table(live):
    site = make_site()
    corrected, emptied, leaving, _untouched = patients_with_visits(site, [2, 1, 1, 2])
    long_gone = consenting(site)
    study = Study(live=live, tables=["visits"])
    study.snapshot("earliest")
    withdraw(long_gone)
    study.snapshot("first")
    old = study.json("visits/")

    add_response(corrected, "phq9", "2024-01-01", phq9(20), replaces=corrected.responses.order_by("pk").first())
    with change(by=None, source=Source.FORM, reason="Wrong patient") as draft:
        draft.revise(emptied.responses.all(), voided=True)
    withdraw(leaving)
    consenting(site, visits=[("2024-05-05", 9)])
    for outsider in (make_patient(site), long_gone):
        add_response(outsider, "phq9", "2024-01-01", phq9(1))
    study.snapshot("second")

    since = {"changed_since": old["checkpoint"]}
    changes = {row["patient"]: row["change"] for row in study.rows("changes", limit=2, **since)}
    assert sorted(changes.values()) == ["removed", "updated", "updated", "updated"]
    patched = [row for row in old["results"] if row["patient"] not in changes] + study.rows("visits", **since)
    assert sorted(patched, key=lambda row: row["patient"]) == study.rows("visits")
    assert study.rows("changes", changed_since=study.json("changes/", **since)["checkpoint"]) == []


def test_a_checkpoint_reads_several_tables_at_one_moment():
    [patient] = patients_with_visits(make_site(), [1])
    study = Study()
    response = study.client.get("/api/v1/visits/", headers={"Accept": "text/csv"})
    add_response(patient, "phq9", "2024-09-09", phq9(5))

    assert len(body_of(response).splitlines()) == 2
    assert len(study.rows("phq9", at=response["Moodbase-Checkpoint"])) == 1
    assert len(study.rows("phq9")) == 2
