"""The administrator's pages: models, runs, versions and their reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header, urlencode
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from jobs.models import Heartbeat
from jobs.queue import BULK, cancel
from refits.apps import WEEKLY
from refits.kinds import Kind, RefitError, declared_kinds, defaults_of, get_kind
from refits.models import Activation, Run, Version
from refits.report import Table
from refits.runs import start_run
from refits.standing import Standing, standing_of
from refits.versions import activate, active_version, kind_settings, latest_version, save_kind_settings, withdraw
from registry.access import requires, user_of

administrators_only = requires("administer")


@dataclass(frozen=True, slots=True)
class ModelSummary:
    kind: str
    variant: str

    @property
    def title(self) -> Any:
        return get_kind(self.kind).variants().get(self.variant, self.variant)

    @property
    def description(self) -> Any:
        return get_kind(self.kind).description

    @property
    def url(self) -> str:
        return reverse("refits:model", args=[self.kind]) + (self.variant and f"?{urlencode({'variant': self.variant})}")

    @property
    def has_settings(self) -> bool:
        return bool(get_kind(self.kind).settings_form().fields)

    def active(self) -> Version | None:
        return active_version(self.kind, self.variant)

    def warnings(self) -> Sequence[Any]:
        active = self.active()
        return get_kind(self.kind).warnings(active) if active else []

    def newer(self) -> tuple[Version, Standing] | None:
        """The latest version, when it is not the one in use."""
        latest = latest_version(self.kind, self.variant)
        return (latest, standing_of(latest)) if latest and latest != self.active() else None

    def runs(self) -> QuerySet[Run]:
        runs = Run.objects.filter(kind=self.kind, variant=self.variant).order_by("-pk")
        return runs.select_related("job", "started_by", "version").defer("version__report_json")


def model_summaries() -> list[ModelSummary]:
    return [ModelSummary(kind, variant) for kind in declared_kinds() for variant in get_kind(kind).variants()]


@require_safe
@administrators_only
def index(request: HttpRequest) -> HttpResponse:
    return render(
        request, "refits/index.html", {"models": model_summaries(), "next_refit": WEEKLY.next_due(timezone.now())}
    )


@require_http_methods(["GET", "HEAD", "POST"])
@administrators_only
def model(request: HttpRequest, kind: str) -> HttpResponse:
    variants = _kind_or_404(kind).variants()
    summary = ModelSummary(kind, request.GET.get("variant", next(iter(variants))))
    if summary.variant not in variants:
        raise Http404
    form_class = get_kind(kind).options_form
    form = form_class()
    if request.method == "POST":
        form = form_class(defaults_of(form_class) if "with_defaults" in request.POST else request.POST)
        if form.is_valid():
            asked_at = timezone.now()
            started = start_run(kind, summary.variant, form.cleaned_data, by=user_of(request))
            if started.started_at < asked_at:
                messages.info(request, _("This run was already under way, so no other was started."))
            return redirect(started)
    page = Paginator(summary.runs(), 20).get_page(request.GET.get("page"))
    activations = Activation.objects.filter(kind=kind, variant=summary.variant).order_by("-pk")
    context = {
        "model": summary,
        "form": form,
        "page": page,
        "runs": [(run, run.version and standing_of(run.version)) for run in page],
        "activations": activations.select_related("by", "version").defer("version__report_json"),
    }
    return render(request, "refits/model.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@administrators_only
def settings(request: HttpRequest, kind: str) -> HttpResponse:
    form_class = _kind_or_404(kind).settings_form
    form = form_class(request.POST if request.method == "POST" else None, initial=kind_settings(kind))
    if form.is_valid():
        save_kind_settings(kind, form.cleaned_data, by=user_of(request))
        messages.success(request, _("The settings are saved."))
        return redirect("refits:model", kind)
    return render(request, "refits/settings.html", {"form": form, "kind": kind, "title": get_kind(kind).title})


@require_safe
@administrators_only
def data_count(request: HttpRequest, kind: str) -> HttpResponse:
    """Fetched after the page that shows it, since it reads the whole registry."""
    return render(request, "refits/data_count.html", {"count": _kind_or_404(kind).count_data()})


@require_safe
@administrators_only
def run(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("job"), pk=pk)
    is_polling = "HX-Request" in request.headers
    if is_polling and run.job.is_finished:
        return HttpResponseClientRefresh()
    if run.version and not is_polling:
        return redirect(run.version)
    context = {"run": run, "model": ModelSummary(run.kind, run.variant), "has_worker": Heartbeat.is_alive(BULK)}
    return render(request, "refits/progress.html" if is_polling else "refits/run.html", context)


@require_POST
@administrators_only
def cancel_run(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=pk)
    cancel(run.job)
    return redirect(run)


@require_safe
@administrators_only
def version(request: HttpRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(Version, pk=pk)
    context = {
        "version": version,
        "model": ModelSummary(version.kind, version.variant),
        "standing": standing_of(version),
        "sections": get_kind(version.kind).sections(version),
    }
    return render(request, "refits/version.html", context)


@require_safe
@administrators_only
def table(request: HttpRequest, pk: int, slug: str) -> HttpResponse:
    version = get_object_or_404(Version, pk=pk)
    for section in get_kind(version.kind).sections(version):
        for block in section.blocks:
            if isinstance(block, Table) and block.slug == slug:
                # The byte-order mark tells Excel that this is UTF-8.
                response = HttpResponse(block.as_csv().encode("utf-8-sig"), content_type="text/csv; charset=utf-8")
                return _as_download(response, version, f"-{slug}.csv")
    raise Http404


@require_safe
@administrators_only
def document(request: HttpRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(Version, pk=pk)
    return _as_download(JsonResponse(version.as_document(), json_dumps_params={"indent": 1}), version, ".json")


@require_POST
@administrators_only
def activate_version(request: HttpRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(Version, pk=pk)
    try:
        activate(version, by=user_of(request))
    except RefitError as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, _("Version %(number)s is now in use.") % {"number": version.number})
    return redirect(version)


@require_POST
@administrators_only
def withdraw_version(request: HttpRequest, pk: int) -> HttpResponse:
    version = get_object_or_404(Version, pk=pk)
    # From a stale page, this must not withdraw a version that the administrator has not seen.
    if version == active_version(version.kind, version.variant):
        withdraw(version.kind, version.variant, by=user_of(request))
        messages.success(request, _("This model now has no active version."))
    return redirect(version)


def _kind_or_404(kind: str) -> Kind:
    if kind not in declared_kinds():
        raise Http404
    return get_kind(kind)


def _as_download(response: HttpResponse, version: Version, ending: str) -> HttpResponse:
    name = "-".join(filter(None, (version.kind, version.variant, f"v{version.number}"))) + ending
    response["Content-Disposition"] = str(content_disposition_header(as_attachment=True, filename=name))
    return response
