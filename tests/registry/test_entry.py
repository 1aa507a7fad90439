import re
from datetime import date

import numpy as np
import pytest
from django.urls import reverse

from registry.history import revisions
from registry.instruments import NOT_DONE, UNABLE
from registry.models import Action, AuditEvent, Patient, Response
from registry.patients.moving import merge, transfer
from registry.permissions import Role
from registry.reading import read_details, read_responses
from tests.factories import add_detail, add_response, make_patient, make_site, make_user

pytestmark = pytest.mark.usefixtures("clerk")
DAY = "2024-01-15"


def phq9(digits):
    return {f"phq9-phq{item}": digit.strip() for item, digit in enumerate(digits, 1)}


def send(client, patient, fields):
    return client.post(reverse("registry:visit", args=[patient.pk]), {"taken_on": DAY, "scheduled": ""} | fields)


def totals():
    return read_responses()["phq9"].score("phq9_total").values.tolist()


def test_one_page_stores_a_whole_visit_and_keeps_zero_blank_unable_and_not_done_apart(client, patient):
    measures = {"pegs-peg_dominant1": "20,5", "pegs-peg_other1": "u", "pegs-peg_other2": "not done", "edss-edss": "0"}
    assert send(client, patient, phq9("3333 3320") | measures | {"scheduled": "no"}).status_code == 302

    stored = read_responses()
    assert totals() == [23]
    np.testing.assert_equal(stored["pegs"].answers, [[20.5, np.nan, UNABLE, NOT_DONE, np.nan]])
    assert (stored["edss"].answers.tolist(), stored["edss"].scheduled.tolist()) == ([[0]], [0])
    assert Response.objects.count() == 3
    assert "23 (severe, prorated)" in client.get(patient.get_absolute_url()).text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"walk-walk1": "fast"}, "Walk, trial 1 must be above 0"),
        ({"walk-walk1": "1.5"}, "unusually fast"),
        ({"sdmt-sdmt": "111"}, "from 0 to 110"),
        ({"sdmt-sdmt_mode": "0"}, "The SDMT has no result"),
        ({"taken_on": "2999-01-01"}, "2999-01-01 is in the future"),
    ],
)
def test_a_refused_visit_names_the_cause_keeps_what_was_typed_and_stores_nothing(client, patient, fields, message):
    page = send(client, patient, phq9("222222220") | fields).text
    assert message in page
    assert all(f'value="{typed}"' in page for typed in fields.values())
    assert 'name="phq9-phq3" value="2" checked' in page
    assert not Response.objects.exists()


def test_an_unusual_time_is_stored_once_confirmed(client, patient):
    send(client, patient, {"walk-walk1": "1.5", "walk-confirmed": "on"})
    assert read_responses()["walk"].score("walk").values.tolist() == [1.5]


def test_a_visit_sent_twice_is_stored_once(client, patient):
    assert [send(client, patient, phq9("111111111")).status_code for _ in range(2)] == [302, 302]
    assert (Response.objects.count(), patient.alerts.count()) == (1, 1)


@pytest.mark.parametrize(("backend", "asked"), [("filebased", True), ("locmem", False)])
def test_with_no_mail_server_whoever_enters_self_harm_is_asked_to_pass_it_on(client, patient, settings, backend, asked):
    settings.OUTBOX_DELIVERY_BACKEND = f"django.core.mail.backends.{backend}.EmailBackend"
    page = client.get(send(client, patient, phq9("000000001")).url).text
    assert ("An alert is open" in page, "tell a clinician yourself" in page) == (True, asked)


@pytest.mark.parametrize(("keys", "warned"), [("11111111", True), ("111111110", False)])
def test_a_form_that_is_one_key_short_is_saved_with_a_warning(client, patient, keys, warned):
    assert ("Item 9 (self-harm) is blank" in client.get(send(client, patient, phq9(keys)).url).text) is warned


