from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from predictions.prognosis.arrays import expit
from predictions.prognosis.contest import Contest
from predictions.prognosis.equation import Equation
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.performance import measure
from predictions.prognosis.polynomials import POWERS, FormChooser
from tests.predictions.prognosis.studies import analyse, simulate, with_gaps


def bend(columns):
    return -4 / (columns["score"] + 1) + 1


@pytest.fixture(scope="module")
def curved():
    columns = with_gaps(simulate(1500, signal=bend), "score", "history", chance=0.1)
    return columns, analyse(columns, arm="arm", nonlinear=["score"], imputations=4)


def test_a_curve_is_found_through_imputation_and_a_line_is_left_alone(curved):
    assert curved[1].model.forms["score"].powers[0] < 0
    straight = analyse(with_gaps(simulate(1500), "score"), nonlinear=["score"], imputations=4)
    assert straight.model.design.names == ["intercept", "score", "history"]


def test_stacking_copies_of_a_table_adds_no_evidence_for_a_curve():
    analysis = analyse(simulate(), nonlinear=["score"])
    # One table differs in the last decimals, so that every row is stacked rather than counted once.
    copies = analysis.tables.repeat(5, axis=0)
    copies[1, 1] += 1e-9
    stacked = FormChooser(analysis.study, copies, analysis.scaled).choose()["score"]
    assert stacked.p_nonlinear == pytest.approx(analysis.model.choices["score"].p_nonlinear, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_forms_without_a_site_are_those_chosen_on_the_other_sites_alone(seed):
    columns = with_gaps(simulate(500, seed=seed, signal=lambda c: bend(c) / 2 + 0.2 * c["noise"] ** 2), "score")
    analysis = analyse(columns, ["score", "history", "noise"], nonlinear=["score", "noise"], imputations=3)
    study, tables = analysis.study, analysis.tables
    chooser = FormChooser(study, tables, analysis.scaled)
    for site in range(len(study.sites)):
        others = np.flatnonzero(study.site != site)
        alone = FormChooser(study.take(others), tables[:, :, others], analysis.scaled).choose()
        for name, choice in chooser.choose(without=site).items():
            assert choice.form == alone[name].form
            assert choice.p_nonlinear == pytest.approx(alone[name].p_nonlinear, rel=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_no_form_that_is_given_up_early_would_have_won(seed):
    random = np.random.default_rng(seed)
    site, z = np.arange(300) // 100, random.lognormal(0, 0.6, 300)
    outcome = (random.random(300) < expit(site / 3 - 1 + seed % 3 * np.log(z) ** 2 / 2)).astype(float)
    columns = np.array([z**power for power in POWERS if power])
    rivals = [list(pair) for pair in combinations(range(len(columns)), 2)]
    designs = [np.column_stack([np.eye(3)[site], *columns[pair]]) for pair in rivals]
    deviances = [sm.GLM(outcome, design, sm.families.Binomial()).fit().deviance for design in designs]
    place, deviance = Contest(columns, outcome, np.ones(300), site).winner([], rivals)
    assert (place, deviance) == (np.argmin(deviances), pytest.approx(min(deviances), abs=1e-4))


@pytest.mark.parametrize("seed", range(10))
def test_a_site_with_far_larger_values_leaves_no_trace_once_left_out(seed):
    random = np.random.default_rng(seed)
    site = np.repeat(range(3), [60, 60, 400])
    z = random.lognormal(0, 0.4, 520) * np.where(site == 2, 8, 1)
    outcome = (random.random(520) < expit(np.where(site == 2, 0, 1 - z**2))).astype(float)
    columns, rest = np.array([z**2, z**3]), site < 2
    design = np.column_stack([np.eye(2)[site[rest]], *columns[:, rest]])
    deviance = sm.GLM(outcome[rest], design, sm.families.Binomial()).fit().deviance
    assert Contest(columns, outcome, np.ones(520), site).winner([], [[0, 1]], 2)[1] == pytest.approx(deviance, abs=1e-4)


def test_imputed_coefficients_follow_rubins_rules(curved):
    model = curved[1].model
    estimates, within = model.fits.estimates[:, -2], model.fits.covariances[:, -2, -2].mean()
    total = within + 1.25 * estimates.var(ddof=1)
    t = stats.t(3 * (total / (total - within)) ** 2)
    history = model.coefficients()["history"]
    assert history.se == pytest.approx(np.sqrt(total))
    assert history.ci_high == pytest.approx(estimates.mean() + t.ppf(0.975) * np.sqrt(total))
    assert history.p == pytest.approx(2 * t.sf(abs(estimates.mean()) / np.sqrt(total)))


def test_a_site_left_out_is_scored_by_the_model_of_the_others():
    columns = with_gaps(simulate(1500, signal=bend), "history")
    # With one site complete, its fold can be rebuilt from outside but for the noise of imputation.
    own = columns["site"] == "s1"
    columns["history"][own] = np.nan_to_num(columns["history"][own])
    options = {"nonlinear": ["score"], "imputations": 20}
    validated = analyse(columns, **options).result()["iecv"]["sites"]["s1"]
    others = analyse(columns, omit_sites=["s1"], **options)
    terms = others.model.forms["score"].terms(columns["score"][own])
    expected = measure(
        columns["y"][own], others.model.pooled.estimate @ [np.ones(250), *terms, columns["history"][own]]
    )
    assert others.model.forms["score"].kind != "linear"
    assert (validated["citl"], validated["slope"]) == pytest.approx((expected.citl, expected.slope), abs=0.02)


def test_a_fold_that_cannot_be_fitted_is_skipped():
    columns = simulate()
    columns["local"] = columns["noise"] * (columns["site"] == "s4")
    assert analyse(columns, ["score", "local"]).result()["iecv"]["skipped"] == ["s4"]


def test_elimination_with_gaps_keeps_a_real_effect_and_tests_levels_jointly():
    columns = with_gaps(simulate(1200, signal=lambda c: 0.5 * c["noise"]), "noise", "grade", chance=0.1)
    analysis = analyse(columns, explore=["grade", "noise"], imputations=5)
    found = analysis.result()["explore"]
    assert found["kept"] == ["noise"]
    assert list(found["unadjusted"]) == ["score", "history", "grade=mid", "grade=top", "noise"]
    assert list(analysis.model.coefficients()) == ["intercept", "score", "history"]
    full = analyse(columns, ["score", "history", "grade", "noise"], imputations=5).model.pooled
    statistic = full.estimate[3:5] @ np.linalg.solve(full.covariance[3:5, 3:5], full.estimate[3:5])
    assert found["removed"] == [{"name": "grade", "p": pytest.approx(stats.chi2.sf(statistic, 2))}]


def test_a_seed_gives_one_answer_whatever_the_order_names_or_threads(curved):
    columns, analysis = curved
    expected = analysis.resample(range(4))
    order = np.random.default_rng(0).permutation(1500)
    shuffled = {name: column[order] for name, column in columns.items()}
    shuffled["site"] = np.array([f"site {9 - int(name[1])}" for name in shuffled["site"]])
    options = {"arm": "arm", "nonlinear": ["score"], "imputations": 4}
    with ThreadPoolExecutor(2) as pool:
        shared = np.vstack(list(pool.map(analyse(shuffled, **options).resample, [[0], [1, 2], [3]])))
    assert (shared == expected).all()
    assert (analyse(columns, seed=1, **options).resample([0]) != expected[0]).all()


def test_the_bootstrap_sees_through_a_model_of_noise():
    random = np.random.default_rng(3)
    noise = {f"x{number}": random.normal(size=300) for number in range(10)}
    analysis = analyse(simulate(300, site_sd=0) | noise, list(noise))
    result = analysis.result(analysis.resample(range(60)))
    assert result["apparent"]["c"] > 0.58
    assert result["bootstrap"]["optimism"]["c"] > 0.05
    assert result["bootstrap"]["shrinkage"] < 0.7


def test_replicates_that_cannot_be_fitted_are_counted_and_warned_of():
    columns = simulate(200, 4)
    columns["rare"] = np.zeros(200)
    columns["rare"][[columns["y"].argmax(), columns["y"].argmin()]] = 1
    analysis = analyse(columns, ["score", "rare"])
    result = analysis.result(analysis.resample(range(20)))
    assert 5 < result["bootstrap"]["failed"] < 20
    assert "replicates could not be fitted" in result["warnings"][-1]
    with pytest.raises(PrognosisError, match="None of the 2 resamples"):
        analysis.result(np.full((2, 4), np.nan))


def test_values_that_differ_only_in_spelling_are_pointed_out():
    columns = simulate()
    columns["site"][:60:6] = "S0"
    columns["grade"][:100] = np.char.title(columns["grade"][:100])
    warnings = analyse(columns, ["grade"]).result()["warnings"]
    assert "site holds both “S0” and “s0”" in warnings[0]
    assert "grade holds both “Low” and “low”" in warnings[1]


def test_the_stored_equation_gives_the_final_models_risks(curved):
    columns, analysis = curved
    equation = Equation.from_json(analysis.equation(0.8).to_json())
    assert equation.coefficients[1:] == pytest.approx(0.8 * analysis.model.pooled.estimate[1:])
    risks = expit(np.array(equation.coefficients) @ analysis.model.design.values)
    assert risks.mean() == pytest.approx(columns["y"].mean(), abs=1e-4)
    whole = ~np.isnan(analysis.study.values).any(axis=0)
    predicted = equation.predict(columns)
    assert predicted.risk[analysis.study.source][whole] == pytest.approx(risks[0, whole])
    assert ((predicted.low < predicted.risk) & (predicted.risk < predicted.high)).all()


def test_a_gap_is_filled_from_the_other_predictors_and_widens_the_interval(curved):
    equation = curved[1].equation(1)
    patients = {"score": [0, 0, 0, 9, 9, 9], "history": [0, np.nan, 1] * 2, "arm": [0] * 6}
    predicted = equation.predict(patients)
    absent, unknown, present = predicted.linear.reshape(2, 3).T
    # History is much commoner with a high score.
    assert (unknown - absent) / (present - absent) == pytest.approx([0.2, 0.75], abs=0.15)
    assert predicted.missing["history"].tolist() == [False, True, False] * 2
    assert predicted.contributions["history"][1] == 0
    width = predicted.high - predicted.low
    assert width[4] > max(width[3], width[5])


def test_a_curve_is_level_beyond_the_data(curved):
    predicted = curved[1].equation(1).predict({"score": [-1, 0, 9, 50], "history": [1] * 4, "arm": [0] * 4})
    assert predicted.risk[[0, 3]] == pytest.approx(predicted.risk[[1, 2]])
