"""Accounts and roles: who may change them, and what follows. `by` is None for the operator's command line.

Each change takes the registry's lock, so that two administrators cannot remove each other at the same moment.
"""

from collections.abc import Collection

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from jobs.outbox import queue_email
from registry import audit
from registry.accounts import invitations
from registry.accounts.signals import access_ended, sign_in_reset
from registry.models import Action, Membership, Registry, Site, User
from registry.permissions import Permission


class RegistryRole(models.TextChoices):
    ADMINISTRATOR = "administrator", _("Administrator")
    RESEARCHER = "researcher", _("Researcher")


def staffed_by(user: User) -> QuerySet[Site]:
    """The sites at which a user may grant and remove roles."""
    return Site.objects.all() if user.is_administrator else Site.objects.open_to(user, Permission.MANAGE_SITE)


def registry_roles(user: User) -> list[RegistryRole]:
    return [role for role in RegistryRole if getattr(user, f"is_{role}")]


def new_user(*, email: str, first_name: str, last_name: str, by: User | None) -> User:
    email = email.lower()
    user = User(username=email, email=email, first_name=first_name, last_name=last_name)
    user.set_unusable_password()
    user.save()
    audit.record(Action.USER_CHANGED, by=by, account=user.pk, what="created")
    return user


@transaction.atomic
def invite(
    *,
    email: str,
    first_name: str,
    last_name: str,
    by: User,
    site: Site | None = None,
    roles: Collection[str] = (),
    wide_roles: Collection[str] = (),
) -> User:
    """Add roles to the account with this address, which is made and invited if there is none."""
    _authorise(by, None if wide_roles else site)
    user = User.objects.filter(email=email.lower()).first()
    if user and not user.is_active:
        raise ValidationError(gettext("This person’s account was removed. An administrator can restore it."))
    if user is None:
        user = new_user(email=email, first_name=first_name, last_name=last_name, by=by)
    if not user.has_usable_password():
        invitations.send(user)
    if site:
        set_site_roles(user, site, {*roles, *user.memberships.filter(site=site).values_list("role", flat=True)}, by=by)
    if wide_roles:
        set_registry_roles(user, {*wide_roles, *registry_roles(user)}, by=by)
    return user


@transaction.atomic
def invite_again(user: User, *, site: Site, by: User) -> None:
    _authorise(by, site, user)
    if user.has_usable_password() or not user.memberships.filter(site=site).exists():
        raise ValidationError(gettext("This person has no invitation waiting."))
    invitations.send(user)
    audit.record(Action.USER_CHANGED, by=by, site=site, account=user.pk, what="invited again")


@transaction.atomic
def set_site_roles(user: User, site: Site, roles: Collection[str], *, by: User | None) -> None:
    _authorise(by, site, user)
    held = set(user.memberships.filter(site=site).values_list("role", flat=True))
    for role in sorted(set(roles) - held):
        _record_grant(user, role, site=site, by=by)
        Membership.objects.create(user=user, site=site, role=role)
    if lost := sorted(held - set(roles)):
        user.memberships.filter(site=site, role__in=lost).delete()
        if not user.can(Permission.HANDLE_ALERTS, site):
            for duty in ("duty_clinician", "deputy"):
                Site.objects.filter(pk=site.pk, **{duty: user}).update(**{duty: None})
        _record_loss(user, lost, site=site, by=by)


@transaction.atomic
def set_registry_roles(user: User, roles: Collection[str], *, by: User | None) -> None:
    _authorise(by, None, user)
    held = {role.value for role in registry_roles(user)}
    if RegistryRole.ADMINISTRATOR not in roles:
        _keep_an_administrator(user)
    for role in sorted(set(roles) - held):
        _record_grant(user, role, site=None, by=by)
    user.is_administrator, user.is_researcher = (role in roles for role in RegistryRole)
    user.save(update_fields=["is_administrator", "is_researcher"])
    if lost := sorted(held - set(roles)):
        _record_loss(user, lost, site=None, by=by)


