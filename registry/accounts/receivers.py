"""Follows what Django and allauth do with sessions and credentials, and puts it in the audit trail."""

import time
from typing import Any

from allauth.account import signals as account
from allauth.core import context
from allauth.mfa import signals as mfa
from allauth.mfa.models import Authenticator
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.db.models.signals import post_delete, post_save
from django.dispatch import Signal, receiver
from django.http import HttpRequest

from registry import audit
from registry.accounts import sessions
from registry.models import Action, User

CREDENTIAL_CHANGES = {
    account.password_changed: "password changed",
    account.password_reset: "password reset",
    mfa.authenticator_added: "second factor added",
    mfa.authenticator_removed: "second factor removed",
    mfa.authenticator_reset: "recovery codes replaced",
}


@receiver(user_logged_in)
def signed_in(request: HttpRequest, user: User, **_: Any) -> None:
    request.session[sessions.LAST_ACTIVE] = request.session[sessions.SIGNED_IN_AT] = time.time()
    audit.record(Action.SIGNED_IN, by=user)


@receiver(user_logged_out)
def signed_out(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        detail: dict[str, Any] = {"cause": "idle"} if getattr(request, "timed_out", False) else {}
        audit.record(Action.SIGNED_OUT, by=user, **detail)


@receiver(mfa.authentication_failed)
def gave_wrong_code(user: User, **_: Any) -> None:
    audit.record(Action.SIGN_IN_FAILED, by=user, wrong="code")


@receiver(list(CREDENTIAL_CHANGES))
def changed_credentials(signal: Signal, user: User, authenticator: Any = None, **_: Any) -> None:
    detail: dict[str, Any] = {"type": authenticator.type} if authenticator else {}
    audit.record(Action.USER_CHANGED, by=user, account=user.pk, what=CREDENTIAL_CHANGES[signal], **detail)


@receiver([post_save, post_delete], sender=Authenticator)
def changed_second_factor(instance: Authenticator, created: bool = True, **_: Any) -> None:
    """The browser in which users change their own authenticator stays signed in."""
    if created and context.request and context.request.user.pk == instance.user_id:
        sessions.note_second_factor(context.request, instance.user)
