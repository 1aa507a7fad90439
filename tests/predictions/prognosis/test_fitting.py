import json

import numpy as np
import pytest

from predictions.prognosis import fitting, marginal
from predictions.prognosis.arrays import expit
from predictions.prognosis.errors import NoConvergenceError, PrognosisError
from predictions.prognosis.kernels import laplace
from tests.predictions.prognosis.studies import TRUTH, analyse, simulate


def laplace_by_definition(x, outcome, edges, point):
    terms = len(x)
    l00, l01, l11 = [*point[terms:], 0, 0, 0][:3]
    factor = np.array([[l00, l01], [l01, l11]])
    total = 0
    for start, middle, stop in zip(edges[:-1:2], edges[1::2], edges[2::2], strict=True):
        loadings = factor[(np.arange(start, stop) >= middle).astype(int)]
        y, fixed, v = outcome[start:stop], point[:terms] @ x[:, start:stop], np.zeros(2)
        for _ in range(30):
            p = expit(fixed + loadings @ v)
            curvature = np.eye(2) + loadings.T * (p * (1 - p)) @ loadings
            v += np.linalg.solve(curvature, loadings.T @ (y - p) - v)
        total += np.log(np.where(y, p, 1 - p)).sum() - v @ v / 2 - np.log(np.linalg.det(curvature)) / 2
    return total


@pytest.mark.parametrize("factor", [[], [0.7], [0.6, -0.4, 0.5], [0.3, 0.3, 0.3]])
def test_the_kernel_gives_the_laplace_likelihood_and_its_derivatives(factor):
    analysis = analyse(simulate(120, 4), arm="arm" if len(factor) == 3 else None)
    x, outcome, edges = analysis.model.design.values, analysis.study.outcome, analysis.study.edges
    point = np.array([*np.linspace(-1, 0.2, x.shape[1]) / [1, 5, 1, 1][: x.shape[1]], *factor])
    size = len(point)
    points = np.vstack([point, point + 1e-5 * np.eye(size), point - 1e-5 * np.eye(size)])
    values, gradients, information = (np.zeros((len(points), *[size] * rank)) for rank in range(3))
    tables = np.zeros(len(points), dtype=np.int64)
    laplace.evaluate(x, outcome, edges, points, tables, np.zeros((1, 4, 2)), values, gradients, information)

    def differences(array):
        return (array[1 : size + 1] - array[size + 1 :]) / 2e-5

    assert values[0] == pytest.approx(laplace_by_definition(x[0], outcome, edges, point), abs=1e-8)
    assert gradients[0] == pytest.approx(differences(values), abs=1e-5)
    assert np.tril(information[0]) == pytest.approx(np.tril(-differences(gradients)), abs=1e-4)


def test_intervals_cover_the_truth_about_95_times_in_100():
    fits = [analyse(simulate(500, 10, seed=seed), arm="arm").model.coefficients() for seed in range(400)]
    for term in ("score", "history"):
        assert 0.9 <= np.mean([fit[term].ci_low < TRUTH[term] < fit[term].ci_high for fit in fits]) < 1


def test_the_units_of_a_predictor_change_only_its_own_coefficient():
    columns = simulate()
    plain = analyse(columns, arm="arm").model
    rescaled = analyse(columns | {"score": 2e9 + 1e4 * columns["score"]}, arm="arm").model
    assert rescaled.pooled.estimate[1:] == pytest.approx(plain.pooled.estimate[1:] / [1e4, 1, 1], rel=1e-6)
    assert rescaled.pooled.se[1:] == pytest.approx(plain.pooled.se[1:] / [1e4, 1, 1], rel=1e-5)


def test_a_start_at_zero_variance_is_left_for_the_maximum(monkeypatch):
    columns = simulate(900, site_sd=0.8)
    best = analyse(columns, arm="arm").model.fits.log_likelihoods
    monkeypatch.setitem(fitting.START_FACTOR, 2, [0.0, 0.0, 0.0])
    assert analyse(columns, arm="arm").model.fits.log_likelihoods == pytest.approx(best, abs=1e-7)


