from datetime import timedelta

import numpy as np
import pytest
from django.urls import reverse
from django.utils import timezone

from jobs.models import Email
from registry.instruments import NOT_DONE, UNABLE
from registry.models import Alert, ReportLink, Response, Schedule
from registry.patients.moving import merge, unmerge
from registry.reading import read_patients, read_responses
from registry.rights.erasure import erase
from registry.schedules import due_dates
from registry.self_report.links import issue, waiting
from registry.self_report.mailing import email_due
from registry.writing import ConflictError
from tests.factories import add_detail, add_response, make_patient, make_site

POSITIVE = {f"phq9-phq{item}": "1" for item in range(1, 10)}


def test_a_link_reveals_nothing_is_stored_hashed_and_is_not_used_up_by_looking(client, patient):
    path = issue(patient, ["phq9"], by=None)
    pages = [client.get(path).text for _ in range(2)]
    assert "Little interest or pleasure in doing things" in pages[1]
    assert patient.site.crisis_advice in pages[1] and patient.site.answers_read in pages[1]
    assert not any(word in pages[1] for word in ("Familyname", "Givenname", "0007", "<script"))
    assert path.split("/")[2] not in str(list(ReportLink.objects.values()))


def test_answers_are_stored_once_and_raise_the_alert(client, patient):
    path = issue(patient, ["phq9", "gad7"], by=None)
    add_response(patient, "phq9", patient.site.today(), [0] * 9)
    for _resent_after_a_dropped_connection in range(2):
        page = client.post(path, POSITIVE).text
        assert page.index("Please get help now") < page.index("Your answers have reached")
    assert (Response.objects.count(), Alert.objects.open().count()) == (2, 1)

    other = client.post(path, POSITIVE | {"phq9-phq9": "0"})
    assert "were not stored" in other.text
    assert (other.status_code, client.get(path).status_code, Response.objects.count()) == (410, 410, 2)


@pytest.mark.parametrize("used", [False, True])
def test_self_harm_through_a_closed_link_opens_one_alert_and_gives_no_score(client, patient, used):
    path = issue(patient, ["phq9"], by=None)
    if used:
        client.post(path, POSITIVE | {"phq9-phq9": "0"})
    else:
        ReportLink.objects.update(expires_at=timezone.now() - timedelta(days=2))
    for answer in "12":
        page = client.post(path, POSITIVE | {"phq9-phq9": answer})
        assert page.status_code == 410
        assert page.text.index("Please get help now") < page.text.index("your clinic has been told")
    assert read_responses()["phq9"].item("phq9").tolist() == [0] * used
    client.force_login(patient.site.duty_clinician)
    assert "The patient did send these" in client.get(Alert.objects.open().get().get_absolute_url()).text


def test_an_empty_form_does_not_use_the_link(client, patient):
    path = issue(patient, ["phq9"], by=None)
    assert "Nothing has been sent" in client.post(path).text
    assert client.post(path, POSITIVE).status_code == 200


def test_long_expired_and_revoked_links_store_nothing_and_still_give_crisis_advice(client, patient, clerk):
    revoked = issue(patient, ["phq9"], by=None)
    client.post(reverse("registry:link", args=[patient.pk]), {"way": "revoke"})
    expired = issue(patient, ["phq9"], by=None, lifetime=timedelta(days=-31))
    for path in (revoked, expired):
        answer = client.post(path, POSITIVE)
        assert answer.status_code == 410 and patient.site.crisis_advice in answer.text
    assert not Response.objects.exists()


def test_revoking_reaches_the_links_of_a_merged_record(client, patient, manager):
    duplicate, url = make_patient(patient.site), reverse("registry:link", args=[patient.pk])
    path = issue(duplicate, ["phq9"], by=None)
    merge(duplicate, into=patient, reason="Same", by=manager)
    assert "1 link is waiting" in client.get(url).text
    client.post(url, {"way": "revoke"})
    assert client.get(path).status_code == 410


def test_an_erased_patient_gets_no_link_and_is_told_that_late_answers_went_nowhere(client, patient, manager):
    path = issue(patient, ["phq9"], by=None)
    erase(patient, by=manager)
    assert "were not stored" in client.post(path, POSITIVE).text
    patient.refresh_from_db()
    with pytest.raises(ConflictError, match="erased"):
        issue(patient, ["phq9"], by=None)


def test_what_patients_are_told_cannot_be_emptied(client, site, manager):
    page = client.post(reverse("registry:site_settings", args=[site.pk]), {"alert_deadline_hours": 4})
    assert set(page.context["form"].errors) == {"crisis_advice", "answers_read"}


@pytest.mark.parametrize("lacking", [{"crisis_advice": ""}, {"duty_clinician": None}, {"deputy": None}])
def test_a_site_that_is_not_ready_cannot_issue_links(patient, lacking):
    type(patient.site).objects.update(**lacking)
    patient.site.refresh_from_db()
    with pytest.raises(ConflictError, match="must first set"):
        issue(patient, ["phq9"], by=None)


