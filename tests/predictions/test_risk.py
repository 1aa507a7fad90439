from datetime import date

import numpy as np
import pytest
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import strip_tags

from predictions.panel import RiskPanel
from predictions.prognosis.equation import Equation, Predictor
from predictions.prognosis.forms import Form
from predictions.risk import Models
from predictions.trajectory.landmarks import FEATURES
from predictions.trajectory.model import TERMS, LandmarkModel
from refits.kinds import Outcome
from refits.versions import activate, add_version, save_kind_settings
from tests.factories import add_detail, add_response
from tests.predictions.histories import START, assess, day, patient_with

pytestmark = pytest.mark.django_db

REMITTED = {0: 16, 100: 7, 190: 8}
VALIDATION = {"validation": {"n": 1244, "c": 0.6}, "withheld": [], "doubtful": {}}


def add_static_model(*, active=True, **parameters):
    """Log-odds of -3, plus 0.2 a point at remission, 0.05 a point of GAD-7, and 1 for treatment."""
    limits = {"phq9_remission": 9, "gad7": 21, "treated": 1}
    equation = Equation(
        predictors=[Predictor(name, Form(), 0, highest) for name, highest in limits.items()],
        coefficients=[-3, 0.2, 0.05, 1],
        covariance=np.diag([0.01, 0, 0, 0]).tolist(),
        term_means=[4, 10, 0.5],
        term_covariance=np.eye(3).tolist(),
        average_risk=0.25,
    )
    return _add("relapse", VALIDATION | {"equation": equation.to_json()} | parameters, active)


def add_per_visit_model(*, active=True, **parameters):
    """A log hazard of -4 over three months, plus 0.2 a point of the latest PHQ-9 and 1 for treatment."""
    effects = {"intercept": -4, "phq9_latest": 0.2, "treated": 1}
    model = LandmarkModel(
        coefficients=np.array([effects.get(term, 0.0) for term in TERMS]),
        covariance=np.diag(np.eye(len(TERMS))[0] * 0.01),
        estimated=np.isin(TERMS, [*effects, "gad7_latest"]),
        means=np.array([{"phq9_latest": 4, "treated": 0.5}.get(name, 1.0) for name in FEATURES]),
    )
    return _add("trajectory", VALIDATION | model.as_parameters() | {"average_risk": 0.17} | parameters, active)


def _add(kind, parameters, active):
    version = add_version(kind, Outcome(parameters, report={}), hold=True)
    if active:
        activate(version, by=None)
    return version


@pytest.fixture
def models():
    return Models(add_static_model(), add_per_visit_model())


def status_of(patient, today=200):
    return {name: column.item() for name, column in assess([patient.pk], today=day(today)).status.items()}


def panel_of(patient, today=200):
    return RiskPanel(assess([patient.pk], today=day(today)))


def shown(patient, today=200):
    html = render_to_string("predictions/risk_panel.html", {"panel": panel_of(patient, today)})
    return " ".join(strip_tags(html).split())


@pytest.mark.parametrize(
    ("visits", "today", "state", "since", "words"),
    [
        ({}, 0, "none", None, "No PHQ-9 has been scored"),
        ({0: 9}, 900, "none", None, "No PHQ-9 of 10 or more"),
        ({0: 16, 30: 3}, 50, "in_episode", 0, "In an episode of depression since 1 Jan 2020"),
        ({0: 16, 300: 14}, 400, "in_episode", 0, "In an episode"),
        ({0: 16, 100: 4}, 465, "in_remission", 100, "since 10 Apr 2020. A PHQ-9 of 10 or more would be a relapse"),
        ({0: 16, 100: 4}, 466, "lapsed", 100, "In remission when last seen"),
        ({0: 16}, 366, "lapsed", 0, "In an episode when last seen"),
        ({0: 16, 100: 4, 160: 14}, 200, "relapsed", 160, "Relapsed on 9 Jun 2020"),
        ({0: 16, 100: 4, 160: 14, 260: 2}, 300, "in_remission", 260, "In remission since"),
        ({0: 16, 400: 4}, 400, "none", None, "had no recorded remission within a year"),
        ({0: 16, 100: 4, 500: 3}, 500, "none", None, "The last episode remitted on 10 Apr 2020"),
        ({0: 16, 100: 4, 500: 13}, 500, "in_episode", 500, "In an episode"),
    ],
)
def test_where_the_patient_is(models, visits, today, state, since, words):
    patient = patient_with(visits)
    status = status_of(patient, today)

    assert (status["state"], status["since"]) == (state, day(since))
    assert words in shown(patient, today)
    if state not in ("in_remission", "lapsed"):
        assert np.isnan(status["risk"])
        assert status["no_risk"] == "not_in_remission"


