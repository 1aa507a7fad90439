from datetime import date

import numpy as np
import pytest

from predictions.cohort import read_cohort
from registry.reading import latest_change
from tests.factories import add_response, make_site
from tests.predictions.histories import day, patient_with

pytestmark = pytest.mark.django_db
WELL = {0: 16, 100: 4, 300: 3}


def only_row(**history):
    patient_with(WELL, **history)
    return {name: column.item() for name, column in read_cohort().first_episodes.items()}


def test_every_patient_is_counted_once_in_the_flow():
    site = make_site("NORTH")
    patient_with(WELL, details=[("fitting", "no", 400)], site=site)
    patient_with({0: 9})
    patient_with({})
    patient_with({0: 16, 100: 12})
    patient_with(WELL, born=date(2002, 4, 11))
    patient_with(WELL, details=[("condition", "bipolar", 100)])
    patient_with({535: 16, 635: 4, 850: 3})
    unknown = patient_with({0: 16, 100: 4, 160: 14, 250: 3, 470: 3}, site=site)
    adult = patient_with(WELL, born=date(2002, 4, 10), details=[("condition", "psychosis", 101)], site=site)
    oldest = patient_with({534: 16, 634: 4, 850: 13}, details=[("fitting", "no", 1), ("fitting", "yes", 2)], site=site)

    cohort = read_cohort(today=day(1000))

    assert cohort.flow == {
        "registered": 10,
        "opted_out": 1,
        "never_depressed": 2,
        "never_remitted": 1,
        "under_18": 1,
        "bipolar_or_psychosis": 1,
        "too_recent": 1,
        "outcome_unknown": 1,
        "analysed": 2,
    }
    assert cohort.first_episodes["patient"].tolist() == [unknown.pk, adult.pk, oldest.pk]
    assert cohort.first_episodes["site"].tolist() == ["NORTH"] * 3
    np.testing.assert_array_equal(cohort.first_episodes["relapse"], [np.nan, 0, 1])


def test_an_empty_registry_gives_an_empty_cohort():
    cohort = read_cohort()

    assert set(cohort.flow.values()) == {0}
    assert {len(column) for column in cohort.first_episodes.values()} == {0}


@pytest.mark.parametrize(
    ("gad7", "expected"),
    [
        ({-28: 5, 10: 6}, 5),
        ({-29: 5, 10: 6, 50: 7}, 6),
        ({-10: 5, 0: 0}, 0),
        ({100: 8}, 8),
        ({-29: 5, 101: 8}, np.nan),
    ],
)
def test_the_gad7_is_the_one_nearest_the_start_of_the_episode(gad7, expected):
    np.testing.assert_equal(only_row(gad7=gad7)["gad7"], expected)


@pytest.mark.parametrize(
    ("periods", "treated"),
    [
        ([], 0),
        ([(99,)], 1),
        ([(100,)], 0),
        ([(-50, 0)], 1),
        ([(-50, -1)], 0),
        ([(-200, 20), (-50, -40)], 1),
    ],
)
def test_treated_means_on_any_day_from_the_index_to_the_day_before_remission(periods, treated):
    patient_with({}, details=[("depression_treatment", "therapy", -10)])

    assert only_row(details=[("depression_treatment", "therapy", *days) for days in periods])["treated"] == treated


@pytest.mark.parametrize(
    ("reports", "expected"),
    [([], np.nan), ([("yes",)], 1), ([("no", 100)], 0), ([("yes", 101)], np.nan), ([("no", 0), ("yes", 101)], 0)],
)
def test_earlier_depression_is_as_reported_by_remission(reports, expected):
    row = only_row(details=[("previous_depression", *report) for report in reports])

    np.testing.assert_equal(row["previous_episodes"], expected)


def test_exploratory_predictors_and_conditions_are_as_they_stood_at_remission():
    details = [("sex", "female"), ("race", "asian"), ("employment", "unemployed", 0), ("employment", "employed", 101)]
    details += [("relationship", "partnered", 101), ("condition", "ms", -900), ("condition", "cardiac", 101)]
    row = only_row(details=details, born=date(1980, 4, 11))
    groups = read_cohort().first_episode_groups

    names = ["age", "female", "minority_ethnicity", "employed", "in_relationship", "multimorbidity"]
    np.testing.assert_array_equal([row[name] for name in names], [39, 1, 1, 0, np.nan, 1])
    assert [group for group, member in groups.items() if member[0]] == ["ms"]


def test_a_correction_replaces_its_original_but_not_in_an_earlier_reading():
    patient = patient_with({0: 16, 100: 4})
    mistaken = add_response(patient, "phq9", day(300), [2] * 9)
    before = latest_change()
    add_response(patient, "phq9", day(300), [0] * 9, replaces=mistaken)

    assert read_cohort().first_episodes["relapse"].tolist() == [0]
    assert read_cohort(as_of=before).first_episodes["relapse"].tolist() == [1]
