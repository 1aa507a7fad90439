"""Patient data as numpy columns, for one patient or for all, now or as of a change number.

Nothing here knows who is asking: pages and exports pass the ids of patients that their user may see.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import lru_cache
from typing import Any, Self, TypeVar

import numpy as np
from django.db.models import F, IntegerField, QuerySet
from django.db.models.functions import Cast, Coalesce
from numpy.typing import ArrayLike, NDArray

from registry.details import DETAIL_KINDS
from registry.instruments import INSTRUMENTS, Instrument, Scale
from registry.instruments.instrument import Floats, Scores
from registry.instruments.packing import unpack
from registry.models import ChangeSet, Detail, Patient, PatientEvent, Registry, Response
from registry.sql import Among, ArrayQuery, fetch_arrays

Ids = NDArray[np.int64]
Days = NDArray[np.datetime64]
PatientIds = Collection[int] | Ids | None

PATIENTS_PER_READ = 5000
_DAY = "datetime64[D]"
_FIRST_DAY = np.datetime64(date.min)


def visit_keys(patient: ArrayLike, day: ArrayLike | date) -> Ids:
    """One integer for each patient and day, which sorts by both. An unknown day sorts first."""
    days = np.asarray(day, dtype="datetime64[D]")
    counted = (np.where(np.isnat(days), _FIRST_DAY, days) - _FIRST_DAY).astype(np.int64)
    return (np.asarray(patient, dtype=np.int64) << 22) + counted


@dataclass(frozen=True)
class Columns:
    id: Ids

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: Any) -> Self:
        """Some of the rows, by a mask, positions or a slice."""
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: each[rows] for name, each in columns.items() if isinstance(each, np.ndarray)})


ColumnsT = TypeVar("ColumnsT", bound=Columns)


@dataclass(frozen=True)
class Patients(Columns):
    """Sorted by id. `birth_date` is NaT where it is unknown or erased."""

    site: Ids
    birth_date: Days


@dataclass(frozen=True)
class Responses(Columns):
    """One instrument's current responses, sorted by patient, day and order of entry. `scheduled` is 1, 0 or NaN."""

    instrument: Instrument
    patient: Ids
    day: Days
    answers: Floats
    scheduled: Floats

    def item(self, key: str) -> Floats:
        return self.answers[:, self.instrument.columns[key]]

    def score(self, scale_key: str) -> Scores:
        return self.instrument.score(self.answers, scale_key)

    def one_per_visit(self) -> "Responses":
        """A visit can hold two, say a self-report and a paper form. Keep the one whose first score is worse.

        A scale that shares no item with those before it, as HADS depression, takes its answers from its own worse form.
        """
        visits = visit_keys(self.patient, self.day)
        if np.diff(visits).all():
            return self
        first, *others = self.instrument.scales.values()
        kept, taken = self[self._worst(first, visits)], set(first.items)
        for scale in others:
            if taken.isdisjoint(scale.items):
                taken.update(scale.items)
                columns = [at for key, at in self.instrument.columns.items() if key in (scale.key, *scale.items)]
                kept.answers[:, columns] = self.answers[self._worst(scale, visits)][:, columns]
        return kept

    def _worst(self, scale: Scale, visits: Ids) -> Ids:
        """The row of each visit's worst score. Ties go by the scales that share its items, and then to the latest."""
        severities = []
        for each in (scale, *self.instrument.scales.values()):
            if not set(each.items).isdisjoint(scale.items):
                scores = self.score(each.key).values
                severity = np.where(np.isfinite(scores) & each.higher_is_better, -scores, scores)
                severities.append(np.where(np.isnan(severity), -np.inf, severity))
        order = np.lexsort((self.id, *reversed(severities), visits))
        return order[np.diff(visits[order], append=-1) != 0]


@dataclass(frozen=True)
class Details(Columns):
    """Current details, sorted by patient, start and order of entry. Missing dates are NaT."""

    patient: Ids
    kind: NDArray[np.str_]
    value: NDArray[np.str_]
    starts_on: Days
    ends_on: Days

    def of(self, kind: str, value: str | None = None) -> "Details":
        return self[(self.kind == kind) & (True if value is None else self.value == value)]

    def state(self, kind: str, patient: ArrayLike, on: ArrayLike | date = date.max) -> NDArray[np.str_]:
        """Each patient's value of a state on a day, by default the latest; else the kind's default or ""."""
        rows = self.of(kind)
        position = np.searchsorted(visit_keys(rows.patient, rows.starts_on), visit_keys(patient, on), side="right")
        found = np.append(-1, rows.patient)[position] == patient
        return np.where(found, np.append("", rows.value)[position], DETAIL_KINDS[kind].default)

    def ever(self, kind: str, value: str, patient: ArrayLike) -> NDArray[np.bool_]:
        return np.isin(patient, self.of(kind, value).patient)