def test_both_risks_are_the_equations_worked_by_hand(models):
    patient = patient_with(REMITTED, gad7={0: 12})
    assessment = assess([patient.pk], today=day(200))

    per_visit = [1 - np.exp(-2 * np.exp(-4 + 0.2 * latest)) for latest in (7, 8)]
    np.testing.assert_allclose(assessment.landmarks["risk"], per_visit)
    np.testing.assert_allclose(assessment.episodes["risk"], 1 / (1 + np.exp(3 - 0.2 * 7 - 0.05 * 12)))
    assert status_of(patient)["risk"] == pytest.approx(per_visit[1])
    assert status_of(patient)["risk_until"] == day(190 + 183)
    text = shown(patient)
    assert "About 17 in 100 patients like this relapse within six months (95% interval 14 to 20)" in text
    assert "About 27 in 100 patients like this relapse by the first visit after six months" in text
    assert "average is 25 in 100" in text
    assert "60 times in 100, where guessing gives 50. The model is too weak to sort patients by." in text
    assert "never a reason to withhold care" in text
    assert "version 1, recomputed" in text
    curve = panel_of(patient).curve.rows
    assert [curve[0]["risk"], curve[-1]["risk"], curve[-1]["day"]] == [0, round(100 * per_visit[1], 1), day(373)]


def test_no_number_is_shown_without_an_active_version():
    add_static_model(active=False)
    add_per_visit_model(active=False)
    patient = patient_with(REMITTED, details=[("previous_depression", "yes")])

    text = shown(patient)
    assert "in 100" not in text
    assert "PHQ-9 at remission7, residual symptoms" in text
    assert "Earlier depressionYes" in text
    assert status_of(patient)["no_risk"] == "no_model"


def test_the_protocols_risk_stands_in_without_a_per_visit_model():
    add_static_model()
    status = status_of(patient_with(REMITTED))

    assert (status["risk_model"], status["risk_until"]) == ("relapse", day(283))


@pytest.mark.parametrize(
    ("history", "reason", "words"),
    [
        ({"born": date(2003, 1, 1)}, "under_18", "under 18"),
        ({"details": [("condition", "bipolar")]}, "bipolar_or_psychosis", "bipolar disorder"),
        ({"details": [("condition", "psychosis", 195)]}, "bipolar_or_psychosis", "psychosis"),
        ({"details": [("follow_up", "died", 195)]}, "died", "has died"),
    ],
)
def test_a_patient_outside_the_population_gets_the_reason_and_no_risk(models, history, reason, words):
    patient = patient_with(REMITTED, **history)

    assert status_of(patient)["no_risk"] == reason
    assert np.isnan(status_of(patient)["risk"])
    assert words in shown(patient)
    assert "in 100" not in shown(patient)
    assert panel_of(patient).visits == panel_of(patient).remissions == []


def test_no_risk_is_given_after_two_years_of_remission(models):
    patient = patient_with({0: 16, 100: 4, 400: 4, 700: 4, 900: 4})

    assert status_of(patient, 900)["no_risk"] == "long_remission"
    assert panel_of(patient, 900).risks == []


def test_a_number_is_withheld_only_from_the_miscalibrated_group_and_model():
    add_static_model(withheld=["ms"], doubtful={"cardiac": 1.34})
    add_per_visit_model(withheld=["ms", "cardiac"])
    ms, cardiac, other = (patient_with(REMITTED, details=[("condition", key)]) for key in ("ms", "cardiac", "stroke"))

    assert [status_of(each)["risk_model"] for each in (ms, cardiac, other)] == ["", "relapse", "trajectory"]
    assert "clearly miscalibrated" in shown(ms)
    assert "in 100" not in shown(ms)
    assert "“Relapse risk at each visit” gives no number here" in shown(cardiac)
    assert "Heart disease: relapse was 1.3 times as common" in shown(cardiac)
    assert "as common" not in shown(other)


