from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from jobs.models import Email
from jobs.work import work_off
from registry.alerts.notices import notify_all
from registry.models import Alert, Membership, Source
from registry.patients.moving import merge, unmerge
from registry.writing import change
from registry.writing.undoing import undo
from tests.factories import add_response, make_patient, make_user

ONLY_ITEM_9 = {"phq9": 1}


def told():
    return sorted(Email.objects.values_list("to", flat=True))


def days_ago(patient, days):
    return patient.site.today() - timedelta(days=days)


@pytest.mark.parametrize("source", [Source.FORM, Source.API, Source.SELF_REPORT])
def test_item_9_alone_opens_an_alert_with_no_worker_whatever_its_date(patient, source):
    add_response(patient, "phq9", "2020-01-01", [3] * 8 + [0], source=source)
    assert not Alert.objects.exists()
    response = add_response(patient, "phq9", "2019-01-01", ONLY_ITEM_9, source=source)
    assert Alert.objects.open().get().response == response


def test_the_duty_clinician_gets_a_link_and_no_patient_detail(patient, mailoutbox):
    add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    work_off()
    [mail] = mailoutbox
    assert mail.to == [patient.site.duty_clinician.email]
    assert Alert.objects.get().get_absolute_url() in mail.body
    assert not any(word in mail.subject + mail.body for word in ("Familyname", "0007", "2024", "harm"))


@pytest.mark.parametrize(
    ("age", "later_form", "opens"), [(5, None, 1), (90, None, 0), (5, [0] * 9, 0), (5, [0] * 8, 1)]
)
def test_imported_history_alerts_only_when_recent_and_not_answered_again_since(patient, age, later_form, opens):
    if later_form:
        add_response(patient, "phq9", days_ago(patient, 1), later_form)
    add_response(patient, "phq9", days_ago(patient, age), ONLY_ITEM_9, source=Source.IMPORT)
    assert Alert.objects.count() == opens


@pytest.mark.parametrize("how", ["voided", "blanked", "backdated", "undone", "unmerged"])
def test_an_imported_report_alerts_once_the_answer_that_overtook_it_is_gone(site, patient, manager, how):
    other = make_patient(site) if how == "unmerged" else patient
    later = add_response(other, "phq9", days_ago(patient, 1), [0] * 9, source=Source.IMPORT)
    if how == "unmerged":
        merge(other, into=patient, reason="Same", by=manager)
    report = add_response(patient, "phq9", days_ago(patient, 5), ONLY_ITEM_9, source=Source.IMPORT)
    assert not Alert.objects.exists()

    if how == "voided":
        with change(by=None, source=Source.FORM, reason="Wrong patient") as draft:
            draft.revise(patient.responses.filter(pk=later.pk), voided=True)
    elif how == "blanked":
        add_response(patient, "phq9", later.taken_on, [0] * 8, replaces=later)
    elif how == "backdated":
        add_response(patient, "phq9", days_ago(patient, 9), [0] * 9, replaces=later, source=Source.IMPORT)
    elif how == "undone":
        undo(later.change, by=None, reason="Wrong file")
    else:
        unmerge(other, reason="Twins", by=manager)
    assert Alert.objects.open().get().response == report

    Alert.objects.update(acknowledged_at=timezone.now())
    add_response(patient, "phq9", report.taken_on, ONLY_ITEM_9 | {"phq1": 2}, replaces=report)
    assert Alert.objects.count() == 1


def test_correcting_or_voiding_leaves_the_alert_open_and_says_what_happened(client, patient, manager):
    first = add_response(patient, "phq9", "2024-01-15", [1] * 9)
    second = add_response(patient, "phq9", "2024-01-15", [2] + [1] * 8, replaces=first)
    third = add_response(patient, "phq9", "2024-01-15", [2] + [0] * 8, replaces=second)
    url = Alert.objects.open().get().get_absolute_url()
    assert "no longer reports" in client.get(url).text
    with change(by=None, source=Source.FORM, reason="Wrong patient") as draft:
        draft.revise(patient.responses.filter(pk=third.pk), voided=True)
    assert "has since been voided" in client.get(url).text
    assert Alert.objects.open().count() == 1


