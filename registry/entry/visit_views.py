from datetime import date

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from jobs.outbox import can_deliver
from registry import audit
from registry.access import first_page, patient_or_404, user_of
from registry.entry.stranded import hand_back
from registry.entry.visit import VisitForm
from registry.forms import DayField, posted
from registry.history import summarise
from registry.models import Action, Patient, Response


def visit(request: HttpRequest, pk: int) -> HttpResponse:
    """A new visit, or with `?date=` that day's responses to correct or add to."""
    try:
        return _visit(request, patient_or_404(request, pk))
    except (Http404, PermissionDenied):
        # The record may have been merged or transferred while the form was being typed.
        if kept := Patient.objects.visible_to(user_of(request)).filter(merged=pk).first():
            return redirect("registry:visit", kept.pk, preserve_request=True)
        return hand_back(request, pk)


def _visit(request: HttpRequest, patient: Patient) -> HttpResponse:
    user = user_of(request)
    try:
        day = DayField(required=False).clean(request.GET.get("date"))
    except ValidationError:
        raise Http404 from None
    stored = _begun_from(request, patient, day)
    form = VisitForm(posted(request), patient=patient, day=day or patient.site.today(), stored=stored)
    if form.is_bound and form.is_valid() and form.save(by=user):
        _report(request, patient, form)
        return redirect(first_page(user, patient) + ("" if stored else "?entered"))
    if form.corrects:
        audit.record(Action.RECORD_READ, by=user, patient=patient)
    has_ms = patient.details.current().filter(kind="condition", value="ms").exists()
    context = {
        "patient": patient,
        "form": form,
        "all_forms": [form, *(section.form for section in form.sections)],
        "opened": {"phq9", "gad7"} | ({"performance", "walk", "pegs"} if has_ms else set()),
        "editing": bool(stored),
    }
    return render(request, "registry/entry/visit.html", context)


def _begun_from(request: HttpRequest, patient: Patient, day: date | None) -> list[Response]:
    """The revisions that the user saw: on sending, those that the page named, even if replaced since."""
    if request.method == "POST":
        ids = [int(text) for text in request.POST.getlist("stored") if text.isdecimal() and len(text) < 18]
        return list(patient.responses.published().filter(pk__in=ids).order_by("pk"))
    if not day:
        return []
    # Of two responses to one instrument, the one asked for comes last, and so is the one shown.
    responses = patient.responses.current().filter(taken_on=day).order_by("pk")
    ranked = sorted(responses, key=lambda response: str(response.pk) == request.GET.get("response"))
    return sorted({response.instrument: response for response in ranked}.values(), key=lambda response: response.pk)


def _report(request: HttpRequest, patient: Patient, form: VisitForm) -> None:
    day = form.cleaned_data["taken_on"]
    summaries = [summarise(each) for each in patient.responses.current().filter(taken_on=day).order_by("pk")]
    scores = "; ".join(summary.scores[0] for summary in summaries)
    messages.success(request, _("Saved for {day}: {scores}.").format(day=date_format(day), scores=scores))
    if any(summary.self_harm for summary in summaries) and patient.alerts.open().exists():
        warning = _("Thoughts of self-harm were reported. An alert is open for the duty clinician.")
        if not can_deliver():
            warning += " " + _("This registry sends no e-mail, so tell a clinician yourself.")
        messages.warning(request, warning)
    elif any(summary.self_harm_unanswered for summary in summaries):
        # One missed key puts its answer on item 8.
        messages.warning(request, _("Item 9 (self-harm) is blank. If the patient answered it, correct the visit."))


@require_safe
def session(request: HttpRequest) -> HttpResponse:
    """Lets an open page make sure that its user is still signed in and its CSRF token is current."""
    return JsonResponse({"csrf": get_token(request), "user": request.user.pk})
