from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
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
    user, closed = user_of(request), request.GET.get("show") == "acknowledged"
    alerts = Alert.objects.visible_to(user).select_related(
        "patient__identity", "patient__site", "response", "acknowledged_by"
    )
    alerts = (
        alerts.exclude(acknowledged_at=None).order_by("-acknowledged_at") if closed else alerts.open().order_by("pk")
    )
    sites = Site.objects.open_to(user, Permission.HANDLE_ALERTS)
    context = {
        "page": Paginator(alerts, 50).get_page(request.GET.get("page")),
        "closed": closed,
        "undelivered": undelivered(sites),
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