def test_a_correction_that_raises_item_9_opens_an_alert(patient):
    first = add_response(patient, "phq9", "2024-01-15", [0] * 9)
    add_response(patient, "phq9", "2024-01-15", [0] * 8 + [2], replaces=first)
    assert Alert.objects.open().get().answer == "More than half the days"


def test_past_the_deadline_the_deputy_and_manager_are_told_once(site, patient, manager):
    add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    Email.objects.all().delete()
    notify_all()
    assert told() == []
    Alert.objects.update(opened_at=timezone.now() - timedelta(hours=site.alert_deadline_hours))
    notify_all(), notify_all()
    assert told() == sorted([site.duty_clinician.email, site.deputy.email, manager.email])


def test_an_alert_passes_on_when_staff_leave(site, patient):
    administrator = make_user(is_administrator=True)
    add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    for leaver, successor in ((site.duty_clinician, site.deputy), (site.deputy, administrator)):
        Email.objects.all().delete()
        Membership.objects.filter(user=leaver).delete()
        notify_all()
        assert told() == [successor.email]


def test_acknowledging_records_what_was_done(client, patient, manager):
    add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    url = Alert.objects.get().get_absolute_url()
    Email.objects.update(failures=1, error="ConnectionRefusedError")
    assert "could not be sent" in client.get(reverse("registry:alerts")).text
    client.post(url, {"outcome": "assessed"})
    assert Alert.objects.open().exists()

    client.post(url, {"outcome": "assessed", "note": "Phoned"})
    assert "acknowledged this first" in client.post(url, {"outcome": "known", "note": "Second"}).text
    alert = Alert.objects.get()
    assert (alert.acknowledged_by, alert.outcome, alert.note.text) == (manager, "assessed", "Phoned")


def test_a_form_entered_after_a_voided_one_of_the_same_day_opens_its_own_alert(client, patient, manager):
    mistaken = add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    with change(by=None, source=Source.FORM, reason="Wrong patient") as draft:
        draft.revise(patient.responses.all(), voided=True)
    real = add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    assert {alert.response for alert in Alert.objects.open()} == {mistaken, real}
    assert "another open alert" in client.get(mistaken.alerts.get().get_absolute_url()).text


@pytest.mark.parametrize(("acknowledged", "alerts"), [(False, 1), (True, 2)])
def test_restoring_a_report_opens_an_alert_unless_its_own_is_still_open(patient, acknowledged, alerts):
    add_response(patient, "phq9", "2024-01-15", ONLY_ITEM_9)
    for voided in (True, False):
        with change(by=None, source=Source.FORM, reason="Why") as draft:
            draft.revise(patient.responses.unreplaced(), voided=voided)
        if voided and acknowledged:
            Alert.objects.update(acknowledged_at=timezone.now())
    assert (Alert.objects.count(), Alert.objects.open().count()) == (alerts, 1)


def test_the_list_pages_through_open_and_acknowledged_alerts(client, patient, manager, monkeypatch):
    monkeypatch.setattr("registry.alerts.views.ALERTS_PER_PAGE", 2)
    a, b, c = (add_response(patient, "phq9", f"2024-01-0{day}", ONLY_ITEM_9).alerts.get() for day in (1, 2, 3))

    def shown(**query):
        page = client.get(reverse("registry:alerts"), query, follow=True).context
        return list(page["alerts"]), page["next_from"]

    assert shown() == shown(**{"from": "x"}) == ([a, b], c.pk)
    assert shown(**{"from": c.pk}) == ([c], None)
    Alert.objects.filter(pk=c.pk).update(acknowledged_at=timezone.now())
    # An emptied later page must not say that no alert is open.
    assert shown(**{"from": c.pk}) == ([a, b], None)
    Alert.objects.open().update(acknowledged_at=timezone.now())
    assert shown(show="acknowledged") == ([b, a], c.pk)
    assert shown(show="acknowledged", **{"from": a.pk}) == ([a, c], None)
