from datetime import date

import numpy as np
import pytest
from django.urls import reverse

from moodbase.demo.simulator import simulate
from refits.runs import refit_now
from refits.versions import active_version
from registry.instruments import INSTRUMENTS, NOT_DONE
from registry.models import Source
from registry.reading import latest_change
from registry.writing import DetailRow, IdentityRow, ResponseBatch, change
from scoring.scales import hads
from scoring.scales.cohort import FULL_FORM, read_cohorts
from scoring.scales.norms import ScaleNorms
from tests.factories import add_detail, add_response, make_patient, make_site, make_user, serial

pytestmark = pytest.mark.django_db
OMITTED = [6, 9, 10, 13]


@pytest.fixture(scope="module")
def first_forms():
    """Each simulated patient's first form, by instrument. The HADS is drawn from Caci's three factors."""
    simulated = simulate(ends_on=date(2024, 1, 1), patients=4000).responses
    return {
        key: simulated[key]["answers"][np.unique(simulated[key]["patient"], return_index=True)[1]]
        for key in ("hads", "phq9", "gad7")
    }


def enter(site=None, condition=None, **forms):
    count = max(map(len, forms.values()))
    with change(by=None, source=Source.SIMULATION) as draft:
        ids = draft.enrol(site or make_site(), [IdentityRow(f"P{next(serial)}") for _ in range(count)])
        for key, answers in forms.items():
            batch = ResponseBatch(INSTRUMENTS[key], patient=ids[: len(answers)], taken_on="2024-01-01", answers=answers)
            draft.add_responses(batch)
        if condition:
            draft.add_details([DetailRow(pk, "condition", condition) for pk in ids])


def page_of(client, version):
    client.force_login(make_user(is_administrator=True))
    page = client.get(reverse("refits:version", args=[version.pk]))
    assert page.status_code == 200
    return page.text


def test_the_report_finds_the_structure_that_the_demo_is_drawn_from(client, first_forms):
    enter(hads=first_forms["hads"], phq9=first_forms["phq9"][:600], gad7=first_forms["gad7"][:600])
    version = refit_now("scales").version
    structure = version.report["studies"]["hads"]["structure"]
    assert structure["best_model"] == "Caci"
    found = {tuple(scale["items"]) for scale in structure["supported"]["scales"]}
    assert found == {hads.SHORT_ANXIETY, hads.SHORT_DEPRESSION}
    assert version.summary == "HADS: 3 factors (Caci), with 2 scales to score. PHQ-9: 1 scale. GAD-7: 1 scale."
    assert active_version("scales") == version
    text = page_of(client, version)
    assert "A6 restlessness: in none of these scales" in text
    assert "Friedman: psychomotor agitation" in text
    assert client.get(reverse("refits:table", args=[version.pk, "hads-cfa"])).status_code == 200


def test_the_chart_gets_errors_and_percentiles(first_forms):
    gad7 = INSTRUMENTS["gad7"]
    answers = first_forms["gad7"][np.isfinite(first_forms["gad7"][:, :7]).all(axis=1)][:500]
    assert np.isnan(ScaleNorms(active_version("scales")).error("gad7_total", [5])).all()
    enter(gad7=answers)
    norms, totals = ScaleNorms(refit_now("scales").version), gad7.score(answers, "gad7_total").values
    rank = 100 * ((totals < 6).mean() + (totals == 6).mean() / 2)
    assert norms.percentile("gad7_total", 6) == pytest.approx(rank, abs=0.5)
    alpha = 7 / 6 * (1 - answers[:, :7].var(axis=0).sum() / totals.var())
    assert norms.error("gad7_total", 0) == pytest.approx(totals.std() * np.sqrt(1 - alpha), rel=0.03)
    assert norms.error("gad7_total", 11) > norms.error("gad7_total", 0)
    assert np.isnan(
        [norms.error("gad7_total", np.nan), norms.percentile("gad7_total", 22), norms.error("hads_anxiety", 3)]
    ).all()
    assert norms.patients("gad7_total") == 500


def test_each_permitting_patient_gives_their_first_usable_response():
    counted, opted_out = make_patient(), make_patient()
    add_response(counted, "gad7", "2024-01-01", [3, 3, 3])
    add_response(counted, "gad7", "2024-03-01", [2] * 7)
    add_response(counted, "gad7", "2024-02-01", [1] * 6)
    add_response(opted_out, "gad7", "2024-01-01", [0] * 7)
    add_detail(opted_out, "fitting", "no", "2024-06-01")
    *_, gad7 = read_cohorts(as_of=latest_change())
    assert gad7.samples[FULL_FORM][:, :6].tolist() == [[1] * 6]


def test_a_run_for_a_site_or_a_condition_is_only_a_report(first_forms):
    north = make_site("north")
    enter(north, gad7=first_forms["gad7"][:150])
    enter(condition="cardiac", gad7=first_forms["gad7"][150:270])
    for options, patients in (({"site": "north"}, 150), ({"condition": "cardiac"}, 120)):
        version = refit_now("scales", options=options).version
        assert version.report["studies"]["gad7"]["patients"] == patients
        assert version.summary.startswith("Only ")
    assert version.run.labelled_options() == [("Condition", "Heart disease")]
    assert active_version("scales") is None


@pytest.mark.parametrize("omitted", [NOT_DONE, np.nan])
def test_the_ten_item_form_is_analysed_as_it_is_and_never_filled_up(client, first_forms, omitted):
    answers = first_forms["hads"][:300].copy()
    answers[:, OMITTED] = omitted
    enter(hads=answers)
    version = refit_now("scales").version
    assert version.report["studies"]["hads"]["structure"]["best_model"] == "Two 5-item scales"
    assert {"hads_anxiety5", "hads_anxiety"} & version.parameters["scores"].keys() == {"hads_anxiety5"}
    assert "this is of the 10-item form" in page_of(client, version)


def test_a_reversed_item_is_reported_and_the_version_waits(client, first_forms):
    answers = first_forms["hads"][:300].copy()
    answers[:, 5] = 3 - answers[:, 5]
    enter(hads=answers)
    assert "Probably reversed: HADS D3." in page_of(client, refit_now("scales").version)
    assert active_version("scales") is None


def test_a_version_that_moves_the_percentiles_waits(first_forms):
    enter(gad7=first_forms["gad7"][:150])
    first = refit_now("scales").version
    enter(gad7=3 - first_forms["gad7"][:150])
    assert not refit_now("scales").version.checks[-1].passed
    assert active_version("scales") == first


def test_too_little_or_constant_data_fails_with_the_reason(first_forms):
    assert "So far: none." in refit_now("scales").job.error
    answers = first_forms["gad7"][:150].copy()
    answers[:, 2] = 1
    enter(gad7=answers, hads=first_forms["hads"][:40])
    error = refit_now("scales").job.error
    assert "gad3 is constant" in error and error.count("needs 100 patients") == 1 and "HADS 40, PHQ-9 0" in error


def test_noise_and_duplicated_items_still_give_a_report(client):
    answers = np.full((120, len(INSTRUMENTS["hads"].items)), np.nan)
    answers[:, :14] = np.random.default_rng(0).integers(0, 4, (120, 14))
    twins = np.full((120, len(INSTRUMENTS["gad7"].items)), np.nan)
    twins[:, :7] = answers[:, :1]
    enter(hads=answers, gad7=twins)
    version = refit_now("scales").version
    text = page_of(client, version)
    assert "No three items form even a weak scale" in text and "follows exactly from the rest" in text
