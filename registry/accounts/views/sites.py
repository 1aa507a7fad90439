"""Sites, for administrators, and a site's staff, for its managers too."""

from datetime import timedelta

from django.contrib import messages
from django.db import transaction
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from registry import audit
from registry.access import requires, user_of
from registry.accounts import staff
from registry.accounts.forms import InviteStaffForm, SiteForm, SiteRolesForm
from registry.accounts.views.forms import form_page, refusals_shown
from registry.accounts.views.presenting import announce_invitation, page_of, with_status
from registry.forms import posted
from registry.models import Action, AuditEvent, Membership, Patient, Site, User
from registry.permissions import GRANTS, Permission, Role

SELF_GRANTS_SHOWN_FOR = timedelta(days=90)
manages_staff = requires("manage_site", "administer")


@requires("administer")
@require_safe
def start(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    context = {
        "site": Site.objects.order_by("pk").first(),
        "has_colleague": Membership.objects.exclude(user=user).exists(),
        "has_role": user.memberships.exists(),
        "has_patient": Patient.objects.enrolled().exists(),
    }
    return render(request, "registry/accounts/start.html", context)


@requires("administer")
@require_safe
def site_list(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Site.objects.order_by("name", "pk").values("pk", "name", "code", "time_zone"))
    sites = {site["pk"]: site | {"people": set(), "has_manager": False} for site in page}
    for site, user, role in Membership.objects.filter(site__in=sites).values_list("site", "user", "role"):
        sites[site]["people"].add(user)
        sites[site]["has_manager"] |= Permission.MANAGE_SITE in GRANTS[Role(role)]
    return render(request, "registry/accounts/sites.html", {"page": page, "sites": list(sites.values())})


@requires("administer")
@form_page
def site_form(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    form = SiteForm(posted(request), instance=None if pk is None else get_object_or_404(Site, pk=pk))
    if not form.is_valid():
        return render(request, "registry/accounts/site.html", {"form": form})
    with transaction.atomic():
        site = form.save()
        what = "created" if pk is None else "changed"
        audit.record(Action.SITE_CHANGED, by=user_of(request), site=site, what=what, fields=form.changed_data)
    messages.success(request, _("{site} is saved.").format(site=site))
    return redirect("accounts:sites" if Patient.objects.exists() else "accounts:start")


@manages_staff
@require_safe
def own_staff(request: HttpRequest) -> HttpResponse:
    site = Site.objects.open_to(user_of(request), Permission.MANAGE_SITE).first()
    return redirect("accounts:site_staff", site.pk) if site else redirect("accounts:sites")


@manages_staff
@form_page
def site_staff(request: HttpRequest, pk: int) -> HttpResponse:
    by = user_of(request)
    site, form = get_object_or_404(staff.staffed_by(by), pk=pk), InviteStaffForm(posted(request))
    if form.is_valid():
        with refusals_shown(form):
            invited = staff.invite(**form.cleaned_data, site=site, by=by)
            announce_invitation(request, invited)
            return redirect("accounts:site_staff", pk)
    here = Prefetch("memberships", site.memberships.order_by("role"), to_attr="roles_here")
    self_grants = AuditEvent.objects.filter(
        action=Action.ROLE_SELF_GRANTED, site=site, at__gte=timezone.now() - SELF_GRANTS_SHOWN_FOR
    )
    context = {
        "site": site,
        "sites": Site.objects.open_to(by, Permission.MANAGE_SITE),
        "people": with_status(User.objects.filter(pk__in=site.memberships.values("user"))).prefetch_related(here),
        "self_grants": self_grants.exclude(user=by).select_related("user").order_by("-pk")[:10],
        "form": form,
    }
    return render(request, "registry/accounts/staff.html", context)


@manages_staff
@form_page
def member(request: HttpRequest, pk: int, user_pk: int) -> HttpResponse:
    by = user_of(request)
    site, account = _site_and_member(by, pk, user_pk)
    held = list(account.memberships.filter(site=site).values_list("role", flat=True))
    form = SiteRolesForm(posted(request), initial={"roles": held})
    on_duty = account.pk in (site.duty_clinician_id, site.deputy_id)
    if form.is_valid():
        roles = [] if "remove" in request.POST else form.cleaned_data["roles"]
        with refusals_shown(form):
            staff.set_site_roles(account, site, roles, by=by)
            text = _("{name}’s roles are saved.") if roles else _("{name} no longer has access to {site}.")
            messages.success(request, text.format(name=account, site=site))
            if on_duty and not account.can(Permission.HANDLE_ALERTS, site):
                messages.warning(request, _("They answered safety alerts. Name someone else in the site’s settings."))
            return redirect("accounts:site_staff", pk) if site in staff.staffed_by(by) else redirect("accounts:profile")
    context = {"site": site, "account": account, "form": form, "on_duty": on_duty}
    return render(request, "registry/accounts/member.html", context)


@manages_staff
@require_POST
def invite_again(request: HttpRequest, pk: int, user_pk: int) -> HttpResponse:
    site, account = _site_and_member(user_of(request), pk, user_pk)
    with refusals_shown(request):
        staff.invite_again(account, site=site, by=user_of(request))
        announce_invitation(request, account)
    return redirect("accounts:site_staff", pk)


def _site_and_member(by: User, pk: int, user_pk: int) -> tuple[Site, User]:
    site = get_object_or_404(staff.staffed_by(by), pk=pk)
    return site, get_object_or_404(User.objects.filter(pk__in=site.memberships.values("user")), pk=user_pk)
