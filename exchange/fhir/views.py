"""A read-only FHIR R4 server over one site's patients."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from django.conf import settings
from django.http import Http404, HttpResponseBase, JsonResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.parsers import FormParser
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from exchange.api import shapes
from exchange.api.base import SiteView, Strict
from exchange.api.errors import problems
from exchange.fhir import bundles, resources
from exchange.fhir.definitions import Resource
from registry import audit
from registry.models import Action, Site

MEDIA_TYPE = "application/fhir+json"
PAGE_PATIENTS, MOST_PAGE_PATIENTS = 100, 1000
RECORDS_PER_PAGE = 10
# When the set of interactions last changed, which a capability statement must say.
CAPABILITIES_DATE = "2027-01-02"

_RESOURCE = shapes.record(resourceType=shapes.TEXT) | {"description": "A FHIR R4 resource."}


def described(operation: str, description: str, **more: Any) -> Any:
    responses = {(200, MEDIA_TYPE): _RESOURCE} | problems(404, 415)
    return extend_schema(
        operation_id=f"fhir_{operation}", description=description, responses=responses, tags=["FHIR"], **more
    )


class AfterQuery(Strict):
    _after = serializers.IntegerField(min_value=0, max_value=2**62, default=0, help_text="From the `next` link.")


class PageQuery(AfterQuery):
    _count = serializers.IntegerField(min_value=1, max_value=MOST_PAGE_PATIENTS, default=PAGE_PATIENTS)


class RecordQuery(AfterQuery):
    patient = serializers.RegexField(
        r"^(Patient/)?[0-9]{1,18}$",
        required=False,
        help_text=f"The id of a Patient. Without it: everyone’s, {RECORDS_PER_PAGE} patients to a page.",
    )


class ObservationQuery(RecordQuery):
    code = serializers.CharField(required=False, help_text="A code, alone or as `system|code`.")


class IdentifierSearch(Strict):
    identifier = serializers.CharField(help_text="The site’s identifier, alone or as `system|value`.")


class FhirView(SiteView):
    def answer(self, resource: Resource) -> HttpResponseBase:
        return JsonResponse(resource, content_type=MEDIA_TYPE)

    def found(self, found: Iterable[Resource], **links: str) -> HttpResponseBase:
        return self.answer(bundles.search_set(found, self=self.request.build_absolute_uri(), **links))

    def read_patient(self, id: str) -> np.ndarray:
        """One of the site's patients, whose record is about to be read."""
        patient = self.patients().filter(pk=id).first() if id.isascii() and id.isdigit() and len(id) < 19 else None
        if patient is None:
            raise Http404
        audit.record(Action.RECORD_READ, by=self.token.owner, patient=patient, format="fhir")
        return np.array([patient.pk])

    def definitions(self, kind: str) -> list[Resource]:
        return [
            each
            for each in (*bundles.definitions(), *map(resources.organization, self.sites))
            if each["resourceType"] == kind
        ]

    def read_page(self, count: int) -> tuple[np.ndarray, str]:
        """The next patients, whose records are about to be read, and the address of the page after them."""
        following = self.patients().filter(pk__gt=self.parameters["_after"]).order_by("pk")
        found = list(following.values_list("pk", "site")[: count + 1])
        ids, counts = [pk for pk, _ in found[:count]], Counter(site for _, site in found[:count])
        for site in self.sites:
            if counts[site.pk]:
                audit.record(Action.EXPORTED, by=self.token.owner, site=site, format="fhir", patients=counts[site.pk])
        more = replace_query_param(self.request.build_absolute_uri(), "_after", ids[-1]) if len(found) > count else ""
        return np.array(ids, dtype=np.int64), more

    def records(self, kind: str, patients: np.ndarray) -> list[Resource]:
        return [each for each in resources.records(patients) if each["resourceType"] == kind]


DEFINITIONS = ("Questionnaire", "CodeSystem", "Organization")
RECORDS = ("QuestionnaireResponse", "Observation")


