import re

import pytest
from django.urls import reverse

from exchange.models import Project, Snapshot, Token
from jobs.work import work_off
from registry.permissions import Role
from tests.exchange.researching import Study, awkward_registry, body_of
from tests.factories import make_site, make_user

pytestmark = pytest.mark.django_db


def test_an_administrator_approves_a_project_and_makes_a_snapshot_but_gets_no_rows(client):
    site, member = awkward_registry().site, make_user(is_researcher=True)
    client.force_login(make_user(is_administrator=True))
    form = {"title": "Fatigue", "name": "fatigue", "members": [member.pk], "sites": [site.pk], "tables": ["visits"]}
    form["months_between_snapshots"] = 0

    assert "This day has passed" in client.post("/research/new/", form | {"ends_on": "2020-01-01"}).text
    client.post("/research/new/", form | {"ends_on": "2999-01-01"})
    project = Project.objects.get()
    assert (project.is_live, list(project.members.all())) == (False, [member])
    making = reverse("research:snapshots", args=[project.pk])
    assert "<progress" in client.post(making, {"name": "first"}, follow=True).text
    work_off()
    assert client.get(making, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    assert "never changes" in client.post(making, {"name": "first"}).text
    assert (
        client.get(reverse("research:download", args=[project.pk]), {"table": "visits", "format": "csv"}).status_code
        == 403
    )
    client.post(reverse("research:delete_snapshot", args=[Snapshot.objects.get().pk]))
    assert not Snapshot.objects.exists()


def test_a_member_downloads_what_the_api_gives_and_reaches_no_other_project(client):
    awkward_registry()
    study, other = Study(tables=["visits"]), Study("other")
    client.force_login(study.owner)

    def download(project, table):
        return client.get(
            reverse("research:download", args=[project.pk]), {"table": table, "format": "csv", "site": "SOUTH"}
        )

    assert body_of(download(study.project, "visits")) == study.file("visits", site="SOUTH")
    assert "valid choice" in download(study.project, "phq9").text
    assert [
        download(other.project, "visits").status_code,
        client.get(other.project.get_absolute_url()).status_code,
    ] == [404, 404]
    assert client.get(reverse("research:edit_project", args=[study.project.pk])).status_code == 403
    assert client.post(reverse("research:revoke_token", args=[other.token.pk])).status_code == 404


def test_a_token_is_shown_once_works_and_is_revoked(client):
    site = make_site()
    client.force_login(make_user(Role.SITE_MANAGER, site))
    form = {"name": "Record system", "purpose": "sites", "sites": [site.pk], "days": 30}
    for beyond in ({"purpose": "refits"}, {"sites": [make_site().pk]}, {"sites": []}, {"days": 366}):
        client.post("/tokens/", form | beyond)
    assert not Token.objects.exists()

    [secret] = re.findall(r'id="secret">([\w-]+)<', client.post("/tokens/", form).text)
    assert secret not in client.get("/tokens/").text
    headers = {"Authorization": f"Bearer {secret}"}
    assert client.get("/api/v1/fhir/Patient", headers=headers).status_code == 200
    client.post(reverse("research:revoke_token", args=[Token.objects.get().pk]))
    assert client.get("/api/v1/fhir/Patient", headers=headers).status_code == 401


def test_every_site_is_approved_with_one_tick_and_none_is_an_error(client):
    sites = {make_site(), make_site()}
    client.force_login(make_user(is_administrator=True))
    form = {"title": "All", "name": "all", "tables": ["visits"], "months_between_snapshots": 0, "ends_on": "2999-01-01"}

    assert list(client.post("/research/new/", form).context["form"].errors) == ["sites"]
    client.post("/research/new/", form | {"every_site": "on"})
    assert set(Project.objects.get().sites.all()) == sites
