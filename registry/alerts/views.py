from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from jobs.outbox import can_deliver
from registry import audit
from registry.access import requires, user_of
from registry.alerts.notices import recipients, undelivered
from registry.forms import posted
from registry.history import newest_revision, summarise
from registry.models import Action, Alert, Note, Site, User
from registry.permissions import Permission
from registry.sql import fetch_columns

ALERTS_PER_PAGE = 25


class AcknowledgementForm(forms.Form):
    outcome = forms.ChoiceField(label=_("What was done"), choices=Alert.Outcome, widget=forms.RadioSelect)
    note = forms.CharField(label=_("Details"), max_length=2000, widget=forms.Textarea(attrs={"rows": 4}))


@transaction.atomic
def acknowledge(alert: Alert, *, outcome: str, note: str, by: User) -> bool:
    """False if a colleague got there first."""
    still_open = Alert.objects.open().filter(pk=alert.pk)
    if not still_open.update(acknowledged_at=timezone.now(), acknowledged_by=by, outcome=outcome):
        return False
    Alert.objects.filter(pk=alert.pk).update(note=Note.objects.create(patient=alert.patient, text=note))
    audit.record(Action.ALERT_ACKNOWLEDGED, by=by, patient=alert.patient, alert=alert.pk, outcome=outcome)
    return True


@require_safe
@requires(Permission.HANDLE_ALERTS)
def alert_list(request: HttpRequest) -> HttpResponse:
    """Open alerts oldest first, or the latest acknowledged first. Those pile up for years, so pages go by key."""
    user, closed, start = user_of(request), request.GET.get("show") == "acknowledged", request.GET.get("from", "")
    alerts = Alert.objects.visible_to(user).filter(acknowledged_at__isnull=not closed)
    if start.isdecimal() and len(start) < 19:
        at = Subquery(alerts.filter(pk=start).values("acknowledged_at"))
        from_there = Q(acknowledged_at__lte=at) & ~Q(acknowledged_at=at, pk__gt=start) if closed else Q(pk__gte=start)
        alerts = alerts.filter(from_there)
    order = ("-acknowledged_at", "-pk") if closed else ("pk",)
    [ids] = fetch_columns(alerts.order_by(*order).values_list("pk")[: ALERTS_PER_PAGE + 1], 1)
    if start and not ids:
        # Colleagues have answered this page's alerts, and "No open alerts" might be untrue.
        return redirect(request.path + ("?show=acknowledged" if closed else ""))
    shown = Alert.objects.filter(pk__among=ids[:ALERTS_PER_PAGE]).order_by(*order)
    context = {
        "alerts": shown.select_related("patient__identity", "patient__site", "response", "acknowledged_by"),
        "next_from": ids[-1] if len(ids) > ALERTS_PER_PAGE else None,
        "paged": bool(start),
        "closed": closed,
        "undelivered": undelivered(Site.objects.open_to(user, Permission.HANDLE_ALERTS)),
        "can_deliver": can_deliver(),
    }
    return render(request, "registry/alerts/list.html", context)


def alert_page(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    alerts = Alert.objects.visible_to(user).select_related("patient__identity", "patient__site", "response__change")
    alert = get_object_or_404(alerts, pk=pk)
    timezone.activate(alert.patient.site.time_zone)
    form = AcknowledgementForm(posted(request))
    if form.is_valid():
        if acknowledge(alert, **form.cleaned_data, by=user):
            messages.success(request, _("The alert is acknowledged."))
            return redirect("registry:alerts")
        alert.refresh_from_db()
        if alert.note and alert.note.text == form.cleaned_data["note"]:
            return redirect("registry:alerts")
    audit.record(Action.RECORD_READ, by=user, patient=alert.patient, alert=alert.pk)
    newest, site = newest_revision(alert.response), alert.patient.site
    altered = newest.voided or (newest.packed, newest.taken_on) != (alert.response.packed, alert.response.taken_on)
    context = {
        "alert": alert,
        "patient": alert.patient,
        "form": form,
        "summary": summarise(alert.response),
        "newest": newest if altered else None,
        "newest_summary": summarise(newest),
        "others": alert.patient.alerts.open().exclude(pk=alert.pk).select_related("response").order_by("pk"),
        "can_deliver": can_deliver(),
        "recipients": recipients(site, escalated=alert.escalated_at is not None),
        "notices": alert.notices.select_related("user").order_by("at"),
        "undelivered": undelivered(Site.objects.filter(pk=site.pk)),
    }
    return render(request, "registry/alerts/alert.html", context)
