"""Who may do what. Another site's patient is not forbidden but not found."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from registry.models import Patient, Registry, Site, User
from registry.permissions import GRANTS, Permission, Role

View = Callable[..., HttpResponseBase]


@dataclass(frozen=True)
class Access:
    """What a user may do at one site or more. It decides which links and pages exist, never whose data they show."""

    enter_data: bool = False
    view_charts: bool = False
    handle_alerts: bool = False
    manage_site: bool = False
    administer: bool = False
    research: bool = False
    chart_sites: frozenset[int] = frozenset()


def user_of(request: HttpRequest) -> User:
    """The user of a view that requires sign-in, as all do by default."""
    return cast(User, request.user)


def access_of(request: HttpRequest) -> Access:
    if "access" not in vars(request):
        access, user = Access(), getattr(request, "user", None)
        if user and user.is_authenticated:
            roles = user.memberships.values_list("site", "role")
            granted = [(site, permission) for site, role in roles for permission in GRANTS[Role(role)]]
            access = Access(
                **{permission.value: True for _, permission in granted},
                administer=user.is_administrator,
                research=user.is_researcher,
                chart_sites=frozenset(site for site, permission in granted if permission == Permission.VIEW_CHARTS),
            )
        vars(request)["access"] = access
    return vars(request)["access"]


def requires(*any_of: str) -> Callable[[View], View]:
    """Refuse a view to users with none of these: permissions, "administer" or "research"."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if not any(getattr(access_of(request), name) for name in any_of):
                raise PermissionDenied
            return view(request, *args, **kwargs)

        return guarded

    return decorate


def patient_or_404(request: HttpRequest, pk: int, permission: Permission = Permission.ENTER_DATA) -> Patient:
    """The patient of a page, whose times are then shown as at the patient's site."""
    patients = Patient.objects.visible_to(user_of(request), permission)
    patient = get_object_or_404(patients.select_related("identity", "site"), pk=pk)
    timezone.activate(patient.site.time_zone)
    return patient


def first_page(user: User, patient: Patient) -> str:
    """Clinicians start from the chart, data-entry staff from the record."""
    name = "clinic:chart" if user.can(Permission.VIEW_CHARTS, patient.site_id) else "registry:patient"
    return reverse(name, args=[patient.pk])


def forget_time_zone(**_: Any) -> None:
    timezone.deactivate()


def site_or_404(request: HttpRequest, pk: int, permission: Permission) -> Site:
    return get_object_or_404(Site.objects.open_to(user_of(request), permission), pk=pk)


def context(request: HttpRequest) -> dict[str, Any]:
    return {
        "access": SimpleLazyObject(lambda: access_of(request)),
        "registry": SimpleLazyObject(Registry.get),
        "idle_minutes": settings.IDLE_MINUTES,
    }
