from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import F, OrderBy, QuerySet
from django.db.models.functions import Lower
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST, require_safe

from clinic.models import Status
from clinic.screening import mark_reviewed
from clinic.worklists.lists import WORKLISTS, Worklist, in_order, rows_for
from clinic.worklists.upkeep import catch_up
from jobs.outbox import can_deliver
from refits.views import model_summaries
from registry.access import access_of, patient_or_404, user_of
from registry.alerts.notices import undelivered
from registry.details import CONDITIONS
from registry.models import Alert, Identity, Patient, Site, User
from registry.permissions import GRANTS, Permission, Role
from registry.sql import fetch_columns

ROWS_ON_HOME = 5
ALERTS_ON_HOME = 6
ROWS_PER_PAGE = 25
# Counting further would make Home slower as a site grows, and tell nobody anything.
COUNTED_ON_HOME = 500


class Workplaces:
    """A user's sites by permission, from one query."""

    def __init__(self, user: User) -> None:
        self._memberships = list(user.memberships.select_related("site"))

    def granting(self, permission: Permission) -> list[Site]:
        sites = {each.site for each in self._memberships if permission in GRANTS[Role(each.role)]}
        return sorted(sites, key=lambda site: site.name)

    def context(self) -> dict[str, Any]:
        sites = self.granting(Permission.ENTER_DATA)
        return {
            "sites": sites,
            "up_to_date": catch_up([site.pk for site in sites]),
        }


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    if not access_of(request).enter_data:
        return render(request, "clinic/worklists/no_site.html", {"models": model_summaries, "sites": Site.objects})
    workplaces = Workplaces(user)
    context = workplaces.context()
    lists = [each for each in WORKLISTS.values() if workplaces.granting(each.permission)]
    rows_shown = ROWS_ON_HOME if len(lists) > 1 else ROWS_PER_PAGE
    statuses = [(each, each.statuses(workplaces.granting(each.permission))) for each in lists]
    listed = [(each, _ids(on_the_list[: COUNTED_ON_HOME + 1])) for each, on_the_list in statuses]
    pages = rows_for(user, context["sites"], [(each, ids[:rows_shown]) for each, ids in listed])
    context["sections"] = [
        {"list": each, "rows": rows, "count": len(ids) if len(ids) <= COUNTED_ON_HOME else f"{COUNTED_ON_HOME}+"}
        for (each, ids), rows in zip(listed, pages, strict=True)
    ]
    context["today"] = context["sites"][0].today()
    managed = workplaces.granting(Permission.MANAGE_SITE)
    context["sites_off_duty"] = [site for site in managed if not (site.duty_clinician_id and site.deputy_id)]
    if access_of(request).handle_alerts:
        context |= _alerts(user)
    context["has_patients"] = any([*pages, context.get("alerts")]) or Patient.objects.visible_to(user).exists()
    return render(request, "clinic/worklists/home.html", context)


def _ids(rows: QuerySet[Any]) -> Sequence[int]:
    return fetch_columns(rows.values_list("pk"), 1)[0]


def _alerts(user: User) -> dict[str, Any]:
    """Straight from the registry, with no cache between."""
    alerts = Alert.objects.visible_to(user).open()
    ids = _ids(alerts.order_by("pk"))
    oldest = Alert.objects.filter(pk__among=ids[:ALERTS_ON_HOME])
    shown = list(oldest.select_related("patient__identity", "patient__site", "response").order_by("pk"))
    return {
        "alerts": shown,
        "alert_count": len(ids),
        "can_deliver": can_deliver(),
        "mail_failed": bool(shown) and undelivered(Site.objects.open_to(user, Permission.HANDLE_ALERTS)).exists(),
    }


class FilterForm(forms.Form):
    site = forms.TypedChoiceField(label=_("Site"), coerce=int, required=False)
    condition = forms.ChoiceField(label=_("Condition"), choices={"": _("Any"), **CONDITIONS}, required=False)
    seen = forms.TypedChoiceField(
        label=_("Last visit"),
        coerce=int,
        choices={
            "": _("At any time"),
            7: _("In the last week"),
            30: _("In the last 30 days"),
            90: _("In the last 90 days"),
        },
        required=False,
    )

    def __init__(self, data: Any, sites: Sequence[Site]) -> None:
        super().__init__(data)
        self.sites = sites
        if len(sites) > 1:
            self.fields["site"].choices = {"": _("All my sites")} | {site.pk: site.name for site in sites}  # type: ignore[attr-defined]
        else:
            del self.fields["site"]

    def apply(self, worklist: Worklist) -> QuerySet[Status]:
        self.is_valid()
        chosen = self.cleaned_data
        sites = [site for site in self.sites if site.pk == chosen.get("site")] or self.sites
        statuses = worklist.statuses(sites)
        if chosen.get("condition"):
            statuses = statuses.filter(conditions__contains=f" {chosen['condition']} ")
        if chosen.get("seen"):
            statuses = statuses.filter(last_visit__gte=sites[0].today() - timedelta(days=chosen["seen"]))
        return statuses


@require_safe
def worklist(request: HttpRequest, key: str) -> HttpResponse:
    if key not in WORKLISTS:
        raise Http404
    chosen, workplaces = WORKLISTS[key], Workplaces(user_of(request))
    sites = workplaces.granting(chosen.permission)
    if not sites:
        raise PermissionDenied
    context, form = workplaces.context(), FilterForm(request.GET, sites)
    statuses = form.apply(chosen)
    sort, in_that_order = _sorted(statuses, chosen, request.GET.get("sort", ""))
    # The list's index holds the keys, so rows are read only for the patients shown.
    paginator = Paginator(in_that_order.values_list("pk", flat=True), ROWS_PER_PAGE)
    paginator.count = statuses.count()
    page = paginator.get_page(request.GET.get("page"))
    context |= {
        "list": chosen,
        "lists": [each for each in WORKLISTS.values() if workplaces.granting(each.permission)],
        "form": form,
        "sort": sort,
        "page": page,
        "rows": rows_for(user_of(request), sites, [(chosen, list(page))])[0],
    }
    return render(request, "clinic/worklists/list.html", context)


def _sorted(statuses: QuerySet[Status], worklist: Worklist, sort: str) -> tuple[str, QuerySet[Any]]:
    """The order that holds, and rows in it whose keys are the patients'."""
    field, descending = sort.removeprefix("-"), sort.startswith("-")
    if field == "patient":
        names = (OrderBy(Lower(name), descending) for name in ("family_name", "given_name", "identifier"))
        return sort, Identity.objects.filter(pk__in=statuses.values("pk")).order_by(*names, "pk")
    if field == "last_visit" or (field == "phq9" and worklist.shows_scores):
        return sort, statuses.order_by(OrderBy(F(field), descending, nulls_last=True), "pk")
    return (sort, in_order(statuses, sort)) if field == worklist.column else (worklist.order, statuses)


@require_POST
def review(request: HttpRequest, pk: int) -> HttpResponse:
    patient = patient_or_404(request, pk, Permission.VIEW_CHARTS)
    shown = [int(text) for text in request.POST.get("responses", "").split() if text.isdecimal() and len(text) < 19]
    if mark_reviewed(patient, shown, by=user_of(request)):
        messages.success(request, _("Marked as reviewed: {patient}.").format(patient=patient.identity.title))
    back = request.POST.get("next", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "clinic:home")
