from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from registry import audit
from registry.access import patient_or_404, user_of
from registry.accounts.views.forms import form_page, refusals_shown
from registry.details import DETAIL_KINDS
from registry.forms import posted
from registry.models import Action, Patient
from registry.permissions import Permission
from registry.rights import erasure, record, scrubbing, withdrawal


class WithdrawalForm(forms.Form):
    permissions = forms.MultipleChoiceField(
        label=_("Permissions to withdraw"),
        choices=[(kind, DETAIL_KINDS[kind].label) for kind in withdrawal.PERMISSIONS],
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Tick each permission that the patient withdraws.")},
    )


class ErasureForm(forms.Form):
    identifier = forms.CharField(
        label=_("Type the patient’s identifier to confirm"), widget=forms.TextInput({"autocomplete": "off"})
    )

    def __init__(self, data: Any, patient: Patient) -> None:
        super().__init__(data)
        self.patient = patient

    def clean_identifier(self) -> None:
        if self.cleaned_data["identifier"] != self.patient.identity.identifier:
            raise forms.ValidationError(_("That is not this patient’s identifier. Nothing was erased."))


@form_page
def rights_page(request: HttpRequest, pk: int) -> HttpResponse:
    patient, form = patient_or_404(request, pk, Permission.MANAGE_SITE), WithdrawalForm(posted(request))
    if form.is_valid():
        withdrawal.withdraw(patient, form.cleaned_data["permissions"], by=user_of(request))
        messages.success(request, _("The withdrawal is recorded, and holds from now."))
        return redirect("accounts:rights", pk)
    audit.record(Action.RECORD_READ, by=user_of(request), patient=patient)
    standing = withdrawal.standing(patient)
    context = {
        "patient": patient,
        "form": form if standing else None,
        "permissions": [(DETAIL_KINDS[kind].label, kind in standing) for kind in withdrawal.PERMISSIONS],
        "scrubbing": patient.identity.erased and scrubbing.is_pending(),
    }
    return render(request, "registry/rights/rights.html", context)


@require_POST
def download(request: HttpRequest, pk: int) -> HttpResponse:
    patient = patient_or_404(request, pk, Permission.MANAGE_SITE)
    audit.record(Action.RECORD_DOWNLOADED, by=user_of(request), patient=patient)
    headers = {"Content-Disposition": f'attachment; filename="record-{patient.pk}.zip"'}
    return HttpResponse(record.as_zip(patient), content_type="application/zip", headers=headers)


@form_page
def erase(request: HttpRequest, pk: int) -> HttpResponse:
    patient = patient_or_404(request, pk, Permission.MANAGE_SITE)
    if patient.identity.erased:
        return redirect("accounts:rights", pk)
    form = ErasureForm(posted(request), patient)
    if form.is_valid():
        with refusals_shown(form):
            erasure.erase(patient, by=user_of(request))
            return redirect("accounts:rights", pk)
    return render(request, "registry/rights/erase.html", {"patient": patient, "form": form})
