from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags
from pytest import approx

from refits.models import Activation
from refits.runs import refit_now
from refits.versions import activate, save_kind_settings
from registry.instruments import NOT_DONE, UNABLE
from registry.reading import read_details, read_responses
from scoring.adjustment.panel import adjusted_panels
from scoring.adjustment.scores import Scorer
from tests.factories import add_detail, add_response, make_patient, make_user
from tests.scoring.cohort import ITEMS, simulated_cohort

pytestmark = pytest.mark.django_db
DAY = date(2021, 6, 1)
MIXED = [1, 1, 2, 2, 1, 1, 1, 1, 0]


def ms_patient(answers=MIXED, day=DAY, walk=None, diagnosed_on=None):
    patient = make_patient()
    add_detail(patient, "condition", "ms", diagnosed_on)
    add_response(patient, "phq9", day, answers)
    if walk:
        add_response(patient, "walk", day, {"walk1": walk})
    return patient


def records(patient):
    return read_responses(patients=[patient.pk]), read_details(patients=[patient.pk])


def scores_of(patient, history=None):
    return Scorer.load(history).score(*records(patient))


def panel_text(patient):
    (panel,) = adjusted_panels(*records(patient))
    return " ".join(strip_tags(render_to_string("scoring/adjustment/panel.html", {"panel": panel})).split())


@pytest.mark.parametrize(
    ("answers", "printed"), [([0, 0, 3, 2, 1, 1, 1, 2, 0], 7.59), ([2, 1, 0, 1, 1, 0, 0, 1, 0], 5.30), ([3] * 9, 23.32)]
)
def test_the_published_weights_give_the_papers_patients(answers, printed):
    patient = ms_patient(answers)
    scores = scores_of(patient)
    assert scores.downweighted.round(2).tolist() == [printed]
    assert scores.overlap == approx([sum(answers) - printed], abs=0.005)
    assert (scores.version[0], scores.missing[0]) == (0, "no_model") and np.isnan(scores.adjusted[0])
    assert "Published weights" in panel_text(patient) and f"{printed:.2f}" in panel_text(patient)


def test_only_forms_with_items_from_patients_with_ms_are_scored(version):
    patient = ms_patient(day=DAY - timedelta(1), diagnosed_on=DAY)
    forms = [MIXED, [1, 1, np.nan, np.nan, 1, 1, 1, 1, 1], [1] * 6, {"phq9_total": 12}]
    for days, answers in enumerate(forms):
        add_response(patient, "phq9", DAY + timedelta(days), answers)
    scores = scores_of(patient)
    assert scores.missing.tolist() == ["not_applicable", "", "", "too_few_items", "too_few_items"]
    assert scores.version.tolist() == [-1, 1, 1, -1, -1]
    assert scores.downweighted[2] == approx(sum(version.parameters["downweights"].values()))
    assert "Needs the answers to more items" in panel_text(patient)

    cardiac = make_patient()
    add_detail(cardiac, "condition", "cardiac")
    add_response(cardiac, "phq9", DAY, MIXED)
    assert adjusted_panels(*records(cardiac)) == []


def test_covariates_come_from_the_visit_or_the_window_before_it(version):
    def factor(walks):
        patient = ms_patient()
        for days, seconds in walks.items():
            add_response(patient, "walk", DAY + timedelta(days), {"walk1": seconds})
        return scores_of(patient).factor[0]

    slow, unknown = factor({0: 20}), factor({})
    assert slow != approx(unknown) and slow != approx(factor({0: 5}))
    for walks in ({-180: 20}, {-30: 5, 0: 20}, {-90: 5, -30: 20, 1: 5}, {-30: 20, 0: NOT_DONE}):
        assert factor(walks) == approx(slow)
    for walks in ({-181: 20}, {1: 20}):
        assert factor(walks) == approx(unknown)


def test_two_forms_on_one_day_each_give_what_they_hold_and_the_worse_result_counts(version):
    split, whole = ms_patient(walk=UNABLE), ms_patient(walk=UNABLE)
    add_response(whole, "performance", DAY, {"fatigue": 4, "cognitive": 3})
    add_response(split, "performance", DAY, {"fatigue": 4})
    add_response(split, "performance", DAY + timedelta(1), {"fatigue": 1, "cognitive": 3})
    add_response(split, "walk", DAY + timedelta(1), {"walk1": 6})
    responses, details = records(split)
    # As after a merge of two records.
    merged = {key: replace(forms, day=np.minimum(forms.day, np.datetime64(DAY))) for key, forms in responses.items()}
    assert Scorer.load().score(merged, details).factor == approx(scores_of(whole).factor)


