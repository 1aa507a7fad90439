import json
from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, stats

from scoring.psychometrics import mokken
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.mokken.restscores import group_starts
from scoring.psychometrics.reliability import greatest_lower_bound

SEEDS = range(6)


def names(table):
    return [f"i{number}" for number in range(table.shape[1])]


def analyse(table, *, min_size=None, lower_bounds=mokken.DEFAULT_LOWER_BOUNDS, **options):
    scores = mokken.prepare(table, names(table), min_size=min_size, **options).scores
    return mokken.analyse(scores, min_size=min_size, lower_bounds=lower_bounds)


def simulate(seed, *, n=240, items=5, steps=3):
    random = np.random.default_rng(seed)
    latent = random.normal(size=(n, 1)) * random.uniform(0.2, 2.5, items) + random.normal(size=(n, items))
    return (latent[:, :, None] > np.sort(random.uniform(-1.3, 1.3, (items, steps)))).sum(axis=2).astype(float)


def guttman_scale():
    return (np.repeat(np.arange(13), 20)[:, None, None] > np.arange(12).reshape(3, 4).T).sum(axis=2)


def test_a_perfect_guttman_scale_has_h_of_one_and_no_violation():
    analysis = analyse(guttman_scale())
    assert analysis.scalability.scale.h == pytest.approx(1)
    assert analysis.scalability.items.h == pytest.approx(1)
    assert analysis.scalability.scale.se == pytest.approx(0, abs=1e-9)
    assert all(check.violations.count == 0 for check in analysis.monotonicity)
    assert analysis.ordering.ht == pytest.approx(1)
    assert all(selection.scale_of.tolist() == [1] * 4 for selection in analysis.selections)


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_never_matters(seed):
    table = simulate(seed, n=2500, steps=1 + seed % 3)
    table[np.random.default_rng(seed).random(table.shape) < 0.05] = np.nan
    one, other = (analyse(rows, missing="two-way").as_dict() for rows in (table, table[::-1]))
    assert leaves(one) == pytest.approx(leaves(other), abs=1e-12)


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in leaves(part)]
    return [value]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_origin_of_the_scores_changes_only_the_means(seed):
    table = simulate(seed)
    plain, raised = analyse(table).as_dict(), analyse(table + 1000).as_dict()
    for item, values in plain["items"].items():
        assert raised["items"][item].pop("mean") == pytest.approx(values.pop("mean") + 1000)
    assert plain == raised


def h_of(table):
    between = ~np.eye(table.shape[1], dtype=bool)
    return np.cov(table.T)[between].sum() / np.cov(np.sort(table, axis=0).T)[between].sum()


@pytest.mark.parametrize("seed", SEEDS)
def test_h_and_ht_match_their_definitions(seed):
    table = simulate(seed, steps=1 + 7 * seed)
    analysis = analyse(table)
    assert analysis.scalability.scale.h == pytest.approx(h_of(table))
    assert analysis.scalability.pairs.h[1, 3] == pytest.approx(h_of(table[:, [1, 3]]))
    assert analysis.ordering.ht == pytest.approx(h_of(table.T))


def test_standard_errors_match_the_bootstrap():
    table = simulate(1, n=600)
    random = np.random.default_rng(0)
    draws = [h_of(table[random.integers(600, size=600)]) for _ in range(400)]
    assert analyse(table).scalability.scale.se == pytest.approx(np.std(draws), rel=0.12)


