import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtr

from scoring.psychometrics.equating import equate


def by_definition(at, scores, totals, bandwidth):
    shares = ndtr((at[:, None] - scores) / bandwidth).mean(axis=1)
    below = np.append(0, np.cumsum(np.bincount(totals))) / len(totals)
    whole = np.searchsorted(below, shares) - 1
    return whole - 0.5 + (shares - below[whole]) / (below[whole + 1] - below[whole])


@pytest.mark.parametrize("seed", range(12))
def test_the_table_follows_the_definition_and_never_decreases(seed):
    random = np.random.default_rng(seed)
    n = (30, 200, 1500)[seed % 3]
    totals = np.minimum(random.geometric(0.15, n) - 1, 27) * (random.random(n) > seed / 14)
    # Odd seeds pile tied scores at the floor; some also have an outlier far from the rest.
    scores = totals * random.uniform(0.4, 0.7, n) + (seed % 2 == 0) * random.normal(0, 0.2, n)
    scores[0] += 500 * (seed % 4 == 0)
    transform = equate(scores, totals)

    assert transform(scores) == approx(by_definition(scores, scores, totals, transform.bandwidth), abs=0.01)
    everywhere = transform(np.sort(np.r_[np.linspace(-50, 600, 2000), scores, transform.scores]))
    assert (np.diff(everywhere) >= 0).all()
    assert transform.rounded(everywhere[[0, -1]]).tolist() == [totals.min(), totals.max()]


def test_rounded_scores_have_the_distribution_of_the_totals():
    random = np.random.default_rng(0)
    totals = np.minimum(random.geometric(0.15, 50_000) - 1, 27)
    scores = totals + random.normal(size=len(totals))
    transform = equate(scores, totals)
    gaps = np.cumsum(np.bincount(transform.rounded(transform(scores)).astype(int)) - np.bincount(totals))
    assert np.abs(gaps).max() / len(totals) < 0.001
    assert len(transform.scores) < 2000
