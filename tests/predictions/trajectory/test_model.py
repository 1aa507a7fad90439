from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from predictions.episodes import derive_episodes
from predictions.predictors import PROTOCOL
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.performance import concordance
from predictions.timeline import DAYS_PER_MONTH, Timeline
from predictions.trajectory.landmarks import FEATURES, feature_matrix, find_intervals, find_landmarks
from predictions.trajectory.model import TERMS, LandmarkModel, fit_model
from predictions.trajectory.validation import compare_with_latest_phq9, cross_validate, patient_folds, split_by_date

MONTHLY_HAZARD = 0.04


def landmarks_of(phq9, gad7, rng=None):
    episodes = derive_episodes(phq9)
    count = len(episodes.index)
    drawn = {name: rng.integers(0, 2, count) if rng else np.zeros(count) for name in PROTOCOL}
    predictors = drawn | {"phq9_remission": episodes.remission_score, "phq9_baseline": episodes.baseline}
    return episodes, find_landmarks(episodes, predictors, gad7)


def timeline(*visits):
    return Timeline.of(np.zeros(len(visits)), *np.array(visits, dtype=float).reshape(-1, 2).T)


def constant_hazard(seed, *, irregular=True, dropout=0.0, patients=1500):
    """Everyone remits on day 100 and relapses for good at one rate, which no score says anything about."""
    rng = np.random.default_rng(seed)
    gaps = rng.integers(20, 150, (patients, 14)) if irregular else np.full((patients, 14), 30)
    days = np.column_stack([np.zeros(patients), 100 + np.cumsum(gaps, axis=1) - gaps[:, :1]])
    relapse = 100 + rng.exponential(DAYS_PER_MONTH / MONTHLY_HAZARD, (patients, 1))
    totals = np.where((days > relapse) | (days == 0), rng.integers(15, 28, days.shape), rng.integers(0, 10, days.shape))
    leaves = np.where(rng.random((patients, 1)) < dropout, rng.uniform(100, 500, (patients, 1)), np.inf)
    seen = days <= leaves
    patient = np.nonzero(seen)[0]
    gad7 = Timeline.of(patient, days[seen], rng.integers(0, 22, len(patient)))
    return find_intervals(*landmarks_of(Timeline.of(patient, days[seen], totals[seen]), gad7, rng))


@pytest.fixture(scope="module")
def intervals():
    return constant_hazard(0)


def with_feature(intervals, name, values):
    features = intervals.features.copy()
    features[:, FEATURES.index(name)] = values
    return replace(intervals, features=features)


def test_landmarks_and_rows_of_a_worked_history():
    phq9 = timeline((0, 16), (100, 6), (200, 10), (343, 2), (400, 4), (500, 11), (530, 12))
    episodes, landmarks = landmarks_of(phq9, timeline((-400, 9), (343, 3), (401, 20)))
    rows = find_intervals(episodes, landmarks)

    assert landmarks["day"].tolist() == [100, 200, 343, 400]
    assert landmarks["relapse_threshold"].tolist() == [11] * 4
    assert landmarks["phq9_latest"].tolist() == [6, 10, 2, 4]
    assert landmarks["phq9_mean"].tolist() == [6, 8, 6, 5.5]
    assert landmarks["gad7_latest"].tolist() == [9, 9, 3, 3]
    assert landmarks["log_months"][1] == pytest.approx(np.log(1 + 100 / 30.4375))
    # Day 343 is 243 days after the first landmark, just inside its eight months; day 400 is outside.
    assert list(zip(rows.landmark_day, rows.end_day, strict=True)) == [
        *[(100, 200), (100, 343), (100, 400)],
        *[(200, 343), (200, 400), (200, 500)],
        *[(343, 400), (343, 500)],
        (400, 500),
    ]
    assert rows.relapsed.tolist() == (rows.end_day == 500).tolist()
    assert (rows.relapses, rows.patients, rows.is_next.sum()) == (1, 1, 4)


