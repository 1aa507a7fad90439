"""The audit trail's page and its download."""

import csv
import io
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from registry import audit
from registry.access import requires, user_of
from registry.accounts import trail
from registry.accounts.staff import staffed_by
from registry.accounts.views.forms import form_page
from registry.models import Action, Identity, Patient, Site, User
from registry.permissions import Permission
from registry.spreadsheets import escaped

PAGE_SIZE = 50
DOWNLOAD_BATCH = 5000
LARGEST_KEY = 2**63 - 1
reads_trail = requires("manage_site", "administer")


class Filters(forms.Form):
    """These travel in the address, so a patient is given by record number, never by identifier."""

    patient = forms.IntegerField(label=_("Record number"), required=False, min_value=1, max_value=LARGEST_KEY)
    user = forms.ModelChoiceField(User.objects.none(), label=_("User"), required=False, empty_label=_("Anyone"))
    action = forms.ChoiceField(label=_("Action"), required=False, choices=[("", _("Any")), *Action.choices])
    site = forms.ModelChoiceField(Site.objects.none(), label=_("Site"), required=False, empty_label=_("Any"))
    since = forms.DateField(label=_("From"), required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label=_("To"), required=False, widget=forms.DateInput({"type": "date"}))
    before = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_KEY)

    def __init__(self, data: Any, reader: User) -> None:
        super().__init__(data)
        self.reader = reader
        for name, choices in {"user": trail.known_users(reader), "site": staffed_by(reader)}.items():
            self.fields[name].queryset = choices  # type: ignore[attr-defined]

    def entries(self, count: int, **narrower: Any) -> list[trail.Entry]:
        return trail.search(self.reader, count, **self.cleaned_data | narrower) if self.is_valid() else []


class Search(Filters):
    identifier = forms.CharField(label=_("Patient identifier"), required=False, max_length=64)

    def clean(self) -> None:
        if not (identifier := self.cleaned_data.pop("identifier", "")):
            return
        patients = Patient.objects.visible_to(self.reader, Permission.MANAGE_SITE)
        if site := self.cleaned_data.get("site"):
            patients = patients.filter(site=site)
        match list(patients.filter(pk__in=Identity.objects.filter(identifier=identifier).values("pk"))[:2]):
            case [patient]:
                self.cleaned_data["patient"] = patient.pk
            case []:
                self.add_error("identifier", _("No patient at a site that you manage has this identifier."))
            case _:
                self.add_error("identifier", _("Several of your sites use this identifier. Choose the site too."))


@reads_trail
@form_page
def trail_page(request: HttpRequest) -> HttpResponse:
    reader = user_of(request)
    if request.method == "POST":
        form = Search(request.POST, reader)
        if form.is_valid():
            chosen = {name: getattr(value, "pk", value) for name, value in form.cleaned_data.items() if value}
            return redirect(f"{request.path}?{urlencode(chosen)}")
    else:
        form = Search({name: request.GET.get(name) for name in Filters.base_fields}, reader)
    entries = form.entries(PAGE_SIZE + 1)
    older = entries[PAGE_SIZE - 1].number if len(entries) > PAGE_SIZE else None
    return render(
        request, "registry/accounts/audit.html", {"form": form, "entries": entries[:PAGE_SIZE], "older": older}
    )


@reads_trail
@require_safe
def download(request: HttpRequest) -> HttpResponseBase:
    form = Filters(request.GET, user_of(request))
    if not form.is_valid():
        return redirect(reverse("accounts:audit", query=request.GET))
    chosen = {name: str(getattr(value, "pk", value)) for name, value in form.cleaned_data.items() if value}
    audit.record(Action.EXPORTED, by=form.reader, table="audit", filters=chosen)
    return StreamingHttpResponse(
        _as_csv(form),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="audit.csv"'},
    )


def _as_csv(form: Filters) -> Iterator[str]:
    yield "\ufeffnumber,time,user,email,action,site,record,identifier,detail\r\n"
    batch = form.entries(DOWNLOAD_BATCH)
    while batch:
        text = io.StringIO()
        csv.writer(text).writerows(
            [
                entry.number,
                entry.at.isoformat(timespec="seconds"),
                *map(escaped, [entry.user, entry.email, entry.action, entry.site]),
                entry.patient,
                *map(escaped, [entry.identifier, entry.detail]),
            ]
            for entry in batch
        )
        yield text.getvalue()
        batch = form.entries(DOWNLOAD_BATCH, before=batch[-1].number)
