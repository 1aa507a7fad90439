from django.contrib.auth.decorators import login_not_required
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from exchange.api import docs, errors, refitting, research, writing
from exchange.exporting.tables import catalogue
from exchange.fhir import views as fhir
from exchange.importing import api as importing

app_name = "api"

_FHIR = {kind: fhir.views_of(kind) for kind in ("Patient", *fhir.RECORDS, *fhir.DEFINITIONS)}

urlpatterns = [
    path("", research.ProjectInfoView.as_view(), name="project"),
    *(
        path(f"{name}/", research.table_view(table), {"table": name}, name="table")
        for name, table in catalogue(identified=False).items()
    ),
    path("all/", research.ArchiveView.as_view(), name="all"),
    path("changes/", research.ChangesView.as_view(), name="changes"),
    path("codebook/", research.CodebookView.as_view(), name="codebook"),
    path("manifest/", research.ManifestView.as_view(), name="manifest"),
    path("site/patients/", writing.PatientsView.as_view(), name="save_patient"),
    path("site/responses/", writing.ResponsesView.as_view(), name="save_responses"),
    path("imports/", importing.Imports.as_view(), name="imports"),
    path("imports/<int:pk>/", importing.OneImport.as_view(), name="import"),
    path("imports/<int:pk>/faults/", importing.ImportFaults.as_view(), name="import_faults"),
    path("refits/", refitting.RefitsView.as_view(), name="refits"),
    path("refits/<int:id>/", refitting.RefitView.as_view(), name="refit"),
    path("fhir/metadata", fhir.Capabilities.as_view(), name="fhir_metadata"),
    path("fhir/Patient/_search", fhir.PatientSearch.as_view(), name="fhir_find"),
    path("fhir/Patient/<str:id>/$everything", fhir.Everything.as_view(), name="fhir_everything"),
    *(path(f"fhir/{kind}", search, name="fhir_search") for kind, (search, _) in _FHIR.items()),
    *(path(f"fhir/{kind}/<str:id>", read, name="fhir_read") for kind, (_, read) in _FHIR.items()),
    path("schema/", docs.schema, name="schema"),
    path("docs/", docs.page, name="docs"),
    # Last: whatever else is asked of the API gets its kind of error, not a page.
    re_path(r"", csrf_exempt(login_not_required(errors.not_found)), name="not_found"),
]
