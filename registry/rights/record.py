"""Everything that the registry stores about one patient, as a page to read and as JSON, in one zip file."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.translation import gettext as _

from registry import audit
from registry.history import FactT, answer_text, summarise
from registry.instruments import describe
from registry.models import (
    Alert,
    AuditEvent,
    Detail,
    FormerIdentity,
    Identity,
    Note,
    Patient,
    PatientEvent,
    Registry,
    ReportLink,
    Response,
)
from registry.models.patients import IdentityFields
from registry.rights.erasure import records_of

Row = dict[str, Any]


@dataclass(frozen=True)
class Part:
    key: str
    title: str
    rows: list[Row]

    @property
    def headings(self) -> list[str]:
        return [key.replace("_", " ").capitalize() for key in self.rows[0]] if self.rows else []

    @property
    def cells(self) -> list[list[Any]]:
        """Each cell as a list of lines."""
        return [[_lines(value) for value in row.values()] for row in self.rows]


def as_zip(patient: Patient) -> bytes:
    parts = whole_record(patient)
    about = {"record": patient.pk, "site": patient.site.name, "made_at": timezone.now()}
    about["simulated"] = Registry.get().is_demo
    page = render_to_string("registry/rights/record.html", {"parts": parts, "patient": patient, **about})
    data = about | {part.key: part.rows for part in parts}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("record.html", page)
        files.writestr("record.json", json.dumps(data, cls=DjangoJSONEncoder, ensure_ascii=False, indent=1))
    return archive.getvalue()


def whole_record(patient: Patient) -> list[Part]:
    records = records_of(patient)
    former = [
        *FormerIdentity.objects.filter(patient__in=records).order_by("pk"),
        *Identity.objects.filter(patient__in=records[1:]),
    ]
    responses = sorted(_with_history(Response, records), key=lambda each: (each.taken_on, each.pk))
    details = sorted(_with_history(Detail, records), key=lambda each: (each.kind, each.pk))
    alerts = Alert.objects.filter(patient__in=records).select_related("acknowledged_by", "note").order_by("pk")
    # A reason given for many patients at once may be about any of the others.
    notes = Note.objects.filter(patient__in=records).select_related("change")
    links = ReportLink.objects.filter(patient__in=records).values("instruments", "created_at", "expires_at", "used_at")
    moves = PatientEvent.objects.filter(patient__in=records, change__number__isnull=False)
    events = AuditEvent.objects.none()
    for record in records:
        events |= audit.events_of(record)
    return [
        Part("identity", _("Identity"), [_identity(patient.identity)]),
        Part("former_identities", _("Earlier names and identifiers"), [_identity(each) for each in former]),
        Part("details", _("Background, treatment and permissions"), _revisions(details, _detail)),
        Part("responses", _("Questionnaires and tests"), _revisions(responses, _response)),
        Part("alerts", _("Safety alerts"), [_alert(alert) for alert in alerts]),
        Part(
            "notes",
            _("Notes and reasons for changes"),
            [{"at": note.change and note.change.at, "text": note.text} for note in notes.order_by("pk")],
        ),
        Part("links", _("Self-report links"), [dict(link) for link in links]),
        Part(
            "moves",
            _("Changes to the record as a whole"),
            [
                {"at": move.change.at, "what": move.get_kind_display(), "site_until_then": move.site.name}
                for move in moves.select_related("change", "site").order_by("pk")
            ],
        ),
        Part(
            "access",
            _("Who has read or changed the record"),
            [
                {"at": event.at, "who": str(event.user or ""), "what": event.get_action_display()}
                for event in events.select_related("user").order_by("pk")
            ],
        ),
    ]


def _identity(identity: IdentityFields) -> Row:
    return {field.name: getattr(identity, field.name) for field in IdentityFields._meta.fields}


def _with_history(model: type[FactT], records: list[Patient]) -> Iterator[FactT]:
    """A fact is whose its newest revision is. A merge that was undone leaves another's older ones on the record."""
    facts = model.objects.select_related("change")
    generation = list(facts.unreplaced().filter(patient__in=records))
    while generation:
        yield from generation
        generation = list(facts.filter(pk__among=[fact.replaces_id for fact in generation if fact.replaces_id]))


def _revisions(stored: list[FactT], content: Callable[[FactT], Row]) -> list[Row]:
    replaced = {fact.replaces_id for fact in stored}
    return [
        content(fact)
        | {
            "status": "replaced" if fact.pk in replaced else "voided" if fact.voided else "current",
            "recorded_at": fact.change.at,
            "source": fact.change.get_source_display(),
            "number": fact.pk,
            "replaces": fact.replaces_id,
        }
        for fact in stored
    ]


def _detail(detail: Detail) -> Row:
    return {
        "what": detail.declaration.label,
        "value": detail.value_label,
        "from": detail.starts_on,
        "to": detail.ends_on,
    }


def _response(response: Response) -> Row:
    answers = zip(response.declaration.items, response.answers[0].tolist(), strict=True)
    return {
        "date": response.taken_on,
        "instrument": response.declaration.label,
        "scores": summarise(response).scores,
        "answers": [
            {
                "item": item.key,
                "question": item.wording or item.label,
                "value": value if math.isfinite(value) else describe(value) or None,
                "answer": answer_text(item, value),
            }
            for item, value in answers
            if item.role == "answer" or not math.isnan(value)
        ],
        "scheduled": response.scheduled,
    }


def _alert(alert: Alert) -> Row:
    return {
        "opened_at": alert.opened_at,
        "escalated_at": alert.escalated_at,
        "acknowledged_at": alert.acknowledged_at,
        "by": str(alert.acknowledged_by or ""),
        "outcome": alert.get_outcome_display(),
        "note": alert.note.text if alert.note else "",
    }


def _lines(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [_("Yes") if value else _("No")]
    if isinstance(value, list):
        return [f"{line['question']}: {line['answer'] or '–'}" if isinstance(line, dict) else line for line in value]
    return [] if value is None else [value]