def test_a_correction_needs_a_reason_and_leaves_a_readable_history(client, patient):
    first = add_response(patient, "phq9", DAY, [1] * 8 + [0])
    assert (
        f'name="stored" value="{first.pk}"'
        in client.get(reverse("registry:visit", args=[patient.pk]), {"date": DAY}).text
    )
    correction = phq9("211111110") | {"stored": first.pk}
    assert "Give a reason" in send(client, patient, correction).text
    send(client, patient, correction | {"reason": "<b>Misread</b>"})

    assert totals() == [9]
    assert "&lt;b&gt;Misread" in client.get(reverse("registry:response", args=[first.pk])).text


def test_adding_an_instrument_to_a_visit_revises_nothing(client, patient):
    first = add_response(patient, "phq9", DAY, [1] * 8 + [0])
    send(client, patient, phq9("111111110") | {"stored": first.pk, "sdmt-sdmt": "50"})
    assert sorted(Response.objects.values_list("instrument", flat=True)) == ["phq9", "sdmt"]


@pytest.mark.parametrize(("choice", "expected"), [("replace", [24]), ("keep", [16])])
def test_two_people_editing_one_record_are_shown_both_versions(client, patient, choice, expected):
    first = add_response(patient, "phq9", DAY, [1] * 8 + [0])
    theirs = add_response(patient, "phq9", DAY, [2] * 8 + [0], replaces=first)
    mine = phq9("333333330") | {"stored": first.pk, "reason": "Mine"}

    page = send(client, patient, mine).text
    assert "2 · More than half the days" in page and "3 · Nearly every day" in page
    assert totals() == [16]
    assert send(client, patient, mine | {f"resolve-{theirs.pk}": choice}).status_code == 302
    assert totals() == expected


def test_a_paper_form_can_stand_beside_a_self_report_of_the_same_day(client, patient):
    reported = add_response(patient, "phq9", DAY, [1] * 8 + [0])
    assert "Two versions" in send(client, patient, phq9("222222220")).text
    send(client, patient, phq9("222222220") | {f"resolve-{reported.pk}": "both"})
    assert totals() == [8, 16]


def test_dropping_a_report_of_self_harm_in_a_conflict_is_spelt_out(client, patient):
    add_response(patient, "phq9", DAY, [0] * 9)
    assert ["will then open no alert" in send(client, patient, phq9("11111111" + last)).text for last in "01"] == [0, 1]


def test_answers_typed_while_their_record_was_merged_reach_the_kept_record(client, site, patient):
    duplicate = make_patient(site)
    merge(duplicate, into=patient, reason="Same", by=make_user(Role.SITE_MANAGER, site))
    url = reverse("registry:visit", args=[duplicate.pk])
    client.post(url, {"taken_on": DAY} | phq9("111111111"), follow=True)
    assert (patient.responses.count(), patient.alerts.count()) == (1, 1)
    client.force_login(make_user(Role.CLINICIAN, make_patient().site))
    assert client.get(url).status_code == 404


def test_answers_typed_while_their_patient_was_transferred_are_handed_back(client, site, patient):
    second, third = make_site("second"), make_site("third")
    for origin, destination in ((site, second), (second, third)):
        make_user(Role.CLINICIAN, destination)
        transfer(patient, to=destination, identifier="Theirs", reason="Moved", by=make_user(Role.SITE_MANAGER, origin))

    page = send(client, patient, phq9("333333332") | {"walk-walk1": "<6.5>"})
    assert page.status_code == 409 and not Response.objects.exists()
    shown = ["0007", "transferred to Second", "report thoughts of self-harm", "(self-harm)</dt><dd>2<", "&lt;6.5&gt;"]
    assert [text for text in [*shown, "Third", "Theirs"] if text in page.text] == shown
    assert AuditEvent.objects.filter(action=Action.RECORD_READ, patient=patient).get().site == site
    assert client.get(reverse("registry:visit", args=[patient.pk])).status_code == 404
    client.force_login(make_user(Role.CLINICIAN, make_site()))
    assert send(client, patient, phq9("333333332")).status_code == 404


