"""Roles at a site, as lists of named permissions. Code asks for a permission, never for a role."""

from enum import StrEnum

from django.db import models
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    DATA_ENTRY = "data_entry", _("Data entry")
    CLINICIAN = "clinician", _("Clinician")
    SITE_MANAGER = "site_manager", _("Site manager")


class Permission(StrEnum):
    ENTER_DATA = "enter_data"  # find and enrol patients; read, enter, correct and import their records
    VIEW_CHARTS = "view_charts"  # charts, worklists and risks
    HANDLE_ALERTS = "handle_alerts"
    MANAGE_SITE = "manage_site"  # staff, settings, dashboards, merges, transfers and patients' rights


GRANTS = {
    Role.DATA_ENTRY: {Permission.ENTER_DATA},
    Role.CLINICIAN: {Permission.ENTER_DATA, Permission.VIEW_CHARTS, Permission.HANDLE_ALERTS},
    Role.SITE_MANAGER: set(Permission),
}


def roles_granting(permission: Permission) -> list[Role]:
    return [role for role, granted in GRANTS.items() if permission in granted]