def test_factors_and_gaps_are_named_but_treatment_never_is(models):
    patient = patient_with({0: 16, 100: 7, 190: 1}, details=[("depression_treatment", "therapy", 10)])
    latest, at_remission = panel_of(patient).risks

    assert (latest.raised_by, latest.lowered_by) == (
        [],
        ["The level of symptoms since remission (PHQ-9 of 7 then, 1 now, mean 4.0)"],
    )
    assert (at_remission.raised_by, at_remission.lowered_by) == (
        ["The level of symptoms at remission (PHQ-9 of 7)"],
        [],
    )
    assert (latest.missing, at_remission.missing) == (["Latest GAD-7"], ["GAD-7 at the start of the episode"])
    assert "treat" not in shown(patient).lower()
    assert "are not a diagnosis" in shown(patient)


def test_residual_symptoms_are_never_said_to_protect():
    stored = add_static_model().parameters["equation"]
    add_static_model(equation=stored | {"coefficients": [-1, -0.2, 0, 0]})

    [factor] = panel_of(patient_with({0: 16, 100: 9})).current.lowered_by

    assert factor.startswith("A high bar for relapse: only a PHQ-9 of 14 or more counts")


def test_a_risk_is_out_of_date_after_its_horizon(models):
    patient = patient_with(REMITTED)

    assert panel_of(patient, 373).headline.startswith("About 17 in 100")
    assert panel_of(patient, 374).headline.startswith("Out of date")
    assert panel_of(patient, 374).curve is None
    assert "This risk is out of date" in shown(patient, 374)


def test_only_an_administrators_threshold_flags_a_risk(models):
    patient = patient_with(REMITTED)
    assert "threshold" not in shown(patient)

    save_kind_settings("relapse", {"thresholds": [10, 15, 30]}, by=None)

    assert "has reached 15 in 100" in shown(patient)


def test_a_risk_from_the_version_in_use_that_day_is_not_marked_as_recomputed(models):
    today = (timezone.localdate() - START).days
    patient = patient_with({today - 200: 16, today - 100: 4, today: 5})

    assert [visit["recomputed"] for visit in panel_of(patient, today).visits] == [True, False]


def test_nothing_dated_later_changes_an_earlier_prediction(models):
    patient = patient_with(REMITTED)
    before = assess([patient.pk])

    add_response(patient, "gad7", day(191), [3] * 7)
    add_response(patient, "phq9", day(250), [1] * 8 + [0])
    for detail in [("depression_treatment", "therapy"), ("previous_depression", "yes"), ("condition", "bipolar")]:
        add_detail(patient, *detail, day(191))
    after = assess([patient.pk])

    for name in ("risk", "low", "high"):
        assert after.landmarks[name][:2].tolist() == before.landmarks[name].tolist()
        assert after.episodes[name].tolist() == before.episodes[name].tolist()


def test_everyone_at_once_equals_each_alone_and_versions_can_be_pinned(models, django_assert_max_num_queries):
    histories = [REMITTED, {}, {0: 16, 100: 4, 160: 14, 260: 2}, {0: 3}, {0: 12}]
    patients = [patient_with(visits, gad7={0: number}) for number, visits in enumerate(histories)]
    alone = [assess([patient.pk], today=day(300)) for patient in patients]
    add_per_visit_model(withheld=["none"])

    with django_assert_max_num_queries(3):
        together = assess(today=day(300), models=models)
    for table in ("episodes", "predictors", "landmarks", "status"):
        for name, column in getattr(together, table).items():
            expected = np.concatenate([getattr(each, table)[name] for each in alone])
            (np.testing.assert_allclose if column.dtype == float else np.testing.assert_array_equal)(column, expected)
    assert np.isnan(assess().landmarks["risk"]).all()


def test_an_empty_registry_gives_empty_tables(models):
    assessment = assess()

    for table in (assessment.episodes, assessment.landmarks, assessment.status):
        assert {len(column) for column in table.values()} == {0}
