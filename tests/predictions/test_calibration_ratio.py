import numpy as np
import pytest

from predictions.calibration import observed_to_expected


@pytest.mark.parametrize("repeats", [1, 3])
def test_intervals_cover_a_true_ratio_of_one_even_when_each_relapse_is_counted_repeatedly(repeats):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        risk = rng.uniform(0.05, 0.4, 150)
        columns = (rng.random(150) < risk, risk, np.arange(150))
        ratio = observed_to_expected(*(np.repeat(column, repeats) for column in columns))
        covered.append(ratio.low < 1 < ratio.high)

    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("patients", "relapses", "probably", "clearly"),
    [
        (10, 0, False, False),
        (200, 0, True, True),
        (10, 4, False, False),
        (500, 130, True, False),
        (500, 200, True, True),
        (50_000, 11_000, False, False),
    ],
)
def test_a_group_is_off_only_when_the_gap_both_matters_and_exceeds_chance(patients, relapses, probably, clearly):
    ratio = observed_to_expected(np.arange(patients) < relapses, np.full(patients, 0.2))

    assert (ratio.probably_off, ratio.clearly_off) == (probably, clearly)


def test_an_empty_group_is_not_off():
    ratio = observed_to_expected(np.array([]), np.array([]))

    assert not ratio.probably_off
    assert not ratio.clearly_off
