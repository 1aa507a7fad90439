import base64
import io
import json
import re
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from django.urls import reverse

from exchange.exporting.formats import FORMATS
from exchange.exporting.tables import catalogue
from refits.kinds import Outcome
from refits.versions import add_version, save_kind_settings
from registry.models import Action, AuditEvent, Source
from registry.patients.moving import merge, unmerge
from registry.permissions import Role
from registry.writing import change
from tests.exchange.researching import Study, body_of, consenting, phq9, withdraw
from tests.factories import add_detail, add_response, make_patient, make_site, make_user

pytestmark = pytest.mark.django_db

# Over 394 days apart, so that no shifted date can fall on another true one.
VISITS = [("2017-03-14", 19), ("2018-06-21", 3), ("2021-02-17", 14)]
BORN, DIAGNOSED, TREATED, CONSENTED, FITTED = "1953-09-27", "2003-08-19", "2014-10-06", "2019-11-23", "2023-05-11"
WORDS = ["Quillfeather", "Zebedee", "ZX-90417", "zq@example.org", "Mistyped by Dr Vexley"]
SECRETS = [*WORDS, BORN, DIAGNOSED, TREATED, CONSENTED, FITTED, *(day for day, _ in VISITS)]


def planted_patient(site):
    identity = {"family_name": WORDS[0], "given_name": WORDS[1], "email": WORDS[3]}
    patient = consenting(site, WORDS[2], VISITS, birth_date=date.fromisoformat(BORN), **identity)
    add_detail(patient, "condition", "ms", DIAGNOSED)
    add_detail(patient, "steroids", "oral", TREATED, VISITS[0][0])
    add_detail(patient, "ms_relapse", "relapse", TREATED)
    add_response(patient, "walk", VISITS[1][0], [5, 6])
    with change(by=None, source=Source.FORM, reason=WORDS[4]) as draft:
        draft.revise(patient.responses.filter(instrument="walk"))
    return patient


def as_text(content, format, folder):
    """All that a reader sees in a file, with its dates as ISO text, and its bytes besides."""
    if format == "xlsx":
        return " ".join(
            str(cell) for sheet in openpyxl.load_workbook(io.BytesIO(content)) for row in sheet.values for cell in row
        )
    archive, text = zipfile.ZipFile(io.BytesIO(content)), ""
    for name in archive.namelist():
        text += archive.read(name).decode(errors="ignore")
        if name.endswith(".parquet"):
            text += pd.read_parquet(archive.open(name)).to_csv()
        elif name.endswith((".sav", ".dta")):
            text += getattr(pyreadstat, f"read_{format}")(archive.extract(name, folder))[0].to_csv()
    return text


def test_nothing_planted_reaches_a_researcher_in_any_format_or_answer(client, tmp_path):
    planted_patient(make_site("NORTH"))
    add_version("scales", Outcome({"fitted_on": FITTED, "as_of": 77, "alpha": 0.8}, {}, summary=f"Fitted on {FITTED}."))
    study = Study()
    checkpoint = study.json("visits/")["checkpoint"]
    consenting(study.project.sites.get(), visits=VISITS[:1])
    study.snapshot("first")
    shifted = study.rows("ms_relapses")[0]["starts_on"]

    seen = [as_text(study.file("all", format), format, tmp_path) for format in FORMATS]
    seen.append(as_text(study.file("all", snapshot="first"), "csv", tmp_path))
    assert all(shifted in text for text in seen)
    answers = [study.get(f"{name}/") for name in [*catalogue(identified=False), "codebook", "manifest", "schema"]]
    answers += [study.get(""), study.get("visits/", limit=1), study.get("changes/", changed_since=checkpoint)]
    assert {answer.status_code for answer in answers} == {200}
    refused = [
        study.get("visits/", **{name: "x"}) for name in ("site", "cursor", "at", "date", "ordering", "patient_id")
    ]
    refused += [study.get(path) for path in ("details/", "fhir/Patient", "fhir/Patient/1/$everything", "refits/")]
    assert {answer.status_code for answer in refused} == {400, 403, 404}
    client.force_login(study.owner)
    pages = [client.get(reverse(f"research:{name}", args=[study.project.pk])) for name in ("project", "codebook")]
    seen += [f"{answer.headers} {body_of(answer).decode()}" for answer in [*answers, *refused, *pages]]

    assert [secret for secret in SECRETS if any(secret in text for text in seen)] == []
    assert [row["parameter"] for row in study.rows("model_parameters") if row["model"] == "scales"] == ["alpha"]


