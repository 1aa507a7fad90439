"""The demo's sign-ins, sites that are ready for alerts and self-report, and a research project."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from exchange.exporting.projects import approve_project
from moodbase.home import secret
from registry.models import Membership, Site, User
from registry.permissions import Role

# The sign-ins work at one site of each service, so that the others show what site scope hides.
SITES_OF_SIGN_INS = 3
SIGN_INS = {
    "clinician": "charts, worklists and alerts",
    "data-entry": "patients and forms, but no charts",
    "site-manager": "staff, settings and dashboards",
    "administrator": "refits, sites and research projects",
    "researcher": "de-identified downloads and the API",
}
PROJECT_LENGTH = timedelta(days=5 * 365)
_ROLES = {"clinician": Role.CLINICIAN, "data-entry": Role.DATA_ENTRY, "site-manager": Role.SITE_MANAGER}


def password_of(username: str) -> str:
    """Generated once and kept in the home, so that a later start can print it again."""
    return secret(settings.HOME, f"demo-{username}", size=12)


@transaction.atomic
def staff_sites(sites: list[Site]) -> None:
    users = {
        name: _user(
            name, password_of(name), is_administrator=name == "administrator", is_researcher=name == "researcher"
        )
        for name in SIGN_INS
    }
    for position, site in enumerate(sites):
        if position < SITES_OF_SIGN_INS:
            staff = {users[name]: role for name, role in _ROLES.items()}
            site.duty_clinician = users["clinician"]
        else:
            site.duty_clinician = _user(f"{site.code.lower()}-clinician")
            staff = {site.duty_clinician: Role.CLINICIAN}
        site.deputy = _user(f"{site.code.lower()}-deputy")
        staff[site.deputy] = Role.CLINICIAN
        Membership.objects.bulk_create(Membership(user=user, site=site, role=role) for user, role in staff.items())
        site.crisis_advice = (
            "This clinic is simulated, and nobody will answer. If you are really in danger, or might harm yourself, "
            "call your local emergency number now."
        )
        site.answers_read = "This is a demonstration, so nobody reads these answers."
        site.save()
    approve_project(
        name="demo",
        title="Demonstration on simulated patients",
        members=[users["researcher"]],
        sites=sites,
        ends_on=timezone.localdate() + PROJECT_LENGTH,
        live=True,
        by=None,
    )


def _user(username: str, password: str | None = None, **fields: Any) -> User:
    label = username.replace("-", " ")
    return User.objects.create_user(
        username, f"{username}@simulated.invalid", password, first_name="Demo", last_name=label, **fields
    )
