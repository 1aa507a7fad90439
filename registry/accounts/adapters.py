"""How allauth behaves here."""

import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet
from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from jobs.outbox import queue_email
from registry import audit
from registry.accounts import sessions
from registry.models import Action, User

# For this long after signing in, a user may change two-factor settings without giving the password again.
FRESH_SECONDS = 600
MISMATCH = _("That e-mail address and password do not match an account.")
# What a user is told of, by the name of the e-mail that allauth would send.
CHANGES = {
    "password_changed": _("your password was changed"),
    "password_reset": _("your password was reset"),
    "totp_activated": _("an authenticator app was set up"),
    "totp_deactivated": _("your authenticator app was removed"),
    "recovery_codes_generated": _("your recovery codes were replaced"),
}


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": MISMATCH,
        "username_password_mismatch": MISMATCH,
        "too_many_login_attempts": _("There have been too many wrong tries. Wait 15 minutes, then try again."),
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        # allauth has asked for a code by now, if the user has an authenticator to take one from.
        sessions.note_second_factor(request, user)

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        # An unknown address is not kept: it may be a password typed into the wrong box.
        typed = credentials["username"].lower()
        if user := User.objects.filter(Q(email=typed) | Q(username=typed)).first():
            audit.record(Action.SIGN_IN_FAILED, by=user, wrong="password")

    def is_reauthentication_required(self, *, app: str, **kwargs: Any) -> bool:
        return bool(time.time() - self.request.session.get(sessions.SIGNED_IN_AT, 0) > FRESH_SECONDS)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("accounts:profile")

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        # Otherwise a reset would revive an invitation that has expired.
        if user.has_usable_password():
            super().send_password_reset_mail(user, email, context)

    def send_notification_mail(self, template_prefix: str, user: User, *args: Any, **kwargs: Any) -> None:
        what = CHANGES[template_prefix.rpartition("/")[2]]
        body = _(
            "This was done to your moodbase account on {at}, from the address {ip}: {what}.\n\n"
            "If it was not you, ask the registry’s administrator at once to reset your sign-in.\n"
        ).format(at=date_format(timezone.localtime(), "j M Y, H:i T"), ip=self.get_client_ip(self.request), what=what)
        queue_email(to=user.email, subject=f"moodbase: {what}", body=body)


class SecondFactorAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return Fernet(settings.ENCRYPTION_KEY).encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return Fernet(settings.ENCRYPTION_KEY).decrypt(encrypted_text).decode()

    def build_totp_svg(self, url: str) -> str:
        # Drawn inline, since the content security policy allows no data: image.
        return "<svg" + super().build_totp_svg(url).partition("<svg")[2]
