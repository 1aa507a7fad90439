"""A visit that was typed while its patient was transferred. It cannot be stored, so it is handed back to its author."""

from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from registry import audit
from registry.access import user_of
from registry.entry.answers import AnswersForm
from registry.instruments import INSTRUMENTS
from registry.models import Action, FormerIdentity, Site, Source


def hand_back(request: HttpRequest, pk: int) -> HttpResponse:
    """Shows only what the user's own site knew: who the patient was there, and where it sent them."""
    transfers = FormerIdentity.objects.filter(Q(patient=pk) | Q(patient__merged=pk), change__source=Source.MOVE)
    left = transfers.filter(site__in=Site.objects.open_to(user_of(request))).order_by("pk").last()
    if left is None or request.method != "POST":
        raise Http404
    audit.record(Action.RECORD_READ, by=user_of(request), patient=left.patient, site=left.site)
    onward = transfers.filter(pk__gt=left.pk).order_by("pk").first()
    sections = [AnswersForm(request.POST, instrument, site=left.site) for instrument in INSTRUMENTS.values()]
    typed = [section for section in sections if section.has_content()]
    context = {
        "left": left,
        "destination": (onward or left.patient).site,
        "day": request.POST.get("taken_on", ""),
        "typed": [(each.instrument, [each[item.key] for item in each.items]) for each in typed],
        "self_harm": any(section.reports_self_harm for section in typed),
    }
    return render(request, "registry/entry/stranded.html", context, status=409)
