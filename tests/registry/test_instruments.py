import math
from fractions import Fraction

import numpy as np
import pytest

from registry.instruments import INSTRUMENTS, NOT_DONE, UNABLE
from registry.instruments.loading import read_instrument
from registry.instruments.packing import pack, unpack
from registry.instruments.validation import answer_faults, read_answer, without_redundant_totals

BLANK = math.nan


def answers_of(key, values):
    instrument = INSTRUMENTS[key]
    return instrument.row(values if isinstance(values, dict) else dict(zip(instrument.columns, values, strict=False)))


@pytest.mark.parametrize(
    ("key", "values", "scale", "score", "partial"),
    [
        ("phq9", [3, 3, 3, 3, BLANK, 3, 3, 2, 0], "phq9_total", 23, True),
        ("phq9", [2, 2, BLANK, 2, BLANK, 1, BLANK, 1, 0], "phq9_total", BLANK, False),
        ("phq9", [3] * 10, "phq9_total", 27, False),
        ("phq9", [0] * 9, "phq9_total", 0, False),
        ("phq9", [3], "phq2_total", BLANK, False),
        ("phq9", {"phq9": 1, "phq9_total": 12}, "phq9_total", 12, False),
        ("hads", [3, 2, 2, 2, BLANK, 2, 3, 1, 2, 2, 2, 1, 2, 2], "hads_anxiety", 16, True),
        ("hads", [1, BLANK, 2, BLANK, 1, BLANK, 1, BLANK, 2, 1, 2, 1, 1, 0], "hads_depression", BLANK, False),
        ("hads", [3, 0] * 7, "hads_depression", 0, False),
        ("hads", [2] * 6 + [NOT_DONE, 2, 2, NOT_DONE, NOT_DONE, 2, 2, NOT_DONE], "hads_anxiety", BLANK, False),
        ("hads", [2] * 6 + [NOT_DONE, 2, 2, NOT_DONE, NOT_DONE, 2, 2, NOT_DONE], "hads_anxiety5", 10, False),
        ("performance", [6] + [5] * 10, "performance_total", 41, False),
        ("performance", [1] * 7, "performance_total", BLANK, False),
        ("walk", [6.4, 6.0], "walk", 6.2, False),
        ("walk", [9.6], "walk", 9.6, True),
        ("walk", [UNABLE, NOT_DONE], "walk", UNABLE, False),
        ("walk", [NOT_DONE], "walk", NOT_DONE, False),
        ("pegs", [20, 22, 30], "peg", 25.5, True),
        ("pegs", [41.3, 42.7, UNABLE, UNABLE], "peg", UNABLE, False),
        ("pegs", [41.3, 42.7], "peg", BLANK, False),
        ("pegs", {"peg": 23.7}, "peg", 23.7, False),
        ("edss", [0], "edss", 0, False),
    ],
)
def test_scores(key, values, scale, score, partial):
    scored = INSTRUMENTS[key].score(answers_of(key, values), scale)
    np.testing.assert_equal((scored.values[0], scored.partial[0]), (score, partial))


def test_prorating_is_exactly_half_up_for_any_form():
    phq9, random = INSTRUMENTS["phq9"], np.random.default_rng(1)
    answers = random.choice([0, 1, 2, 3, BLANK], p=[0.22] * 4 + [0.12], size=(2000, len(phq9.items)))
    answers[:, -1] = BLANK
    for row, total in zip(answers[:, :9], phq9.score(answers, "phq9_total").values, strict=True):
        given = row[~np.isnan(row)].astype(int).tolist()
        np.testing.assert_equal(
            total, int(Fraction(9 * sum(given), len(given)) + Fraction(1, 2)) if len(given) > 6 else BLANK
        )


@pytest.mark.parametrize("instrument", INSTRUMENTS.values(), ids=INSTRUMENTS)
def test_every_valid_answer_survives_storage(instrument):
    random, columns = np.random.default_rng(2), []
    for item in instrument.items:
        steps = random.integers(1, item.maximum * 10**item.decimals + 1, 40) / 10**item.decimals
        candidates = np.array([0, item.maximum, BLANK, UNABLE, NOT_DONE, *steps])
        columns.append(random.choice(candidates[item.accepts(candidates)], 500))
    answers = np.column_stack(columns)
    np.testing.assert_array_equal(unpack(instrument, pack(instrument, answers)), answers)


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("edss", [0.5], "0, or 1 to 10 in steps of 0.5, not 0.5"),
        ("walk", [0], "above 0"),
        ("walk", [181], "at most 180 seconds"),
        ("walk", [5.12345], "3 decimals"),
        ("performance", {"hand": 6}, "from 0 to 5"),
        ("pegs", [20, 20, 30, 30, 50], "given as 50, but the items give 25"),
        ("phq9", [UNABLE], "not unable"),
        ("phq9", [2] * 8 + [1, 3, 20], "given as 20, but the items give 17"),
        ("phq9", {"phq9": 3, "phq9_total": 2}, "given as 2, but the items give 3"),
    ],
)
def test_refusals_say_what_is_allowed(key, values, message):
    [fault] = answer_faults(INSTRUMENTS[key], answers_of(key, values))
    assert message in fault.message


def test_another_systems_sum_of_too_few_items_does_not_become_a_total():
    phq9, answers = INSTRUMENTS["phq9"], answers_of("phq9", {"phq1": 2, "phq2": 1, "phq9_total": 3})
    assert list(answer_faults(phq9, answers)) == []
    assert np.isnan(phq9.score(without_redundant_totals(phq9, answers), "phq9_total").values[0])


def test_typed_answers():
    assert [read_answer(text) for text in (" 5,4 ", "0", "U", "Not done")] == [5.4, 0, UNABLE, NOT_DONE]
    for text in ("inf", "nan", "five"):
        with pytest.raises(ValueError):
            read_answer(text)


def test_a_new_instrument_is_one_file(tmp_path):
    path = tmp_path / "short.toml"
    path.write_text("""
        label = "Short"
        title = "A short scale"
        kind = "mood"
        position = 10
        every_item = { options = [0, 1, 2] }
        items = [{ key = "a", label = "A" }, { key = "b", label = "B" }]
        scales = [{ key = "sum", label = "Sum", items = ["a", "b"], bands = [{ lowest = 3, label = "high" }] }]
    """)
    instrument = read_instrument(path)
    [total] = instrument.score(instrument.row({"a": 2, "b": 1}), "sum").values
    assert (total, instrument.scales["sum"].band(total).label) == (3, "high")
