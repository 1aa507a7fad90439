from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exchange.importing import dates
from tests.exchange.importing.support import scores

UNAMBIGUOUS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %B %Y", "%b %d, %Y", "%d%b%Y", "%A, %d %B %Y", "%d-%b-%Y"]
TIMES = ["", " 23:59", "T21:40:00-05:00", " 9:05:11 PM GMT+1", ":10:00:00", ", 00:00"]


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.dates(date(1900, 1, 1), date(2999, 1, 1)), st.sampled_from(UNAMBIGUOUS), st.sampled_from(TIMES))
def test_the_day_is_the_one_written(day, layout, time):
    assert dates.readings(dates.without_time(day.strftime(layout) + time), 2050) == {dates.ANY_ORDER: day}


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.text("0123456789-/. :TJanMay²٣", max_size=14))
def test_any_text_is_read_or_not_without_failing(text):
    assert all(isinstance(day, date) for day in dates.readings(dates.without_time(text), 2050).values())


def column(*texts):
    return "id,date,phq9\n" + "\n".join(f'{at},"{text}",5' for at, text in enumerate(texts))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["15-01-2025", "09-01-2025"], ["2025-01-15", "2025-01-09"]),
        (["1/15/25", "9/1/25"], ["2025-01-15", "2025-09-01"]),
        (["01/01/2024", "02/02/2024"], ["2024-01-01", "2024-02-02"]),
        (
            ["2024-03-04", "13.04.2024", "3. März 2024", "2nd May 24"],
            ["2024-03-04", "2024-04-13", "2024-03-03", "2024-05-02"],
        ),
    ],
)
def test_one_order_holds_for_a_column(load, texts, expected):
    assert load(column(*texts)).ok
    assert [day for _, _, day in sorted(scores("phq9_total"))] == expected


@pytest.mark.parametrize(
    ("texts", "phrases"),
    [
        (["15/01/2024", "16/01/2024", "01/17/2024"], ["Line 4", "“15/01/2024” shows to be day-first"]),
        (["45306"], ["count of days", "15 January 2024"]),
        (["15/01/24"], ["15 January 2024", "24 January 2015"]),
        (["2999-01-01", "2024-02-30", "", "2024"], ["in the future", "Line 3", "is missing", "“2024” is not a date"]),
    ],
)
def test_doubtful_dates_are_refused(load, texts, phrases):
    ran = load(column(*texts))
    assert not ran.ok
    assert [phrase for phrase in phrases if phrase not in ran.text] == []


def test_a_header_may_state_the_order(load):
    assert load("id,Date (mm/dd/yyyy),phq9\n1,03/02/2024,5").ok
    assert list(scores("phq9_total")) == [("A", "1", "2024-03-02")]


def test_a_visit_before_birth_is_refused_by_row(load):
    assert load("id,dob\n1,1990-05-01").ok
    ran = load("id,dob,date,phq9,gad7\n1,,1980-01-01,5,5\n2,2001-01-01,2000-01-01,5,5")
    assert "2 faults" in ran.text
    assert "Line 2, column date: 1980-01-01 is before the patient was born" in ran.text


def test_timestamps_that_disagree_on_the_day_are_a_question(load):
    text = "id,StartDate,EndDate,phq9\n1,2024-01-15 23:58,2024-01-16 00:03,5"
    assert "column_for.date=EndDate" in load(text).text
    assert load(text, "--set", "column_for.date=EndDate").ok
    assert list(scores("phq9_total")) == [("A", "1", "2024-01-16")]
