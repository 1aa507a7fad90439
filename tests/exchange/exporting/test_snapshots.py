import hashlib
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from exchange.exporting import freezing, people, sources
from exchange.exporting.freezing import altered_snapshots
from exchange.exporting.snapshots import request_due, request_snapshot
from exchange.exporting.tables import catalogue
from exchange.models import Project, Snapshot, SnapshotPart
from jobs.work import work_off
from registry.patients.moving import transfer
from registry.permissions import Role
from registry.rights.erasure import erase
from tests.exchange.researching import Study, awkward_registry, consenting, phq9, rows_of, withdraw
from tests.factories import add_response, make_site, make_user

pytestmark = pytest.mark.django_db


def test_a_project_reads_nothing_until_there_is_a_snapshot_and_then_its_newest():
    patient = consenting(make_site(), visits=[("2024-01-01", 1)])
    study = Study(live=False)
    assert study.get("visits/").json()["error"]["code"] == "no_snapshot"

    study.snapshot("first")
    add_response(patient, "phq9", "2024-02-01", phq9(2))
    assert len(study.rows("visits")) == 1
    study.snapshot("second")
    assert (len(study.rows("visits")), len(study.rows("visits", snapshot="first"))) == (2, 1)
    assert study.json("")["snapshots"] == ["second", "first"]


@pytest.mark.parametrize(("cells", "parts"), [(freezing.CELLS_PER_PIECE, 2), (1, 4)])
def test_a_snapshot_stored_in_parts_equals_the_live_tables_under_any_filter(monkeypatch, cells, parts):
    awkward_registry()
    study = Study(tables=["patients", "visits", "hads", "treatments", "model_versions"])
    monkeypatch.setattr(people, "PATIENTS_PER_GROUP", 3)
    monkeypatch.setattr(freezing, "CELLS_PER_PIECE", cells)
    assert study.snapshot("first").parts.filter(table="visits").count() == parts
    monkeypatch.setattr(people, "PATIENTS_PER_GROUP", 2)
    monkeypatch.setattr(people, "PATIENTS_PER_ROLL", 5)

    for table in study.project.tables:
        assert study.file(table, snapshot="first") == study.file(table)
    for filters in ({"site": "SOUTH"}, {"condition": "ms"}, {"instrument": "walk"}):
        assert study.rows("visits", snapshot="first", limit=1, **filters) == study.rows("visits", **filters)


def test_a_snapshot_outlasts_corrections_transfers_and_a_release_with_other_columns(monkeypatch):
    patient = awkward_registry()
    study = Study(live=False)
    study.snapshot("first")
    before, codebook = study.file("visits"), study.json("codebook/")

    add_response(patient, "phq9", "2024-01-15", phq9(2), replaces=patient.responses.order_by("pk").first())
    elsewhere = make_site()
    make_user(Role.CLINICIAN, elsewhere)
    transfer(patient, to=elsewhere, identifier="1", reason="Moved", by=make_user(Role.SITE_MANAGER, patient.site))
    monkeypatch.setattr(sources, "catalogue", lambda identified: {"visits": catalogue(identified=False)["walk"]})

    assert (study.file("visits"), study.json("codebook/")) == (before, codebook)
    assert altered_snapshots() == []


@pytest.mark.parametrize(
    "leave", [withdraw, lambda patient: erase(patient, by=make_user(Role.SITE_MANAGER, patient.site))]
)
def test_withdrawal_and_erasure_reach_a_snapshot_and_its_manifest_says_so(leave):
    site = make_site()
    consenting(site, visits=[("2024-01-01", 1)])
    leaving = consenting(site, visits=[("2024-01-01", 2)])
    study = Study(live=False, tables=["visits"])
    study.snapshot("first")
    before = study.file("visits")
    leave(leaving)

    after, manifest = study.file("visits"), study.json("manifest/")
    assert rows_of(after) == [row for row in rows_of(before) if row["phq9_total"] == "1"]
    assert (manifest["patients"], manifest["excluded"]) == (1, {"no_consent": 0, "withdrawn_since": 1})
    assert "withdrawn" in manifest["notes"][0]
    [table] = manifest["tables"]
    checksums = [hashlib.sha256(content).hexdigest() for content in (after, before)]
    assert [table["csv_sha256"], table["as_made"]["csv_sha256"]] == checksums


def test_a_narrower_approval_reaches_older_snapshots_and_checkpoints():
    awkward_registry()
    study = Study()
    live_checkpoint = study.json("visits/")["checkpoint"]
    study.snapshot("first")
    study.project.sites.remove(study.project.sites.get(code="NORTH"))
    Project.objects.update(is_live=False, tables=["visits"])

    assert {row["site"] for row in study.rows("visits")} == {"SOUTH"}
    assert study.get("phq9/").status_code == 403
    assert [table["name"] for table in study.json("manifest/")["tables"]] == ["visits"]
    assert study.get("visits/", at=live_checkpoint).status_code == 400


def test_verify_finds_a_damaged_snapshot():
    awkward_registry()
    Study(tables=["visits", "walk"]).snapshot("first")
    SnapshotPart.objects.filter(table="walk").update(content=b"damaged")

    assert altered_snapshots() == ["The table walk in snapshot first of project study no longer matches its checksum."]


def test_the_schedule_makes_one_snapshot_for_each_interval():
    make_site()
    Study("by-hand")
    study = Study(tables=["visits"])
    Project.objects.filter(name="study").update(months_between_snapshots=3)

    def count_after(days):
        Snapshot.objects.update(made_at=timezone.now() - timedelta(days=days), name="earlier")
        for _ in range(2):
            request_due(None)
            work_off()
        return Snapshot.objects.ready().count()

    assert [count_after(0), count_after(80), count_after(93)] == [1, 1, 2]
    with pytest.raises(PermissionDenied):
        request_snapshot(study.project, name="mine", by=study.owner)
