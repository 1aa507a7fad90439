import io
import json
import time

import pytest
from allauth.mfa.models import Authenticator
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse

from registry.accounts import first_run
from registry.models import Action, AuditEvent, Registry, User
from tests.factories import make_user
from tests.signing_in import NEW_PASSWORD, PASSWORD, code_for, is_in, link_in, set_up_second_factor, sign_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def user():
    return make_user(password=PASSWORD)


@pytest.fixture
def secured(user):
    """The user's key and recovery codes."""
    client = Client()
    sign_in(client, user)
    return set_up_second_factor(client)


@pytest.fixture
def wait(monkeypatch):
    def advance(minutes):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 60 * minutes)

    return advance


def give_code(client, code):
    return client.post(reverse("mfa_authenticate"), {"code": code})


def actions(user):
    return list(AuditEvent.objects.filter(user=user).order_by("pk").values_list("action", flat=True))


@pytest.mark.parametrize("path", ["/accounts/signup/", "/accounts/email/", "/accounts/login/code/", "/admin/"])
def test_there_is_no_other_door(client, path):
    assert client.get(path).status_code == 404


def test_a_password_alone_opens_nothing_but_the_setting_up_of_a_second_factor(client, user):
    sign_in(client, user)
    assert client.get(reverse("accounts:profile")).url == reverse("mfa_activate_totp")
    set_up_second_factor(client)
    assert is_in(client)


def test_a_demo_needs_no_second_factor(client, user):
    Registry.objects.update_or_create(pk=1, defaults={"is_demo": True})
    client.post(reverse("account_login"), {"login": f" {user.email.upper()}", "password": PASSWORD})
    assert is_in(client)


def test_a_code_is_needed_and_works_once(client, user, secured):
    sign_in(client, user)
    assert not is_in(client)
    code = code_for(secured[0])
    give_code(client, code)
    assert is_in(client)
    onlooker = Client()
    sign_in(onlooker, user)
    give_code(onlooker, code)
    assert not is_in(onlooker)


def test_a_recovery_code_works_once(user, secured):
    for expected in (True, False):
        client = Client()
        sign_in(client, user)
        give_code(client, secured[1][0])
        assert is_in(client) is expected


def test_secrets_are_stored_encrypted(secured):
    stored = [authenticator.data for authenticator in Authenticator.objects.all()]
    assert secured[0] not in json.dumps(stored)
    assert all((data.get("secret") or data["seed"]).startswith("gAAAA") for data in stored)


def test_a_session_that_never_gave_a_code_is_not_let_in_by_another_that_did(client, user):
    sign_in(client, user)
    other = Client()
    sign_in(other, user)
    set_up_second_factor(other)
    assert client.get(reverse("accounts:profile")).url.startswith(reverse("account_login"))


def test_removing_the_authenticator_takes_the_password_and_closes_every_session(client, user, secured, wait):
    other = Client()
    for browser, code in zip((client, other), secured[1], strict=False):
        sign_in(browser, user)
        give_code(browser, code)
    wait(minutes=11)
    assert client.post(reverse("mfa_deactivate_totp")).url.startswith(reverse("account_reauthenticate"))
    client.post(reverse("account_reauthenticate"), {"password": PASSWORD})
    client.post(reverse("mfa_deactivate_totp"))
    assert not is_in(client)
    set_up_second_factor(client)
    assert is_in(client)
    assert not is_in(other)


def test_five_wrong_passwords_lock_the_account_for_a_quarter_of_an_hour(client, user, wait):
    for _ in range(5):
        sign_in(client, user, "wrong")
    assert "too many wrong tries" in sign_in(client, user).text
    assert sign_in(Client(), make_user(password=PASSWORD)).status_code == 302
    wait(minutes=16)
    assert sign_in(client, user).status_code == 302
    assert actions(user) == [Action.SIGN_IN_FAILED] * 5 + [Action.SIGNED_IN]


def test_five_wrong_codes_lock_it_too(client, user, secured):
    sign_in(client, user)
    for _ in range(5):
        give_code(client, "0")
    give_code(client, code_for(secured[0]))
    assert not is_in(client)
    assert actions(user).count(Action.SIGN_IN_FAILED) == 5


def test_an_idle_session_ends_and_a_progress_bar_does_not_keep_it(client, user, wait):
    client.force_login(user)
    for _ in range(2):
        wait(minutes=20)
        assert is_in(client)
    wait(minutes=20)
    assert client.get(reverse("accounts:profile"), headers={"HX-Request": "true"}).status_code == 200
    wait(minutes=20)
    assert not is_in(client)
    assert AuditEvent.objects.get(action=Action.SIGNED_OUT).detail == {"cause": "idle"}


def test_a_reset_link_works_once_and_does_not_skip_the_second_factor(client, user, secured, mailoutbox):
    client.post(reverse("account_reset_password"), {"email": user.email})
    link = link_in(mailoutbox[-1].body)
    client.post(client.get(link).url, {"password1": "another long phrase", "password2": "another long phrase"})
    assert not is_in(client)
    assert sign_in(client, user, "another long phrase").url == reverse("mfa_authenticate")
    assert "no longer works" in Client().get(link).text


def test_a_reset_tells_nobody_whether_an_address_is_known(client, mailoutbox):
    invited = make_user()
    for address in ("nobody@example.org", invited.email):
        assert client.post(reverse("account_reset_password"), {"email": address}).status_code == 302
    assert not mailoutbox


def test_the_first_run_link_makes_one_administrator(client, wait):
    link = first_run.setup_link()
    person = {"first_name": "A", "last_name": "B", "email": "First@Example.org"}
    assert client.post(reverse("accounts:setup", args=["guess"]), person | NEW_PASSWORD).status_code == 404
    assert "too short" in client.post(link, person | {"password1": "short", "password2": "short"}).text
    client.post(link, person | NEW_PASSWORD)
    assert not is_in(client)
    set_up_second_factor(client)
    assert client.get(reverse("accounts:start")).status_code == 200
    assert Client().post(link, person | NEW_PASSWORD | {"email": "second@example.org"}).status_code == 404
    assert User.objects.get(is_administrator=True).email == "first@example.org"
    assert first_run.setup_link() is None


def test_the_first_run_link_expires(client, wait):
    link = first_run.setup_link()
    wait(minutes=25 * 60)
    assert "Start the server again" in client.get(link).text


def test_the_operator_lets_a_locked_out_user_back_in(client, user, secured):
    sign_in(client, user)
    for _ in range(5):
        give_code(client, "0")
    for _ in range(5):
        sign_in(client, user, "wrong")
    printed = io.StringIO()
    call_command("recover", user.email, "--administrator", stdout=printed)
    client.post(link_in(printed.getvalue()), NEW_PASSWORD)
    set_up_second_factor(client)
    assert client.get(reverse("accounts:users")).status_code == 200
    assert sign_in(Client(), user).url == reverse("mfa_authenticate")
    with pytest.raises(CommandError, match=user.email):
        call_command("recover", "nobody@example.org")
