import numpy as np
import pytest
from pytest import approx

from scoring.adjustment.declaration import DeclarationError, parse_declaration
from scoring.adjustment.declarations import declaration_text, get_declaration
from scoring.adjustment.study import Study
from tests.scoring.cohort import simulated_cohort


@pytest.fixture(scope="module")
def report():
    study = Study(get_declaration(), simulated_cohort() | {"site": np.arange(3507) // 1720})
    return {name: step() for name, step in study.steps().items()}


def test_the_models_have_the_papers_degrees_of_freedom(report):
    assert [fit["df"] for fit in report["dimensions"]["models"].values()] == [27, 19, 24, 26]
    assert [report["overlap"]["models"][name]["df"] for name in ("constrained", "full", "final")] == [56, 48, 50]
    assert [fit["df"] for fit in report["overlap"]["singles"].values()] == [49, 49, 49, 49, 50, 50]
    assert report["overlap"]["models"]["final"]["baseline_df"] == 72


def test_a_cohort_simulated_from_the_paper_leads_to_its_model(report):
    assert report["dimensions"]["factors"] == 1
    assert report["overlap"]["dropped"] == ["E"]
    for name, printed in get_declaration().published.items():
        assert report["estimates"]["final"][name]["std"] == approx(printed[-1], abs=0.025)


def test_invariance_is_corrected_for_five_tests_and_leaves_out_a_small_site(report):
    tests = report["invariance"]["tests"]
    assert [name for name, test in tests.items() if test["corrected_p"] < 0.05] == ["ms_type"]
    assert tests["ms_type"]["corrected_p"] == approx(5 * tests["ms_type"]["test"]["p"])
    assert report["site_invariance"]["sizes"] == {"0": 1720, "1": 1720}
    assert "67 patients" in report["site_invariance"]["left_out"]["2"]


def test_table_1_matches_r():
    # t.test(d$walk ~ positive); chisq.test(d$race, positive, correct = FALSE), on the first 500 rows
    found = Study(get_declaration(), simulated_cohort(slice(500))).characteristics()
    assert (found["means"]["walk"]["p"], found["shares"]["race"]["p"]) == approx((0.07195403, 0.99314841))


def test_an_analysis_that_cannot_be_done_leaves_the_rest():
    table = simulated_cohort(slice(300)) | {"site": np.zeros(300), "hand": np.full(300, np.nan)}
    report = {name: step() for name, step in Study(get_declaration(), table).steps().items()}
    assert [name for name, part in report.items() if "failed" in part] == ["site_invariance", "substituted"]
    assert report["substituted"]["failed"] == "The column hand is empty."


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('scale = "phq9_total"', "scale = phq9", "line 3"),
        ('scale = "phq9_total"', 'scale = "phq9_totl"', "choose from phq9_total"),
        ('scale = "phq9_total"', 'scale = "phq2_total"', "four items or more"),
        ('condition = "ms"', "", "lacks condition"),
        ("residual_pairs", "residual_pair", "choose from residual_pairs"),
        ('["fatigue", "cognitive", "walk", "peg"]', '"fatigue"', "covariates must be a list"),
        ('"walk", "peg"]\nres', '"walk", "peg", "phq1"]\nres', '"phq1" is not allowed in covariates'),
        ('item = "phq3"', 'item = "gad3"', "paths.A"),
        ('item = "phq3"', 'item = "phq4"', "phq4 ~ fatigue is in two paths"),
        ('["phq2", "phq6"]', '["phq2"]', "two items"),
        ("phq9 = [0.51,", "phq9 = [0,", "loadings above 0"),
    ],
)
def test_a_faulty_declaration_gets_a_sentence(old, new, words):
    with pytest.raises(DeclarationError, match=words):
        parse_declaration("mine", declaration_text().replace(old, new, 1))