def test_landmarks_stop_at_two_years_and_rows_at_the_end_of_the_episode():
    phq9 = timeline((0, 16), (100, 4), (460, 4), (820, 4), (831, 4), (900, 4), (1266, 20))
    episodes, landmarks = landmarks_of(phq9, timeline())
    rows = find_intervals(episodes, landmarks)

    assert landmarks["day"].tolist() == [100, 460, 820]
    assert rows.end_day.tolist() == [460, 820, 831, 900]
    assert not rows.relapsed.any()


def test_the_fit_and_its_clustered_errors_agree_with_statsmodels(intervals):
    model = fit_model(intervals)
    design = np.column_stack([np.ones(len(intervals)), np.log(intervals.gap_months), intervals.features])
    glm = sm.GLM(intervals.relapsed.astype(float), design, sm.families.Binomial(sm.families.links.CLogLog()))
    theirs = glm.fit(tol=1e-12, cov_type="cluster", cov_kwds={"groups": intervals.patient})

    np.testing.assert_allclose(model.coefficients, theirs.params, atol=1e-6)
    # statsmodels puts the observed information in the sandwich where R's glm puts the expected.
    np.testing.assert_allclose(np.sqrt(np.diag(model.covariance)), theirs.bse, rtol=0.03)


@pytest.mark.parametrize("dropout", [0, 0.3])
@pytest.mark.parametrize("irregular", [False, True])
def test_a_constant_hazard_is_recovered(irregular, dropout):
    truth, errors, covered = 1 - np.exp(-6 * MONTHLY_HAZARD), [], []
    for seed in range(8):
        model = fit_model(constant_hazard(seed, irregular=irregular, dropout=dropout, patients=600))
        risk, low, high = (each[0] for each in model.risk(model.means[None]))
        errors.append(risk - truth)
        covered.append(low < truth < high)
        assert model.estimated[1] == irregular
        assert model.gap_power == pytest.approx(1, abs=0.4 if irregular else 0)

    assert abs(np.mean(errors)) < 0.02
    assert sum(covered) >= 6


def test_features_unrelated_to_relapse_validate_at_chance(intervals):
    rng = np.random.default_rng(0)
    held_out = cross_validate(intervals, patient_folds(intervals.patient, rng), fit_model(intervals))
    found = compare_with_latest_phq9(held_out, rng)

    assert found.model.estimate == pytest.approx(0.5, abs=0.03)
    assert found.gain.low < 0
    assert held_out.ratio().estimate == pytest.approx(1, abs=0.02)
    following = held_out[held_out.intervals.is_next]
    assert found.model.estimate == pytest.approx(concordance(following.intervals.relapsed * 1.0, following.eta)[0])


def test_folds_keep_each_patient_whole_and_unseen(intervals):
    fold = patient_folds(intervals.patient, np.random.default_rng(0))
    model = fit_model(intervals)
    flipped = replace(intervals, relapsed=np.where(fold == 0, ~intervals.relapsed, intervals.relapsed))
    before, after = (cross_validate(rows, fold, model).eta for rows in (intervals, flipped))

    assert len(set(zip(intervals.patient, fold, strict=True))) == intervals.patients
    np.testing.assert_allclose(before[fold == 0], after[fold == 0], atol=1e-6)
    assert np.abs(before - after)[fold != 0].max() > 0.1


def test_the_split_by_date_learns_nothing_from_after_it(intervals):
    model = fit_model(intervals)
    day, later = split_by_date(intervals, model)
    flipped = replace(intervals, relapsed=intervals.relapsed ^ (intervals.end_day > day))

    assert later.intervals.landmark_day.min() > day
    np.testing.assert_allclose(later.eta, split_by_date(flipped, model)[1].eta)