class Capabilities(FhirView):
    @described("metadata", "The CapabilityStatement.")
    def get(self, request: Request) -> HttpResponseBase:
        patient, code = {"name": "patient", "type": "reference"}, {"name": "code", "type": "token"}
        searches = {
            "Patient": [{"name": "identifier", "type": "token", "documentation": "By POST to _search only."}],
            "QuestionnaireResponse": [patient],
            "Observation": [patient, code],
        }
        served = [
            {"type": kind, "interaction": [{"code": "read"}, {"code": "search-type"}]}
            | ({"searchParam": searches[kind]} if kind in searches else {})
            for kind in ("Patient", *RECORDS, *DEFINITIONS)
        ]
        return self.answer(
            {
                "resourceType": "CapabilityStatement",
                "status": "active",
                "date": CAPABILITIES_DATE,
                "kind": "instance",
                "software": {"name": "moodbase", "version": settings.VERSION},
                "implementation": {"description": "A moodbase registry", "url": resources.base_url()},
                "fhirVersion": "4.0.1",
                "format": ["json"],
                "rest": [{"mode": "server", "resource": served}],
            }
        )


class Read(FhirView):
    kind: str

    def get(self, request: Request, id: str) -> HttpResponseBase:
        if self.kind == "Patient":
            candidates = list(resources.patients(self.read_patient(id)))
        elif self.kind in RECORDS:
            candidates = self.records(self.kind, self.read_patient(id.partition("-")[0]))
        else:
            candidates = self.definitions(self.kind)
        for resource in candidates:
            if resource["id"] == id:
                return self.answer(resource)
        raise Http404


class Search(FhirView):
    kind: str

    def get(self, request: Request) -> HttpResponseBase:
        if self.kind in DEFINITIONS:
            return self.found(self.definitions(self.kind))
        if "patient" in self.parameters:
            patients, following = self.read_patient(self.parameters["patient"].removeprefix("Patient/")), ""
        else:
            patients, following = self.read_page(RECORDS_PER_PAGE)
        found = self.records(self.kind, patients)
        if code := self.parameters.get("code"):
            found = [each for each in found if any(code in _spellings(coding) for coding in each["code"]["coding"])]
        return self.found(found, next=following)


def views_of(kind: str) -> tuple[Any, Any]:
    """A type's search and read, each as a view of its own so that the schema lists them."""
    query = {"QuestionnaireResponse": RecordQuery, "Observation": ObservationQuery}.get(kind, Strict)
    search = described(f"search_{kind}", f"Search for {kind} resources.", parameters=[query] if kind in RECORDS else [])
    read = described(f"read_{kind}", f"Read one {kind}.", parameters=[OpenApiParameter("id", str, "path")])
    searching: Any = extend_schema_view(get=search)(type("Search", (Search,), {"kind": kind, "query": query}))
    reading: Any = extend_schema_view(get=read)(type("Read", (Read,), {"kind": kind}))
    return (PatientList if kind == "Patient" else searching).as_view(), reading.as_view()


class PatientList(FhirView):
    query = PageQuery

    @described("search_Patient", "The site’s patients, a page at a time.", parameters=[PageQuery])
    def get(self, request: Request) -> HttpResponseBase:
        patients, following = self.read_page(self.parameters["_count"])
        return self.found(resources.patients(patients), next=following)


class PatientSearch(FhirView):
    parser_classes = [FormParser]

    @described(
        "find_Patient",
        "Find a patient by the site’s identifier. It is a POST, to keep identifiers out of addresses and logs.",
        request=IdentifierSearch,
    )
    def post(self, request: Request) -> HttpResponseBase:
        search = IdentifierSearch(data=request.data)
        search.is_valid(raise_exception=True)
        found: list[Resource] = []
        for site in self.sites:
            identifier = search.validated_data["identifier"].removeprefix(f"{resources.identifier_system(site.pk)}|")
            for pk in self.identify(site, [identifier]).values():
                found += resources.patients(self.read_patient(str(pk)))
        return self.found(found)


class Everything(FhirView):
    @described("everything", "A patient’s whole record, in a Bundle that can be imported again.")
    def get(self, request: Request, id: str) -> HttpResponseBase:
        patient = self.read_patient(id)
        site = resources.organization(Site.objects.get(patients=patient[0]))
        return self.found([*resources.patients(patient), site, *resources.records(patient)])


def _spellings(coding: Resource) -> tuple[str, str]:
    return coding["code"], f"{coding['system']}|{coding['code']}"
