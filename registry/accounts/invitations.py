"""One-time links at which a user chooses a password.

Nothing is stored. A link is signed over the account's address and its placeholder password, so it dies when the
password is chosen, when the address changes, and when a newer link is issued.
"""

from datetime import timedelta

from django.conf import settings
from django.core import signing
from django.db import transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from jobs.outbox import queue_email
from registry import audit
from registry.models import Action, Registry, User

LIFETIME = timedelta(days=7)
SALT = "moodbase.invitation"


def link_for(user: User) -> str:
    token = signing.dumps([user.pk, _state_of(user)], salt=SALT)
    return settings.BASE_URL + reverse("accounts:invitation", args=[token])


def send(user: User, *, because: str = "") -> None:
    """Take away the user's password, which ends their sessions and older links, and e-mail a link to choose one."""
    user.set_unusable_password()
    user.save(update_fields=["password"])
    body = _(
        "Choose your password here within {days} days. The link works once.\n{link}\n\n"
        "Have your phone to hand: you will also set up an authenticator app.\n"
    ).format(days=LIFETIME.days, link=link_for(user))
    subject = _("moodbase: your sign-in was reset") if because else _("moodbase: set up your account")
    opening = because or _("You have been given an account in a moodbase clinical registry.")
    queue_email(to=user.email, subject=subject, body=f"{opening}\n\n{body}")


def invited_user(token: str) -> User | None:
    try:
        pk, state = signing.loads(token, salt=SALT, max_age=LIFETIME)
    except signing.BadSignature:
        return None
    user = User.objects.filter(pk=pk, is_active=True).first()
    return user if user and not user.has_usable_password() and constant_time_compare(state, _state_of(user)) else None


@transaction.atomic
def accept(token: str, *, password_hash: str) -> User | None:
    Registry.lock()
    if user := invited_user(token):
        user.password = password_hash
        user.save(update_fields=["password"])
        audit.record(Action.USER_CHANGED, by=user, account=user.pk, what="invitation accepted")
    return user


def _state_of(user: User) -> str:
    return salted_hmac(SALT, f"{user.email} {user.password}", algorithm="sha256").hexdigest()[:32]
