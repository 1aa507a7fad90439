import numpy as np
import pytest

from clinic.aggregates.course import expected_courses
from clinic.aggregates.rates import Rate, pooled_rate
from predictions.timeline import Timeline


def courses_of(histories, sites=None):
    visits = [(patient, day, total) for patient, history in enumerate(histories) for day, total in history.items()]
    site_of = dict(enumerate(sites or [1] * len(histories)))
    return expected_courses(Timeline.of(*np.array(visits).reshape(-1, 3).T), site_of)


def test_the_course_is_the_quartiles_of_patients_who_began_within_two_points():
    similar = [{0: 16, 90: patient % 5 + 5} for patient in range(30)]
    courses = courses_of([*similar, *[{0: 25, 90: 27}] * 30])

    assert courses["14"] == courses["18"] == [[0, 30, 16, 16, 16], [91, 30, 6, 7, 8]]
    assert "19" not in courses


def test_a_patient_counts_once_in_a_window_by_the_visit_nearest_its_day():
    courses = courses_of([{0: 16, 80: 20, 92: 12, 100: 20}] * 30)
    assert courses["16"][1] == [91, 30, 12, 12, 12]


def test_there_is_no_course_from_too_few_patients():
    assert courses_of([{0: 16, 90: 4}] * 29 + [{0: 16}] * 50) == {}
    assert courses_of([]) == {}


def test_an_episode_is_never_compared_with_patients_who_had_none():
    assert set(courses_of([{0: 9, 90: 4}] * 30)) == {"7", "8", "9"}


def test_the_interval_is_wilsons():
    # R: prop.test(15, 50, correct = FALSE)$conf.int
    assert Rate(15, 50).interval == pytest.approx((19.10355, 43.75035), abs=1e-4)
    assert Rate(0, 10).interval[0] == pytest.approx(0)


@pytest.mark.parametrize(
    ("others", "shown"),
    [
        pytest.param([(5, 10), (5, 10)], True, id="just enough"),
        pytest.param([], False, id="no other site"),
        pytest.param([(200, 400)], False, id="one other site"),
        pytest.param([(200, 400), (4, 9)], False, id="all but one other site"),
        pytest.param([(5, 100), (4, 100)], False, id="few with the outcome"),
        pytest.param([(95, 100), (96, 100)], False, id="few without it"),
    ],
)
def test_the_pooled_rate_is_shown_only_if_subtracting_ones_own_site_reveals_nothing(others, shown):
    by_site = {0: Rate(50, 100)} | {site: Rate(*counts) for site, counts in enumerate(others, 1)}
    assert pooled_rate(by_site, own_sites=[0]) == (Rate(60, 120) if shown else None)


def test_a_manager_of_several_sites_can_subtract_them_all():
    assert pooled_rate(dict.fromkeys((1, 2, 3), Rate(50, 100)), own_sites=[1, 2]) is None


def test_one_more_patient_elsewhere_cannot_be_counted_from_the_pooled_rate():
    pooled = {pooled_rate({0: Rate(3, 7), 1: Rate(10, 20), 2: Rate(4 + more, 15 + more)}, [0]) for more in range(4)}
    assert pooled == {Rate(3 + 15, 7 + 15 + 20)}


@pytest.mark.parametrize(("elsewhere", "counted"), [(1, 30), (9, 30), (10, 40)])
def test_a_few_patients_beside_one_large_site_are_left_out_of_the_course(elsewhere, counted):
    histories = [{0: 16, 90: 4}] * 30 + [{0: 16, 90: 20}] * elsewhere
    assert courses_of(histories, [1] * 30 + [2] * elsewhere)["16"][1][1] == counted
