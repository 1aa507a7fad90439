import json
import re
from datetime import date

import numpy as np
import pytest
from django.apps import apps
from django.urls import reverse
from pytest import approx

from moodbase.analyse import main as analyse
from moodbase.demo.fill import fill_registry
from refits.kinds import get_kind
from refits.report import Table
from refits.runs import refit_now
from refits.versions import active_version, save_kind_settings
from registry.instruments import UNABLE
from registry.models import Patient
from registry.reading import latest_change, read_details, read_patients, read_responses
from scoring.adjustment.cohort import cohort_rows, read_cohort
from scoring.adjustment.declarations import get_declaration
from scoring.adjustment.panel import adjusted_panels
from scoring.adjustment.scores import Scorer
from tests.factories import add_detail, add_response, make_patient, make_user
from tests.scoring.cohort import simulated_cohort
from tests.support import ROOT

pytestmark = pytest.mark.django_db


def failed_checks(version):
    return [check.name for check in version.checks if not check.passed]


def test_analyse_adjust_reproduces_a_version_and_its_scores(version, tmp_path, capsys):
    columns = cohort_rows(get_declaration(), read_patients())
    lines = [",".join(map(str, row)).replace("nan", "") for row in (columns, *zip(*columns.values(), strict=True))]
    files = {"data": "\n".join(lines), "model": version.parameters["model"], "base": version.parameters["baseline"]}
    for name, text in files.items():
        (tmp_path / f"{name}.txt").write_text(text)
    data, model, baseline = (str(tmp_path / f"{name}.txt") for name in files)
    analyse(["adjust", data, "--model", model, "--baseline", baseline, "--id", "patient", "--json"])
    result = json.loads(capsys.readouterr().out)

    assert active_version("adjustment", "phq9-ms") == version
    assert result["downweights"] == approx(version.parameters["downweights"], abs=1e-7)
    scores = Scorer.load().score(read_responses(), read_details())
    expected = np.array([[row["factor_transformed"], row["total"]] for row in result["patients"].values()])
    limits = version.parameters["limits"]
    usual = np.all([(low <= columns[name]) & (columns[name] <= high) for name, (low, high) in limits.items()], axis=0)
    usual &= expected[:, 1] > 0
    assert usual.sum() > 320 and scores.adjusted[usual] == approx(expected[usual, 0].clip(0, 27), abs=1e-4)


def test_the_report_opens_with_how_many_patients_cross_the_cut_off(version):
    first, *_ = get_kind("adjustment").sections(version)
    facts, moved = dict(first.blocks[1].pairs), version.report["scores"]["movement"]["factor"]
    assert facts["Fell below 10"] == f"{moved['fell']} ({moved['fell'] / 400:.1%})"
    kept = facts["Loading that an overlapping item keeps"]
    assert [line.split()[1] for line in kept] == ["3", "4", "7", "8"]


def test_the_cohort_is_each_permitting_patients_first_complete_visit(enrol):
    opted_out, *_ = enrol(simulated_cohort(slice(5)))
    add_detail(Patient.objects.get(pk=opted_out), "fitting", "no", "2021-01-01")
    make_patient()

    def patient_with(measured_on, forms, walk=6):
        patient = make_patient(birth_date=date(1980, 3, 2))
        add_detail(patient, "condition", "ms", "2011-03-01")
        for day in measured_on:
            add_response(patient, "performance", day, {"fatigue": 2, "cognitive": 1})
            add_response(patient, "walk", day, {"walk1": walk})
            add_response(patient, "pegs", day, {"peg_dominant1": 20, "peg_other1": 24})
        for day, answers in forms.items():
            add_response(patient, "phq9", day, answers)

    days = ["2021-01-01", "2021-02-01", "2021-03-01", "2021-04-01"]
    patient_with([days[0], *days[2:]], dict(zip(days, ([0] * 8, [1] * 9, [2] * 9, [3] * 9), strict=True)))
    patient_with(days[:1], {days[1]: [1] * 9}, walk=UNABLE)
    patient_with(days[1:], {days[0]: [1] * 9})
    patient_with(days[:1], {days[0]: [1] * 8})
    patient_with(days[:1], {})

    cohort = read_cohort(get_declaration(), as_of=latest_change(), window_days=180)
    assert list(cohort.flow.values()) == [11, 10, 9, 8, 7, 6, 1, 1]
    assert opted_out not in cohort.columns["patient"]
    last_two = {name: cohort.columns[name][-2:].tolist() for name in ("phq1", "walk", "age", "years_since_diagnosis")}
    assert last_two == {
        "phq1": [2, 1],
        "walk": [6, cohort.limits["walk"][1]],
        "age": [40, 40],
        "years_since_diagnosis": [10, 9],
    }


