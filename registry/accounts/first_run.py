"""How a new registry gets its first administrator: by a link that only the operator's terminal shows."""

from datetime import timedelta

from django.core import signing
from django.db import transaction
from django.urls import reverse

from registry import audit
from registry.accounts.staff import new_user
from registry.models import Action, Registry, User

LIFETIME = timedelta(hours=24)
SALT = "moodbase.first-run"


def is_new() -> bool:
    # Anyone at all ends the first run for good. After that, the way in is `moodbase recover`.
    return not User.objects.exists()


def setup_link() -> str | None:
    """The path at which to make the first account, while there is none."""
    return reverse("accounts:setup", args=[signing.dumps("setup", salt=SALT)]) if is_new() else None


def is_open(token: str) -> bool:
    try:
        signing.loads(token, salt=SALT, max_age=LIFETIME)
    except signing.BadSignature:
        return False
    return is_new()


@transaction.atomic
def create_administrator(token: str, *, email: str, first_name: str, last_name: str, password_hash: str) -> User | None:
    Registry.lock()
    if not is_open(token):
        return None
    user = new_user(email=email, first_name=first_name, last_name=last_name, by=None)
    user.password, user.is_administrator = password_hash, True
    user.save()
    audit.record(Action.ROLE_GRANTED, by=None, account=user.pk, role="administrator")
    return user
