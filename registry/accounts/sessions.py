"""A session ends when it is idle, and opens nothing until its user has a second factor."""

import time
from collections.abc import Callable
from typing import Any

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.deprecation import MiddlewareMixin

from jobs.work import Work
from registry.models import Registry, User

LAST_ACTIVE = "last_active"
SECOND_FACTOR = "second_factor"
SIGNED_IN_AT = "signed_in_at"
# Noting every request would turn each reading of a page into a write.
NOTE_ACTIVITY_SECONDS = 30
OPEN_WITHOUT_SECOND_FACTOR = {"mfa_activate_totp", "account_reauthenticate", "account_logout"}


def authenticator_of(user: User) -> int | None:
    key: int | None = (
        Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).values_list("pk", flat=True).first()
    )
    return key


def note_second_factor(request: HttpRequest, user: User) -> None:
    """Tie the session to the authenticator that it has just answered to, or to none if the user has none."""
    if not Registry.get().is_demo:
        request.session[SECOND_FACTOR] = authenticator_of(user)


def delete_expired(work: Work) -> None:
    SessionStore.clear_expired()


class SessionRules(MiddlewareMixin):
    """Goes before Django's `LoginRequiredMiddleware`, which then treats an ended session like any other visitor."""

    def process_request(self, request: HttpRequest) -> None:
        session, now = request.session, time.time()
        if LAST_ACTIVE not in session:
            return
        idle_seconds = now - session[LAST_ACTIVE]
        if idle_seconds > settings.IDLE_MINUTES * 60:
            vars(request)["timed_out"] = True
            logout(request)
        elif idle_seconds > NOTE_ACTIVITY_SECONDS and not _is_polling(request):
            session[LAST_ACTIVE] = now

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        if SECOND_FACTOR not in request.session or not isinstance(request.user, User):
            return None
        authenticator = authenticator_of(request.user)
        if authenticator != request.session[SECOND_FACTOR]:
            # It was set up or replaced in another browser, and this one has given no code from it.
            logout(request)
            return None
        if authenticator:
            return None
        if request.resolver_match and request.resolver_match.view_name in OPEN_WITHOUT_SECOND_FACTOR:
            return None
        return redirect("mfa_activate_totp")


def _is_polling(request: HttpRequest) -> bool:
    """A progress bar that refreshes itself does not show that anyone is at the screen."""
    return request.method == "GET" and "HX-Request" in request.headers
