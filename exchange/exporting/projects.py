"""Approving research projects, and changing what was approved."""

from collections.abc import Iterable
from datetime import date

from django.core.exceptions import PermissionDenied
from django.db import transaction

from exchange.exporting.tables import catalogue
from exchange.exporting.tokens import revoke_unentitled
from exchange.models import Project
from registry import audit
from registry.models import Action, Site, User


def require_administrator(by: User | None) -> None:
    """Without a user it is the operator or the scheduler."""
    if by and not by.is_administrator:
        raise PermissionDenied


def approve_project(
    *,
    name: str,
    title: str,
    members: Iterable[User],
    sites: Iterable[Site],
    ends_on: date,
    tables: Iterable[str] | None = None,
    live: bool = False,
    by: User | None,
) -> Project:
    approved = list(catalogue(identified=False) if tables is None else tables)
    project = Project(name=name, title=title, tables=approved, ends_on=ends_on, is_live=live)
    return save_project(project, members=members, sites=sites, by=by)


@transaction.atomic
def save_project(project: Project, *, members: Iterable[User], sites: Iterable[Site], by: User | None) -> Project:
    require_administrator(by)
    project.revision += 1
    project.admitted_through = None
    project.save()
    project.members.set(members)
    project.sites.set(sites)
    for owner in User.objects.filter(tokens__project=project).distinct():
        revoke_unentitled(owner, by=by)
    audit.record(
        Action.PROJECT_CHANGED,
        by=by,
        project=project.name,
        members=[member.pk for member in project.members.all()],
        sites=[site.code for site in project.sites.all()],
        tables=project.tables,
        ends_on=project.ends_on.isoformat(),
        live=project.is_live,
        closed=project.is_closed,
    )
    return project
