"""A de-identified cohort and `moodbase analyse` give the stored version again."""

import json
from datetime import date

import pytest
from django.utils import timezone

from moodbase import analyse
from moodbase.demo.fill import fill_registry
from refits.runs import refit_now
from refits.versions import activate, withdraw
from registry.models import Patient, Source
from registry.writing import DetailRow, change
from tests.exchange.researching import Study, export, phq9, rows_of
from tests.factories import add_response

pytestmark = pytest.mark.django_db


def consenting_registry(patients, instruments):
    fill_registry(patients=patients, seed=3, ends_on=date(2026, 6, 1), instruments=instruments)
    today = timezone.localdate()
    with change(by=None, source=Source.FORM) as draft:
        draft.add_details(
            [DetailRow(pk, "research", "yes", today) for pk in Patient.objects.values_list("pk", flat=True)]
        )
    return Study()


def analysed(capsys, *arguments):
    analyse.main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_the_relapse_cohort_reproduces_the_stored_model(tmp_path, capsys):
    study = consenting_registry(900, ["phq9", "gad7"])
    stored = refit_now("relapse", options={"replicates": 10}, seed=17).version.parameters
    add_response(Patient.objects.first(), "phq9", "2026-06-02", phq9(3))
    rows = rows_of(export(tmp_path, "relapse_cohort", "--project", "study"))
    parameters = [row for row in study.rows("model_parameters", limit=10_000) if row["model"] == "relapse"]
    arguments = [row["text"] for row in parameters if row["parameter"].startswith("arguments.")]

    again = analysed(capsys, "prognosis", tmp_path / "export.csv", *arguments)
    assert (len(rows), arguments[-2:]) == (stored["validation"]["n"], ["--seed", "17"])
    assert any(row["gad7"] == "" for row in rows)
    assert again["final_model"]["coefficients"] == pytest.approx(stored["coefficients"], abs=1e-9)


def test_the_adjustment_cohort_reproduces_the_stored_version_and_its_scores(tmp_path, capsys):
    study = consenting_registry(400, ["phq9", "performance", "walk", "pegs"])
    unfitted = study.json("visits/", limit=1)["checkpoint"]
    version = refit_now("adjustment").version
    activate(version, by=None)
    export(tmp_path, "adjustment_cohort", "--project", "study")
    stored = {
        row["parameter"]: row["text"] for row in study.rows("model_parameters", limit=10_000) if row["version"] == 1
    }
    for name in ("model", "baseline"):
        (tmp_path / name).write_text(stored[name])

    models = ["--model", tmp_path / "model", "--baseline", tmp_path / "baseline"]
    again = analysed(capsys, "adjust", tmp_path / "export.csv", *models, "--id", "patient")
    for name in ("item_weights", "downweights"):
        assert again[name] == pytest.approx(version.parameters[name], abs=1e-6)

    def versions(**query):
        return {row["phq9_adjusted_version"] for row in rows_of(study.file("visits", condition="ms", **query))} - {""}

    # Every visit was before the activation, and so was shown under the published weights.
    assert [versions(), versions(at=unfitted), versions(scores="as_shown")] == [{"1"}, {"0"}, {"0"}]
    assert len(study.rows("changes", changed_since=unfitted)) == 400
    study.snapshot("fitted")
    withdraw("adjustment", version.variant, by=None)
    assert [versions(), versions(snapshot="fitted")] == [{"0"}, {"1"}]
    assert all(study.file("model_parameters", format) for format in ("sav", "dta"))
