import numpy as np
import pytest

from predictions.prognosis.arrays import expit
from predictions.prognosis.imputation import complete
from predictions.prognosis.kernels.matching import match
from predictions.prognosis.study import Plan, prepare
from tests.predictions.prognosis.studies import analyse, simulate, with_gaps


def completed(columns, predictors, imputations=10):
    study = prepare(columns, Plan(outcome="y", site="site", predictors=predictors, imputations=imputations))
    return study, complete(study, study.random(0))


def test_gaps_take_their_own_sites_values_and_nothing_else_changes():
    columns = simulate()
    columns["noise"] += 100 * (columns["site"] == "s2")
    study, tables = completed(with_gaps(columns, "noise", "history"), ["score", "history", "noise"])
    known = ~np.isnan(study.values)
    assert (tables[:, known] == study.values[known]).all()
    for site in range(6):
        own = study.site == site
        assert np.isin(tables[:, 3, own], study.values[3, own]).all()
    assert tables[:, 3].std(axis=0)[study.gaps("noise")].min() > 0


@pytest.mark.parametrize("spread", [np.linspace(0, 1, 400), 1.1 ** np.arange(400)], ids=["even", "skewed"])
def test_a_donor_is_one_of_the_five_nearest(spread):
    x = np.random.default_rng(0).permutation(spread)
    tables = np.tile([np.ones(400), x, x], (200, 1, 1))
    gaps = np.flatnonzero(np.isin(x, spread[[200, 399]]))
    known = np.setdiff1d(np.arange(400), gaps)
    chances = np.random.default_rng(1).random((200, 2))
    match(tables, 2, known, gaps, np.zeros((200, 3)), np.ones((200, 3)), chances)
    for gap in gaps:
        nearest = x[known][np.argsort(np.abs(x[known] - x[gap]))[:4]]
        donors = set(tables[:, 2, gap])
        assert len(donors) == 5
        assert donors > set(nearest)


def test_tied_donors_are_all_equally_likely():
    tables = np.tile([np.ones(41), np.arange(41.0)], (4000, 1, 1))
    chances = np.random.default_rng(0).random((4000, 1))
    match(tables, 1, np.arange(40), np.array([40]), np.zeros((4000, 2)), np.ones((4000, 2)), chances)
    counts = np.bincount(tables[:, 1, 40].astype(int))
    assert len(counts) == 40
    assert 65 < counts.min() <= counts.max() < 135


def test_imputation_removes_the_bias_of_complete_cases():
    columns = simulate(6000, 4, site_sd=0)
    full = analyse(columns).model.pooled
    lost = np.random.default_rng(5).random(6000) < expit(-1.5 + 0.6 * columns["y"] * (columns["score"] - 3))
    columns["history"][lost] = np.nan
    assert abs(analyse(columns, imputations=0).model.pooled.estimate[1] - full.estimate[1]) > 0.1
    imputed = analyse(columns, imputations=10).model.pooled
    assert imputed.estimate[1] == pytest.approx(full.estimate[1], abs=0.015)
    assert imputed.se[2] > full.se[2]


def test_a_three_level_column_is_drawn_in_step_with_the_others():
    columns = simulate(2400, 3)
    study, tables = completed(with_gaps(columns, "grade", chance=0.4), ["score", "grade"], imputations=5)
    gaps, truth = study.gaps("grade"), columns["grade"][study.source]
    assert set(tables[:, 2:4].sum(axis=1).ravel()) == {0, 1}
    for low, high in ((0, 2), (3, 6), (7, 9)):
        rows = gaps & (study.values[1] >= low) & (study.values[1] <= high)
        for term, level in ((2, "mid"), (3, "top")):
            assert tables[:, term, rows].mean() == pytest.approx((truth[rows] == level).mean(), abs=0.08)


def test_a_level_that_a_site_never_saw_is_not_drawn_there():
    columns = with_gaps(simulate(), "grade")
    columns["grade"][(columns["site"] == "s0") & (columns["grade"] == "low")] = "mid"
    study, tables = completed(columns, ["score", "grade"])
    assert (tables[:, 2:4, study.site == study.sites.index("s0")].sum(axis=1) == 1).all()


@pytest.mark.parametrize("name", ["history", "grade"])
def test_a_site_with_under_ten_values_borrows_from_all_and_keeps_its_own(name):
    columns = simulate()
    sparse = (columns["site"] == "s3") & (np.arange(600) > 54)
    columns[name][sparse] = "" if name == "grade" else np.nan
    analysis = analyse(with_gaps(columns, "score"), ["score", name], imputations=4)
    known = ~np.isnan(analysis.study.values)
    assert (analysis.tables[:, known] == analysis.study.values[known]).all()
    assert 0.1 < analysis.tables[:, 2, analysis.study.gaps(name)].mean() < 0.9
    result = analysis.result()
    assert result["imputation"]["borrowed"] == {name: ["s3"]}
    assert any("resemble the others" in warning for warning in result["warnings"])


@pytest.mark.parametrize(("incomplete", "tables"), [(0, 1), (6, 20), (174, 29), (175, 30)])
def test_the_number_of_tables_follows_the_share_of_incomplete_rows(incomplete, tables):
    columns = simulate()
    columns["score"][:incomplete] = np.nan
    assert len(analyse(columns).tables) == tables
