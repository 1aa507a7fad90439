"""How accounts are listed and announced, to administrators and site managers alike."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Lower
from django.http import HttpRequest
from django.utils.translation import gettext as _

from jobs.outbox import can_deliver
from registry.access import user_of
from registry.models import User

ROWS_PER_PAGE = 15


def page_of(request: HttpRequest, rows: QuerySet[Any, Any]) -> Page[Any]:
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))


def with_status(users: QuerySet[User]) -> QuerySet[User]:
    authenticators = Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP)
    return users.annotate(has_second_factor=Exists(authenticators)).order_by(
        "-is_active", Lower("last_name"), Lower("first_name"), "pk"
    )


def announce_invitation(request: HttpRequest, invited: User) -> None:
    level = messages.SUCCESS
    if invited.has_usable_password():
        text = _("{name} already has an account, which now has the role.")
    elif can_deliver():
        text = _("A link to choose a password is on its way to {email}.")
    elif user_of(request).is_administrator:
        level, text = messages.WARNING, _("This registry sends no e-mail, so give {name} the invitation link yourself.")
    else:
        level, text = messages.WARNING, _("This registry sends no e-mail. Ask an administrator for {name}’s link.")
    messages.add_message(request, level, text.format(name=invited, email=invited.email))
