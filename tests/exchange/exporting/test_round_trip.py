"""What is exported identified imports into an empty registry unchanged."""

import io

import pytest
from django.core.management import call_command
from django.db import transaction

from registry.models import Patient
from tests.exchange.researching import awkward_registry, export, rows_of

pytestmark = pytest.mark.django_db


def moved(folder, files, compared):
    """The tables of a registry, and those of an empty one into which its exported files were imported."""

    def tables():
        return {table: rows_of(export(folder, table, "--identified")) for table in compared}

    with transaction.atomic():
        awkward_registry()
        before = tables()
        for file in files:
            export(folder, file.partition(".")[0], "--identified", name=file)
        transaction.set_rollback(True)
    assert not Patient.objects.exists()
    for file in files:
        call_command("import", str(folder / file), "--create-sites", stdout=io.StringIO())
    return before, tables()


@pytest.mark.parametrize(
    "files",
    [
        ["all.xlsx"],
        *([f"{table}.{format}" for table in ("patients", "details", "visits")] for format in ("csv", "sav", "dta")),
    ],
)
def test_a_whole_registry_moves_unchanged(tmp_path, files):
    before, after = moved(tmp_path, files, ["patients", "details", "visits"])

    assert after == before


@pytest.mark.parametrize("file", ["visits.csv", "fhir.json"])
def test_one_file_carries_every_answer(tmp_path, file):
    before, after = moved(
        tmp_path, [file], ["phq9", "gad7", "hads", "performance", "walk", "pegs", "edss", "sdmt", "pasat"]
    )

    assert after == before


def test_fhir_carries_identities(tmp_path):
    identity = ("site", "patient_id", "given_name", "family_name", "birth_date", "email", "sex")
    before, after = (
        [[row[name] for name in identity] for row in tables["patients"]]
        for tables in moved(tmp_path, ["fhir.json"], ["patients"])
    )

    assert after == before
