import pytest
from django.urls import reverse

from jobs.work import work_off
from refits.models import Run
from refits.runs import refit_now
from refits.versions import active_version, kind_settings
from registry.permissions import Role
from tests.factories import make_site, make_user


@pytest.fixture
def client(client):
    client.force_login(make_user(is_administrator=True))
    return client


def test_two_clicks_start_one_run_whose_page_leads_to_its_version(client, enter):
    enter(1, 2)
    first, second = (client.post(reverse("refits:model", args=["mean"]), {"with_defaults": ""}) for _ in range(2))
    assert first.url == second.url == Run.objects.get().get_absolute_url()
    assert "<progress" in client.get(first.url).text
    work_off()
    assert client.get(first.url, headers={"HX-Request": "true"})["HX-Refresh"] == "true"
    assert client.get(first.url).url == active_version("mean").get_absolute_url()


def test_a_bad_option_is_kept_and_named(client):
    page = client.post(reverse("refits:model", args=["mean"]), {"replicates": "-7"}).text
    assert 'value="-7"' in page and "greater than or equal to 0" in page and not Run.objects.exists()


def test_a_failure_shows_its_reason(client):
    run = refit_now("mean")
    for url in (run.get_absolute_url(), reverse("refits:index"), reverse("refits:model", args=["mean"])):
        assert "Enter a PHQ-9 first." in client.get(url).text


def test_a_run_can_be_cancelled(client):
    client.post(reverse("refits:model", args=["mean"]), {"replicates": 2})
    assert "was cancelled" in client.post(reverse("refits:cancel", args=[Run.objects.get().pk]), follow=True).text


def test_an_administrator_approves_a_first_version(client, enter):
    enter(1, 2)
    version = refit_now("cautious").version
    assert "Approve and activate" in client.get(version.get_absolute_url()).text
    client.post(reverse("refits:activate", args=[version.pk]))
    assert active_version("cautious") == version


def test_a_table_is_rounded_on_the_page_whole_in_its_download_and_always_text(client, enter):
    enter(1, 2)
    version = refit_now("mean").version
    page = client.get(version.get_absolute_url()).text
    assert "−0.33<" in page and "&lt;b&gt;" in page
    download = client.get(reverse("refits:table", args=[version.pk, "means"])).content.decode("utf-8-sig")
    assert download.splitlines() == ["Site,Mean", "'=1+1,-0.3333333333333333", "<b>,"]


def test_settings_are_saved(client):
    client.post(reverse("refits:settings", args=["mean"]), {"fewest": 9})
    assert kind_settings("mean") == {"fewest": 9}


def test_only_administrators_may_refit(client):
    assert client.get(reverse("refits:index")).status_code == 200
    client.force_login(make_user(Role.SITE_MANAGER, make_site()))
    assert client.get(reverse("refits:index")).status_code == 403
    assert client.post(reverse("refits:model", args=["mean"]), {"with_defaults": ""}).status_code == 403
