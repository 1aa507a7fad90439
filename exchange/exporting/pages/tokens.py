"""A user's own API tokens."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST

from exchange.exporting.pages.forms import TokenForm
from exchange.exporting.tokens import issue_token, revoke_token
from exchange.models import Token
from registry.access import requires, user_of
from registry.permissions import Permission

may_hold_tokens = requires("research", "administer", Permission.MANAGE_SITE)


@require_http_methods(["GET", "POST"])
@may_hold_tokens
def token_list(request: HttpRequest) -> HttpResponse:
    user, secret = user_of(request), ""
    form = TokenForm(user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        asked = form.cleaned_data
        project = form.projects.get(asked["purpose"])
        # Shown in this answer and never again: a redirect would have to keep it in the session.
        terms = {name: asked[name] for name in ("name", "sites", "days")}
        _token, secret = issue_token(owner=user, project=project, **terms)
        form = TokenForm(user)
    tokens = user.tokens.select_related("project").prefetch_related("sites")
    return render(request, "exchange/research/tokens.html", {"form": form, "tokens": tokens, "secret": secret})


@require_POST
@may_hold_tokens
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    token = get_object_or_404(Token.objects.all() if user.is_administrator else user.tokens.all(), pk=pk)
    revoke_token(token, by=user)
    messages.success(request, _("The token is revoked."))
    return redirect(token.project if token.project and token.owner != user else "research:tokens")
