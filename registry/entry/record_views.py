"""One record's history, with voiding and restoring; and adding and correcting details."""

import math
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from registry import audit
from registry.access import patient_or_404, user_of
from registry.details import DETAIL_KINDS, DetailKind
from registry.forms import DayField, ReasonField, ReasonForm, posted, refusals_on, submission_token
from registry.history import FactT, answer_text, revisions, summarise
from registry.models import Action, Detail, Patient, Response, Source
from registry.writing import AlreadySavedError, DetailRow, change


class DetailForm(forms.Form):
    def __init__(self, data: Any, kind: DetailKind, *, corrects: bool = False, **options: Any) -> None:
        super().__init__(data, **options)
        self.kind = kind
        self.fields["value"] = forms.ChoiceField(
            label=kind.label,
            choices=list(kind.values.items()),
            help_text=kind.hint,
            widget=forms.RadioSelect,
            initial=next(iter(kind.values)) if len(kind.values) == 1 else None,
        )
        if kind.dated != "never":
            self.fields["starts_on"] = DayField(label=kind.date_label, required=kind.dated == "required")
        if kind.shape == "period":
            self.fields["ends_on"] = DayField(label=_("Until"), required=False, help_text=_("Blank while it lasts."))
        if corrects:
            self.fields["reason"] = ReasonField(label=_("Reason for the correction"), required=False)

    def row(self, patient: Patient, replaces: int | None = None) -> DetailRow:
        values = {name: value for name, value in self.cleaned_data.items() if name != "reason"}
        return DetailRow(patient.pk, self.kind.key, **values, replaces=replaces)

    def reason(self) -> str:
        """Recording that a period has ended corrects nothing, so it needs no reason."""
        ended = self.changed_data == ["ends_on"] and not self.initial.get("ends_on")
        return self.cleaned_data.get("reason") or (_("Ended") if ended else "")


def add_detail(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    patient = patient_or_404(request, pk)
    if kind not in DETAIL_KINDS:
        raise Http404
    declared = DETAIL_KINDS[kind]
    if declared.dated == "never" and (stored := patient.details.current().filter(kind=kind).last()):
        return redirect("registry:detail", stored.pk)
    initial = {} if kind == "condition" else {"starts_on": patient.site.today()}
    form = DetailForm(posted(request), declared, initial=initial)
    if form.is_valid() and _save_detail(request, form, patient):
        return redirect(patient)
    return render(request, "registry/entry/add_detail.html", {"patient": patient, "form": form, "kind": declared})


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    patient, shown, chain = _record(request, Detail, pk)
    voiding = ReasonForm(request.POST if "toggle" in request.POST else None, prefix="void")
    initial = {name: getattr(shown, name) for name in ("value", "starts_on", "ends_on")}
    form = DetailForm(None if voiding.is_bound else posted(request), shown.declaration, corrects=True, initial=initial)
    if voiding.is_valid() and _toggle(request, shown, voiding):
        return redirect(patient)
    if form.is_valid() and (not form.has_changed() or _save_detail(request, form, patient, replaces=shown.pk)):
        return redirect(patient)
    audit.record(Action.RECORD_READ, by=user_of(request), patient=patient, detail_id=shown.pk)
    context = {"patient": patient, "revisions": chain, "newest": chain[0], "form": form, "voiding": voiding}
    return render(request, "registry/entry/detail.html", context)


def response(request: HttpRequest, pk: int) -> HttpResponse:
    patient, shown, chain = _record(request, Response, pk)
    voiding = ReasonForm(posted(request), prefix="void")
    if voiding.is_valid() and _toggle(request, shown, voiding):
        return redirect(patient)
    audit.record(Action.RECORD_READ, by=user_of(request), patient=patient, response=shown.pk)
    rows = []
    for column, item in enumerate(shown.declaration.items):
        values = [float(revision.answers[0, column]) for revision in chain]
        if item.role == "answer" or not all(map(math.isnan, values)):
            texts = [answer_text(item, value) for value in values]
            rows.append(
                (item, [(text, text != before) for text, before in zip(texts, [*texts[1:], texts[-1]], strict=True)])
            )
    context = {
        "patient": patient,
        "revisions": chain,
        "newest": chain[0],
        "summary": summarise(chain[0]),
        "rows": rows,
        "voiding": voiding,
    }
    return render(request, "registry/entry/response.html", context)


def _record(request: HttpRequest, model: type[FactT], pk: int) -> tuple[Patient, FactT, list[FactT]]:
    """The patient, the revision to act on, and all revisions. A form acts on the one that its user saw."""
    asked = get_object_or_404(model.objects.published(), pk=pk)
    chain = revisions(asked)
    return patient_or_404(request, chain[0].patient_id), asked if request.method == "POST" else chain[0], chain


def _save_detail(request: HttpRequest, form: DetailForm, patient: Patient, replaces: int | None = None) -> bool:
    saving = change(by=user_of(request), source=Source.FORM, reason=form.reason(), token=submission_token(request))
    with refusals_on(form), suppress(AlreadySavedError), saving as draft:
        draft.add_details([form.row(patient, replaces)])
    if not form.errors:
        messages.success(request, _("Saved."))
    return not form.errors


def _toggle(request: HttpRequest, fact: Response | Detail, form: ReasonForm) -> bool:
    reason, token = form.cleaned_data["reason"], submission_token(request)
    saving = change(by=user_of(request), source=Source.FORM, reason=reason, token=token)
    with refusals_on(form), suppress(AlreadySavedError), saving as draft:
        draft.revise(type(fact).objects.filter(pk=fact.pk), voided=not fact.voided)
    if not form.errors:
        messages.success(request, _("Restored.") if fact.voided else _("Voided. It can be restored from its history."))
    return not form.errors
