import numpy as np
import pytest

from predictions.prognosis import calibration
from predictions.prognosis.arrays import expit, logit
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.meta_analysis import pool_sites
from predictions.prognosis.performance import concordance, measure
from predictions.prognosis.sample_size import required_sample


@pytest.mark.parametrize("seed", range(10))
def test_concordance_agrees_with_counting_every_pair(seed):
    random = np.random.default_rng(seed)
    outcome = random.permutation(np.arange(40) < 4 + 3 * seed)
    scores = random.integers(0, 2 + seed, (3, 40)) + outcome * random.integers(0, 2, (3, 40)).astype(float)
    wins = (1 + np.sign(scores[:, outcome, None] - scores[:, None, ~outcome])) / 2
    c = wins.mean(axis=(1, 2))
    variance = sum(wins.mean(axis=axis).var(axis=1, ddof=1) / wins.shape[3 - axis] for axis in (1, 2))
    assert concordance(outcome, scores[0]) == pytest.approx((c[0], np.sqrt(variance[0])))
    pooled = expit(logit(c).mean())
    total = (variance / (c * (1 - c)) ** 2).mean() + 4 / 3 * logit(c).var(ddof=1)
    assert concordance(outcome, scores) == pytest.approx((pooled, np.sqrt(total) * pooled * (1 - pooled)))


def test_calibration_of_two_groups_has_its_closed_form():
    outcome = np.array([1] * 10 + [0] * 40 + [1] * 30 + [0] * 20)
    measures = measure(outcome, np.repeat([-1.0, 2.0], 50))
    assert measures.slope == pytest.approx(np.log(6) / 3)
    assert measures.slope_se == pytest.approx(np.sqrt(1 / 10 + 1 / 40 + 1 / 30 + 1 / 20) / 3, rel=1e-4)
    assert 50 * expit(np.array([-1, 2]) + measures.citl).sum() == pytest.approx(40)


def test_measures_that_do_not_exist_are_none():
    outcome = np.array([0, 0, 1, 1])
    separated, constant = measure(outcome, np.arange(4.0)), measure(outcome, np.zeros(4))
    assert (separated.c, separated.slope, constant.c, constant.slope, constant.citl) == (1, None, 0.5, None, 0)
    nobody = measure(np.zeros(4), np.arange(4.0))
    assert (nobody.c, nobody.citl, nobody.slope, nobody.oe) == (None, None, None, 0)


def test_tied_risks_share_a_tenth_and_a_loess_point():
    outcome, risk = np.array([0, 0, 0, 1] * 10 + [1] * 4), np.array([0.2] * 40 + [0.6] * 4)
    groups = calibration.tenths(outcome, np.array([risk, risk]))
    assert [(group.n, group.observed) for group in groups] == [(40, 0.25), (4, 1)]
    assert {point.observed for point in calibration.loess(outcome, risk)} == {0.25, 1}


def test_a_risk_on_the_threshold_is_flagged():
    outcome, risk = np.array([0, 1, 0, 1]), np.array([0.1, 0.1, 0.2, 0.3])
    at, above_all = calibration.accuracies(outcome, risk, [0.2, 0.9])
    assert (at.flagged, at.sensitivity, at.net_benefit) == (2, 0.5, (1 - 0.25) / 4)
    assert above_all.ppv is None
    false, true = np.transpose(calibration.roc_curve(outcome, risk))
    assert np.trapezoid(true, false) == concordance(outcome, risk)[0]


def test_equally_precise_sites_pool_in_closed_form():
    values = np.array([0.1, 0.9, 0.4, 1.4, np.nan])
    summary = pool_sites(values, np.full(5, 0.2))
    assert (summary.estimate, summary.tau2) == pytest.approx((0.7, np.var(values[:4], ddof=1) - 0.04))
    assert pool_sites(values, np.full(5, 2.0)).tau2 == 0
    assert pool_sites(values[:2], np.ones(2)).pi_low is None
    assert pool_sites(values[3:], np.ones(2)) is None


def test_the_protocols_sample_size():
    needed = required_sample(parameters=8, prevalence=0.2, cox_snell=0.0945)
    assert (needed.n, needed.events) == (722, 145)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"prevalence": 1}, "prevalence"),
        ({"prevalence": float("nan")}, "prevalence"),
        ({"shrinkage": 0}, "shrinkage"),
        ({"parameters": 0}, "parameters"),
        ({"cox_snell": 0}, "cox-snell"),
        ({"cox_snell": 0.7}, "cox-snell"),
        ({"cox_snell": 1e-320}, "too small"),
        ({"cox_snell": None, "nagelkerke": 1}, "nagelkerke"),
    ],
)
def test_impossible_sample_sizes_are_refused(change, word):
    with pytest.raises(PrognosisError, match=word):
        required_sample(**{"parameters": 8, "prevalence": 0.2, "cox_snell": 0.1} | change)
