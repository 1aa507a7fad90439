"""A project's tables, as JSON pages or as files. The exporting engine is imported late: it needs pyarrow."""

from typing import TYPE_CHECKING, Any

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from exchange.api import shapes
from exchange.api.base import ProjectView, Strict
from exchange.api.errors import ApiError, problems
from exchange.exporting.formats import ALL, FORMATS
from exchange.exporting.pins import Pin, seal, unseal
from exchange.exporting.responses import file_response
from exchange.exporting.schema import Table
from exchange.exporting.tables import CHANGES
from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS

if TYPE_CHECKING:
    from exchange.exporting.sources import Source

PAGE_ROWS = 1000
MOST_PAGE_ROWS = 10_000
# A whole table counts against the rate limit as this many requests.
WHOLE_TABLE_COST = 10


class MomentQuery(Strict):
    snapshot = serializers.CharField(
        required=False, help_text="A snapshot’s name. Without it: the newest, or live data where that is approved."
    )
    at = serializers.CharField(required=False, help_text="The checkpoint of an earlier answer, to read at its moment.")
    scores = serializers.ChoiceField(
        ["active", "as_shown"],
        required=False,
        help_text="Adjusted scores under the active version or, with live access, as they were shown on the day.",
    )


class FilterQuery(MomentQuery):
    site = serializers.ListField(child=serializers.CharField(), required=False, help_text="A site’s code.")
    condition = serializers.ListField(child=serializers.ChoiceField(list(CONDITIONS)), required=False)
    instrument = serializers.ListField(child=serializers.ChoiceField(list(INSTRUMENTS)), required=False)
    changed_since = serializers.CharField(
        required=False, help_text="A checkpoint. Gives all the rows of each patient who has changed since then."
    )


class PageQuery(Strict):
    limit = serializers.IntegerField(min_value=1, max_value=MOST_PAGE_ROWS, required=False, help_text="Rows on a page.")
    cursor = serializers.CharField(required=False, help_text="Part of the address in `next`.")


class UnfilteredQuery(MomentQuery, PageQuery):
    format = serializers.ChoiceField(["json", *FORMATS], required=False, help_text="All but JSON give the whole table.")


class TableQuery(FilterQuery, UnfilteredQuery):
    pass


class ArchiveQuery(FilterQuery):
    format = serializers.ChoiceField(list(FORMATS), default="csv")


class ManifestQuery(FilterQuery):
    table = serializers.CharField(required=False, help_text="One table in place of all.")


class ChangesQuery(MomentQuery, PageQuery):
    changed_since = serializers.CharField(help_text="The checkpoint of the data that you hold.")


class ResearchView(ProjectView):
    def open_source(self, **overrides: Any) -> "Source":
        from exchange.exporting.opening import open_source

        asked = {name: value for name, value in self.parameters.items() if name in FilterQuery._declared_fields}
        return open_source(self.project, **asked | overrides)

    def file(self, table: str, format: str) -> HttpResponseBase:
        self.spend(WHOLE_TABLE_COST - 1)
        return file_response(self.open_source(), table, format, by=self.token.owner)

    def page(self, name: str) -> Response:
        from exchange.exporting.downloads import log_export
        from exchange.exporting.opening import checkpoint_of
        from exchange.exporting.paging import read_page
        from exchange.exporting.rows import as_records

        purpose = f"cursor for {name}"
        if cursor := self.parameters.get("cursor"):
            pin, after = unseal(self.project, purpose, cursor, "cursor")
            source = self.open_source(at=Pin(**pin))
        else:
            source, after = self.open_source(), (0, 0)
        table: Table = CHANGES if name == CHANGES.name else source.table(name)
        page = read_page(source, table, self.parameters.get("limit", PAGE_ROWS), after)
        log_export(source, by=self.token.owner, table=name, format="json", outcome="complete", rows=len(page.rows))
        following = None
        if page.next:
            query = self.request.query_params.copy()
            query["cursor"] = seal(self.project, purpose, [source.pin.to_json(), page.next])
            following = self.request.build_absolute_uri(f"{self.request.path}?{query.urlencode()}")
        return Response(
            {
                "snapshot": source.snapshot.name if source.snapshot else None,
                "checkpoint": checkpoint_of(source),
                "next": following,
                "results": as_records(page.rows),
            }
        )


