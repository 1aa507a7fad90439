"""The pages by which someone first gets in, and their own account."""

from allauth.account.utils import perform_login
from allauth.core import ratelimit
from allauth.mfa.models import Authenticator
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.hashers import make_password
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_safe

from registry.access import user_of
from registry.accounts import first_run, invitations, sessions
from registry.accounts.forms import FirstAdministratorForm, NewPasswordForm
from registry.accounts.staff import registry_roles
from registry.accounts.views.forms import form_page
from registry.forms import posted
from registry.models import User


@login_not_required
@sensitive_post_parameters()
@form_page
def setup(request: HttpRequest, token: str) -> HttpResponse:
    if not first_run.is_open(token):
        return _spent(request, first_run=first_run.is_new())
    form = FirstAdministratorForm(posted(request))
    if form.is_valid():
        password_hash = make_password(form.cleaned_data["password1"])
        return _enter(request, first_run.create_administrator(token, password_hash=password_hash, **form.person))
    return render(request, "registry/accounts/setup.html", {"form": form})


@login_not_required
@sensitive_post_parameters()
@form_page
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invited = invitations.invited_user(token)
    if invited is None:
        return _spent(request)
    form = NewPasswordForm(posted(request))
    if form.is_valid():
        return _enter(request, invitations.accept(token, password_hash=make_password(form.cleaned_data["password1"])))
    return render(request, "registry/accounts/invitation.html", {"form": form, "invited": invited})


@require_safe
def profile(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    context = {
        "memberships": user.memberships.select_related("site").order_by("site__name", "role"),
        "wide_roles": registry_roles(user),
        "has_second_factor": bool(sessions.authenticator_of(user)),
        "codes_left": len(codes.wrap().get_unused_codes()) if codes else 0,
    }
    return render(request, "registry/accounts/profile.html", context)


def _enter(request: HttpRequest, user: User | None) -> HttpResponse:
    if user is None:
        return _spent(request)
    logout(request)
    # The link outranks the wrong guesses that came before it. These keys are allauth's.
    for key in (f"login:{user.email}", f"mfa-auth-user-{user.pk}"):
        ratelimit.clear(request, action="login_failed", key=key)
    return perform_login(request, user)


def _spent(request: HttpRequest, *, first_run: bool = False) -> HttpResponse:
    return render(request, "registry/accounts/spent.html", {"first_run": first_run}, status=404)
