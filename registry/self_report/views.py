from datetime import timedelta
from typing import Any

import qrcode
from django import forms
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from qrcode.image.svg import SvgPathFillImage

from jobs.outbox import can_deliver
from registry.access import patient_or_404, user_of
from registry.entry.answers import AnswersForm
from registry.forms import posted, refusals_on
from registry.instruments import INSTRUMENTS
from registry.permissions import Permission
from registry.self_report import links


class LinkForm(forms.Form):
    def __init__(self, data: Any, choices: list[tuple[str, str]]) -> None:
        super().__init__(data)
        self.fields["instruments"] = forms.MultipleChoiceField(
            label=_("Questionnaires"), choices=choices, initial=["phq9", "gad7"], widget=forms.CheckboxSelectMultiple
        )


def make_link(request: HttpRequest, pk: int) -> HttpResponse:
    patient, user, way = patient_or_404(request, pk), user_of(request), request.POST.get("way")
    if way == "revoke":
        links.revoke(patient, by=user)
        messages.success(request, _("The unused links no longer work."))
        return redirect("registry:link", pk)
    form = LinkForm(posted(request), [(each.key, each.label) for each in links.offered(patient.site)])
    context: dict[str, Any] = {"patient": patient, "form": form, "days": links.LIFETIME.days}
    if form.is_valid():
        instruments = form.cleaned_data["instruments"]
        with refusals_on(form):
            if way == "tablet":
                path = links.issue(patient, instruments, by=user, lifetime=links.TABLET_LIFETIME)
                logout(request)
                return redirect(path)
            if way == "email":
                links.issue_by_email(patient, instruments, by=user)
                messages.success(request, _("The link is on its way."))
                return redirect("registry:link", pk)
            address = request.build_absolute_uri(links.issue(patient, instruments, by=user))
            code = qrcode.make(address, image_factory=SvgPathFillImage).to_string(encoding="unicode")
            context |= {"address": address, "qr_code": code, "expires_at": timezone.now() + links.LIFETIME}
    context |= {
        "lacking": links.site_lacks(patient.site),
        "manages": user.can(Permission.MANAGE_SITE, patient.site),
        "may_email": can_deliver() and links.may_email(patient),
        "waiting": links.waiting(patient).count(),
    }
    return render(request, "registry/self_report/link.html", context)


# The link's secret is the only credential, so there is no session to ride on; and a phone may refuse cookies.
@csrf_exempt
@login_not_required
def report(request: HttpRequest, secret: str) -> HttpResponse:
    """The patient's page. Opening it changes nothing of the link, so a mail scanner cannot use it up."""
    link, sending = links.find(secret), request.method == "POST"
    if link is None:
        return render(request, "registry/self_report/closed.html", {"sending": sending}, status=404)
    if request.user.is_authenticated:
        # Whoever holds this device next is the patient.
        logout(request)
    site = (link.patient.merged_into or link.patient).site
    wordings = {wording.instrument: wording for wording in site.wordings.all()}
    sections = [
        AnswersForm(posted(request), INSTRUMENTS[key], site=site, wording=wordings.get(key), for_patient=True)
        for key in link.instruments
        if key in wordings or not INSTRUMENTS[key].licensed
    ]
    valid = [section for section in sections if section.is_valid()]
    urgent = any(section.reports_self_harm for section in sections)
    context = {"site": site, "sections": sections, "urgent": urgent, "sending": sending}
    in_time = timezone.now() < link.expires_at + (links.GRACE if sending else timedelta())
    if valid == sections and any(section.is_answered for section in sections):
        if links.submit(link, secret, sections):
            return render(request, "registry/self_report/thanks.html", context)
    elif in_time and not link.used_at:
        return render(request, "registry/self_report/form.html", context)
    context |= {"used": bool(link.used_at), "alerted": urgent and links.alert_late(link, secret, valid)}
    return render(request, "registry/self_report/closed.html", context, status=410)