def read_patients(patients: QuerySet[Patient] | None = None, *, as_of: int | None = None) -> Patients:
    chosen = Patient.objects.enrolled(as_of) if patients is None else patients
    read = Patients(*fetch_arrays(chosen.values_list("pk", "site", "identity__birth_date"), np.int64, np.int64, _DAY))
    return read[np.argsort(read.id)]


def read_responses(
    instruments: Iterable[str] = INSTRUMENTS, patients: PatientIds = None, *, as_of: int | None = None
) -> dict[str, Responses]:
    """Responses by instrument, in one query. Every instrument asked for is there, if only with no rows."""
    keys = tuple(instruments)
    patient, ids, instrument, packed, scheduled, day = _responses_query(keys, as_of).fetch(patients)
    scheduled = np.where(scheduled < 0, np.nan, scheduled)
    order = np.lexsort((ids, visit_keys(patient, day)))
    sorted_instruments = instrument[order]
    read = {}
    for key in keys:
        mine, declared = order[sorted_instruments == key.encode()], INSTRUMENTS[key]
        answers = unpack(declared, packed[mine])
        read[key] = Responses(ids[mine], declared, patient[mine], day[mine], answers, scheduled[mine])
    return read


def read_details(
    kinds: Iterable[str] = DETAIL_KINDS, patients: PatientIds = None, *, as_of: int | None = None
) -> Details:
    patient, ids, *columns = _details_query(tuple(kinds), as_of).fetch(patients)
    read = Details(ids, patient, *columns)
    return read[np.lexsort((read.id, visit_keys(read.patient, read.starts_on)))]


def permitting(permission: str, patients: Patients, *, as_of: int | None = None) -> Patients:
    """Those whose "contact", "research" or "fitting" permission stands."""
    few = patients.id if len(patients) <= PATIENTS_PER_READ else None
    return patients[read_details([permission], few, as_of=as_of).state(permission, patients.id) == "yes"]


def in_chunks(patients: ColumnsT, size: int = PATIENTS_PER_READ) -> Iterator[ColumnsT]:
    for start in range(0, len(patients), size):
        yield patients[start : start + size]


def latest_change() -> int:
    return Registry.get().latest_change


def changed_patients(since: int, until: int | None = None) -> Ids:
    """The sorted ids of patients touched by the changes after `since`, merged and removed records included."""
    changes = ChangeSet.objects.filter(number__gt=since)
    if until is not None:
        changes = changes.filter(number__lte=until)
    # Given a subquery, PostgreSQL would expect each change to be as large as an import, and read whole tables.
    [ids] = fetch_arrays(changes.values_list("pk"), np.int64)
    enrolled = Patient.objects.filter(Among(F("enrolment"), ids)).values_list("pk")
    others = [model.objects.filter(Among(F("change"), ids)).values_list("patient") for model in _TOUCHING]
    return np.sort(fetch_arrays(enrolled.union(*others), np.int64)[0])


def changes_touching(patient: Patient) -> set[int]:
    """The ids of the published change sets that wrote anything of a patient."""
    rows = [model.objects.filter(patient=patient).values_list("change", flat=True) for model in _TOUCHING]
    return {patient.enrolment_id, *rows[0].union(*rows[1:])} - set(
        ChangeSet.objects.hidden().values_list("pk", flat=True)
    )


_TOUCHING: tuple[Any, ...] = (Response, Detail, PatientEvent)


@lru_cache(maxsize=64)
def _responses_query(instruments: tuple[str, ...], as_of: int | None) -> ArrayQuery:
    rows = Response.objects.current(as_of).filter(instrument__in=instruments)
    scheduling = Coalesce(Cast("scheduled", IntegerField()), -1)
    values = rows.values_list("patient", "pk", "instrument", "packed", scheduling, "taken_on")
    return ArrayQuery(values, np.int64, np.int64, bytes, bytes, np.int64, _DAY)


@lru_cache(maxsize=64)
def _details_query(kinds: tuple[str, ...], as_of: int | None) -> ArrayQuery:
    rows = Detail.objects.current(as_of).filter(kind__in=kinds)
    values = rows.values_list("patient", "pk", "kind", "value", "starts_on", "ends_on")
    return ArrayQuery(values, np.int64, np.int64, str, str, _DAY, _DAY)
