"""The R numbers are lavaan 0.6-19's, with d the first 500 rows of the simulated cohort and m the text of MIMIC."""

import numpy as np
import pytest
from pytest import approx

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem import Sample, difference_test, fit_ml, fit_wlsmv, parse_model
from scoring.psychometrics.sem.likelihood import Likelihood
from tests.scoring.cohort import simulated_cohort

MIMIC = "f =~ phq1 + phq2 + phq3 + phq4 + phq5 + phq6; phq3 ~~ phq4; f ~ fatigue + walk; phq4 ~ fatigue"


@pytest.fixture
def table():
    return simulated_cohort(slice(500))


def fit(text, table, *, fiml=False, **options):
    model = parse_model(text)
    return fit_ml(model, Sample.of(table, model.observed, fiml=fiml), **options)


def ordinal_fit(text, table):
    model = parse_model(text)
    return fit_wlsmv(model, Sample.of(table, model.observed))


def test_ml_matches_lavaan(table):
    # f <- sem(m, d, fixed.x = FALSE, meanstructure = TRUE); fitMeasures(f); modindices(f); lavPredict(f)
    found = fit(MIMIC, table)
    indices = found.indices
    assert (indices.chisq, indices.df, found.loglik) == approx((64.885201, 17, -5942.85983), abs=1e-4)
    assert (indices.rmsea, indices.rmsea_low, indices.rmsea_high) == approx((0.075057, 0.056223, 0.094852), abs=1e-6)
    assert (found.srmr, indices.cfi, indices.tli) == approx((0.031199, 0.974225, 0.959063), abs=1e-6)
    assert found.parameters["f =~ phq4"] == approx((0.406210, 0.050574, 0.321277), abs=1e-5)
    assert found.modification_indices["phq2 ~~ phq6"] == approx((33.64627, 0.117673), rel=1e-4)
    scores, _ = found.scoring("f").score(found.samples[""].values.T[:3])
    assert scores == approx([0.674563, 2.318119, 0.387634], abs=1e-5)


def test_mlr_matches_lavaan(table):
    # sem(m, d, fixed.x = FALSE, meanstructure = TRUE, estimator = "MLR")
    found = fit(MIMIC, table, robust=True)
    assert (found.scaled.chisq, found.scaled.cfi) == approx((61.400542, 0.972119), rel=1e-5)
    assert found.parameters["f =~ phq4"].se == approx(0.054145, abs=1e-5)


def test_fiml_matches_lavaan(table):
    # d$phq2[seq(1, 500, 4)] <- NA; d$walk[seq(1, 500, 7)] <- NA
    # sem(m, d, fixed.x = FALSE, missing = "fiml", estimator = "MLR")
    table["phq2"][::4] = table["walk"][::7] = np.nan
    found = fit(MIMIC, table, fiml=True, robust=True)
    assert (found.n, found.scaled.chisq, found.scaled.cfi) == approx((500, 60.778283, 0.971012), rel=1e-4)
    assert found.parameters["phq4 ~ fatigue"] == approx((0.380135, 0.025798, 0.544786), abs=1e-5)


def test_wlsmv_matches_lavaan(table):
    # sem(m, d, estimator = "WLSMV", ordered = paste0("phq", 1:6))
    found = ordinal_fit(MIMIC, table)
    assert (found.scaled.chisq, found.scaled.cfi) == approx((52.969770, 0.977817), rel=1e-5)
    assert found.parameters["phq4 ~ fatigue"] == approx((0.613209, 0.063095, 0.541079), abs=1e-5)
    assert found.parameters["phq2 | t2"] == approx((2.072090, 0.131080, 1.687043), abs=1e-5)


def test_the_scaled_invariance_test_matches_lavaan(table):
    # lavTestLRT(a, b), both from sem(m, d, fixed.x = FALSE, estimator = "MLR", group = "sex"), and b with
    # group.equal = c("loadings", "intercepts"), group.partial = c("fatigue ~ 1", "walk ~ 1")
    model = parse_model(MIMIC)
    groups = Sample.by_group(table, model.observed, table["sex"])
    equal = fit_ml(model, groups, robust=True, equal=["loadings", "intercepts"])
    test = difference_test(equal, fit_ml(model, groups, robust=True))
    assert (test.chisq, test.df, test.p) == approx((11.410691, 10, 0.326429), rel=1e-4)


