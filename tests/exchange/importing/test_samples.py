import json

import numpy as np
import pytest

from registry.models import Alert, Patient, Response, Site
from registry.reading import read_responses
from tests.exchange.importing.support import LAYOUTS, SAMPLES, expected_totals, is_empty, run_import, scores, values
from tests.support import shared

pytestmark = pytest.mark.django_db


def sample(name, *options):
    return run_import(SAMPLES / name, "--create-sites", *options)


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_records_and_adds_nothing_to_another(name):
    assert sample(name).ok
    assert (scores("phq9_total"), scores("gad7_total")) == expected_totals()
    assert (Site.objects.count(), Patient.objects.count(), Response.objects.count()) == (2, 4, 16)
    assert "Nothing was added" in sample("clean.csv").text
    assert Response.objects.count() == 16


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("ambiguous-dates.csv", ["3 February 2024", "2 March 2024"]),
        ("coded-1-to-4.csv", ["suggests 1-4 coding"]),
        ("total-disagrees.csv", ["Line 4, column phq9_total", "given as 20", "give 17", "gap equals phq10"]),
        ("conflicting-duplicate.csv", ["1 fault", "Line 8", "line 5", "phq2", "phq9", "1 repeating"]),
        ("out-of-range.csv", ["4 faults", "Line 3, column phq3", "Line 4, column gad2", "not 1.5", "not 22"]),
    ],
)
def test_doubtful_samples_are_refused_with_their_cause(name, phrases):
    ran = sample(name)
    assert not ran.ok
    assert [phrase for phrase in phrases if phrase not in ran.text] == []
    assert is_empty()


def test_declared_date_order_settles_the_question():
    assert sample("ambiguous-dates.csv", "--date-order", "day-first").ok
    assert ("NORTH", "0301", "2024-02-03") in scores("phq9_total")


def test_declared_coding_takes_one_off_each_answer():
    assert sample("coded-1-to-4.csv", "--coding", "1-4").ok
    assert values("phq9_total") == ["9", "5", "17", "2", "7"]
    assert values("gad7_total") == ["6", "3", "13", "1", "6"]
    assert not read_responses(["phq9"])["phq9"].item("phq9").any()
    assert not Alert.objects.exists()


def test_hads_sample():
    assert sample("hads.csv").ok
    assert values("hads_anxiety") == ["14", "7", "16", "8", "10", "21"]
    assert values("hads_depression") == ["7", "2", "12", "10", "", "0"]


def test_ms_sample():
    assert sample("ms.csv").ok
    assert values("walk") == ["5", "6.2", "26", "unable", "3.9", "9.6"]
    assert values("peg_other") == ["22", "22.5", "50.5", "unable", "18.5", "18.8", "30"]
    assert values("edss") == ["2", "3", "6.5", "7.5", "0", "1", "6"]
    assert values("performance_total") == [""] * 7


def public(name, tmp_path, **mapping):
    (tmp_path / "map.json").write_text(json.dumps(mapping))
    options = ("--site", "P", "--create-sites", "--date", "2018-01-01", "--map", tmp_path / "map.json")
    ran = run_import(shared(f"data/{name}"), *options)
    assert ran.ok, ran.text
    return ran.text


@pytest.mark.parametrize(
    ("name", "mapping"), [("nhanes_phq9.csv", {}), ("nhanes_dpq_raw.xpt", {"missing_codes": [7, 9]})]
)
def test_nhanes_2017(name, mapping, tmp_path):
    public(name, tmp_path, **mapping)
    stored = read_responses()
    complete = np.isfinite(stored["phq9"].answers[:, :9]).all(axis=1)
    totals = stored["phq9"].score("phq9_total").values[complete]
    assert (len(totals), (totals >= 10).sum(), (totals == 0).sum(), totals.mean().round(2)) == (5068, 459, 1721, 3.24)
    # The survey's own questions on mobility and cognition are not the MS Performance Scales.
    assert len(stored["performance"]) == 0


def test_nhanes_2013_needs_its_missing_codes_declared(tmp_path):
    name = "public/nhanes_2013_dpq.sav"
    assert "Is 7 a code for missing?" in run_import(shared(f"data/{name}"), "--date", "2014-01-01").text
    text = public(name, tmp_path, missing_codes=[7, 9])
    assert "5,924 rows read" in text
    assert np.nanmax(read_responses(["phq9"])["phq9"].answers) == 3


def test_two_waves_without_dates(tmp_path):
    dates = {"1": "2015-01-01", "2": "2015-07-01"}
    public("public/forbes_two_waves.csv", tmp_path, columns={"row": "patient_id"}, visit_dates=dates)
    phq9 = read_responses(["phq9"])["phq9"]
    totals = phq9.score("phq9_total").values.reshape(403, 2)
    assert totals.mean(axis=0).round(3).tolist() == [7.479, 6.288]
    assert (phq9.item("phq9") > 0).reshape(403, 2).sum(axis=0).tolist() == [77, 53]
    assert ((np.diff(totals) <= -6).sum(), (np.diff(totals) >= 6).sum()) == (45, 22)


def test_items_named_by_meaning(tmp_path):
    visits = ("baseline", "re-evaluation", "re-eval online follow-up", "online follow-up")
    dates = dict(zip(visits, ("2019-01-01", "2020-01-01", "2021-01-01", "2021-01-01"), strict=True))
    names = ("NERVOUS", "ANXIETY_WORRY", "WORRY", "RELAX", "RESTLESS", "IRRITATED", "AFRAID")
    public("public/nimh_phq9.tsv", tmp_path, visit_dates=dates)
    public(
        "public/nimh_gad7.tsv", tmp_path, visit_dates=dates, columns={n: f"gad{at}" for at, n in enumerate(names, 1)}
    )
    stored = read_responses()
    assert Patient.objects.count() == 140
    assert np.bincount(np.isnan(stored["phq9"].answers[:, :9]).sum(axis=1)).tolist() == [141, 2, 0, 1]
    assert np.bincount(np.isnan(stored["gad7"].answers[:, :7]).sum(axis=1)).tolist() == [142, 2]


def test_a_lone_fhir_response(tmp_path):
    public("public/uscore_phq9_response.json", tmp_path)
    assert scores("phq9_total") == {("P", "example", "2022-11-29"): "12"}
    assert read_responses(["phq9"])["phq9"].item("phq_difficulty").tolist() == [1]
