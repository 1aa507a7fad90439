from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client
from django.utils import timezone

from exchange.api import base
from exchange.exporting.projects import save_project
from exchange.exporting.tokens import issue_token
from exchange.models import Project, Token
from registry.accounts.staff import set_registry_roles, set_site_roles
from registry.models import Membership, User
from registry.permissions import Role
from tests.exchange.researching import Api, SiteSystem, Study, body_of
from tests.factories import make_site, make_user

pytestmark = pytest.mark.django_db


def test_each_kind_of_token_opens_its_own_part_and_no_other():
    holders = [SiteSystem(), Study(), Api(make_user(is_administrator=True))]
    paths = ["fhir/Patient", "visits/", "refits/"]

    statuses = [[holder.get(path).status_code for path in paths] for holder in holders]
    assert statuses == [[200, 403, 403], [403, 200, 403], [403, 403, 200]]


def test_a_session_is_not_a_token_and_a_token_opens_no_page(client):
    make_site()
    study = Study()
    client.force_login(study.owner)

    refusal = client.get("/api/v1/visits/")
    assert (refusal.status_code, refusal["WWW-Authenticate"]) == (401, "Bearer")
    assert study.client.get("/research/").status_code == 302
    assert study.secret not in str(list(Token.objects.values()))


@pytest.mark.parametrize(
    "end",
    [
        lambda: Token.objects.update(expires_at=timezone.now()),
        lambda: Project.objects.update(ends_on=timezone.localdate() - timedelta(days=1)),
        lambda: Project.objects.update(is_closed=True),
        lambda: Project.objects.get().members.clear(),
        lambda: User.objects.update(is_researcher=False),
        lambda: User.objects.update(is_active=False),
    ],
)
def test_a_projects_token_is_checked_against_the_present_on_every_request(end):
    make_site()
    study = Study()
    assert study.get("").status_code == 200

    end()
    assert study.get("").status_code == 401


def test_site_and_administrator_tokens_end_with_their_role():
    system, administrator = SiteSystem(), Api(make_user(is_administrator=True))
    Membership.objects.update(role=Role.CLINICIAN)
    User.objects.update(is_administrator=False)

    assert [system.get("fhir/Patient").status_code, administrator.get("refits/").status_code] == [401, 401]


def test_losing_a_role_deletes_the_token_so_that_regaining_it_wakes_nothing():
    system, by_role, by_project = SiteSystem(), Study("one"), Study("other")
    set_site_roles(system.owner, system.site, [Role.CLINICIAN], by=None)
    set_registry_roles(by_role.owner, [], by=None)
    assert list(Token.objects.all()) == [by_project.token]

    save_project(by_project.project, members=[], sites=[system.site], by=None)
    assert not Token.objects.exists()


def test_nobody_can_make_a_token_beyond_their_roles():
    system, study = SiteSystem(), Study()
    for scope in ({}, {"project": study.project}, {"sites": [system.site, make_site()]}):
        with pytest.raises(PermissionDenied):
            issue_token(owner=system.owner, name="More", **scope)

    assert Token.objects.count() == 2


def test_a_token_past_its_rate_waits_for_the_next_minute(monkeypatch):
    make_site()
    study, other, now = Study(), Study("other"), timezone.now().replace(second=45, microsecond=0)
    monkeypatch.setattr(base, "REQUESTS_PER_MINUTE", 11)
    monkeypatch.setattr(timezone, "now", lambda: now)

    study.file("visits")
    assert [study.get("").status_code for _ in range(2)] == [200, 429]
    assert study.get("")["Retry-After"] == "15"
    assert other.get("").status_code == 200
    now += timedelta(seconds=15)
    assert study.get("").status_code == 200


def test_downloads_cannot_take_every_thread_from_the_clinics():
    make_site()
    study = Study()
    first, *others, refused = (study.get("visits/", format="csv") for _ in range(5))

    assert (refused.status_code, refused["Retry-After"], study.get("visits/").status_code) == (429, "10", 200)
    body_of(first)
    assert study.file("visits")
    assert all(map(body_of, others))


def test_errors_have_one_shape():
    system, study = SiteSystem(), Study()
    answers = [
        Client().get("/api/v1/visits/"),
        Client(enforce_csrf_checks=True).post("/api/v1/nothing/"),
        study.post("visits/", {}),
        study.get("refits/"),
        system.post("site/patients/", "{"),
        system.post("site/patients/", "[" * 100_000),
        system.post("site/patients/", " " * 2_000_001),
        system.client.post("/api/v1/site/patients/", {"patient_id": "1"}),
    ]

    assert [answer.status_code for answer in answers] == [401, 404, 405, 403, 400, 400, 413, 415]
    for answer in answers:
        assert list(answer.json()["error"]) == ["status", "code", "message", "fields"]
        assert answer.json()["error"]["status"] == answer.status_code