@pytest.mark.parametrize(("seed", "steps"), [(0, 2), (1, 3), (2, 6), (3, 60), (4, 100)])
def test_item_ordering_matches_paired_tests_on_the_rows(seed, steps):
    table = simulate(seed, n=600, items=6, steps=steps).astype(int)
    ordering = analyse(table).ordering
    found = {item: [] for item in range(6)}
    for ahead, behind in combinations(ordering.order, 2):
        rest = table.sum(axis=1) - table[:, ahead] - table[:, behind]
        group = np.digitize(rest, group_starts(np.bincount(rest), 60))
        for rows in (table[group == number] for number in np.unique(group)):
            if (rows[:, behind] - rows[:, ahead]).mean() > 0.03 * steps + 1e-12:
                test = stats.ttest_rel(rows[:, behind], rows[:, ahead], alternative="greater")
                found[ahead].append(test)
                found[behind].append(test)
    assert any(found.values())
    for item, tests in found.items():
        assert ordering.violations[item].count == len(tests)
        assert ordering.violations[item].significant == sum(test.pvalue < 0.05 for test in tests)
        assert ordering.violations[item].max_statistic == pytest.approx(max((t.statistic for t in tests), default=0))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_lower_bounds_to_reliability_keep_their_order(seed):
    reliability = analyse(simulate(seed)).reliability
    assert reliability.alpha <= reliability.lambda2 <= reliability.glb <= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_greatest_lower_bound_is_the_optimum_of_its_dual(seed):
    # The least true-score variance is also the least trace of V'CV over V whose rows are at least of length 1.
    covariance = np.cov(simulate(seed, items=4).T)
    dual = optimize.minimize(
        lambda flat: np.trace(flat.reshape(4, 4).T @ covariance @ flat.reshape(4, 4)),
        np.random.default_rng(0).normal(size=16),
        constraints={"type": "ineq", "fun": lambda flat: (flat.reshape(4, 4) ** 2).sum(axis=1) - 1},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    assert greatest_lower_bound(covariance) == pytest.approx(1 - dual.fun / covariance.sum(), abs=1e-6)
    assert greatest_lower_bound(covariance * 1e6) == pytest.approx(greatest_lower_bound(covariance))


def test_two_traits_split_into_two_scales_and_noise_joins_neither():
    random = np.random.default_rng(3)
    traits = random.normal(size=(800, 2))
    latent = np.column_stack([np.repeat(traits, 3, axis=1) * 2, np.zeros(800)]) + random.normal(size=(800, 7))
    (selection,) = analyse(np.digitize(latent, [-1, 0, 1]), lower_bounds=[0.3]).selections
    assert selection.scale_of.tolist() in ([1, 1, 1, 2, 2, 2, 0], [2, 2, 2, 1, 1, 1, 0])


def test_an_item_scored_backwards_is_reported_and_reversing_it_mends_the_scale():
    table = simulate(2)
    backwards = table.copy()
    backwards[:, 2] = 3 - table[:, 2]
    assert analyse(backwards).probably_reversed == ["i2"]
    assert analyse(backwards, reverse=["i2"]).as_dict() == analyse(table).as_dict()


def test_two_way_imputation_rounds_a_half_up_and_drops_only_empty_rows():
    nan = np.nan
    table = np.array([[1, 2, nan], [2, 1, 1], [1, 2, 2], [nan, nan, nan]])
    prepared = mokken.prepare(table, names(table), missing="two-way", min_size=1)
    assert (prepared.n_dropped, prepared.imputed.tolist()) == (1, [[0, 2, 2]])
    assert mokken.prepare(table, names(table), min_size=1).n_dropped == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_tiny_and_degenerate_tables_give_valid_json(seed):
    random = np.random.default_rng(seed)
    table = random.integers(0, 2 + seed % 3, size=(4 + seed % 5, 2 + seed % 4))
    table[:2] = [[0], [1]]
    table[:, -1] = table[:, 0] if seed % 3 else table.max() - table[:, 0]
    result = analyse(table, min_size=1 + seed % 2).as_dict()
    assert json.loads(json.dumps(result, allow_nan=False))["reliability"]["glb"] is None


def spoiled(value, rows=0):
    table = simulate(0)
    table[rows, 1] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (spoiled(1.5), {}, "i1 .* row 1.* integer"),
        (spoiled(np.inf), {}, "i1 .* integer"),
        (spoiled(999), {}, r"999 \(i1\).* missing"),
        (spoiled(1e300), {}, "at most 100"),
        (spoiled(4), {"score_range": (0, 3)}, "outside the range"),
        (spoiled(2, slice(None)), {}, "i1 is constant"),
        (spoiled(np.nan, slice(None)), {"missing": "two-way"}, "i1 has no answers"),
        (spoiled(np.nan, slice(200)), {}, "40 rows .*200 more"),
        (simulate(0)[:, :1], {}, "at least two items"),
        (simulate(0), {"reverse": ["other"]}, "not listed.*other"),
        (simulate(0), {"lower_bounds": [1.2]}, "between 0 and 1"),
        (simulate(0), {"min_size": 0}, "at least 1"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, options, message):
    with pytest.raises(PsychometricsError, match=message):
        analyse(table, **options)
