from math import nan

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from clinic.models import Backlog, Status
from clinic.worklists import upkeep
from jobs.work import work_off
from registry.instruments import NOT_DONE
from registry.models import Action, AuditEvent, Membership, Response, Schedule, Source
from registry.patients.moving import merge, transfer, unmerge
from registry.permissions import Role
from registry.schedules import schedules_changed
from registry.writing import change
from tests.clinic.histories import add_phq9, add_totals, ago, words
from tests.factories import add_detail, add_response, make_patient, make_site, make_user


def rows(client, key, **query):
    return client.get(reverse("clinic:worklist", args=[key]), query).context["rows"]


def listed(client, key, **query):
    return [row.patient for row in rows(client, key, **query)]


def findings(client, key="screens"):
    return [finding.text for row in rows(client, key) for finding in row.findings]


def review(client, patient, *responses, **fields):
    shown = " ".join(str(response.pk) for response in responses)
    return client.post(reverse("clinic:review", args=[patient.pk]), {"responses": shown, **fields})


@pytest.mark.parametrize(
    ("instrument", "answers", "expected"),
    [
        ("phq9", [1, 1, 1, 1, 1, 1, 1, 2, 0], []),
        ("phq9", [2, 2, 1, 1, 1, 1, 1, 1, 0], ["PHQ-9: 10"]),
        ("phq9", [2, 1, 0, 0, 0, 0, 0, 0, 0], ["PHQ-2: 3"]),
        ("phq9", {"phq3": 3, "phq4": 3, "phq5": 3, "phq6": 3, "phq9": 0}, ["PHQ-9: at least 12"]),
        ("gad7", [2, 2, 2, 1, 1, 1, 0], []),
        ("gad7", [2, 2, 2, 1, 1, 1, 1], ["GAD-7: 10"]),
        ("hads", [1, 1] * 6 + [1, 2], ["HADS depression: 8"]),
        ("hads", [3] * 6 + [NOT_DONE, 3, 3, NOT_DONE, NOT_DONE, 3, 3, NOT_DONE], []),
    ],
)
def test_a_positive_screen_is_listed_with_no_worker_running(clinician, patient, instrument, answers, expected):
    add_response(patient, instrument, ago(0), answers)
    assert findings(clinician) == expected


def test_an_unanswered_item_9_is_listed_whatever_the_total(clinician, patient):
    add_response(patient, "phq9", ago(1), [0] * 8 + [nan])
    assert findings(clinician, "unanswered") == ["Item 9 unanswered"]
    assert "Item 9 unanswered" in words(clinician.get("/"))


def test_a_later_negative_screen_does_not_clear_one_entered_here(clinician, patient):
    add_totals(patient, {30: 15, 1: 2})
    assert findings(clinician) == ["PHQ-9: 15"]


def test_of_imported_history_only_the_latest_score_and_item_9_count(clinician, site):
    recovered, ill, flagged = (make_patient(site) for _ in range(3))
    add_totals(recovered, {300: 15, 200: 2}, source=Source.IMPORT)
    add_totals(ill, {300: 20, 200: 12}, source=Source.IMPORT)
    add_response(ill, "phq9", ago(150), {"phq9": 0}, source=Source.IMPORT)
    add_phq9(flagged, 100, 3, item_9=1, source=Source.IMPORT)

    assert findings(clinician) == ["Item 9 above zero", "PHQ-9: 12"]


def test_a_review_clears_only_what_the_clinician_saw_and_is_audited(clinician, patient):
    seen, meanwhile = add_phq9(patient, 2, 12), add_phq9(patient, 0, 18)

    for _ in range(2):
        assert review(clinician, patient, seen, next="/lists/screens/").url == "/lists/screens/"

    assert findings(clinician) == ["PHQ-9: 18"]
    assert AuditEvent.objects.get(action=Action.SCREEN_REVIEWED).detail == {"responses": [seen.pk]}
    assert review(clinician, patient, meanwhile, next="//elsewhere.invalid/").url == "/"
    assert findings(clinician) == []


def test_a_correction_needs_a_new_review_and_a_voided_form_none(clinician, patient):
    first = add_phq9(patient, 0, 12)
    review(clinician, patient, first)
    corrected = add_phq9(patient, 0, 21, replaces=first)
    assert findings(clinician) == ["PHQ-9: 21"]

    with change(by=None, source=Source.FORM, reason="Wrong patient") as draft:
        draft.revise(Response.objects.filter(pk=corrected.pk), voided=True)
    assert findings(clinician) == []


def test_only_the_sites_own_clinicians_review(client, site, patient):
    ours, other = add_phq9(patient, 0, 12), make_patient(make_site())
    theirs = add_phq9(other, 0, 12)

    client.force_login(make_user(Role.DATA_ENTRY, site))
    assert review(client, patient, ours).status_code == 404
    client.force_login(make_user(Role.CLINICIAN, site))
    assert review(client, other, theirs).status_code == 404
    assert review(client, patient, theirs).status_code == 302
    assert not AuditEvent.objects.filter(action=Action.SCREEN_REVIEWED).exists()


