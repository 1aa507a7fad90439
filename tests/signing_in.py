"""What a user does to get in, for the tests that go through the real doors."""

import base64
import re
import time

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.urls import reverse

PASSWORD = "four quite unrelated words"
NEW_PASSWORD = {"password1": PASSWORD, "password2": PASSWORD}


def code_for(key, later_seconds=0):
    """What an authenticator app shows."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time() + later_seconds).decode()


def link_in(text):
    return re.search(r"https?://[^/\s]+(/[^\s<]+)", text)[1]


def sign_in(client, user, password=PASSWORD):
    return client.post(reverse("account_login"), {"login": user.email, "password": password})


def set_up_second_factor(client):
    """Returns the authenticator's key and the recovery codes."""
    key = client.get(reverse("mfa_activate_totp")).context["form"].secret
    page = client.post(reverse("mfa_activate_totp"), {"code": code_for(key)}, follow=True)
    return key, page.context["unused_codes"]


def is_in(client):
    return client.get(reverse("accounts:profile")).status_code == 200
