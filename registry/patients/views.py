from contextlib import suppress
from itertools import groupby
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from registry import audit
from registry.access import first_page, patient_or_404, requires, user_of
from registry.details import DETAIL_KINDS
from registry.forms import posted, refusals_on, submission_token
from registry.history import summarise
from registry.models import Action, Patient, Site, Source
from registry.paging import newest
from registry.patients.forms import EnrolmentForm, IdentityCorrectionForm
from registry.permissions import Permission
from registry.search import identify, likely_duplicates, search
from registry.writing import AlreadySavedError, ConflictError, change

PATIENTS_PER_PAGE = 25
VISITS_PER_PAGE = 5


@require_safe
@requires(Permission.ENTER_DATA)
def patient_list(request: HttpRequest) -> HttpResponse:
    """Newest first, paged by key: counting the patients would make the page slower as the registry grows."""
    user, before = user_of(request), request.GET.get("before", "")
    patients = Patient.objects.visible_to(user)
    if before.isdecimal() and len(before) < 19:
        patients = patients.filter(pk__lt=int(before))
    ids = newest(patients, (Q(site=site) for site in Site.objects.open_to(user)), PATIENTS_PER_PAGE + 1)
    shown = list(
        Patient.objects.filter(pk__in=ids[:PATIENTS_PER_PAGE]).select_related("identity", "site").order_by("-pk")
    )
    context = {"patients": shown, "older": shown[-1].pk if len(ids) > len(shown) else None, "paged": bool(before)}
    return render(request, "registry/patients/list.html", context)


@require_POST
@requires(Permission.ENTER_DATA)
def find(request: HttpRequest) -> HttpResponse:
    """By POST, so that no name or birth date enters an address bar or a proxy's log."""
    query = request.POST.get("q", "")[:200]
    found, entering = search(user_of(request), query), "entering" in request.POST
    context = {"patients": found, "query": query, "entering": entering}
    if request.headers.get("HX-Request"):
        return render(request, "registry/patients/results.html", context)
    # Only a whole identifier opens a form: someone keying from paper may not look up to see whose it is.
    exact = [each for each in found if each.identity.identifier.casefold() == query.strip().casefold()]
    meant = exact if exact or entering else found
    if len(meant) == 1:
        return redirect("registry:visit" if entering else "registry:open", meant[0].pk)
    return render(request, "registry/patients/found.html", context)


@require_safe
def open_patient(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(first_page(user_of(request), patient_or_404(request, pk)))


@requires(Permission.ENTER_DATA)
def enrol(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form, duplicates = EnrolmentForm(posted(request), user), []
    if form.is_valid():
        site, identity, token = form.cleaned_data["site"], form.identity(), submission_token(request)
        with refusals_on(form), suppress(AlreadySavedError), change(by=user, source=Source.FORM, token=token) as draft:
            duplicates = likely_duplicates(Patient.objects.visible_to(user), site, identity)
            [pk] = draft.enrol(site, [identity])
            draft.add_details(form.details(pk))
            if duplicates and not form.cleaned_data["not_a_duplicate"]:
                raise ConflictError(_("This person may be enrolled already. Check the records below."))
        if not form.errors:
            messages.success(request, _("The patient is enrolled."))
            enrolled = identify(site, [identity.identifier]).patients.get(identity.identifier)
            return redirect(get_object_or_404(Patient.objects.visible_to(user), pk=enrolled))
    return render(request, "registry/patients/enrol.html", {"form": form, "duplicates": duplicates})


@require_safe
def record(request: HttpRequest, pk: int) -> HttpResponse:
    patient, user = patient_or_404(request, pk), user_of(request)
    audit.record(Action.RECORD_READ, by=user, patient=patient)
    responses = patient.responses.unreplaced()
    days = responses.order_by("-taken_on").values_list("taken_on", flat=True).distinct()
    page = Paginator(days, VISITS_PER_PAGE).get_page(request.GET.get("page"))
    shown = sorted(
        responses.filter(taken_on__in=list(page)),
        key=lambda each: (-each.taken_on.toordinal(), each.declaration.position, each.pk),
    )
    context = {
        "patient": patient,
        "page": page,
        "visits": [
            (day, [(response, summarise(response)) for response in same_day])
            for day, same_day in groupby(shown, key=lambda response: response.taken_on)
        ],
        "details": _details_by_group(patient),
        "manages": user.can(Permission.MANAGE_SITE, patient.site),
        "merged": patient.merged.filter(site=patient.site).select_related("identity"),
        "events": patient.events.select_related("change__author", "change__note", "site").order_by("-pk"),
    }
    return render(request, "registry/patients/record.html", context)


def _details_by_group(patient: Patient) -> dict[str, list[dict[str, Any]]]:
    details = sorted(patient.details.unreplaced(), key=lambda each: (str(each.starts_on or ""), each.pk), reverse=True)
    groups: dict[str, list[dict[str, Any]]] = {}
    for kind in DETAIL_KINDS.values():
        rows = [detail for detail in details if detail.kind == kind.key]
        standing = [detail for detail in rows if not detail.voided]
        entry = {
            "kind": kind,
            "rows": rows,
            "holding": standing if kind.shape == "period" else standing[:1],
            "default": kind.values.get(kind.default),
        }
        groups.setdefault(kind.group, []).append(entry)
    return groups


def correct_identity(request: HttpRequest, pk: int) -> HttpResponse:
    patient, user = patient_or_404(request, pk), user_of(request)
    if patient.identity.erased:
        raise Http404
    form = IdentityCorrectionForm(posted(request), patient)
    if form.is_valid():
        reason, token = form.cleaned_data["reason"], submission_token(request)
        saving = change(by=user, source=Source.FORM, reason=reason, token=token)
        with refusals_on(form), suppress(AlreadySavedError), saving as draft:
            if form.cleaned_data["revision"] != (revision := patient.former_identities.count()):
                form.data = {**request.POST.dict(), "revision": revision}
                raise ConflictError(_("A colleague has just corrected this. Compare their version below, then save."))
            draft.revise_identity(patient, form.identity())
        if not form.errors:
            messages.success(request, _("Saved."))
            return redirect(patient)
    audit.record(Action.RECORD_READ, by=user, patient=patient)
    former = patient.former_identities.select_related("site", "change__author", "change__note").order_by("-pk")
    return render(request, "registry/patients/identity.html", {"patient": patient, "form": form, "former": former})
