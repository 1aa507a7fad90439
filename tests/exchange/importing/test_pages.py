import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from exchange.importing import uploads
from exchange.importing.tidying import tidy_up
from exchange.models import Import, SavedMapping
from jobs.work import work_off
from registry.models import Membership, Patient, Response
from registry.permissions import Role
from registry.rights.erasure import erase
from tests.exchange.importing.support import LAYOUTS, SAMPLES, expected_totals, scores, values
from tests.factories import add_response, make_patient, make_site, make_user

ANXIOUS = "id,date,ip,anxious,gad2,gad3,gad4,gad5,gad6,gad7\n1,15/01/2024,192.0.2.7,0,3,3,3,3,3,3"


@pytest.fixture
def north(db):
    return make_site("NORTH")


@pytest.fixture
def user(client, north):
    user = make_user(Role.DATA_ENTRY, north)
    client.force_login(user)
    return user


@pytest.fixture
def both_sites(user):
    Membership.objects.create(user=user, site=make_site("SOUTH"), role=Role.DATA_ENTRY)


def upload(client, content, name="visits.csv"):
    file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
    return client.post(reverse("imports:index"), {"file": file}, follow=True)


def submit(client, page, **fields):
    shown = {field.name: field.value() or "" for field in page.context["form"] if field.widget_type != "checkbox"}
    return client.post(page.context["record"].get_absolute_url(), shown | fields, follow=True)