def test_a_first_arm_with_almost_no_variance_converges():
    result = analyse(simulate(500, 10, seed=196), arm="arm", model="multilevel").result()
    assert result["random"]["sd_control"] < 0.001 < result["random"]["sd_treated"]
    assert (result["singular"], result["random"]["correlation"]) == (True, None)


def test_one_site_gets_ordinary_regression_with_model_based_errors():
    columns = simulate(300, 1)
    result = analyse(columns, ["history"], model="gee").result()
    cells = np.histogram2d(columns["history"], columns["y"], bins=2)[0]
    assert result["model"] == "ordinary"
    odds_ratio = cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0])
    assert result["coefficients"]["history"]["odds_ratio"] == pytest.approx(odds_ratio)
    assert result["coefficients"]["history"]["se"] == pytest.approx(np.sqrt((1 / cells).sum()))
    assert result["iecv"] is None
    assert "random" not in result
    assert "one site" in result["warnings"][0]


def test_sites_with_no_events_or_one_arm_are_fitted():
    columns = simulate()
    columns["y"][columns["site"] == "s0"] = 0
    columns["arm"][columns["site"] == "s1"] = 1
    result = analyse(columns, arm="arm", nonlinear=["score"]).result()
    assert result["model"] == "multilevel"
    assert min(result["site_effects"], key=lambda site: result["site_effects"][site]["control"]) == "s0"
    assert result["iecv"]["skipped"] == ["s0"]


def test_models_that_do_not_converge_give_way_in_order_unless_named(monkeypatch):
    columns = simulate(200, 4)
    monkeypatch.setattr(fitting, "_multilevel", lambda *_: None)
    result = analyse(columns).result()
    assert result["model"] == "gee"
    assert "multilevel model did not converge" in result["warnings"][0]
    assert "under 30 sites" in result["warnings"][1]
    with pytest.raises(PrognosisError, match="multilevel model did not converge"):
        analyse(columns, model="multilevel")

    def diverge(*_):
        raise NoConvergenceError("gee")

    monkeypatch.setattr(marginal, "gee", diverge)
    last = analyse(columns).model
    assert (last.fits.model, last.abandoned) == ("robust", ["multilevel", "gee"])


@pytest.mark.parametrize("model", [None, "gee", "robust"])
@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda c: c["y"] + c["noise"] / 100, "separation.* by extra"),
        (lambda c: c["y"] * (np.arange(200) < 12), "separation.* by extra"),
        (lambda c: (1 - c["y"]) * c["score"], "separation.* extra"),
        (lambda c: 3 - 2 * c["score"] + c["history"], "score, history, extra are collinear"),
        (lambda c: np.full(200, 7), "extra is constant.*collinear"),
        (lambda c: np.full(200, np.nan), "extra has no values"),
    ],
)
def test_terms_that_cannot_be_estimated_are_named(extra, message, model):
    columns = simulate(200, 4)
    with pytest.raises(PrognosisError, match=message):
        analyse(columns | {"extra": extra(columns)}, ["score", "history", "extra"], model=model)


@pytest.mark.parametrize("seed", range(40))
def test_tiny_and_awkward_studies_give_valid_json_or_a_refusal(seed):
    random = np.random.default_rng(seed)
    columns = simulate(random.integers(4, 90), random.integers(1, 9), seed=seed, site_sd=random.choice([0, 3]))
    columns["noise"] = np.exp(3 * columns["noise"])
    columns["score"][random.random(len(columns["y"])) < random.choice([0, 0.3])] = np.nan
    options = {"arm": [None, "arm"][seed % 2], "nonlinear": ["noise", "score"][: seed % 3], "imputations": 2}
    try:
        analysis = analyse(columns, ["score", "noise"], **options)
        result = analysis.result(analysis.resample(range(3)))
    except PrognosisError as refusal:
        assert str(refusal).endswith(".")
    else:
        assert json.loads(json.dumps(result, allow_nan=False))["n"] == len(columns["y"])
