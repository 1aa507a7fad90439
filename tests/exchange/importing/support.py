"""Running imports in tests, and reading back what they stored."""

import io
from dataclasses import dataclass

import numpy as np
from django.core.management import CommandError, call_command

from exchange.files.table import Column
from exchange.importing.columns.plan import assign
from exchange.importing.mapping import Mapping
from registry.instruments import INSTRUMENTS, describe
from registry.models import Detail, Patient, Response, Site
from registry.reading import read_responses
from tests.support import ROOT

SAMPLES = ROOT / "tests" / "exchange" / "samples"
LAYOUTS = (
    "clean.csv",
    "redcap-raw.csv",
    "redcap-labels.csv",
    "qualtrics.csv",
    "forms.csv",
    "excel-de.csv",
    "workbook.xlsx",
    "spss.sav",
    "fhir-bundle.json",
)
PHQ_ITEMS = [f"phq{n}" for n in range(1, 10)]
PHQ = ",".join(PHQ_ITEMS)


@dataclass
class Ran:
    ok: bool
    text: str


def run_import(path, *options):
    out = io.StringIO()
    try:
        call_command("import", str(path), *map(str, options), stdout=out)
    except CommandError as error:
        return Ran(False, f"{out.getvalue()}{error}")
    return Ran(True, out.getvalue())


def targets(*headers):
    plan = assign([Column.of(header, []) for header in headers], Mapping())
    return [f"{each.target}@{each.visit}" if each.visit else each.target for each in plan]


def _names():
    return {
        pk: (site, name) for pk, site, name in Patient.objects.values_list("pk", "site__code", "identity__identifier")
    }


def scores(scale):
    """Each visit's score as text, by site, identifier and date."""
    key = next(key for key, instrument in INSTRUMENTS.items() if scale in instrument.scales)
    responses, names = read_responses([key])[key], _names()
    visits = zip(responses.patient.tolist(), responses.day.astype(str), responses.score(scale).values, strict=True)
    return {(*names[patient], str(day)): describe(value) for patient, day, value in visits}


def values(scale):
    return [value for _, value in sorted(scores(scale).items())]


def answers(key):
    return [[None if np.isnan(answer) else answer for answer in row] for row in read_responses([key])[key].answers]


def details():
    rows = Detail.objects.current().values_list(
        "patient__identity__identifier", "kind", "value", "starts_on", "ends_on"
    )
    return sorted(" ".join(str(part) for part in row if part) for row in rows)


def expected_totals():
    rows = [line.split(",") for line in (SAMPLES / "expected.csv").read_text().splitlines()[1:]]
    return {tuple(row[:3]): row[3] for row in rows}, {tuple(row[:3]): row[4] for row in rows}


def is_empty():
    return not (Patient.objects.exists() or Response.objects.exists() or Site.objects.exists())
