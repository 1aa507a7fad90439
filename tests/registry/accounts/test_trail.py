import csv
import io

import pytest
from django.urls import reverse

from registry import audit
from registry.accounts.staff import set_site_roles
from registry.accounts.views import trail
from registry.instruments import INSTRUMENTS
from registry.models import Action, AuditEvent, Source
from registry.permissions import Role
from registry.writing import ResponseBatch, change
from tests.factories import make_patient, make_site, make_user

pytestmark = pytest.mark.django_db


@pytest.fixture
def reads():
    """A chart read at each of two sites, whose patients share an identifier."""
    events = []
    for site in (make_site(), make_site()):
        reader = make_user(Role.CLINICIAN, site, first_name="=1+1")
        events.append(audit.record(Action.CHART_READ, by=reader, patient=make_patient(site, "MRN-77")))
    return events


def found(client, **filters):
    page = client.post(reverse("accounts:audit"), filters, follow=True)
    assert "MRN" not in str(page.redirect_chain)
    return [entry.number for entry in page.context["entries"] if entry.action == Action.CHART_READ]


def downloaded(client, **filters):
    text = b"".join(client.get(reverse("accounts:audit_download"), filters).streaming_content).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def test_a_manager_searches_their_own_site_by_patient_and_by_user(client, reads):
    ours, theirs = reads
    client.force_login(make_user(Role.SITE_MANAGER, ours.site))
    assert found(client) == found(client, identifier="MRN-77") == found(client, user=ours.user_id) == [ours.pk]
    assert found(client, patient=theirs.patient_id) == found(client, user=theirs.user_id) == []
    assert found(client, since="9999-12-31") == found(client, until="0001-01-01") == []


def test_an_administrator_sees_every_event_and_no_identifier(client, reads):
    client.force_login(make_user(is_administrator=True))
    assert found(client) == [reads[1].pk, reads[0].pk]
    assert found(client, patient=reads[0].patient_id) == [reads[0].pk]
    assert found(client, identifier="MRN-77") == []
    assert "MRN" not in client.get(reverse("accounts:audit")).text + str(downloaded(client))


def test_a_patient_has_the_import_that_wrote_to_many_and_not_the_others_alerts(client):
    ours, neighbour, theirs = (make_patient(site) for site in [make_site()] * 2 + [make_site()])
    batch = ResponseBatch(
        INSTRUMENTS["phq9"],
        patient=[ours.pk, neighbour.pk, theirs.pk],
        taken_on=ours.site.today(),
        answers=INSTRUMENTS["phq9"].row({"phq9": 1}).repeat(3, axis=0),
    )
    with change(by=None, source=Source.IMPORT) as draft:
        draft.add_responses(batch)
    client.force_login(make_user(is_administrator=True))
    entries = client.get(reverse("accounts:audit"), {"patient": ours.pk}).context["entries"]
    assert [(entry.action, entry.patient) for entry in entries] == [
        (Action.ALERT_OPENED, ours.pk),
        (Action.DATA_WRITTEN, None),
        (Action.DATA_WRITTEN, ours.pk),
    ]


def test_pages_and_the_download_hold_each_event_once(client, reads, monkeypatch):
    monkeypatch.setattr(trail, "DOWNLOAD_BATCH", 7)
    for _ in range(60):
        audit.record(Action.CHART_READ, by=reads[0].user, patient=reads[0].patient)
    client.force_login(make_user(Role.SITE_MANAGER, reads[0].site))
    first = client.get(reverse("accounts:audit"), {"action": Action.CHART_READ}).context
    second = client.get(reverse("accounts:audit"), {"action": Action.CHART_READ, "before": first["older"]}).context
    rows = downloaded(client, action=Action.CHART_READ)
    assert [int(row["number"]) for row in rows] == [entry.number for entry in first["entries"] + second["entries"]]
    assert (len(rows), second["older"]) == (61, None)
    assert (rows[0]["user"], rows[0]["identifier"]) == ("'=1+1", "MRN-77")
    assert AuditEvent.objects.get(action=Action.EXPORTED).detail["table"] == "audit"


def test_a_manager_can_still_search_for_someone_who_has_left(client, reads):
    ours, _ = reads
    manager = make_user(Role.SITE_MANAGER, ours.site)
    set_site_roles(ours.user, ours.site, [], by=manager)
    client.force_login(manager)
    assert found(client, user=ours.user_id) == [ours.pk]