@pytest.mark.parametrize(
    ("totals", "is_listed"),
    [
        pytest.param({30: 3, 0: 9}, True, id="six points"),
        pytest.param({30: 3, 0: 8}, False, id="five points"),
        pytest.param({60: 3, 30: 9, 0: 9}, False, id="steady since"),
        pytest.param({200: 16, 100: 5, 0: 10}, True, id="relapse by five points"),
        pytest.param({500: 3, 400: 9}, False, id="over a year ago"),
    ],
)
def test_who_has_worsened_or_relapsed(clinician, patient, totals, is_listed):
    add_totals(patient, totals)
    assert listed(clinician, "worsened") == [patient] * is_listed


def test_patients_in_remission_fall_due_until_follow_up_ends(clinician, site, patient):
    not_yet = make_patient(site)
    add_totals(patient, {200: 16, 100: 4})
    add_totals(not_yet, {200: 16, 10: 4})
    assert [(row.patient, row.days_overdue) for row in rows(clinician, "due")] == [(patient, 9)]

    add_detail(patient, "follow_up", "discharged", ago(0))
    assert listed(clinician, "due") == []


def test_a_new_schedule_rebuilds_the_sites_list(clinician, site, patient):
    assert listed(clinician, "due") == []
    Schedule.objects.create(site=site, instrument="gad7")
    schedules_changed.send(Schedule, site=site)
    work_off()
    assert listed(clinician, "due") == [patient]


def test_data_entry_staff_see_who_is_due_and_no_score(client, site, patient):
    add_totals(patient, {200: 16, 100: 4})
    user = make_user(Role.DATA_ENTRY, site)
    client.force_login(user)

    home = client.get("/")
    assert "9 days overdue" in words(home)
    assert "PHQ-9" not in words(home)
    assert reverse("clinic:chart", args=[patient.pk]) not in home.text
    assert client.get("/lists/screens/").status_code == 403

    Membership.objects.create(user=user, site=make_site(), role=Role.CLINICIAN)
    assert listed(client, "screens") == []
    assert listed(client, "screens", site=site.pk) == []


def test_a_stale_row_never_shows_a_patient_who_has_left_the_site(clinician, site):
    elsewhere = make_patient(make_site())
    add_phq9(elsewhere, 0, 12)
    upkeep.work_through_backlog()
    assert Status.objects.update(site=site) == 1
    assert listed(clinician, "screens") == []


def test_lists_filter_sort_and_page(clinician, site, monkeypatch):
    monkeypatch.setattr("clinic.worklists.views.ROWS_PER_PAGE", 2)
    b, a, c = (make_patient(site, family_name=name) for name in "BAC")
    for patient, days_ago, total in ((b, 1, 12), (a, 20, 20), (c, 50, 15)):
        add_phq9(patient, days_ago, total)
    add_detail(c, "condition", "ms")
    add_detail(a, "condition", "cancer", "2020-01-01", "2999-01-01")
    add_detail(b, "condition", "cancer", "2020-01-01", "2021-01-01")

    assert listed(clinician, "screens", condition="cancer") == [a]
    assert listed(clinician, "screens") == listed(clinician, "screens", sort="nonsense", seen="x", page="x") == [b, a]
    assert listed(clinician, "screens", page=2) == [c]
    assert listed(clinician, "screens", sort="screen_on") == [c, a]
    assert listed(clinician, "screens", sort="patient") == [a, b]
    assert listed(clinician, "screens", sort="-phq9") == [a, c]
    assert listed(clinician, "screens", condition="ms") == [c]
    assert listed(clinician, "screens", seen=7) == [b]


def test_a_form_is_listed_ahead_of_a_large_import(clinician, site, patient, monkeypatch):
    monkeypatch.setattr(upkeep, "PATIENTS_PER_PAGE_VIEW", 2)
    imported = [make_patient(site).pk for _ in range(4)]
    Backlog.objects.all().delete()
    upkeep.on_change_published(imported)
    add_phq9(patient, 0, 12)

    home = words(clinician.get("/"))
    assert "PHQ-9: 12" in home
    assert "still taking in a large import" in home
    work_off()
    assert "still taking in" not in words(clinician.get("/"))


def test_a_slow_rebuild_does_not_overwrite_a_fresher_row(clinician, patient, monkeypatch):
    work_out = upkeep.work_out_statuses

    def overtaken(*arguments):
        columns = work_out(*arguments)
        monkeypatch.undo()
        add_phq9(patient, 0, 12)
        upkeep.work_through_backlog()
        return columns

    monkeypatch.setattr(upkeep, "work_out_statuses", overtaken)
    upkeep.rebuild()
    assert findings(clinician) == ["PHQ-9: 12"]


def test_verify_finds_a_wrong_row_and_the_command_mends_it(patient):
    add_phq9(patient, 0, 12)
    assert upkeep.verify() == []
    upkeep.work_through_backlog()
    Status.objects.update(findings="[]")
    assert "out of date for 1 " in upkeep.verify()[0]
    call_command("rebuild_worklists")
    assert upkeep.verify() == []