@pytest.mark.parametrize("share_missing", [0, 0.3])
def test_the_analytic_derivatives_equal_numerical_ones(table, share_missing):
    random = np.random.default_rng(0)
    text = "a =~ phq1 + same*phq2 + same*phq6; b =~ phq3 + phq4 + phq5; b ~ a + fatigue; a ~~ fatigue"
    for name in parse_model(text).observed:
        table[name][random.random(500) < share_missing] = np.nan
    best = fit(text, table, fiml=True).point
    (group,) = best.groups

    def at(parameters):
        return Likelihood([group.layout], [group.sample], parameters)

    place = best.parameters * random.uniform(0.9, 1.1, len(best.parameters))
    sides = [(at(place + step), at(place - step)) for step in 1e-5 * np.eye(len(place))]
    assert at(place).gradient == approx([(up.value - down.value) / 2e-5 for up, down in sides], abs=1e-6)
    assert at(place).hessian == approx(np.array([(up.gradient - down.gradient) / 2e-5 for up, down in sides]), abs=1e-5)


@pytest.mark.parametrize("estimate", [lambda *given: fit(*given, robust=True), ordinal_fit], ids=["MLR", "WLSMV"])
@pytest.mark.parametrize("seed", range(3))
def test_row_order_and_the_units_of_covariates_change_nothing(table, estimate, seed):
    random = np.random.default_rng(seed)
    other = simulated_cohort(random.permutation(500))
    other["walk"] = other["walk"] * 10 ** random.uniform(-5, 5)
    other["fatigue"] = other["fatigue"] * 3 + random.uniform(-2000, 2000)
    before, after = estimate(MIMIC, table), estimate(MIMIC, other)
    assert after.scaled.cfi == approx(before.scaled.cfi, abs=1e-6)
    for name in ("f =~ phq4", "f ~ walk", "phq4 ~ fatigue", "phq3 ~~ phq4"):
        old, new = before.parameters[name], after.parameters[name]
        assert (new.std, new.estimate / new.se) == approx((old.std, old.estimate / old.se), rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_known_parameters_are_recovered_whatever_their_signs(seed):
    random, n = np.random.default_rng(seed), 8000
    loadings = np.append(0.8, random.uniform(0.5, 0.9, 4) * random.choice([-1, 1], 4))
    x = random.normal(size=n)
    latent = np.outer(loadings, 0.5 * x + random.normal(size=n))
    latent += np.sqrt(1 - loadings**2)[:, None] * random.normal(size=(5, n))
    latent[2] += 0.3 * x
    text = "f =~ a + b + c + d + e; f ~ x; c ~ x"
    truth = {f"f =~ {item}": value / 0.8 for item, value in zip("bcde", loadings[1:], strict=True)}
    truth |= {"f ~ x": 0.4, "c ~ x": 0.3, "f ~~ f": 0.64}
    continuous = dict(zip("abcde", latent, strict=True)) | {"x": x}
    ordinal = dict(zip("abcde", np.digitize(latent, [-0.3, 0.6, 1.4]), strict=True)) | {"x": x}
    gappy = continuous | {"b": np.where(latent[0] > 0.3, np.nan, latent[1])}
    for found in (fit(text, continuous), fit(text, gappy, fiml=True), ordinal_fit(text, ordinal)):
        for name, value in truth.items():
            assert found.parameters[name].estimate == approx(value, abs=4 * found.parameters[name].se)
            assert found.parameters[name].se < 0.03


def test_a_model_without_degrees_of_freedom_fits_exactly(table):
    found = fit("f =~ phq1 + phq2 + phq3", table, robust=True)
    assert (found.scaled.chisq, found.scaled.rmsea, found.scaled.cfi) == approx((0, 0, 1), abs=1e-6)
    assert found.scaled.p is None and not found.modification_indices


def test_a_negative_variance_is_reported_and_flagged():
    correlation = [[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]
    values = np.random.default_rng(0).multivariate_normal([0, 0, 0], correlation, 2000)
    found = fit("f =~ a + b + c", dict(zip("abc", values.T, strict=True)))
    assert not found.admissible and found.parameters["a ~~ a"].estimate < 0


def test_prefixes_fix_free_and_tie_parameters():
    terms = {term.name: term for term in parse_model("f =~ NA*a + -0.5*b +\n # note\n c\ng =~ k*d + k*e; b ~~ a").terms}
    assert [terms[f"f =~ {item}"].value for item in "abc"] == [None, -0.5, None]
    assert (terms["g =~ d"].value, terms["g =~ e"].value) == (1, 1)
    assert terms["a ~~ b"].value is terms["f ~~ g"].value is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f =~ phq1 + phq2 + phq3\n\nphq1 phq2", "Line 3"),
        ("f =~ phq1 + phq2 +\nphq1 ~~ phq2", "Line 1.*missing"),
        ("f =~ phq1 + 2x*phq2", 'Line 1.*"2x"'),
        ("f =~ phq1 + 1*phq2 + 2*phq2", "two values"),
        ("# nothing", "empty"),
        ("f =~ phq1 + phq2 + phq10", "no column named phq10"),
        ("f =~ phq1 + phq2 + zero", "zero is constant"),
        ("f =~ phq1 + phq2 + phq3 + sum", "phq1, phq2, sum follows exactly"),
        ("f =~ phq1 + phq2", "not identified"),
        ("f =~ NA*phq1 + phq2 + phq3 + phq4 + phq5", "not identified.*f ~~ f"),
        ("f =~ phq1 + phq2 + phq3; phq1 ~~ 0*phq1; f ~~ 0*f", "impossible"),
    ],
)
def test_a_bad_model_or_column_gets_a_sentence(table, text, words):
    table |= {"zero": np.zeros(500), "sum": table["phq1"] + table["phq2"]}
    with pytest.raises(PsychometricsError, match=words):
        fit(text, table)


