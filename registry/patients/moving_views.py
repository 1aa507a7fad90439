from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from registry import audit
from registry.access import patient_or_404, user_of
from registry.forms import ReasonForm, posted, refusals_on
from registry.models import Action, Response
from registry.patients import moving
from registry.patients.forms import MergeForm, TransferForm
from registry.permissions import Permission


def merge(request: HttpRequest, pk: int) -> HttpResponse:
    """Two steps: name the duplicate, then confirm with both records side by side."""
    patient, user = patient_or_404(request, pk, Permission.MANAGE_SITE), user_of(request)
    form = MergeForm(posted(request), patient)
    duplicate = form.cleaned_data["duplicate"] if form.is_valid() else None
    if duplicate and request.POST.get("confirmed") == str(duplicate.pk):
        with refusals_on(form):
            moving.merge(duplicate, into=patient, reason=form.cleaned_data["reason"], by=user)
            messages.success(request, _("The records are merged. That can be undone from this page."))
            return redirect(patient)
    if duplicate:
        audit.record(Action.RECORD_READ, by=user, patient=duplicate)
    pair = (
        [(each, Response.objects.current().filter(patient=each).count()) for each in (patient, duplicate)]
        if duplicate
        else []
    )
    context = {"patient": patient, "form": form, "duplicate": duplicate, "pair": pair}
    return render(request, "registry/patients/merge.html", context)


def unmerge(request: HttpRequest, pk: int, duplicate_pk: int) -> HttpResponse:
    patient = patient_or_404(request, pk, Permission.MANAGE_SITE)
    duplicate = get_object_or_404(patient.merged, pk=duplicate_pk, site=patient.site)
    form = ReasonForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            moving.unmerge(duplicate, reason=form.cleaned_data["reason"], by=user_of(request))
            messages.success(request, _("The records are separate again."))
            return redirect(patient)
    return render(request, "registry/patients/unmerge.html", {"patient": patient, "duplicate": duplicate, "form": form})


def transfer(request: HttpRequest, pk: int) -> HttpResponse:
    patient = patient_or_404(request, pk, Permission.MANAGE_SITE)
    form = TransferForm(posted(request), patient)
    if form.is_valid():
        site, identifier, reason = (form.cleaned_data[name] for name in ("site", "identifier", "reason"))
        with refusals_on(form):
            moving.transfer(patient, to=site, identifier=identifier, reason=reason, by=user_of(request))
            messages.success(request, _("The patient is now with {site}.").format(site=site))
            return redirect("registry:patients")
    return render(request, "registry/patients/transfer.html", {"patient": patient, "form": form})