def test_home_shows_alerts_first_and_its_queries_do_not_grow(clinician, site):
    def queries_with(count):
        for _ in range(count):
            add_totals(make_patient(site), {200: 16, 100: 4})
            add_phq9(patient := make_patient(site), 9, 2)
            add_phq9(patient, 1, 20, item_9=2)
        upkeep.work_through_backlog()
        with CaptureQueriesContext(connection) as queries:
            pages = [words(clinician.get(path)) for path in ("/", "/lists/screens/", "/lists/due/")]
        assert pages[0].index("open safety alerts") < pages[0].index("Positive screens to review")
        return len(queries)

    assert queries_with(10) == queries_with(3)


def test_an_empty_site_and_a_user_without_one_are_told_what_to_do(clinician):
    assert "Enrol the first patient" in words(clinician.get("/"))
    clinician.force_login(make_user())
    assert "You have no role yet" in words(clinician.get("/"))


def test_home_reminds_a_manager_until_someone_is_on_duty(clinician, site):
    reminder = "needs a duty clinician and a deputy"
    assert reminder not in words(clinician.get("/"))
    clinician.force_login(make_user(Role.SITE_MANAGER, site))
    for duty in ("duty_clinician", "deputy"):
        assert reminder in words(clinician.get("/"))
        setattr(site, duty, make_user(Role.CLINICIAN, site))
        site.save()
    assert reminder not in words(clinician.get("/"))


def test_home_says_when_an_alert_was_e_mailed_to_nobody(clinician, patient, settings):
    add_phq9(patient, 0, 4, item_9=1)
    assert "no mail server" not in words(clinician.get("/"))
    settings.OUTBOX_DELIVERY_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    assert "no mail server" in words(clinician.get("/"))


def test_a_screen_follows_its_patient_through_a_merge_and_a_transfer(clinician, site, patient):
    manager, duplicate, elsewhere = make_user(Role.SITE_MANAGER, site), make_patient(site), make_site()
    add_phq9(duplicate, 5, 12)
    add_phq9(patient, 1, 2)
    assert listed(clinician, "screens") == [duplicate]

    merge(duplicate, into=patient, reason="One person", by=manager)
    assert listed(clinician, "screens") == [patient]

    colleague = make_user(Role.CLINICIAN, elsewhere)
    transfer(patient, to=elsewhere, identifier="B-1", reason="Moved", by=manager)
    assert listed(clinician, "screens") == []
    clinician.force_login(colleague)
    assert listed(clinician, "screens") == [patient]


def test_a_merge_and_its_undoing_neither_revive_nor_clear_a_finding(clinician, site, patient):
    manager, duplicate = make_user(Role.SITE_MANAGER, site), make_patient(site)
    add_totals(duplicate, {400: 20, 300: 15}, source=Source.IMPORT)
    add_response(duplicate, "gad7", ago(50), [2] * 7)
    add_response(duplicate, "gad7", ago(40), [0] * 7)
    review(clinician, duplicate, add_response(duplicate, "gad7", ago(30), [3] * 7))
    add_phq9(duplicate, 100, 3, item_9=1, source=Source.IMPORT)
    before = findings(clinician)
    assert before == ["GAD-7: 14", "Item 9 above zero"]

    merge(duplicate, into=patient, reason="One person", by=manager)
    assert (listed(clinician, "screens"), findings(clinician)) == ([patient], before)
    unmerge(duplicate, reason="Two people", by=manager)
    assert (listed(clinician, "screens"), findings(clinician)) == ([duplicate], before)


def test_a_patient_who_is_due_and_has_agreed_is_sent_a_link(site, mailoutbox, monkeypatch):
    monkeypatch.setattr("registry.self_report.mailing.can_deliver", lambda: True)
    site.duty_clinician, site.deputy = (make_user(Role.CLINICIAN, site) for _ in range(2))
    site.crisis_advice, site.answers_read = "Call us.", "Daily."
    site.save()
    for name, remitted in (("due", 100), ("later", 10)):
        add_totals(patient := make_patient(site, email=f"{name}@example.org"), {200: 16, remitted: 4})
        add_detail(patient, "contact", "yes", ago(200))

    upkeep.email_those_due()
    work_off()

    assert [message.to for message in mailoutbox] == [["due@example.org"]]


def test_names_sort_whatever_their_case(clinician, site):
    patients = [make_patient(site, family_name=name) for name in ("Young", "de Vries", "Abbott")]
    for patient in patients:
        add_totals(patient, {0: 12})
    assert listed(clinician, "screens", sort="-patient") == patients
    assert listed(clinician, "screens", sort="patient") == patients[::-1]


def test_verify_is_not_misled_by_a_worker_that_catches_up_meanwhile(patient, monkeypatch):
    add_phq9(patient, 0, 12)

    def then_catch_up(patients):
        yield patients
        upkeep.work_through_backlog()

    monkeypatch.setattr(upkeep, "in_chunks", then_catch_up)
    assert upkeep.verify() == []