def test_a_patient_is_scored_alike_alone_and_among_others(version):
    patients = [ms_patient(walk=30), ms_patient(), ms_patient([3] * 9, walk=5)]
    together = Scorer.load().score(read_responses(), read_details())
    assert together.adjusted[-3:] == approx([scores_of(patient).adjusted[0] for patient in patients])
    assert together.covariates_missing[-4:].tolist() == [0, 3, 4, 3]


def test_an_extreme_walk_counts_as_the_end_of_the_usual_range(version):
    worst = version.parameters["limits"]["walk"][1]
    assert worst == approx(np.quantile(simulated_cohort(slice(400))["walk"], 0.99))
    at_limit, very_slow, unable, brisk = (ms_patient(walk=walk) for walk in (round(worst, 3), 180, UNABLE, 5))
    assert [scores_of(p).adjusted[0] for p in (very_slow, unable)] == approx(
        [scores_of(at_limit).adjusted[0]] * 2, abs=1e-3
    )
    assert abs(scores_of(very_slow).adjusted[0] - scores_of(brisk).adjusted[0]) < 1.5
    assert f"unable, counted as {worst:.1f} seconds" in panel_text(unable)
    assert "Scored without these measures" in panel_text(unable) and "Fatigue; Cognition" in panel_text(unable)


def test_an_all_zero_form_shows_zero_however_ill_the_patient(version):
    patient = ms_patient([0] * 9, walk=3)
    add_response(patient, "performance", DAY, {"fatigue": 5, "cognitive": 5})
    scores = scores_of(patient)
    assert Scorer.load().weightings[0].fitted.factor_transform(scores.factor)[0] > 0.5
    assert (scores.adjusted[0], scores.rounded[0], scores.weighted_transformed[0]) == (0, 0, 0)


@pytest.mark.parametrize("worst_answer", [1, 2])
def test_a_form_worse_than_any_in_the_cohort_scores_above_it(enrol, worst_answer):
    cohort = simulated_cohort(slice(200))
    enrol(cohort | {item: np.minimum(cohort[item], worst_answer) for item in ITEMS})
    assert refit_now("adjustment").version.number == 1
    scores = scores_of(ms_patient([3] * 9))
    assert min(scores.rounded[0], scores.weighted_transformed[0]) >= 25
    assert scores.low[0] < scores.high[0] == 27


def test_the_panel_reads_the_three_scores_together_and_calls_none_negative(version):
    both, somatic, mild = (
        panel_text(ms_patient(a)) for a in ([3, 3, 1, 1, 1, 2, 1, 0, 0], [0, 0, 3, 3, 0, 0, 2, 2, 0], [1] + [0] * 8)
    )
    assert "PHQ-2 and the adjusted score are both positive" in both
    assert "positive screen, whatever the other scores show" in somatic and "both positive" not in somatic
    assert "positive" not in mild.lower()
    for text in (both, somatic, mild):
        assert "negative" not in text.lower() and "version 1" in text and "95% interval" in text
        assert text.count("has not been validated against a diagnostic interview") == 1


def test_past_visits_follow_the_history_setting(enrol, monkeypatch):
    def activated_on(day, rows):
        monkeypatch.setattr(Activation._meta.get_field("at"), "_get_default", lambda: now - (now.date() - day))
        enrol(simulated_cohort(rows))
        activate(refit_now("adjustment").version, by=None)

    now = timezone.now().replace(hour=12)
    activated_on(DAY, slice(200))
    patient = ms_patient(day=DAY - timedelta(1))
    for days in (0, 9, 10):
        add_response(patient, "phq9", DAY + timedelta(days), MIXED)
    first, pinned = scores_of(patient), Scorer.load()
    activated_on(DAY + timedelta(10), slice(200, 400))

    assert scores_of(patient).version.tolist() == [2, 2, 2, 2]
    assert pinned.score(*records(patient)).version.tolist() == [1, 1, 1, 1]
    save_kind_settings("adjustment", {"history": "as_shown"}, by=None)
    as_shown, active = scores_of(patient), scores_of(patient, "active")
    assert as_shown.version.tolist() == [0, 1, 1, 2]
    assert as_shown.adjusted[1:].tolist() == approx([*first.adjusted[1:3], active.adjusted[3]])
    assert first.adjusted[1] != approx(active.adjusted[1])


def test_the_summary_never_sets_an_older_adjusted_score_beside_a_newer_total(version, client):
    patient = make_patient()
    add_detail(patient, "condition", "ms", None, DAY)
    add_response(patient, "phq9", DAY, MIXED)
    client.force_login(make_user("clinician", patient.site))
    chart = reverse("clinic:chart", args=[patient.pk])
    assert 'href="#adjustment"' in client.get(chart).text
    add_response(patient, "phq9", DAY + timedelta(30), [3] * 9)
    assert 'href="#adjustment"' not in client.get(chart).text
