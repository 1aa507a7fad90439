import json
import re
from math import nan

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from clinic.aggregates.updating import work_out_aggregates
from registry.alerts.views import acknowledge
from registry.instruments import NOT_DONE, UNABLE
from registry.models import Action, AuditEvent, Source
from registry.permissions import Role
from tests.clinic.histories import add_phq9, add_totals, ago, words
from tests.factories import add_detail, add_response, make_patient, make_site, make_user


@pytest.fixture
def open_chart(clinician, patient):
    return lambda whose=patient, **query: clinician.get(reverse("clinic:chart", args=[whose.pk]), query)


def plots(chart):
    timeline = chart.context["timeline"]
    return {plot.title: plot for plot in [*timeline.mood, *timeline.ms]}


def test_only_the_sites_clinicians_read_a_chart_and_each_reading_is_audited(client, site, patient, open_chart):
    assert "No visits yet" in words(open_chart())
    assert open_chart(make_patient(make_site())).status_code == 404
    for user in (make_user(Role.DATA_ENTRY, site), make_user(is_administrator=True)):
        client.force_login(user)
        assert open_chart().status_code == 404
    assert [event.patient for event in AuditEvent.objects.filter(action=Action.CHART_READ)] == [patient]


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (18, r"18 \(moderately severe\) on .*\. Up 6 from 12 on .*: reliably worse\."),
        (17, r"17 .* Up 5 from 12 on .*: not a reliable change\."),
        (6, r"6 \(mild\) .* Down 6 from 12 on .*: reliably better\."),
        (12, r"12 \(moderate\) .* No change since"),
    ],
)
def test_the_summary_says_whether_a_change_is_reliable(patient, open_chart, now, expected):
    add_totals(patient, {30: 12, 0: now})
    assert re.search(f"PHQ-9: {expected}", open_chart().context["note"])


@pytest.mark.parametrize("answers", [[0] * 8 + [1], {"phq9": 1}], ids=["low total", "no total"])
def test_item_9_is_flagged_whatever_the_total(patient, open_chart, answers):
    add_response(patient, "phq9", ago(400), answers, source=Source.IMPORT)
    chart = open_chart()
    assert "Thoughts of self-harm Item 9 of the PHQ-9 was answered “Several days”" in words(chart)
    assert "POSITIVE" in chart.context["note"]


def test_a_blank_does_not_take_item_9_back_and_a_zero_leaves_a_trace(patient, open_chart):
    add_phq9(patient, 200, 5, item_9=2, source=Source.IMPORT)
    add_response(patient, "phq9", ago(100), [0] * 8 + [nan])
    assert {"Thoughts of self-harm", "was not answered"} == set(
        re.findall("Thoughts of self-harm|was not answered", words(open_chart()))
    )

    add_phq9(patient, 0, 0)
    text = words(open_chart())
    assert "Thoughts of self-harm" not in text
    assert "Item 9 above zero on" in text


def test_an_open_alert_stays_on_the_chart_after_its_answer_is_corrected(patient, open_chart):
    add_phq9(patient, 0, 4, replaces=add_phq9(patient, 0, 4, item_9=1))
    assert "has not been acknowledged" in words(open_chart())


def test_the_flag_stays_after_its_alert_is_acknowledged_and_says_what_was_done(site, patient, open_chart):
    add_phq9(patient, 0, 4, item_9=1)
    acknowledge(patient.alerts.get(), outcome="safety_plan", note="Phoned", by=make_user(Role.CLINICIAN, site))
    assert re.search("Thoughts of self-harm .* Acknowledged by .*: Agreed a safety plan", words(open_chart()))


def test_an_old_score_does_not_pass_for_that_of_an_unscored_form(patient, open_chart):
    add_phq9(patient, 30, 4)
    add_response(patient, "phq9", ago(0), {"phq1": 1, "phq9": 0})
    assert "has too few answers for a score" in words(open_chart())


