"""Patients and their responses as FHIR R4 resources."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from django.conf import settings
from django.utils.crypto import salted_hmac

from exchange.fhir.definitions import (
    SCHEDULED,
    STATUSES,
    Resource,
    codings,
    is_choice,
    local_coding,
    option_coding,
    question,
    reason_question,
)
from registry.instruments import NOT_DONE, UNABLE, Item, Scale
from registry.models import Identity, Site
from registry.reading import Ids, Responses, read_details, read_responses, visit_keys

_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_SURVEY = {"coding": [{"system": f"{_TERMINOLOGY}/observation-category", "code": "survey"}]}
_RECORD_NUMBER = {"coding": [{"system": f"{_TERMINOLOGY}/v2-0203", "code": "MR"}]}
_ABSENT = {UNABLE: "not-applicable", NOT_DONE: "not-performed"}


def base_url() -> str:
    return f"{settings.BASE_URL}/api/v1/fhir"


def organization(site: Site) -> Resource:
    identifier = {"system": f"{base_url()}/sites", "value": site.code}
    return {"resourceType": "Organization", "id": str(site.pk), "identifier": [identifier], "name": site.name}


def identifier_system(site_id: int) -> str:
    return f"{base_url()}/sites/{site_id}/patients"


def patients(ids: Ids, as_of: int | None = None) -> Iterator[Resource]:
    identities = Identity.objects.filter(patient__among=ids).select_related("patient").in_bulk()
    sexes = read_details(["sex"], ids, as_of=as_of).state("sex", ids)
    for pk, sex in zip(ids.tolist(), sexes.tolist(), strict=True):
        identity = identities[pk]
        site = identity.patient.site_id
        number = {"type": _RECORD_NUMBER, "system": identifier_system(site), "value": identity.identifier}
        name = _filled(family=identity.family_name, given=identity.given_name and [identity.given_name])
        yield _filled(
            resourceType="Patient",
            id=str(pk),
            identifier=identity.identifier and [number],
            name=name and [name],
            telecom=identity.email and [{"system": "email", "value": identity.email}],
            gender=sex,
            birthDate=identity.birth_date and identity.birth_date.isoformat(),
            managingOrganization={"reference": f"Organization/{site}"},
        )


def records(ids: Ids, as_of: int | None = None) -> Iterator[Resource]:
    """Each response, followed by an Observation for each of its scores and for the self-harm item."""
    for responses in read_responses(patients=ids, as_of=as_of).values():
        instrument, base = responses.instrument, base_url()
        observed: list[tuple[Item | Scale, Any, Any]] = [
            (scale, (scores := responses.score(scale.key)).values.tolist(), scores.partial.tolist())
            for scale in instrument.scales.values()
            if not scale.export_only
        ]
        if (column := instrument.self_harm_column) is not None:
            observed.append((instrument.items[column], responses.answers[:, column].tolist(), [False] * len(responses)))
        for row, response in enumerate(_questionnaire_responses(base, responses)):
            yield response
            for declared, values, partial in observed:
                if not math.isnan(values[row]):
                    yield _observation(base, response, declared, values[row], partial[row])


def _questionnaire_responses(base: str, responses: Responses) -> Iterator[Resource]:
    instrument, visits = responses.instrument, visit_keys(responses.patient, responses.day)
    repeats = np.arange(len(visits)) - np.searchsorted(visits, visits)
    columns = (responses.patient, responses.day.astype(str), repeats, responses.answers, responses.scheduled)
    for patient, day, repeat, answers, scheduled in zip(*(each.tolist() for each in columns), strict=True):
        pairs = zip(instrument.items, answers, strict=True)
        items = [_answered(base, item, value) for item, value in pairs if not math.isnan(value)]
        if not math.isnan(scheduled):
            items.append(SCHEDULED | {"answer": [{"valueBoolean": bool(scheduled)}]})
        # The id outlasts a correction, so that a record system updates its copy; and it keeps the date out of logs.
        visit = f"{patient} {instrument.key} {day} {repeat}"
        digest = salted_hmac("fhir", visit, settings.PSEUDONYM_KEY, algorithm="sha256").hexdigest()
        yield {
            "resourceType": "QuestionnaireResponse",
            "id": f"{patient}-{digest[:16]}",
            "questionnaire": f"{base}/Questionnaire/{instrument.key}",
            "status": "completed",
            "subject": {"reference": f"Patient/{patient}"},
            "authored": day,
            "item": items,
        }


def _answered(base: str, item: Item, value: float) -> Resource:
    if value in STATUSES:
        return reason_question(item) | {"answer": [{"valueCoding": local_coding(base, *STATUSES[value])}]}
    if is_choice(item):
        return question(item) | {"answer": [{"valueCoding": _chosen(base, item, value)}]}
    return question(item) | {"answer": [{"valueDecimal": value} if item.decimals else {"valueInteger": int(value)}]}


def _chosen(base: str, item: Item, value: float) -> Resource:
    return option_coding(base, item, next(option for option in item.options if option.value == value))


def _observation(base: str, response: Resource, declared: Item | Scale, value: float, partial: bool) -> Resource:
    result: Resource
    if value in STATUSES:
        standard = {"system": f"{_TERMINOLOGY}/data-absent-reason", "code": _ABSENT[value]}
        result = {"dataAbsentReason": {"coding": [standard, local_coding(base, *STATUSES[value])]}}
    elif isinstance(declared, Item):
        result = {"valueCodeableConcept": {"coding": [_chosen(base, declared, value)]}}
    else:
        unit = {"unit": declared.unit or "score", "code": "s" if declared.unit == "seconds" else "{score}"}
        number = int(value) if value.is_integer() else value
        result = {"valueQuantity": {"value": number, "system": "http://unitsofmeasure.org", **unit}}
        if partial:
            result["note"] = [{"text": "Prorated." if declared.method == "sum" else "A trial is missing."}]
    return {
        "resourceType": "Observation",
        "id": f"{response['id']}-{declared.key.replace('_', '-')}",
        "status": "final",
        "category": [_SURVEY],
        "code": {"coding": codings(base, declared), "text": declared.label},
        "subject": response["subject"],
        "effectiveDateTime": response["authored"],
        "derivedFrom": [{"reference": f"QuestionnaireResponse/{response['id']}"}],
        **result,
    }


def _filled(**elements: Any) -> Resource:
    """FHIR forbids an element that is present but empty."""
    return {name: value for name, value in elements.items() if value}