def test_a_group_too_small_to_fit_is_named(table):
    with pytest.raises(PsychometricsError, match=r'group "few" cannot be fitted\. Too few rows: 3'):
        Sample.by_group(table, parse_model(MIMIC).observed, np.where(np.arange(500) < 3, "few", "many"))


def test_models_that_are_not_nested_are_not_compared(table):
    with pytest.raises(PsychometricsError, match="not nested"):
        difference_test(fit(MIMIC, table), fit(MIMIC.replace("phq4 ~ fatigue", "phq1 ~ walk; phq2 ~ walk"), table))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("f =~ phq1 + phq2 + phq3; f ~~ walk; phq1 ~ walk", "write factor ~"),
        ("f =~ phq1 + phq2 + walk", "walk as ordinal"),
    ],
)
def test_wlsmv_refuses_what_it_cannot_model(table, text, words):
    with pytest.raises(PsychometricsError, match=words):
        ordinal_fit(text, table)


@pytest.mark.filterwarnings("error")
def test_mangled_models_on_few_rows_give_a_result_or_a_sentence():
    random, outcomes = np.random.default_rng(0), set()
    pieces = [
        "",
        "+",
        ";",
        "~",
        "~~",
        "=~",
        "0*",
        "NA*",
        "k*",
        "1",
        "f",
        "g",
        "phq1",
        "phq7",
        "; g =~ phq7 + phq8;",
        "peg",
    ]
    for _ in range(150):
        words = MIMIC.split()
        words[random.integers(len(words))] = random.choice(pieces)
        try:
            fit(" ".join(words), simulated_cohort(random.choice(3507, 40)), robust=True).as_dict()
            outcomes.add("fitted")
        except PsychometricsError:
            outcomes.add("refused")
    assert outcomes == {"fitted", "refused"}