def test_the_report_shows_every_table_and_marks_what_could_not_be_done(version, enrol, client):
    enrol(simulated_cohort(slice(400, 600)))
    second = refit_now("adjustment").version
    client.force_login(make_user(is_administrator=True))
    page = client.get(second.get_absolute_url()).text
    blocks = [block for section in get_kind("adjustment").sections(second) for block in section.blocks]
    slugs = [block.slug for block in blocks if isinstance(block, Table)]

    assert len(slugs) == len(set(slugs))
    assert {"flow", "table-2", "table-3", "table-4", "site-invariance", "wlsmv-fit", "change-loadings"} <= set(slugs)
    assert "Race: This could not be done" in page and "Age: This could not be done" not in page
    assert "Path diagram" in page and "ROC curve" in page
    assert (
        f"{second.parameters['item_weights']['phq4']}"
        in client.get(reverse("refits:table", args=[second.pk, "table-4"])).text
    )

    records = read_responses(), read_details()
    before, after = (Scorer.pinned(each).score(*records).rounded for each in (version, second))
    change = second.report["change"]
    assert change["n"] - change["unchanged"] == (before != after).sum() > 0
    assert change["fell"] + change["rose"] == ((before >= 10) != (after >= 10)).sum()


def test_too_little_or_degenerate_data_fails_with_a_sentence(enrol):
    assert "0 can be fitted, and a version needs 150" in refit_now("adjustment").job.error
    enrol(simulated_cohort(slice(100)) | {"phq9": np.zeros(100)})
    assert "the same result for: Item 9 (self-harm). Check" in refit_now("adjustment").job.error


def test_a_refit_that_lacks_one_measure_says_which(db):
    patient = make_patient()
    add_detail(patient, "condition", "ms")
    add_response(patient, "phq9", "2021-01-01", [1] * 9)
    add_response(patient, "walk", "2021-01-01", {"walk1": 6})
    add_response(patient, "pegs", "2021-01-01", {"peg_dominant1": 20})
    assert "Walk (recorded for 1); Pegs, both hands (recorded for 0)" in refit_now("adjustment").job.error


@pytest.mark.parametrize(
    ("setting", "check"),
    [
        ({"min_patients": 401}, "Enough patients"),
        ({"min_cfi": 1}, "The model fits"),
        ({"max_srmr": 0.01}, "The model fits"),
    ],
)
def test_a_version_that_misses_a_threshold_cannot_replace_the_active_one(version, setting, check):
    save_kind_settings("adjustment", setting, by=None)
    second = refit_now("adjustment").version
    assert failed_checks(second) == [check] and second.why_unusable
    assert active_version("adjustment", "phq9-ms") == version


def test_a_reversed_item_makes_a_version_unusable(enrol):
    table = simulated_cohort(slice(300))
    enrol(table | {"phq5": 3 - table["phq5"]})
    assert failed_checks(refit_now("adjustment").version) == ["Admissible"]


def test_a_version_that_moves_many_scores_waits_for_an_administrator(version, enrol):
    table = simulated_cohort(slice(400, 1000))
    enrol(table | {"phq5": np.random.default_rng(0).integers(4, size=600), "phq9": np.minimum(table["phq9"] + 2, 3)})
    save_kind_settings("adjustment", {"min_cfi": 0, "max_rmsea": 1, "max_srmr": 1}, by=None)
    second = refit_now("adjustment").version
    assert "Scores move little" in failed_checks(second)
    assert active_version("adjustment", "phq9-ms") == version


def test_the_manuals_gad7_example_needs_only_its_file(declare, client):
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/methods/adjustment.md").read_text("utf-8"), re.DOTALL)
    fill_registry(patients=500, instruments=["gad7", "performance"])
    declare("gad7-ms", example)
    version = refit_now("adjustment", "gad7-ms").version
    assert active_version("adjustment", "gad7-ms") == version
    assert list(version.parameters["item_weights"]) == [f"gad{number}" for number in range(1, 8)]
    client.force_login(make_user(is_administrator=True))
    assert "A: Fatigue → Item 4 (trouble relaxing)" in client.get(version.get_absolute_url()).text

    patient = make_patient()
    add_detail(patient, "condition", "ms")
    add_response(patient, "gad7", "2021-01-01", [2] * 7)
    declare("gad7-ms", example.replace("cognitive", "pain"))
    (panel,) = adjusted_panels(read_responses(patients=[patient.pk]), read_details(patients=[patient.pk]))
    assert panel.scale == "gad7_total" and panel.latest["rounded"] == approx(14, abs=2)
    assert panel.absent == ["Fatigue", "Cognition"]


def test_a_faulty_file_is_reported_and_harms_nothing_else(version, declare):
    declare("broken", 'title = "Half done"\nscale = ')
    assert "broken.toml cannot be used" in refit_now("adjustment", "broken").job.error
    assert len(apps.get_app_config("scoring").verify()) == 1
    patient = read_patients().id[:1]
    assert len(adjusted_panels(read_responses(patients=patient), read_details(patients=patient))) == 1