@transaction.atomic
def rename(user: User, *, email: str, first_name: str, last_name: str, by: User) -> None:
    _authorise(by, None, user)
    email = email.lower()
    if (email, first_name, last_name) == (user.email, user.first_name, user.last_name):
        return
    moved = email != user.email
    if moved:
        if User.objects.filter(models.Q(email=email) | models.Q(username=email)).exclude(pk=user.pk).exists():
            raise ValidationError({"email": gettext("Another account has this address.")})
        # allauth keeps its own list of addresses, by which the old one could still sign in and reset the password.
        EmailAddress.objects.filter(user=user).delete()
        body = gettext("An administrator has changed the address that you sign in with to {email}.\n")
        queue_email(to=user.email, subject=gettext("moodbase: your address has changed"), body=body.format(email=email))
        user.username = user.email = email
    user.first_name, user.last_name = first_name, last_name
    user.save(update_fields=["username", "email", "first_name", "last_name"])
    record_at_their_sites(user, "address changed" if moved else "name changed", by=by)
    if moved and user.is_active and not user.has_usable_password():
        invitations.send(user)


@transaction.atomic
def reset_sign_in(user: User, *, by: User | None) -> None:
    """Start a user afresh, after a lost phone or a removal: no session, password, second factor or token."""
    _authorise(by, None, user)
    if user == by:
        raise ValidationError(gettext("You cannot reset your own sign-in here. Use “Your account”."))
    Authenticator.objects.filter(user=user).delete()
    record_at_their_sites(user, "sign-in reset" if user.is_active else "restored", by=by)
    user.is_active = True
    user.save(update_fields=["is_active"])
    sign_in_reset.send(User, user=user, by=by)
    because = gettext(
        "{who} has reset your moodbase sign-in: your password, authenticator app and API tokens no longer work. "
        "If you did not ask for this, tell your site’s manager at once."
    ).format(who=by or gettext("The server’s operator"))
    invitations.send(user, because=because if user.has_usable_password() else "")


@transaction.atomic
def remove(user: User, *, by: User) -> None:
    """End every role, session and token. The account stays, because the audit trail names it."""
    _authorise(by, None, user)
    if user == by:
        raise ValidationError(gettext("You cannot remove your own account. Ask another administrator."))
    for site in Site.objects.filter(pk__in=user.memberships.values("site")):
        set_site_roles(user, site, [], by=by)
    set_registry_roles(user, [], by=by)
    Authenticator.objects.filter(user=user).delete()
    user.is_active = False
    user.set_unusable_password()
    user.save(update_fields=["is_active", "password"])
    audit.record(Action.USER_CHANGED, by=by, account=user.pk, what="removed")
    access_ended.send(User, user=user, site=None, by=by)


def record_at_their_sites(user: User, what: str, *, by: User | None) -> None:
    """These changes could hand an account to someone else, so the managers of its sites can read of them."""
    sites: list[Site | None] = list(Site.objects.filter(pk__in=user.memberships.values("site")))
    for site in sites or [None]:
        audit.record(Action.USER_CHANGED, by=by, site=site, account=user.pk, what=what)


def _authorise(by: User | None, site: Site | None, subject: User | None = None) -> None:
    Registry.lock()
    if subject:
        subject.refresh_from_db()
    if by is None:
        return
    by.refresh_from_db()
    if not by.is_active or not (staffed_by(by).filter(pk=site.pk).exists() if site else by.is_administrator):
        raise PermissionDenied


def _keep_an_administrator(leaving: User) -> None:
    others = User.objects.filter(is_administrator=True, is_active=True).exclude(pk=leaving.pk)
    if leaving.is_administrator and not any(other.has_usable_password() for other in others):
        raise ValidationError(gettext("This is the only administrator who can sign in. Appoint another first."))


def _record_grant(user: User, role: str, *, site: Site | None, by: User | None) -> None:
    if not user.is_active:
        raise ValidationError(gettext("Restore this account before giving it a role."))
    action = Action.ROLE_SELF_GRANTED if user == by else Action.ROLE_GRANTED
    audit.record(action, by=by, site=site, account=user.pk, role=str(role))
    if user != by:
        return
    overseers = site.staff(Permission.MANAGE_SITE) if site else User.objects.filter(is_administrator=True)
    body = gettext("{user} has given themselves a role at {site}. If you did not expect this, look into it:\n{link}\n")
    link = f"{settings.BASE_URL}{reverse('accounts:audit')}?action={action}"
    queue_email(
        to=[overseer.email for overseer in overseers.exclude(pk=user.pk) if overseer.email],
        subject=gettext("moodbase: someone gave themselves a role"),
        body=body.format(user=user, site=site or gettext("the registry"), link=link),
    )


def _record_loss(user: User, roles: list[str], *, site: Site | None, by: User | None) -> None:
    for role in roles:
        audit.record(Action.ROLE_REMOVED, by=by, site=site, account=user.pk, role=role)
    access_ended.send(User, user=user, site=site, by=by)
