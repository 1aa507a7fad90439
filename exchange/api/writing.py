"""Patients and responses from a site's own systems, through the registry's one write path."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from exchange.api import idempotency
from exchange.api.base import SiteView, Strict
from exchange.api.bodies import PatientBody, PatientSaved, ResponsesBody, ResponsesSaved
from exchange.api.errors import ApiError, problems
from registry.details import DETAIL_KINDS
from registry.instruments import INSTRUMENTS
from registry.instruments.validation import Fault, answer_faults, without_redundant_totals
from registry.models import Detail, Patient, Site, Source
from registry.reading import read_responses, visit_keys
from registry.writing import ConflictError, DetailRow, Draft, IdentityRow, InvalidDataError, ResponseBatch, change
from registry.writing.errors import refuse

_FIELDS = {"identifier": "patient_id", "taken_on": "date"}


class WriteView(SiteView, ABC):
    body: type[Strict]

    @abstractmethod
    def write(self, draft: Draft, site: Site, body: dict[str, Any]) -> dict[str, Any]:
        """Return the answer."""

    def post(self, request: Request) -> Response:
        body = self.body(data=request.data)
        body.is_valid(raise_exception=True)
        site, reason = self.site_named(body.validated_data.get("site")), body.validated_data.get("reason", "")
        try:
            with change(by=self.token.owner, source=Source.API, reason=reason) as draft:
                return idempotency.once(request, site, lambda: self.write(draft, site, body.validated_data))
        except InvalidDataError as error:
            raise ApiError.invalid([_problem(fault, None) for fault in error.faults]) from error
        except ConflictError as error:
            raise ApiError(409, "conflict", str(error)) from error


def described(operation: str, description: str, body: type[Strict], answer: Any) -> Any:
    post = extend_schema(
        operation_id=operation,
        description=description,
        request=body,
        parameters=[idempotency.PARAMETER],
        responses={201: answer} | problems(409, 413, 415),
        tags=["Site"],
    )
    return extend_schema_view(post=post)


@described(
    "save_patient",
    "Enrol a patient, or add to what is known of one. Changing a stored name, birth date or address needs a reason.",
    PatientBody,
    PatientSaved,
)
class PatientsView(WriteView):
    body = PatientBody

    def write(self, draft: Draft, site: Site, body: dict[str, Any]) -> dict[str, Any]:
        identifier = body["patient_id"]
        given = {name: body[name] for name in IdentityRow.__slots__ if name in body}
        known = self.identify(site, [identifier]).get(identifier)
        if known is None:
            [pk] = draft.enrol(site, [IdentityRow(identifier, **given)])
        else:
            pk, patient = known, Patient.objects.select_related("identity", "site").get(pk=known)
            stored = IdentityRow.of(patient.identity)
            if (revised := replace(stored, **given)) != stored:
                draft.revise_identity(patient, revised)
        added = self._add_details(draft, pk, body.get("details", []))
        return {"id": pk, "enrolled": known is None, "details_saved": added}

    def _add_details(self, draft: Draft, patient: int, details: list[dict[str, Any]]) -> int:
        """What is stored already is passed over. One that says otherwise of the same thing and day corrects it."""
        stored = {
            _subject(DetailRow(patient, each.kind, each.value, each.starts_on)): each
            for each in Detail.objects.current().filter(patient=patient).order_by("pk")
        }
        rows, positions, seen = [], [], set()
        for position, detail in enumerate(details):
            row = DetailRow(patient, **detail)
            subject = _subject(row)
            if subject in seen:
                raise ApiError.in_field("details", "This is given twice.", position)
            seen.add(subject)
            old = stored.get(subject)
            if old is None or (old.value, old.ends_on) != (row.value, row.ends_on):
                rows.append(replace(row, replaces=old.pk if old else None))
                positions.append(position)
        if rows:
            with _faults_at(positions, prefix="details."):
                draft.add_details(rows)
        return len(rows)


@described(
    "save_responses",
    "Store responses of enrolled patients: all of them or none. Changing a stored one needs a reason.",
    ResponsesBody,
    ResponsesSaved,
)
class ResponsesView(WriteView):
    body = ResponsesBody

    def write(self, draft: Draft, site: Site, body: dict[str, Any]) -> dict[str, Any]:
        given = body["responses"]
        patients = self.identify(site, [each["patient_id"] for each in given])
        if unknown := [row for row, each in enumerate(given) if each["patient_id"] not in patients]:
            message = "This site has no such patient. Enrol them first."
            raise ApiError.invalid(
                [{"field": "responses.patient_id", "message": message, "row": row} for row in unknown]
            )
        rows_of = defaultdict(list)
        for row, each in enumerate(given):
            rows_of[each["instrument"]].append(row)
        saved: dict[int, dict[str, Any]] = {}
        for key, rows in rows_of.items():
            batch = ResponseBatch(
                INSTRUMENTS[key],
                patient=[patients[given[row]["patient_id"]] for row in rows],
                taken_on=[given[row]["date"] for row in rows],
                answers=np.vstack([INSTRUMENTS[key].row(given[row]["answers"]) for row in rows]),
                scheduled=np.array([given[row].get("scheduled") for row in rows], dtype=float),
            )
            outcomes = _store(draft, batch, rows)
            saved |= dict(zip(rows, _results(batch, outcomes), strict=True))
        return {"responses": [saved[row] for row in range(len(given))]}


def _store(draft: Draft, batch: ResponseBatch, rows: list[int]) -> list[str]:
    """With a reason, a response corrects its visit's latest. Without one it is kept beside it, never turned away."""
    instrument = batch.instrument
    with _faults_at(rows, prefix="responses."):
        refuse(answer_faults(instrument, batch.answers))
    stored = read_responses([instrument.key], np.unique(batch.patient))[instrument.key]
    stored_visits, visits = visit_keys(stored.patient, stored.day), visit_keys(batch.patient, batch.taken_on)
    outcomes, replaces = [], []
    for row, answers in enumerate(without_redundant_totals(instrument, batch.answers)):
        if visits[row] in visits[:row]:
            raise ApiError.in_field("responses", "This is given twice.", rows[row])
        earlier = stored[stored_visits == visits[row]]
        same = np.isclose(earlier.answers, answers, rtol=0, atol=1e-6, equal_nan=True).all(axis=1)
        if draft.reason and not np.isnan(batch.scheduled[row]):
            same &= earlier.scheduled == batch.scheduled[row]
        if same.any():
            outcomes.append("unchanged")
        else:
            outcomes.append("stored" if not len(earlier) else "corrected" if draft.reason else "stored_beside")
        replaces.append(earlier.id[-1] if outcomes[-1] == "corrected" else 0)
    new = np.array(outcomes) != "unchanged"
    if new.any():
        columns = {name: getattr(batch, name)[new] for name in ("patient", "taken_on", "answers", "scheduled")}
        with _faults_at(np.array(rows)[new].tolist(), prefix="responses."):
            draft.add_responses(
                ResponseBatch(instrument, **columns, replaces=np.array(replaces)[new]), beside_others=True
            )
    return outcomes


