"""Projects, for the administrators who approve them and the members who download from them."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe
from django_htmx.http import HttpResponseClientRefresh

from exchange.exporting.pages.forms import DownloadForm, ProjectForm, SnapshotForm
from exchange.exporting.projects import save_project
from exchange.exporting.responses import file_response
from exchange.exporting.schema import ExportError, Table
from exchange.exporting.snapshots import delete_snapshot, request_snapshot
from exchange.exporting.tables import catalogue
from exchange.models import Project, Snapshot
from jobs.models import UNFINISHED
from registry.access import requires, user_of


def _visible(request: HttpRequest) -> QuerySet[Project]:
    user = user_of(request)
    return Project.objects.all() if user.is_administrator else Project.objects.open_to(user)


@require_safe
@requires("research", "administer")
def project_list(request: HttpRequest) -> HttpResponse:
    projects = _visible(request).prefetch_related("members", "sites")
    return render(request, "exchange/research/projects.html", {"projects": projects})


@require_safe
@requires("research", "administer")
def project(request: HttpRequest, pk: int) -> HttpResponse:
    return _project_page(request, get_object_or_404(_visible(request), pk=pk))


@require_http_methods(["GET", "POST"])
@requires("administer")
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    stored = None if pk is None else get_object_or_404(Project, pk=pk)
    initial = {} if stored else {"tables": ["patients", "visits"]}
    form = ProjectForm(request.POST if request.method == "POST" else None, instance=stored, initial=initial)
    if form.is_valid():
        chosen = {name: form.cleaned_data[name] for name in ("members", "sites")}
        saved = save_project(form.instance, **chosen, by=user_of(request))
        messages.success(request, _("The project is saved."))
        return redirect(saved)
    return render(request, "exchange/research/project_form.html", {"form": form, "project": stored})


@require_safe
@requires("research")
def download(request: HttpRequest, pk: int) -> HttpResponseBase:
    from exchange.exporting.opening import open_source

    project = get_object_or_404(Project.objects.open_to(user_of(request)), pk=pk)
    form = DownloadForm(project, request.GET)
    if form.is_valid():
        asked = form.cleaned_data
        filters: dict[str, Any] = {name: [asked[name]] for name in ("site", "condition", "instrument") if asked[name]}
        try:
            source = open_source(project, snapshot=asked["snapshot"], **filters)
            return file_response(source, asked["table"], asked["format"], by=user_of(request))
        except ExportError as error:
            form.add_error(None, str(error))
    return _project_page(request, project, download_form=form)


@require_safe
@requires("research", "administer")
def codebook(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(_visible(request), pk=pk)
    snapshot = None if project.is_live else project.snapshots.ready().first()
    tables = map(Table.from_json, snapshot.contents["codebook"]) if snapshot else catalogue(identified=False).values()
    approved = [table for table in tables if table.name in project.tables]
    return render(request, "exchange/research/codebook.html", {"project": project, "tables": approved})


@require_http_methods(["GET", "POST"])
@requires("administer")
def snapshots(request: HttpRequest, pk: int) -> HttpResponse:
    """Makes a snapshot, and reports on it until it is done."""
    project = get_object_or_404(Project, pk=pk)
    if request.method == "GET":
        if not request.headers.get("HX-Request"):
            return redirect(project)
        under_way = _under_way(project)
        context = {"under_way": under_way}
        return render(request, "exchange/research/progress.html", context) if under_way else HttpResponseClientRefresh()
    form = SnapshotForm(project, request.POST)
    if not form.is_valid():
        return _project_page(request, project, snapshot_form=form)
    request_snapshot(project, name=form.cleaned_data["name"], by=user_of(request))
    return redirect(project)


@require_http_methods(["GET", "POST"])
@requires("administer")
def remove_snapshot(request: HttpRequest, pk: int) -> HttpResponse:
    snapshot = get_object_or_404(Snapshot.objects.select_related("project", "job"), pk=pk)
    if request.method == "GET":
        return render(request, "exchange/research/delete_snapshot.html", {"snapshot": snapshot})
    delete_snapshot(snapshot, by=user_of(request))
    messages.success(request, _("The snapshot is deleted."))
    return redirect(snapshot.project)


def _under_way(project: Project) -> QuerySet[Snapshot]:
    return project.snapshots.filter(job__state__in=UNFINISHED).select_related("job")


def _project_page(request: HttpRequest, project: Project, **forms: Any) -> HttpResponse:
    user = user_of(request)
    example = reverse("api:table", kwargs={"table": "visits" if "visits" in project.tables else project.tables[0]})
    month = f"{timezone.localdate():%Y-%m}"
    listed = project.snapshots.all() if user.is_administrator else project.snapshots.ready()
    context = {
        "project": project,
        "is_member": Project.objects.open_to(user).filter(pk=project.pk).exists(),
        "has_data": project.is_live or project.snapshots.ready().exists(),
        "snapshots": listed.select_related("job"),
        "under_way": _under_way(project),
        "tokens": project.tokens.select_related("owner"),
        "example_url": request.build_absolute_uri(f"{example}?format=csv"),
        "download_form": DownloadForm(project),
        "snapshot_form": SnapshotForm(
            project, initial={} if project.snapshots.ready().filter(name=month) else {"name": month}
        ),
    }
    return render(request, "exchange/research/project.html", context | forms)
