"""The clinical tables for one group of patients, as numpy columns with true ids and dates."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import Count, Max, Min

from exchange.exporting.measures import NOT_RECORDED, SCORING_VERSION, measure_columns, measure_values
from exchange.exporting.rows import Frame
from exchange.exporting.schema import OLDEST_AGE
from exchange.exporting.tables import IDENTITY, PERIOD_TABLES, state_columns
from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS
from registry.models import Identity, Patient, Response
from registry.reading import (
    Days,
    Details,
    Ids,
    Patients,
    Responses,
    read_details,
    read_patients,
    read_responses,
    visit_keys,
)
from registry.sql import fetch_arrays


class Group:
    """Reads each kind of fact when a table first needs it, and then keeps it for the other tables."""

    def __init__(self, ids: Ids, as_of: int, *, identified: bool) -> None:
        self.ids, self.as_of, self.identified = np.sort(ids), as_of, identified
        self._places = np.argsort(ids)
        self._responses: dict[str, Responses] = {}

    @cached_property
    def patients(self) -> Patients:
        return read_patients(Patient.objects.filter(pk__among=self.ids))

    @cached_property
    def details(self) -> Details:
        return read_details(patients=self.ids, as_of=self.as_of)

    @cached_property
    def conditions(self) -> Details:
        return read_details(["condition"], self.ids, as_of=self.as_of)

    def responses(self, *keys: str) -> dict[str, Responses]:
        if unread := [key for key in keys if key not in self._responses]:
            self._responses |= read_responses(unread, self.ids, as_of=self.as_of)
        return {key: self._responses[key] for key in keys}

    @cached_property
    def visits(self) -> "Visits":
        responses = self.responses(*INSTRUMENTS).values()
        patient, day = (np.concatenate([getattr(each, name) for each in responses]) for name in ("patient", "day"))
        keys, first = np.unique(visit_keys(patient, day), return_index=True)
        order = np.argsort(self._places[np.searchsorted(self.ids, patient[first])], kind="stable")
        return Visits(patient[first[order]], day[first[order]], keys, np.argsort(order))

    @cached_property
    def attendance(self) -> Frame:
        responses = Response.objects.current(self.as_of).filter(patient__among=self.ids).values_list("patient")
        spans = responses.annotate(Count("taken_on", distinct=True), Min("taken_on"), Max("taken_on"))
        patient, counts, firsts, lasts = fetch_arrays(spans, np.int64, np.int64, "datetime64[D]", "datetime64[D]")
        rows, size, never = np.searchsorted(self.ids, patient), len(self.ids), np.datetime64("NaT", "D")
        return {
            "visit_count": spread(counts, rows, size, 0),
            "first_visit_on": spread(firsts, rows, size, never),
            "last_visit_on": spread(lasts, rows, size, never),
        }

    @cached_property
    def is_very_old(self) -> np.ndarray:
        """Who has reached the oldest age shown by the latest of their dates."""
        latest = self.attendance["last_visit_on"].copy()
        periods = self.details[
            np.isin(self.details.kind, [*PERIOD_TABLES["treatments"], *PERIOD_TABLES["ms_relapses"]])
        ]
        np.fmax.at(latest, np.searchsorted(self.ids, periods.patient), np.fmax(periods.starts_on, periods.ends_on))
        return whole_years(self.patients.birth_date, latest) >= OLDEST_AGE


@dataclass(frozen=True)
class Visits:
    """Already in the order in which the patients were given, since reordering so wide a table is slow."""

    patient: Ids
    day: Days
    sorted_keys: Ids
    rows_of_keys: Ids

    def __len__(self) -> int:
        return len(self.patient)

    def rows_of(self, responses: Responses) -> Ids:
        return self.rows_of_keys[np.searchsorted(self.sorted_keys, visit_keys(responses.patient, responses.day))]


def whole_years(start: Days, end: Days) -> np.ndarray:
    def as_number(days: Days) -> np.ndarray:
        year, month = days.astype("datetime64[Y]"), days.astype("datetime64[M]")
        number = 10_000 * year.astype(float) + 100 * (month - year).astype(float) + (days - month).astype(float)
        return np.where(np.isnat(days), np.nan, number)

    return np.asarray(np.trunc((as_number(end) - as_number(start)) / 10_000))


def patients_frame(group: Group) -> Frame:
    ids, details, first_visit = group.ids, group.details, group.attendance["first_visit_on"]
    diagnosed = np.full(len(ids), "NaT", dtype="datetime64[D]")
    diagnoses = details.of("condition", "ms")
    np.fmin.at(diagnosed, np.searchsorted(ids, diagnoses.patient), diagnoses.starts_on)
    frame = {
        "patient": ids,
        "age": whole_years(group.patients.birth_date, first_visit),
        "years_with_ms": whole_years(diagnosed, first_visit),
        **group.attendance,
        **{name: details.state(key, ids, date.max) for key, name in state_columns(group.identified).items()},
        **{f"has_{key}": details.ever("condition", key, ids) for key in CONDITIONS},
    }
    if not group.identified:
        # Someone diagnosed over 90 years before their first visit is older than that.
        frame["years_with_ms"] = np.minimum(frame["years_with_ms"], OLDEST_AGE)
        return frame | {"age": np.where(group.is_very_old, OLDEST_AGE, frame["age"]), "age_capped": group.is_very_old}
    names = [column.name for column in IDENTITY]
    identities = Identity.objects.filter(patient__among=ids).order_by("patient").values_list(*names)
    return frame | {name: np.array(each) for name, each in zip(names, zip(*identities, strict=True), strict=True)}


def visits_frame(group: Group) -> Frame:
    responses, visits = group.responses(*INSTRUMENTS), group.visits
    scheduled, self_harm = np.full((2, len(visits)), np.nan)
    frame = {"patient": visits.patient, "date": visits.day, "scoring_version": np.full(len(visits), SCORING_VERSION)}
    for key, every in responses.items():
        rows = visits.rows_of(every)
        np.fmax.at(scheduled, rows, every.scheduled)
        if every.instrument.self_harm_column is not None:
            np.fmax.at(self_harm, rows, np.sign(every.answers[:, every.instrument.self_harm_column]))
        kept = every.one_per_visit()
        rows = visits.rows_of(kept)
        frame[f"has_{key}"] = spread(np.ones(len(rows)), rows, len(visits), 0)
        values = measure_values(kept.instrument, kept.answers, every_item=group.identified)
        for column in measure_columns(key, every_item=group.identified):
            absent = NOT_RECORDED if column.name.endswith("_missing") else -1 if column.type == "category" else np.nan
            frame[column.name] = spread(values[column.name], rows, len(visits), absent)
    return frame | {"scheduled": scheduled, "self_harm": self_harm}


def instrument_frame(group: Group, key: str) -> Frame:
    responses = group.responses(key)[key]
    return {
        "patient": responses.patient,
        "date": responses.day,
        "scheduled": responses.scheduled,
        "scoring_version": np.full(len(responses), SCORING_VERSION),
        **measure_values(responses.instrument, responses.answers, every_item=True),
    }


def periods_frame(group: Group, name: str) -> Frame:
    details = group.details[np.isin(group.details.kind, PERIOD_TABLES[name])]
    # A state's rows of one day stay in their order of entry, which decides the one that holds.
    details = details[np.lexsort((details.kind, visit_keys(details.patient, details.starts_on)))]
    return {key: getattr(details, key) for key in ("patient", "kind", "value", "starts_on", "ends_on")}


def spread(values: np.ndarray, rows: np.ndarray, length: int, absent: Any) -> np.ndarray:
    column = np.full(length, absent)
    column[rows] = values
    return column