def test_handing_over_the_device_signs_the_staff_member_out(client, patient, clerk):
    page = client.post(
        reverse("registry:link", args=[patient.pk]), {"way": "tablet", "instruments": "phq9"}, follow=True
    )
    assert "Send my answers" in page.text
    assert "/login/" in client.get(patient.get_absolute_url()).url


def test_licensed_wording_is_shown_in_its_printed_order_and_stored_as_scores(client, site, patient, manager):
    fields = {"licensed": "on", "instructions": "Placeholder"}
    for item in range(1, 15):
        fields |= {f"hads{item}_text": f"Text {item}", f"hads{item}_options": "Top\nUpper\nLower\nBottom"}
        fields[f"hads{item}_first"] = 3 if item == 1 else 0
    assert client.post(reverse("registry:wording", args=[site.pk, "hads"]), fields).status_code == 302

    path = issue(patient, ["hads"], by=None)
    page = client.get(path).text
    assert 'value="3" id="id_hads-hads1">Top' in page and 'value="0" id="id_hads-hads2">Top' in page
    client.post(path, {"hads-hads1": "3"})
    assert read_responses()["hads"].item("hads1").tolist() == [3]


@pytest.mark.parametrize(("last_visit", "due"), [(0, 91), (91, 190), (60, 190), (20, 111), (183, 274)])
def test_in_remission_a_phq9_is_due_every_three_months_and_just_after_month_six(patient, last_visit, due):
    remission = np.datetime64("2024-01-01")
    add_response(patient, "phq9", remission + last_visit, [0] * 9)
    assert due_dates(read_patients(), np.array([remission])) == [remission + due]
    assert np.isnat(due_dates(read_patients(), np.array(["NaT"], "datetime64[D]")))


def test_a_schedule_stops_when_its_condition_has_ended(site):
    Schedule.objects.create(site=site, instrument="gad7", condition="cancer")
    for days in (-1, 0):
        add_detail(make_patient(site), "condition", "cancer", "2020-01-01", site.today() + timedelta(days))
    assert np.isnat(due_dates(read_patients(), np.full(2, "NaT", "datetime64[D]"))).tolist() == [True, False]


def test_schedules_go_by_condition_and_stop_at_discharge(site):
    Schedule.objects.create(site=site, instrument="edss", condition="ms", every_months=12)
    _without_ms, new, seen, discharged = (make_patient(site) for _ in range(4))
    for patient in (new, seen, discharged):
        add_detail(patient, "condition", "ms")
    add_response(seen, "edss", "2023-01-01", [2])
    add_detail(discharged, "follow_up", "discharged", "2024-01-01")
    due = due_dates(read_patients(), np.full(4, "NaT", "datetime64[D]")).astype(str).tolist()
    assert due == ["NaT", str(site.today()), "2024-01-01", "NaT"]


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
@pytest.mark.parametrize(
    ("instrument", "answers", "counts"),
    [("phq9", [1, 1], False), ("sdmt", [NOT_DONE], False), ("sdmt", [UNABLE], True)],
)
def test_a_patient_with_no_score_stays_due_from_enrolment_by_the_sites_date(db, zone, instrument, answers, counts):
    site = make_site(time_zone=zone)
    Schedule.objects.create(site=site, instrument=instrument, every_months=12)
    add_response(make_patient(site), instrument, "2023-01-01", answers)
    due = due_dates(read_patients(), np.full(1, "NaT", "datetime64[D]"))
    assert str(due[0]) == ("2024-01-01" if counts else str(site.today()))


def test_a_schedule_emails_those_who_agreed_and_reminds_them_once(site):
    agreed, silent = (make_patient(site, email=f"{name}@example.org") for name in ("agreed", "silent"))
    add_detail(agreed, "contact", "yes", "2024-01-01")
    sent = []
    for expire in (False, True, True, True):
        sent.append(email_due([agreed.pk, silent.pk], ["2024-01-01"] * 2))
        if expire:
            ReportLink.objects.update(expires_at=timezone.now())
    assert sent == [1, 0, 1, 0]
    assert set(Email.objects.values_list("to", flat=True)) == {"agreed@example.org"}


def test_undoing_a_merge_closes_the_links_that_the_other_person_may_hold(client, site, patient, manager):
    own, other = issue(patient, ["phq9"], by=None), make_patient(site, email="other@example.org")
    merge(other, into=patient, reason="Same", by=manager)
    doubtful = issue(patient, ["phq9"], by=None)
    unmerge(other, reason="Twins", by=manager)
    assert (client.get(own).status_code, client.get(doubtful).status_code, waiting(patient).count()) == (200, 410, 1)
    assert client.post(doubtful, POSITIVE).status_code == 410
    assert (len(read_responses()["phq9"]), Alert.objects.open().count()) == (0, 1)
