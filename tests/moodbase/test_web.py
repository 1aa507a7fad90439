import logging

import pytest
from django.contrib.auth.decorators import login_not_required
from django.core.management import CommandError
from django.urls import path, reverse

from jobs.models import Email, Heartbeat
from moodbase import urls
from moodbase.logs import DiscreetFormatter
from moodbase.models import KeyDigest
from moodbase.preparing import require_registry
from moodbase.serving import create_server
from tests.factories import make_user

pytestmark = pytest.mark.django_db

PRIVATE = "Familyname"


@login_not_required
def broken(request, token):
    try:
        int(token)
    except ValueError as error:
        raise RuntimeError(request.GET["q"]) from error


urlpatterns = [path("broken/<token>/", broken), *urls.urlpatterns]


def test_pages_carry_a_strict_policy_and_are_never_cached(client):
    response = client.get(reverse("account_login"))
    assert "default-src 'self'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]
    assert "no-store" in response["Cache-Control"]


@pytest.mark.urls(__name__)
@pytest.mark.parametrize(
    ("method", "url", "status", "logged"),
    [
        ("get", f"/broken/{PRIVATE}/?q={PRIVATE}", 500, "RuntimeError"),
        ("post", f"/broken/{PRIVATE}/", 403, "403 Forbidden at /broken/<token>/"),
        ("get", f"/nowhere/{PRIVATE}/", 404, "404 Not Found at an unknown route"),
    ],
)
def test_logs_and_error_pages_hold_nothing_of_the_request(client, caplog, method, url, status, logged):
    client.raise_request_exception, client.handler.enforce_csrf_checks = False, True
    caplog.handler.setFormatter(DiscreetFormatter())
    response = getattr(client, method)(url)
    assert response.status_code == status and logged in caplog.text
    assert PRIVATE not in caplog.text + response.text


def test_the_web_servers_own_log_lines_hold_no_path(caplog):
    caplog.handler.setFormatter(DiscreetFormatter())
    logging.getLogger("waitress").error(f"Exception while serving /s/{PRIVATE}/")
    assert "Exception while serving" in caplog.text and PRIVATE not in caplog.text


def test_serving_beyond_loopback_needs_https():
    with pytest.raises(CommandError, match="without HTTPS"):
        create_server(host="0.0.0.0", port=0)


def test_a_database_is_refused_under_another_homes_keys():
    with pytest.raises(CommandError, match="Run `moodbase init`"):
        require_registry()
    KeyDigest.objects.create(digest="of other keys")
    with pytest.raises(CommandError, match="not this database's"):
        require_registry()


def test_the_operations_page_shows_what_is_wrong_without_addresses(client):
    client.force_login(make_user(is_administrator=True))
    Heartbeat.record("bulk", "machine:1")
    Email.objects.create(to=f"{PRIVATE}@example.org", failures=30, given_up=True, error="SMTPDataError (554)")
    page = client.get(reverse("operations")).text
    assert all(text in page for text in ("machine:1", "None running", "Stopped", "Never", "SMTPDataError (554)"))
    assert PRIVATE not in page

    client.post(reverse("operations"))
    assert not Email.objects.get().given_up