def files_in(scratch):
    return [path for path in scratch.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_is_previewed_and_then_stored(client, both_sites, scratch, name):
    preview = upload(client, (SAMPLES / name).read_bytes())
    assert "23 (prorated)" in preview.text
    assert not Response.objects.exists()
    assert "Stored 4 new patients, 16 responses" in submit(client, preview, store=1).text
    assert (scores("phq9_total"), scores("gad7_total")) == expected_totals()
    assert files_in(scratch) == []


def test_questions_are_answered_on_the_page(client, both_sites):
    page = upload(client, (SAMPLES / "ambiguous-dates.csv").read_bytes())
    assert "3 February 2024" in page.text
    page = submit(client, page, store=1)
    assert not Response.objects.exists()
    page = submit(client, page, question0="month-first")
    assert "2024-03-02" in page.text
    page = submit(client, submit(client, page, forget0="on"), question0="day-first")
    submit(client, page, store=1)
    assert ("NORTH", "0301", "2024-02-03") in scores("phq9_total")


def test_faults_are_listed_and_offered_as_a_file(client, both_sites):
    page = upload(client, (SAMPLES / "out-of-range.csv").read_bytes())
    assert "4 faults" in page.text
    assert 'name="store"' not in page.text
    listed = client.get(reverse("imports:faults", args=[page.context["record"].pk])).getvalue().decode()
    assert re.findall(r"fault,,(\d),(\w+)", listed) == [("3", "phq3"), ("4", "gad2"), ("5", "phq4"), ("6", "phq9")]


def test_a_corrected_mapping_is_previewed_saved_and_used_next_time(client, user):
    page = submit(client, upload(client, ANXIOUS), column3="gad1", store=1)
    assert not Response.objects.exists()
    submit(client, page, save_as="Clinic sheet", store=1)
    assert values("gad7_total") == ["18"]
    assert SavedMapping.objects.get().mapping == {"columns": {"anxious": "gad1"}}
    again = upload(client, ANXIOUS.replace("\n1,", "\n2,"))
    assert "saved mapping “Clinic sheet”" in again.text
    assert again.context["is_sound"]


def test_only_the_conflicts_that_were_shown_are_confirmed(client, user, north):
    first, second = make_patient(north, "1"), make_patient(north, "2")
    add_response(first, "edss", "2024-01-15", [2])
    page = upload(client, "id,date,edss\n1,2024-01-15,3\n2,2024-01-15,3")
    assert "Give a reason" in submit(client, page, store=1).text
    add_response(second, "edss", "2024-01-15", [4])
    page = submit(client, page, store=1, reason="Re-examined")
    assert "2 conflicts" in page.text
    assert values("edss") == ["2", "4"]
    submit(client, page, store=1, reason="Re-examined")
    assert values("edss") == ["3", "3"]


def test_other_sites_are_refused_or_left_out(client, user):
    make_patient(make_site("SOUTH"), "0103")
    page = upload(client, (SAMPLES / "clean.csv").read_bytes())
    assert "“SOUTH” is not a site that you can import into" in page.text
    assert [site["code"] for site in page.context["summary"]["sites"]] == ["NORTH"]
    page = submit(client, submit(client, page, other_sites="skip"), store=1)
    assert "8 rows read: 5 new, 3 left out" in page.text
    assert {site for site, _, _ in scores("phq9_total")} == {"NORTH"}


def test_an_upload_is_its_authors_and_a_stored_import_its_sites(client, user, north):
    page = upload(client, "id,date,phq9\n1,2024-01-15,5")
    record = page.context["record"]
    colleague, manager = make_user(Role.DATA_ENTRY, north), make_user(Role.SITE_MANAGER, north)
    outsider, undo = make_user(Role.SITE_MANAGER, make_site()), reverse("imports:undo", args=[record.pk])

    def status(who, method, url):
        client.force_login(who)
        return getattr(client, method)(url).status_code

    assert [status(who, "get", record.get_absolute_url()) for who in (colleague, outsider, user)] == [404, 404, 200]
    submit(client, page, store=1)
    assert [status(who, "get", record.get_absolute_url()) for who in (colleague, outsider)] == [200, 404]
    assert status(make_user(is_administrator=True), "get", reverse("imports:index")) == 403
    assert [status(who, "post", undo) for who in (colleague, outsider, manager)] == [403, 404, 302]
    assert not Patient.objects.enrolled().exists()


def test_a_large_file_is_checked_stored_and_undone_by_a_worker(client, both_sites, monkeypatch, scratch):
    monkeypatch.setattr(uploads, "INLINE_BYTES", 0)
    monkeypatch.setattr(uploads, "INLINE_UNDO_ROWS", 0)
    page = upload(client, (SAMPLES / "clean.csv").read_bytes())
    assert "<progress" in page.text
    record = page.context["record"]
    work_off()
    assert client.get(reverse("imports:progress", args=[record.pk]))["HX-Refresh"] == "true"
    assert "<progress" in submit(client, client.get(record.get_absolute_url()), store=1).text
    work_off()
    assert Response.objects.current().count() == 16
    assert files_in(scratch) == []
    client.post(reverse("imports:undo", args=[record.pk]))
    work_off()
    assert "Patients removed: 4" in client.get(record.get_absolute_url()).text


@pytest.mark.parametrize("ending", ["discarded", "forgotten", "a patient is erased"])
def test_an_upload_that_is_not_stored_is_deleted(
    client, user, north, scratch, ending, django_capture_on_commit_callbacks
):
    record = upload(client, ANXIOUS, name="Ana Null.csv").context["record"]
    tidy_up()
    assert files_in(scratch)
    if ending == "discarded":
        client.post(reverse("imports:discard", args=[record.pk]))
    elif ending == "forgotten":
        Import.objects.update(touched_at=timezone.now() - timedelta(hours=25))
        tidy_up()
    else:
        with django_capture_on_commit_callbacks(execute=True):
            erase(make_patient(north), by=make_user(Role.SITE_MANAGER, north))
    assert files_in(scratch) == []
    assert "Ana" not in str(list(Import.objects.values()))
    assert "Nothing was stored" in client.get(record.get_absolute_url()).text


def test_an_unreadable_file_and_markup_in_a_file_are_shown_as_text(client, user):
    assert "The file is a PDF" in upload(client, "%PDF-1.7").text
    page = upload(client, "id,date,phq9,<b>x</b>\n<i>1</i>,2024-01-15,<u>5</u>,1", name="<s>.csv")
    assert "&lt;u&gt;5" in page.text
    assert not re.search("<[bius]>", page.text)
