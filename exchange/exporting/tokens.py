"""Making, checking and revoking API tokens. A token never outlasts the role that it was made with."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from exchange.models import Project, Token
from registry import audit
from registry.models import Action, Site, User
from registry.permissions import Permission

USUAL_DAYS = 90
LONGEST_DAYS = 365
PREFIX = "mb_"


@transaction.atomic
def issue_token(
    *, owner: User, name: str, project: Project | None = None, sites: Iterable[Site] = (), days: int = USUAL_DAYS
) -> tuple[Token, str]:
    secret = PREFIX + secrets.token_urlsafe(32)
    expires_at = timezone.now() + timedelta(days=min(days, LONGEST_DAYS))
    sites = list(sites)
    scope = Token.Scope.PROJECT if project else Token.Scope.SITE if sites else Token.Scope.ADMINISTRATOR
    token = Token.objects.create(
        owner=owner, name=name, digest=_digest(secret), scope=scope, project=project, expires_at=expires_at
    )
    token.sites.set(sites)
    if not is_entitled(token):
        raise PermissionDenied
    _audit(token, "made", by=owner)
    return token, secret


def find_token(secret: str) -> Token | None:
    token = Token.objects.select_related("owner", "project").filter(digest=_digest(secret)).first()
    return token if token and not token.has_expired and is_entitled(token) else None


def is_entitled(token: Token) -> bool:
    if token.project_id:
        return Project.objects.open_to(token.owner).filter(pk=token.project_id).exists()
    if token.scope == Token.Scope.SITE:
        return not token.sites.exclude(pk__in=Site.objects.open_to(token.owner, Permission.MANAGE_SITE)).exists()
    return token.owner.is_active and token.owner.is_administrator


@transaction.atomic
def revoke_token(token: Token, *, by: User | None) -> None:
    _audit(token, "revoked", by=by)
    token.delete()


def revoke_unentitled(user: User, by: User | None = None, **_: Any) -> None:
    """Without this, giving a role back would wake the tokens that were made with it."""
    for token in Token.objects.filter(owner=user).select_related("owner"):
        if not is_entitled(token):
            revoke_token(token, by=by)


def revoke_all(user: User, by: User | None = None, **_: Any) -> None:
    for token in Token.objects.filter(owner=user):
        revoke_token(token, by=by)


def _digest(secret: str) -> str:
    # A secret of 256 random bits cannot be guessed, so it needs neither salt nor a slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()


def _audit(token: Token, what: str, *, by: User | None) -> None:
    project = token.project.name if token.project else None
    sites: list[Site | None] = list(token.sites.all())
    for site in sites or [None]:
        audit.record(
            Action.TOKEN_CHANGED, by=by, site=site, token=token.pk, what=what, owner=token.owner_id, project=project
        )
