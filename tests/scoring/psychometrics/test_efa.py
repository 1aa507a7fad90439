import numpy as np
import pytest
from pytest import approx

from scoring.psychometrics.efa import explore, parallel_analysis
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem import Sample, fit_ml, parse_model
from tests.scoring.cohort import ITEMS, simulated_cohort


@pytest.fixture(scope="module")
def sample():
    return Sample.of(simulated_cohort(slice(500)), ITEMS)


def test_principal_axes_with_oblimin_match_psych(sample):
    # a <- psych::fa(d[1:500, items], 2, fm = "pa", rotate = "none", min.err = 1e-12, max.iter = 1e5)
    # GPArotation::oblimin(a$loadings, normalize = TRUE), with the second factor's sign turned
    loadings = explore(sample, factors=2, method="paf", rotation="oblimin").loadings
    assert loadings[[0, 3, 5]] == approx(
        np.array([[0.36603, 0.47122], [0.75459, -0.03982], [-0.07581, 0.91679]]), abs=1e-4
    )


def test_one_exploratory_factor_is_the_confirmatory_one(sample):
    found, confirmed = explore(sample, factors=1), fit_ml(parse_model("f =~ " + " + ".join(ITEMS)), sample)
    assert found.fit.indices.chisq == approx(confirmed.indices.chisq)
    assert found.loadings[:, 0] == approx([confirmed.parameters[f"f =~ {item}"].std for item in ITEMS], abs=1e-6)


@pytest.mark.parametrize(("method", "rotation"), [("ml", "geomin"), ("paf", "oblimin")])
@pytest.mark.parametrize("seed", range(2))
def test_a_known_structure_is_recovered(method, rotation, seed):
    random = np.random.default_rng(seed)
    pattern = np.kron(np.diag([0.8, 0.7, 0.6]), np.ones((3, 1)))
    correlations = np.full((3, 3), 0.3) + 0.7 * np.eye(3)
    implied = pattern @ correlations @ pattern.T
    np.fill_diagonal(implied, 1)
    values = random.multivariate_normal(np.zeros(9), implied, 20_000) * random.uniform(0.1, 50, 9)
    sample = Sample.of(dict(zip(ITEMS, values.T, strict=True)), ITEMS)
    found = explore(sample, factors=3, method=method, rotation=rotation, seed=seed)
    assert found.loadings == approx(pattern, abs=0.04)
    assert found.factor_correlations == approx(correlations, abs=0.04)
    assert parallel_analysis(sample, seed=seed).factors == 3


def test_parallel_analysis_draws_the_eigenvalues_of_real_noise():
    sample = Sample.of(simulated_cohort(slice(60)), ITEMS)
    noise = [np.corrcoef(rows) for rows in np.random.default_rng(1).normal(size=(2000, 9, 60))]
    expected = np.quantile(np.linalg.eigvalsh(noise), 0.95, axis=0)[::-1]
    assert parallel_analysis(sample, replicates=2000).thresholds == approx(expected, abs=0.03)


@pytest.mark.parametrize(("factors", "words"), [(0, "at least 1"), (6, "not identified"), (40, "not identified")])
def test_an_impossible_number_of_factors_is_refused(sample, factors, words):
    with pytest.raises(PsychometricsError, match=words):
        explore(sample, factors=factors)
