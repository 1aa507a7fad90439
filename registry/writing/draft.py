"""A change set while it is being written."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any
from uuid import UUID

import numpy as np
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Min, QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _
from numpy.typing import ArrayLike

from registry import audit
from registry.alerts.opening import ASKING, HISTORICAL, RECENT, open_alerts
from registry.instruments.packing import pack
from registry.instruments.validation import Fault, without_redundant_totals
from registry.models import (
    Action,
    ChangeSet,
    Detail,
    Note,
    Patient,
    PatientEvent,
    Registry,
    Response,
    Site,
    Source,
    User,
)
from registry.permissions import Permission
from registry.reading import Days, latest_change, read_patients
from registry.sql import insert_columns
from registry.writing.checks import detail_faults, identity_faults, response_faults
from registry.writing.conflicts import refuse_clashes, refuse_repeats
from registry.writing.discarding import discard
from registry.writing.errors import AlreadySavedError, ConflictError, InvalidDataError, refuse
from registry.writing.identities import identifier_faults, insert_identities, replace_identities
from registry.writing.rows import DetailRow, IdentityRow, ResponseBatch

# Sent inside the publishing transaction, with `number` and `patient_ids`.
change_published = Signal()


@contextmanager
def change(*, by: User | None, source: Source, reason: str = "", token: UUID | None = None) -> Iterator["Draft"]:
    """Write and publish in one transaction. No other change is published meanwhile, so what is read inside holds."""
    with transaction.atomic():
        base = Registry.lock().latest_change
        if token and ChangeSet.objects.filter(token=token).exists():
            raise AlreadySavedError
        draft = Draft(by=by, source=source, reason=reason, token=token, base=base)
        yield draft
        draft.publish()


class Draft:
    """Rows that nobody else can see until `publish`. Outside `change`, each call commits alone and blocks nobody.

    `by` is None for the command line and for patients' own links; anyone else needs a role at each site written to.
    `base` is the last change that the author has seen: anything published later that clashes is a conflict.
    """

    def __init__(
        self, *, by: User | None, source: Source, reason: str = "", token: UUID | None = None, base: int | None = None
    ) -> None:
        self.by, self.source, self.reason = by, source, reason.strip()
        self.base = latest_change() if base is None else base
        self.change = ChangeSet.objects.create(author=by, source=source, token=token)
        self.counts: Counter[str] = Counter()
        self.patient_ids: set[int] = set()
        self._sites: dict[int, Site] = {}
        # Patients with a new report of self-harm, or whose answer about it is replaced.
        self._may_alert: set[int] = set()
        self._identities: dict[int, IdentityRow] = {}

    def enrol(self, site: Site, identities: Sequence[IdentityRow]) -> list[int]:
        self._admit({site.pk})
        refuse([*identity_faults(identities, today=site.today()), *identifier_faults(site, identities)])
        with transaction.atomic():
            staged = Patient.objects.filter(enrolment=self.change)
            insert_columns(Patient, len(identities), enrolment=self.change.pk, site=site.pk, removed=False)
            ids = sorted(staged.order_by("-pk").values_list("pk", flat=True)[: len(identities)])
            insert_identities(site.pk, dict(zip(ids, identities, strict=True)))
        self._count("patients", ids)
        return ids

    def revise_identity(self, patient: Patient, identity: IdentityRow) -> None:
        self.revise_identities({patient.pk: identity})

    def revise_identities(self, identities: Mapping[int, IdentityRow]) -> None:
        """Correct identities. They are kept outside the change sets, so they are rewritten only on publishing."""
        if not identities:
            return
        self._require_reason()
        ids = list(identities)
        refuse(identity_faults(list(identities.values()), today=self._dates_of(ids)[0].max().item()))
        visits = Response.objects.current().filter(patient__among=ids).values_list("patient")
        first_visits = dict(visits.annotate(day=Min("taken_on")).values_list("patient", "day"))
        message = _("The patient has a visit on {day}, before this date of birth.")
        refuse(
            Fault(row, "birth_date", message.format(day=first_visits[pk]))
            for row, (pk, identity) in enumerate(identities.items())
            if identity.birth_date and first_visits.get(pk, date.max) < identity.birth_date
        )
        self._identities |= identities
        self._count("identities", ids)

    def add_responses(self, batch: ResponseBatch, *, beside_others: bool = False) -> None:
        """Store responses. One for a visit that has the instrument already must replace it, unless `beside_others`."""
        instrument, (today, born) = batch.instrument, self._dates_of(batch.patient)
        refuse(response_faults(batch, today=today, born=born))
        self._check_replaced(Response, batch.replaces.tolist(), batch.patient.tolist(), [instrument.key] * len(batch))
        if not beside_others:
            refuse_repeats(batch)
        scheduled = (batch.scheduled == 1).astype(object)
        scheduled[np.isnan(batch.scheduled)] = None
        self._insert(
            Response,
            patient=batch.patient.tolist(),
            replaces=[replaced or None for replaced in batch.replaces.tolist()],
            instrument=instrument.key,
            taken_on=batch.taken_on.astype(str).tolist(),
            packed=pack(instrument, without_redundant_totals(instrument, batch.answers)),
            scheduled=scheduled.tolist(),
        )
        flagged = instrument.reports_self_harm(batch.answers)
        if self.source in HISTORICAL:
            flagged &= batch.taken_on >= today - np.timedelta64(RECENT.days, "D")
        if instrument.key in ASKING:
            self._may_alert.update(batch.patient[flagged | (batch.replaces > 0)].tolist())

    def add_details(self, details: Sequence[DetailRow]) -> None:
        columns = {name: [getattr(each, name) for each in details] for name in DetailRow.__slots__}
        today, born = self._dates_of(columns["patient"])
        refuse(detail_faults(details, today=today, born=born))
        self._check_replaced(Detail, columns["replaces"], columns["patient"], columns["kind"])
        self._insert(Detail, **columns | {name: _iso(columns[name]) for name in ("starts_on", "ends_on")})

    def revise(self, facts: QuerySet[Any], *, voided: bool | None = None, patient: Patient | None = None) -> None:
        """Replace stored facts by copies that are voided, restored, or another patient's."""
        self.copy(facts, {pk: pk for pk in facts.values_list("pk", flat=True)}, voided=voided, patient=patient)

    def copy(
        self,
        facts: QuerySet[Any],
        replacing: dict[int, int],
        *,
        voided: bool | None = None,
        patient: Patient | None = None,
    ) -> None:
        """Store facts again, each in place of the revision that `replacing` gives for its id."""
        model = facts.model
        names = [field.name for field in model._meta.concrete_fields if field.name not in ("change", "replaces")]
        rows = list(facts.order_by("pk").values_list(*names))
        if not rows:
            return
        columns = {name: list(column) for name, column in zip(names, zip(*rows, strict=True), strict=True)}
        columns["replaces"] = [replacing[pk] for pk in columns.pop("id")]
        left = self._check_replaced(model, columns["replaces"])
        self.patient_ids.update(left)
        if patient:
            columns["patient"] = [patient.pk] * len(rows)
        if voided is not None:
            columns["voided"] = [voided] * len(rows)
        self._admit(set(Patient.objects.filter(pk__among={*left, *columns["patient"]}).values_list("site", flat=True)))
        self._insert(model, **columns | {name: _iso(columns[name]) for name in columns if name.endswith("_on")})
        if model is Response:
            self._may_alert.update(left, columns["patient"])

    def log(self, kind: PatientEvent.Kind, patients: QuerySet[Patient]) -> None:
        """Put what is about to happen to whole records into the change feed."""
        sites = dict(patients.values_list("pk", "site"))
        self._admit(set(sites.values()))
        ids = list(sites)
        insert_columns(
            PatientEvent, len(ids), patient=ids, change=self.change.pk, kind=kind.value, site=[*sites.values()]
        )
        self._count(kind.value, ids)

    def publish(self) -> ChangeSet | None:
        """Make it all visible at once, with its audit row and alerts. An empty draft is dropped."""
        with transaction.atomic():
            registry = Registry.lock()
            if not self.patient_ids:
                self.change.delete()
                return None
            if registry.latest_change != self.base:
                refuse_clashes(self.change, self.patient_ids, since=self.base)
                site_ids, self._sites = set(self._sites), {}
                self._admit(site_ids)
            if self._identities:
                self.log(PatientEvent.Kind.IDENTITY, Patient.objects.filter(pk__among=self._identities))
                replace_identities(self.change, self._identities)
            registry.latest_change += 1
            registry.save(update_fields=["latest_change"])
            self.change.number, self.change.at = registry.latest_change, timezone.now()
            self.change.save(update_fields=["number", "at"])
            self._audit()
            if self._may_alert:
                open_alerts(self.change, self._may_alert)
            change_published.send(ChangeSet, number=self.change.number, patient_ids=self.patient_ids)
        return self.change

    def discard(self) -> None:
        discard(self.change)

    def _insert(self, model: Any, **columns: Any) -> None:
        with transaction.atomic():
            insert_columns(model, len(columns["patient"]), **{"change": self.change.pk, "voided": False} | columns)
        self._count(f"{model._meta.model_name}s", columns["patient"])

    def _count(self, what: str, patient_ids: list[int]) -> None:
        self.counts[what] += len(patient_ids)
        self.patient_ids.update(patient_ids)

    def _require_reason(self) -> None:
        if not self.reason:
            raise InvalidDataError([Fault(0, "reason", _("Give a reason for changing what is stored."))])

    def _admit(self, site_ids: set[int]) -> None:
        if unseen := site_ids - self._sites.keys():
            sites = Site.objects.open_to(self.by, Permission.ENTER_DATA) if self.by else Site.objects.all()
            self._sites |= sites.in_bulk(unseen)
            if not site_ids <= self._sites.keys():
                raise PermissionDenied

    def _dates_of(self, patient_ids: ArrayLike) -> tuple[Days, Days]:
        """Today at each patient's site, and their birth dates; provided that the author may write to them."""
        wanted, position = np.unique(np.asarray(patient_ids, dtype=np.int64), return_inverse=True)
        others = ChangeSet.objects.hidden().exclude(pk=self.change.pk)
        writable = Patient.objects.filter(pk__among=wanted, merged_into=None, removed=False)
        patients = read_patients(writable.exclude(enrolment__in=others))
        if len(patients) < len(wanted):
            raise ConflictError(_("A patient’s record has been merged or removed."))
        sites, site_position = np.unique(patients.site, return_inverse=True)
        self._admit(set(sites.tolist()))
        today = np.array([self._sites[site].today() for site in sites.tolist()], dtype="datetime64[D]")
        return today[site_position][position], patients.birth_date[position]

    def _check_replaced(
        self, model: Any, replaces: list[int | None], patients: list[int] | None = None, kinds: list[str] | None = None
    ) -> set[int]:
        """Each row named must be its record's newest, and of the patient and kind given. Returns their patients."""
        rows = [row for row, replaced in enumerate(replaces) if replaced]
        if not rows:
            return set()
        self._require_reason()
        newest = model.objects.unreplaced().filter(pk__among=[replaces[row] for row in rows])
        found = {pk: owner for pk, *owner in newest.values_list("pk", *model.natural_key[:2])}
        if len(found) < len(rows) or (
            patients and kinds and any(found[replaces[row]] != [patients[row], kinds[row]] for row in rows)
        ):
            raise ConflictError(_("Someone else has changed this record in the meantime."))
        return {patient for patient, _kind in found.values()}

    def _audit(self) -> None:
        patient = Patient.objects.get(pk__in=self.patient_ids) if len(self.patient_ids) == 1 else None
        if self.reason:
            Note.objects.create(patient=patient, change=self.change, text=self.reason)
        counts = {what: count for what, count in self.counts.items() if count}
        for site in self._sites.values():
            audit.record(
                Action.DATA_WRITTEN,
                by=self.by,
                patient=patient,
                site=site,
                change=self.change,
                source=self.source,
                **counts,
            )


def _iso(days: list[date | None]) -> list[str | None]:
    return [day.isoformat() if day else None for day in days]