def test_cursors_and_checkpoints_hold_no_change_number_or_time_that_can_be_read():
    planted_patient(make_site())
    page = Study().json("visits/", limit=1)

    for sealed in (page["checkpoint"], page["next"].rpartition("cursor=")[2]):
        raw = base64.urlsafe_b64decode(sealed + "=" * (-len(sealed) % 4))
        assert raw[1:9] == bytes(8)
        assert b"as_of" not in raw


def test_all_of_a_patients_dates_shift_together_and_each_project_has_its_own_disguise():
    site = make_site()
    planted_patient(site)
    for _ in range(11):
        consenting(site, visits=[("2020-06-15", 1)])
    one, other = Study("one"), Study("other")

    [relapse], [treatment] = one.rows("ms_relapses"), one.rows("treatments")
    theirs = [row["date"] for row in one.rows("visits") if row["patient"] == relapse["patient"]]
    pairs = zip(
        [relapse["starts_on"], treatment["ends_on"], *theirs], [TREATED, VISITS[0][0], *dict(VISITS)], strict=True
    )
    [shift] = {(date.fromisoformat(true) - date.fromisoformat(shown)).days for shown, true in pairs}
    assert 30 <= shift <= 394
    assert len({row["date"] for row in one.rows("visits")}) > 8
    names, other_names = ([row["patient"] for row in study.rows("patients")] for study in (one, other))
    assert not set(names) & set(other_names)
    assert names == sorted(names)
    assert all(re.fullmatch("P[0-9A-F]{15}", name) for name in names)


def test_no_age_over_90_can_be_reached_even_through_intervals():
    site = make_site()
    oldest = consenting(site, birth_date=date(1920, 5, 5), visits=[("2020-01-01", 1)])
    add_detail(oldest, "condition", "ms", "1925-01-01")
    consenting(site, birth_date=date(1932, 5, 5), visits=[("2020-01-01", 1), ("2025-01-01", 1)])
    consenting(site, birth_date=date(1930, 1, 2), visits=[("2018-01-01", 1), ("2019-01-01", 1), ("2020-01-01", 1)])

    rows = Study().rows("patients")
    ages = {row["visit_count"]: (row["age"], row["age_capped"]) for row in rows}
    assert ages == {1: (90, 1), 2: (90, 1), 3: (87, 0)}
    assert {row["years_with_ms"] for row in rows} == {90, None}


def test_only_patients_of_the_projects_sites_whose_consent_stands_are_exported():
    site = make_site()
    consenting(site, visits=[("2024-01-01", 1)])
    withdraw(consenting(site, visits=[("2024-01-01", 2)]))
    add_response(make_patient(site), "phq9", "2024-01-01", phq9(3))
    consenting(make_site(), visits=[("2024-01-01", 4)])

    assert [row["phq9_total"] for row in Study(sites=[site]).rows("visits")] == [1]


def test_merged_records_are_one_patient_and_follow_each_persons_consent():
    site = make_site()
    manager = make_user(Role.SITE_MANAGER, site)
    kept, duplicate = consenting(site, visits=[("2024-01-01", 1)]), consenting(site, visits=[("2024-02-01", 2)])
    study = Study()
    study.snapshot("apart")
    merge(duplicate, into=kept, reason="One person", by=manager)
    study.snapshot("merged")

    assert [row["visit_count"] for row in study.rows("patients")] == [2]
    assert len(study.rows("visits", snapshot="apart")) == 2
    unmerge(duplicate, reason="Two people", by=manager)
    withdraw(duplicate)
    assert [row["phq9_total"] for row in study.rows("visits", snapshot="apart")] == [1]
    assert study.rows("visits", snapshot="merged") == []


def test_scores_as_shown_would_date_a_visit_so_a_project_needs_live_access_and_must_ask():
    planted_patient(make_site())
    save_kind_settings("adjustment", {"history": "as_shown"}, by=None)
    live, frozen = Study("live"), Study("frozen", live=False)
    frozen.snapshot("first")

    assert [study.json("manifest/", table="visits")["scores"] for study in (live, frozen)] == ["active", "active"]
    assert live.json("manifest/", table="visits", scores="as_shown")["scores"] == "as_shown"
    assert frozen.get("visits/", scores="as_shown").status_code == 400


def test_every_export_is_logged_with_who_what_and_how_many():
    planted_patient(make_site())
    study = Study()
    study.json("visits/", limit=2)
    study.file("walk", condition="ms")

    page, _, file = AuditEvent.objects.filter(action=Action.EXPORTED, user=study.owner).order_by("pk")
    assert {"project": "study", "table": "visits", "format": "json", "rows": 2}.items() <= page.detail.items()
    assert {"table": "walk", "filters": ["ms"], "rows": 1, "outcome": "complete"}.items() <= file.detail.items()
    assert not any(secret in json.dumps(file.detail) for secret in SECRETS)