def test_all_plots_share_one_time_axis_and_mark_the_events(patient, open_chart):
    add_totals(patient, {300: 16, 200: 4, 100: 15})
    add_response(patient, "gad7", ago(250), [1] * 7)
    add_response(patient, "hads", ago(20), [1] * 14)
    add_response(patient, "walk", ago(400), [UNABLE, NOT_DONE])
    add_detail(patient, "depression_treatment", "therapy", ago(290), ago(190))
    add_detail(patient, "ms_relapse", "relapse", ago(50))

    chart = open_chart()
    drawn = plots(chart)

    assert len(drawn) == 6
    axes = {json.dumps([plot.spec["layer"][0]["encoding"]["x"], plot.spec["padding"]]) for plot in drawn.values()}
    assert len(axes) == 1
    assert [(row["phq9_total"], row["notes"]) for row in drawn["PHQ-9"].rows] == [
        (16, "–"),
        (4, "Remission"),
        (15, "Relapse"),
    ]
    assert [row["what"] for row in drawn["Treatment and MS relapses"].rows] == ["Psychological therapy", "MS relapse"]
    assert drawn["Timed 25-foot walk, in seconds"].rows[0]["walk"] == "unable"


def test_worsening_is_not_confirmed_during_an_ms_relapse(patient, open_chart):
    for days_ago, edss in {400: 2, 200: 3.5, 100: 3.5}.items():
        add_response(patient, "edss", ago(days_ago), [edss])
    assert "Confirmed worsening from 2.0 to 3.5" in open_chart().context["note"]

    add_detail(patient, "ms_relapse", "relapse", ago(110), ago(90))
    assert re.search("Worsening from 2.0 to 3.5 on .*, not yet confirmed", open_chart().context["note"])


def test_the_msfc_needs_all_three_parts_at_one_visit(patient, open_chart):
    for days_ago in (50, 0):
        add_response(patient, "walk", ago(days_ago), [5, 7])
        add_response(patient, "pegs", ago(days_ago), [19, 21, 25, 25])
    add_response(patient, "pasat", ago(0), [51])
    assert plots(open_chart())["MSFC, z-score against the Task Force reference"].rows == [{"day": ago(0), "msfc": 0.3}]


def test_the_expected_course_needs_enough_patients_who_have_not_opted_out(site, patient, open_chart, monkeypatch):
    monkeypatch.setattr("clinic.aggregates.course.FEWEST_PATIENTS", 3)
    peers = [make_patient(site) for _ in range(3)]
    for peer, total in zip(peers, (4, 6, 8), strict=True):
        add_totals(peer, {400: 15, 309: total})
    add_phq9(patient, 10, 16)

    work_out_aggregates()
    assert plots(open_chart())["PHQ-9"].rows[-1] == {
        "day": ago(-81),
        "phq9_total": "–",
        "course": "6 (5 to 7), of 3 patients",
    }
    add_detail(peers[0], "fitting", "no", ago(0))
    work_out_aggregates()
    assert "Expected course" not in words(open_chart())


def test_the_grid_keeps_zero_blank_unable_and_not_done_apart(patient, open_chart):
    add_response(patient, "pegs", ago(0), [21.5, nan, UNABLE, NOT_DONE])
    add_response(patient, "gad7", ago(0), [0, 1, 1, 1, 1, 1, nan])
    text = words(open_chart())
    for expected in ("trial 121.5", "trial 2·blank", "trial 1unable", "trial 2not done", "(nervous)0", "GAD-7 total6*"):
        assert expected in text


def test_a_long_history_costs_no_more_queries_and_can_be_shown_whole(patient, open_chart):
    def queries_after(days):
        add_totals(patient, dict.fromkeys(days, 12))
        with CaptureQueriesContext(connection) as queries:
            open_chart()
        return len(queries)

    assert queries_after([2, 1]) == queries_after(range(3, 15))
    assert [open_chart(**query).context["grids"][0].shown for query in ({}, {"answers": "all"})] == [12, 14]


def test_a_name_stays_text(site, open_chart):
    patient = make_patient(site, family_name="</pre><b>x")
    add_phq9(patient, 0, 12)
    assert "<b>x" not in open_chart(patient).text