def _results(batch: ResponseBatch, outcomes: list[str]) -> Iterator[dict[str, Any]]:
    instrument = batch.instrument
    scores = {key: instrument.score(batch.answers, key).values.tolist() for key in instrument.scales}
    flagged = instrument.reports_self_harm(batch.answers).tolist()
    for row, outcome in enumerate(outcomes):
        numbers = {key: values[row] if math.isfinite(values[row]) else None for key, values in scores.items()}
        yield {"outcome": outcome, "scores": numbers, "self_harm": flagged[row]}


def _subject(row: DetailRow) -> tuple[Any, ...]:
    return row.kind, row.starts_on, row.value if DETAIL_KINDS[row.kind].shape == "period" else ""


def _problem(fault: Fault, row: int | None, prefix: str = "") -> dict[str, Any]:
    field = _FIELDS.get(fault.field, fault.field)
    return {
        "field": field if field == "reason" else f"{prefix}{field}".rstrip("."),
        "message": fault.message,
        "row": row,
    }


@contextmanager
def _faults_at(rows: list[int], prefix: str) -> Iterator[None]:
    """Report the write path's faults by their rows in the request."""
    try:
        yield
    except InvalidDataError as error:
        raise ApiError.invalid([_problem(fault, rows[fault.row], prefix) for fault in error.faults]) from error