@pytest.mark.parametrize("seed", range(10))
def test_later_visits_leave_earlier_predictions_unchanged(intervals, seed):
    rng, model = np.random.default_rng(seed), fit_model(intervals[::5])
    days = np.cumsum(rng.integers(20, 120, 16))
    totals, anxiety = np.append([18, 3], rng.integers(0, 13, 14)), rng.integers(0, 22, 16)
    cut = days[8]

    def risks(totals, anxiety):
        _, landmarks = landmarks_of(*(Timeline.of(np.zeros(16), days, each) for each in (totals, anxiety)))
        return np.array(model.risk(feature_matrix(landmarks)))[:, landmarks["day"] <= cut]

    assert risks(totals, anxiety).size
    for later in (np.nan, rng.integers(0, 22, 16)):
        changed = risks(*(np.where(days > cut, later, each) for each in (totals, anxiety)))
        np.testing.assert_allclose(changed, risks(totals, anxiety), rtol=1e-12)


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_feature_that_was_never_recorded_is_left_out(intervals, value):
    model = fit_model(with_feature(intervals, "treated", value))
    untreated, treated = (with_feature(intervals, "treated", each).features for each in (0, 1))

    assert model.as_parameters()["not_estimated"] == ["treated"]
    np.testing.assert_array_equal(model.risk(untreated), model.risk(treated))


def test_a_feature_recorded_for_a_few_patients_is_left_out_of_the_fit_and_of_every_fold(intervals):
    never_relapsed = np.setdiff1d(intervals.patient, intervals.patient[intervals.relapsed])
    rows = with_feature(intervals, "treated", np.isin(intervals.patient, never_relapsed[:3]))
    model = fit_model(rows)

    assert model.as_parameters()["not_estimated"] == ["treated"]
    assert len(cross_validate(rows, rows.patient % 3, model).intervals) == len(rows)


def test_a_gad7_that_is_never_repeated_counts_once(intervals):
    once = np.where(intervals.patient % 7, intervals.patient % 22, np.nan)
    model = fit_model(with_feature(with_feature(intervals, "gad7", once), "gad7_latest", once))

    assert model.as_parameters()["not_estimated"] == ["gad7_latest"]


def test_a_missing_value_takes_the_training_mean(intervals):
    model = LandmarkModel.from_parameters(fit_model(intervals).as_parameters())
    mean = intervals.features[:, FEATURES.index("gad7_latest")].mean()

    np.testing.assert_allclose(
        *(model.risk(with_feature(intervals, "gad7_latest", x).features) for x in (np.nan, mean))
    )


def test_risk_follows_the_formula():
    coefficients = np.zeros(len(TERMS))
    coefficients[:3] = -3, 0.5, 0.1
    covariance = np.diag(np.eye(len(TERMS))[0] * 0.04)
    model = LandmarkModel(coefficients, covariance, np.ones(len(TERMS), bool), np.zeros(len(FEATURES)))
    hazard = np.exp(-3 + 0.5 * np.log(3) + 0.1 * 4) * np.exp([0, -0.392, 0.392])

    np.testing.assert_allclose(np.ravel(model.risk(np.full((1, 10), 4.0))), 1 - np.exp(-2 * hazard), rtol=1e-4)
    np.testing.assert_allclose(np.ravel(model.risk(np.full((1, 10), 4.0), 1)), 1 - np.exp(-hazard / 3), rtol=1e-4)


@pytest.mark.parametrize(
    ("words", "spoil"),
    [
        ("no events", lambda rows: rows[~rows.relapsed]),
        ("no events", lambda rows: rows[:0]),
        ("only events", lambda rows: rows[rows.relapsed]),
        ("collinear.*previous_episodes, treated", lambda rows: with_feature(rows, "treated", 1 - rows.features[:, 1])),
        ("separation", lambda rows: with_feature(rows, "treated", rows.relapsed)),
        ("separation", lambda rows: with_feature(rows, "treated", ~rows.relapsed & (rows.patient < 60))),
        ("separation", lambda rows: with_feature(rows, "treated", rows.relapsed & (rows.patient < 60))),
    ],
)
def test_degenerate_data_is_refused_by_name(intervals, words, spoil):
    with pytest.raises(PrognosisError, match=words):
        fit_model(spoil(intervals[:3000]))
