from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from exchange.importing import sentences, uploads
from exchange.importing.mapping import Mapping, MappingError
from exchange.importing.pages.forms import ReviewForm, UploadForm
from exchange.importing.report import Report
from exchange.importing.tidying import abandon, settle_if_job_ended
from exchange.models.imports import Import, SavedMapping
from jobs.models import Heartbeat
from jobs.queue import BULK
from registry.access import requires, user_of
from registry.models import Site
from registry.permissions import Permission
from registry.writing import ConflictError, InvalidDataError

COLUMNS_PER_PAGE = 80


def _import_or_404(request: HttpRequest, pk: int) -> Import:
    return get_object_or_404(Import.objects.visible_to(user_of(request)).select_related("job", "author"), pk=pk)


@requires(Permission.ENTER_DATA)
def index(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    sites = Site.objects.open_to(user)
    form = UploadForm(*((request.POST, request.FILES) if request.method == "POST" else ()), sites=sites)
    if form.is_valid():
        file, saved = form.cleaned_data["file"], form.cleaned_data.get("mapping")
        order = uploads.Order(file.name, form.chosen_mapping(), saved is None, saved.name if saved else "")
        return redirect(uploads.receive(file, order, by=user, route=Import.Route.PAGE)[0])
    history = Import.objects.visible_to(user).exclude(state=Import.State.DISCARDED)
    history = (
        history.exclude(Q(route=Import.Route.API, summary=None)).select_related("author").prefetch_related("sites")
    )
    page = Paginator(history, 20).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "imports": [(record, record.summary and sentences.additions(record.summary)) for record in page],
        "mappings": SavedMapping.objects.filter(site__in=sites).select_related("site"),
    }
    return render(request, "exchange/imports/index.html", context)


@requires(Permission.ENTER_DATA)
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    record = _import_or_404(request, pk)
    settle_if_job_ended(record)
    if record.state == Import.State.REVIEW and record.route == Import.Route.PAGE:
        report = uploads.read_report(record)
        if report is not None:
            return _review(request, record, report)
        abandon(record)
    context: dict[str, Any] = {"record": record, "may_undo": record.may_be_undone_by(user_of(request))}
    if summary := record.summary:
        context |= {"summary": summary, "closing": sentences.closing(summary), "rows": sentences.row_counts(summary)}
        context["undone"] = "undone" in summary and sentences.undone(summary)
    return render(request, "exchange/imports/import.html", context)


def _review(request: HttpRequest, record: Import, report: Report) -> HttpResponse:
    order, sites, seen = uploads.read_order(record), uploads.sites_of(record), record.touched_at.isoformat()
    # The sites may have been taken from the user since the file was checked.
    summary = report["summary"]
    if summary and not {site["code"] for site in summary["sites"]} <= {site.code for site in sites}:
        abandon(record)
        return redirect(record)
    if request.method == "POST" and request.POST.get("seen") != seen:
        return redirect(record)
    mapping = Mapping.from_json(order.mapping)
    form = ReviewForm(request.POST or None, report=report, mapping=mapping, sites=sites, initial={"seen": seen})
    if form.is_valid() and _submit(request, record, order, form):
        return redirect(record)
    page = Paginator(list(enumerate(report["columns"])), COLUMNS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "record": record,
        "order": order,
        "report": report,
        "summary": summary,
        "form": form,
        "page": page,
        "columns": list(form.column_rows(list(page))),
        "unused": [column for column in report["columns"] if not column["is_used"]],
        "is_wide": "wide" in request.GET or any(column["visit"] for column in report["columns"]),
        "is_sound": not report["questions"] and not report["fault_count"],
        "rows": summary and sentences.row_counts(summary),
        "additions": summary and sentences.additions(summary),
    }
    return render(request, "exchange/imports/review.html", context)


def _submit(request: HttpRequest, record: Import, order: uploads.Order, form: ReviewForm) -> bool:
    try:
        mapping = form.amended_mapping()
    except MappingError as error:
        form.add_error(None, str(error))
        return False
    # Only what has been previewed is stored, so a change to the mapping leads to a new preview first.
    should_store = "store" in request.POST and mapping == form.mapping
    reason, report = form.cleaned_data["reason"], form.report
    if should_store and report["conflict_count"] and not reason:
        form.add_error("reason", _("Give a reason for changing what is stored."))
        return False
    if "store" in request.POST and not should_store:
        messages.info(request, _("The mapping has changed, so the file was checked again. Nothing is stored yet."))
    if (name := form.cleaned_data["save_as"]) and report["summary"]:
        defaults = {"layout": report["layout"], "mapping": mapping.to_json(for_reuse=True)}
        for site in uploads.sites_of(record).filter(code__in=[site["code"] for site in report["summary"]["sites"]]):
            SavedMapping.objects.update_or_create(site=site, name=name, defaults=defaults)
    amended = replace(order, mapping=mapping.to_json(), should_store=should_store, reason=reason)
    uploads.resubmit(record, replace(amended, confirmed=report.get("digest", "")))
    return True


@requires(Permission.ENTER_DATA)
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    record = _import_or_404(request, pk)
    if not record.is_busy or (record.job and record.job.is_finished):
        return HttpResponseClientRefresh()
    return render(request, "exchange/imports/progress.html", {"record": record, "has_worker": Heartbeat.is_alive(BULK)})


@requires(Permission.ENTER_DATA)
def faults(request: HttpRequest, pk: int) -> HttpResponseBase:
    return faults_response(_import_or_404(request, pk))


def faults_response(record: Import) -> FileResponse:
    try:
        file = (record.folder / "faults.csv").open("rb")
    except FileNotFoundError:
        raise Http404 from None
    return FileResponse(file, as_attachment=True, filename=f"import-{record.pk}-faults.csv", content_type="text/csv")


@require_POST
@requires(Permission.ENTER_DATA)
def discard(request: HttpRequest, pk: int) -> HttpResponse:
    record = _import_or_404(request, pk)
    abandon(record)
    if record.state != Import.State.DISCARDED:
        return redirect(record)
    messages.success(request, _("The file was discarded. Nothing was stored."))
    return redirect("imports:index")


@require_POST
@requires(Permission.ENTER_DATA)
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    record = _import_or_404(request, pk)
    if record.state == Import.State.DONE:
        if not record.may_be_undone_by(user_of(request)):
            raise PermissionDenied
        try:
            uploads.request_undo(record, by=user_of(request))
        except (ConflictError, InvalidDataError) as error:
            messages.error(request, _("The import was not undone. {cause}").format(cause=error))
    return redirect(record)


@requires(Permission.ENTER_DATA)
def saved_mapping(request: HttpRequest, pk: int) -> HttpResponse:
    """Download a mapping for the command line or the API, or with POST delete it."""
    saved = get_object_or_404(SavedMapping, pk=pk, site__in=Site.objects.open_to(user_of(request)))
    if request.method == "POST":
        saved.delete()
        return redirect("imports:index")
    headers = {"Content-Disposition": 'attachment; filename="mapping.json"'}
    return JsonResponse(saved.mapping, json_dumps_params={"indent": 2}, headers=headers)