def test_after_a_visit_the_next_identifier_leads_straight_to_its_form(client, site, patient):
    following, _ = make_patient(site, "A12"), make_patient(site, "A1234")
    assert "Whose form is next?" in client.get(send(client, patient, phq9("000000000")).url).text
    answers = [client.post(reverse("registry:search"), {"q": query, "entering": ""}) for query in ("a12 ", "A123")]
    assert (answers[0].url, answers[1].status_code) == (reverse("registry:visit", args=[following.pk]), 200)


def test_another_patients_response_cannot_be_replaced(client, patient):
    theirs = add_response(make_patient(), "phq9", DAY, [1] * 8 + [0])
    send(client, patient, phq9("000000000") | {"stored": theirs.pk, "reason": "x"})
    assert revisions(theirs) == [theirs]


def test_voiding_and_restoring_need_a_reason(client, patient):
    stored = add_response(patient, "phq9", DAY, [1] * 8 + [0])
    client.post(reverse("registry:response", args=[stored.pk]))
    assert totals() == [8]
    for expected in ([], [8]):
        client.post(reverse("registry:response", args=[revisions(stored)[0].pk]), {"void-reason": "Why"})
        assert totals() == expected


def test_a_site_with_the_short_hads_gets_no_seven_item_score(client, patient):
    patient.site.uses_short_forms = True
    patient.site.save()
    assert "hads-hads7" not in client.get(reverse("registry:visit", args=[patient.pk])).text
    send(client, patient, {f"hads-hads{item}": "2" for item in (1, 2, 3, 4, 5, 6, 8, 9, 12, 13)})
    hads = read_responses()["hads"]
    np.testing.assert_equal([hads.score(key).values[0] for key in ("hads_anxiety5", "hads_anxiety")], [10, np.nan])


@pytest.mark.parametrize(("short", "expected"), [(True, np.nan), (False, 14)])
def test_a_hads_is_stored_as_the_form_that_was_shown_when_the_site_switches(client, patient, short, expected):
    sites = type(patient.site).objects
    sites.update(uses_short_forms=short)
    page = client.get(reverse("registry:visit", args=[patient.pk])).text
    shown = dict.fromkeys(re.findall(r'name="(hads-hads\d+)"', page), "2")
    shown |= dict(re.findall(r'name="(hads-length)" value="(\w+)"', page))
    sites.update(uses_short_forms=not short)
    send(client, patient, shown)
    np.testing.assert_equal(read_responses()["hads"].score("hads_anxiety").values, [expected])


def test_details_are_added_ended_and_corrected(client, patient):
    started = {"value": "antidepressant", "starts_on": DAY}
    client.post(reverse("registry:add_detail", args=[patient.pk, "depression_treatment"]), started)
    client.post(reverse("registry:detail", args=[patient.details.get().pk]), started | {"ends_on": "2024-06-01"})
    assert read_details().ends_on.tolist() == [date(2024, 6, 1)]

    sex = reverse("registry:detail", args=[add_detail(patient, "sex", "male").pk])
    assert "Give a reason" in client.post(sex, {"value": "female"}).text
    client.post(sex, {"value": "female", "reason": "Slip"})
    assert "Someone else has changed" in client.post(sex, {"value": "other", "reason": "Stale page"}).text
    assert read_details().state("sex", [patient.pk]).tolist() == ["female"]


def test_an_end_with_no_start_cannot_be_in_the_distant_past(client, patient):
    url = reverse("registry:add_detail", args=[patient.pk, "condition"])
    assert "too long ago" in client.post(url, {"value": "ms", "ends_on": "0024-01-01"}).text


def test_enrolment_stores_details_and_saves_once(client, site):
    fields = {"site": site.pk, "identifier": " 0012 ", "conditions": ["ms"], "ms_diagnosed_on": "2015-03-01"}
    fields |= {"ms_type": "relapsing", "research": "yes", "csrfmiddlewaretoken": "one rendering"}
    assert [client.post(reverse("registry:enrol"), fields).status_code for _ in range(2)] == [302, 302]

    patient, details = Patient.objects.get(), read_details()
    assert patient.identity.identifier == "0012"
    assert details.of("condition", "ms").starts_on.tolist() == [date(2015, 3, 1)]
    assert details.state("research", [patient.pk]).tolist() == ["yes"]
