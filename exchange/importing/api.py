"""`POST /api/v1/imports/`: a site's own system sends a file."""

from typing import Any

from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from exchange.api.base import SiteView, Strict
from exchange.api.errors import ApiError, problems
from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.importing import sentences, uploads
from exchange.importing.mapping import Mapping, MappingError
from exchange.importing.pages.views import faults_response
from exchange.importing.report import Report
from exchange.importing.tidying import abandon, settle_if_job_ended
from exchange.models.imports import Import, SavedMapping
from registry.writing import ConflictError, InvalidDataError

_STATES = {
    Import.State.CHECKING: "running",
    Import.State.STORING: "running",
    Import.State.DONE: "stored",
    Import.State.DISCARDED: "discarded",
    Import.State.UNDOING: "undoing",
    Import.State.UNDONE: "undone",
}


class UploadSerializer(Strict):
    file = serializers.FileField()
    mapping = serializers.CharField(required=False, help_text="A mapping as JSON text.")
    saved_mapping = serializers.CharField(required=False, help_text="The name of one saved on the upload page.")
    site = serializers.CharField(required=False, max_length=120, help_text="The site of rows that name none.")
    date = serializers.DateField(required=False, help_text="The date of the visits, for a file without dates.")
    other_sites = serializers.ChoiceField(["skip", "refuse"], required=False, help_text="What to do with their rows.")
    dry_run = serializers.BooleanField(default=False)
    revise = serializers.CharField(
        required=False, max_length=500, help_text="A reason, which confirms that differing values revise stored ones."
    )


class ImportSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    state = serializers.CharField(help_text="running, stored, checked (a dry run), refused, discarded, undoing, undone")
    url = serializers.CharField()
    progress = serializers.FloatField()
    message = serializers.CharField(allow_blank=True)
    summary = serializers.DictField(allow_null=True, help_text="Counts of rows, sites, patients and responses.")
    report = serializers.DictField(allow_null=True, help_text="Columns, preview, notes, questions and faults.")


def _described(record: Import, report: Report | None) -> dict[str, Any]:
    job, summary = record.job, record.summary or (report and report["summary"])
    message = (job.error or job.message) if job and not report else ""
    state = _STATES.get(Import.State(record.state), "checked")
    if record.summary and state == "stored":
        message = sentences.closing(record.summary)
    elif report and state == "checked" and (refusal := _refusal(report, uploads.read_order(record))):
        state, message = "refused", refusal.message
    return {
        "id": record.pk,
        "state": state,
        "url": reverse("api:import", args=[record.pk]),
        "progress": job.progress if job and record.is_busy else 1,
        "message": message,
        "summary": summary,
        "report": report
        and {name: part for name, part in report.items() if name not in ("summary", "layout", "digest")},
    }


def _refusal(report: Report, order: uploads.Order) -> ApiError | None:
    def fields(name: str) -> list[dict[str, Any]]:
        return [{"field": each["column"], "row": each["line"], "message": each["text"]} for each in report[name]]

    questions = [
        {
            "field": ".".join(("mapping", *question["path"])),
            "row": None,
            "message": " ".join(
                [question["text"], *(f"“{key}”: {text}." for key, text in question["options"].items())]
            ),
        }
        for question in report["questions"]
    ]
    if questions or report["faults"]:
        return ApiError.invalid(questions + fields("faults"), code="question" if questions else "invalid")
    if report["problem"]:
        return ApiError(409, "conflict", report["problem"])
    if report["conflicts"] and not order.reason:
        message = "Values differ from stored ones. To store them as revisions, send a reason as `revise`."
        return ApiError(409, "conflict", message, fields("conflicts"))
    return None


class Imports(SiteView):
    parser_classes = [MultiPartParser]

    @extend_schema(
        summary="Import a file, all of it or none",
        description="A small file is answered at once. A large one gives 202, and its `url` tells how it is going.",
        request={"multipart/form-data": UploadSerializer},
        responses=dict.fromkeys((200, 201, 202), ImportSerializer) | problems(409, 413, 415),
        tags=["Site"],
    )
    def post(self, request: Request) -> Response:
        try:
            limits.check_size(int(request.META.get("CONTENT_LENGTH") or 0), limits.MAX_FILE_BYTES)
        except UnreadableFileError as error:
            raise ApiError(413, "too_large", str(error)) from error
        upload = UploadSerializer(data=request.data)
        upload.is_valid(raise_exception=True)
        given = upload.validated_data
        order = uploads.Order(
            "", self._mapping(given), should_store=not given["dry_run"], reason=given.get("revise", "")
        )
        record, report = uploads.receive(
            given["file"],
            order,
            by=self.token.owner,
            route=Import.Route.API,
            limited_to=[site.pk for site in self.sites],
        )
        answer = _described(record, report)
        if report is None:
            return Response(answer, 202, headers={"Location": answer["url"]})
        if record.state == Import.State.DONE:
            return Response(answer, 201)
        abandon(record)
        if refusal := _refusal(report, order):
            raise refusal
        return Response(answer)

    def _mapping(self, given: dict[str, Any]) -> dict[str, Any]:
        mapping = Mapping()
        if name := given.get("saved_mapping"):
            saved = SavedMapping.objects.filter(site__in=self.sites, name=name).order_by("-saved_at").first()
            if saved is None:
                raise serializers.ValidationError(
                    {"saved_mapping": ["The token’s sites have no mapping of that name."]}
                )
            mapping = Mapping.from_json(saved.mapping)
        try:
            mapping.entries |= Mapping.parse(given.get("mapping", "{}")).entries
        except MappingError as error:
            raise serializers.ValidationError({"mapping": [str(error)]}) from error
        mapping.entries |= {(name,): str(given[name]) for name in ("site", "date", "other_sites") if name in given}
        return mapping.to_json()


class _OwnImportView(SiteView):
    def own(self, pk: int) -> Import:
        record = get_object_or_404(Import, pk=pk, author=self.token.owner, route=Import.Route.API)
        if not set(record.limited_to or ()) <= {site.pk for site in self.sites}:
            raise Http404
        settle_if_job_ended(record)
        return record


class OneImport(_OwnImportView):
    @extend_schema(summary="How an import is going", responses={200: ImportSerializer} | problems(404), tags=["Site"])
    def get(self, request: Request, pk: int) -> Response:
        record = self.own(pk)
        return Response(_described(record, uploads.read_report(record)))

    @extend_schema(
        summary="Undo an import, or cancel one that is not stored",
        responses={200: ImportSerializer} | problems(404, 409),
        tags=["Site"],
    )
    def delete(self, request: Request, pk: int) -> Response:
        record = self.own(pk)
        abandon(record)
        try:
            uploads.request_undo(record, by=self.token.owner)
        except (ConflictError, InvalidDataError) as error:
            raise ApiError(409, "conflict", str(error)) from error
        return Response(_described(record, None))


class ImportFaults(_OwnImportView):
    @extend_schema(
        summary="Every fault of a large file that was refused",
        responses={(200, "text/csv"): OpenApiTypes.STR} | problems(404),
        tags=["Site"],
    )
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        return faults_response(self.own(pk))
