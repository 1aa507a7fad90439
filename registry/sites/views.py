from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from registry import audit
from registry.access import requires, site_or_404, user_of
from registry.alerts.notices import notify
from registry.forms import posted
from registry.instruments import INSTRUMENTS
from registry.models import Action, Alert, Schedule, Site, Wording
from registry.permissions import Permission
from registry.schedules import schedules_changed
from registry.self_report.links import site_lacks
from registry.sites.forms import ScheduleForm, SettingsForm, WordingForm

WORDABLE = {key: each for key, each in INSTRUMENTS.items() if each.licensed and each.self_report}


def site_settings(request: HttpRequest, pk: int) -> HttpResponse:
    site = site_or_404(request, pk, Permission.MANAGE_SITE)
    lacking = site_lacks(site)
    form = SettingsForm(posted(request), site)
    if form.is_valid():
        with transaction.atomic():
            form.save()
            saved = _saved(request, site, fields=form.changed_data)
        notify(Alert.objects.open().filter(patient__site=site))
        return saved
    worded = set(site.wordings.values_list("instrument", flat=True))
    context = {
        "site": site,
        "sites": Site.objects.open_to(user_of(request), Permission.MANAGE_SITE),
        "form": form,
        "lacking": lacking,
        "wordable": [(instrument, key in worded) for key, instrument in WORDABLE.items()],
    }
    return render(request, "registry/sites/settings.html", context)


def schedule(request: HttpRequest, pk: int, schedule_pk: int | None = None) -> HttpResponse:
    site = site_or_404(request, pk, Permission.MANAGE_SITE)
    stored = get_object_or_404(site.schedules, pk=schedule_pk) if schedule_pk else None
    form = ScheduleForm(posted(request), instance=stored or Schedule(site=site))
    removing = stored and "remove" in request.POST
    if removing or form.is_valid():
        with transaction.atomic():
            if removing:
                form.instance.delete()
            else:
                form.save()
            schedules_changed.send(Schedule, site=site)
            return _saved(request, site, fields=["schedules"])
    return render(request, "registry/sites/schedule.html", {"site": site, "form": form, "stored": stored})


def wording(request: HttpRequest, pk: int, instrument: str) -> HttpResponse:
    site = site_or_404(request, pk, Permission.MANAGE_SITE)
    if instrument not in WORDABLE:
        raise Http404
    stored = site.wordings.filter(instrument=instrument)
    form = WordingForm(posted(request), WORDABLE[instrument], stored.first())
    removing = "remove" in request.POST
    if removing or form.is_valid():
        with transaction.atomic():
            if removing:
                stored.delete()
            else:
                text = {name: form.cleaned_data[name] for name in ("instructions", "items")}
                Wording.objects.update_or_create(text, site=site, instrument=instrument)
            return _saved(request, site, fields=["wording"])
    context = {"site": site, "form": form, "instrument": WORDABLE[instrument], "stored": stored.exists()}
    return render(request, "registry/sites/wording.html", context)


def _saved(request: HttpRequest, site: Site, fields: list[str]) -> HttpResponse:
    audit.record(Action.SITE_CHANGED, by=user_of(request), site=site, fields=fields)
    messages.success(request, _("Saved."))
    return redirect("registry:site_settings", site.pk)


@require_safe
@requires(Permission.MANAGE_SITE)
def first_settings(request: HttpRequest) -> HttpResponse:
    return redirect("registry:site_settings", Site.objects.open_to(user_of(request), Permission.MANAGE_SITE)[0].pk)