class TableView(ResearchView):
    def get(self, request: Request, table: str) -> HttpResponseBase:
        if table not in self.project.tables:
            raise ApiError(403, "permission_denied", f"The project is not approved for the table {table}.")
        accepted = request.get_preferred_type(["application/json", *(each.media_type for each in FORMATS.values())])
        by_header = next((name for name, each in FORMATS.items() if each.media_type == accepted), "json")
        format = self.parameters.get("format", by_header)
        if format == "json":
            return self.page(table)
        if paging := [name for name in PageQuery._declared_fields if name in self.parameters]:
            raise ApiError.in_field(paging[0], "Only JSON comes in pages.")
        return self.file(table, format)


def table_view(table: Table) -> Any:
    """A view for each table, so that the schema can give each its columns."""
    files = {(200, each.media_type): shapes.FILE for each in FORMATS.values()}
    query = TableQuery if table.has_patients else UnfilteredQuery
    describe = extend_schema(
        operation_id=f"read_{table.name}",
        description=table.description,
        parameters=[query],
        responses={(200, "application/json"): shapes.page_of(table)} | files | problems(404),
        tags=["Research tables"],
    )
    view: Any = type("TableView", (TableView,), {"query": query})
    return extend_schema_view(get=describe)(view).as_view()


class ArchiveView(ResearchView):
    query = ArchiveQuery

    @extend_schema(
        operation_id="read_all",
        description="Every table at one moment, with the codebook and the manifest: a zip file, or one workbook.",
        parameters=[ArchiveQuery],
        responses={(200, kind): shapes.FILE for kind in ("application/zip", FORMATS["xlsx"].media_type)}
        | problems(404),
        tags=["Research tables"],
    )
    def get(self, request: Request) -> HttpResponseBase:
        return self.file(ALL, self.parameters["format"])


class ChangesView(ResearchView):
    query = ChangesQuery

    @extend_schema(
        operation_id="read_changes",
        description=CHANGES.description,
        parameters=[ChangesQuery],
        responses={200: shapes.page_of(CHANGES)} | problems(404),
        tags=["Research"],
    )
    def get(self, request: Request) -> Response:
        return self.page(CHANGES.name)


class CodebookView(ResearchView):
    query = MomentQuery

    @extend_schema(
        operation_id="read_codebook",
        description="Each table’s columns, with their types, labels, units, ranges and codes.",
        parameters=[MomentQuery],
        responses={200: shapes.CODEBOOK} | problems(404),
        tags=["Research"],
    )
    def get(self, request: Request) -> Response:
        from exchange.exporting.manifest import codebook

        return Response(codebook(self.open_source()))


class ManifestView(ResearchView):
    query = ManifestQuery

    @extend_schema(
        operation_id="read_manifest",
        description="Counts, exclusions, model versions, and the SHA-256 of each table’s CSV under the same filters.",
        parameters=[ManifestQuery],
        responses={200: shapes.MANIFEST} | problems(404),
        tags=["Research"],
    )
    def get(self, request: Request) -> Response:
        from exchange.exporting.manifest import manifest, tally
        from exchange.exporting.opening import checkpoint_of

        self.spend(WHOLE_TABLE_COST - 1)
        source = self.open_source()
        tables = [source.table(self.parameters["table"])] if "table" in self.parameters else source.every_table()
        return Response(
            manifest(source, [tally(source, table) for table in tables]) | {"checkpoint": checkpoint_of(source)}
        )


class ProjectSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    ends_on = serializers.DateField()
    live = serializers.BooleanField()
    sites = serializers.ListField(child=serializers.CharField())
    tables = serializers.ListField(child=serializers.CharField())
    snapshots = serializers.ListField(child=serializers.CharField(), help_text="Their names, the newest first.")


class ProjectInfoView(ProjectView):
    @extend_schema(
        operation_id="read_project",
        description="What the token’s project is approved for.",
        responses={200: ProjectSerializer} | problems(),
        tags=["Research"],
    )
    def get(self, request: Request) -> Response:
        project = self.project
        return Response(
            {
                "name": project.name,
                "title": project.title,
                "ends_on": project.ends_on,
                "live": project.is_live,
                "sites": list(project.sites.values_list("code", flat=True)),
                "tables": project.tables,
                "snapshots": list(project.snapshots.ready().values_list("name", flat=True)),
            }
        )
