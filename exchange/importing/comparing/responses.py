"""A file's responses against the stored ones."""

from dataclasses import dataclass, replace

import numpy as np

from exchange.importing.cells.responses import Responses
from exchange.importing.comparing.patients import People
from exchange.importing.comparing.repeats import differ, differences, without_repeats
from exchange.importing.findings import Findings, Outcome
from exchange.importing.targets import totals_of
from registry import reading
from registry.instruments import Instrument
from registry.instruments.instrument import Floats
from registry.models import Response, Source
from registry.reading import PATIENTS_PER_READ, Ids, visit_keys


@dataclass(frozen=True)
class Compared:
    """All of one instrument's responses. `replaces` is 0, or the id of the stored response that one revises."""

    instrument: Instrument
    responses: Responses
    is_known: np.ndarray
    replaces: Ids


def compare_responses(
    instrument: Instrument, parts: list[Responses], people: People, as_of: int, keeps_repeats: bool, findings: Findings
) -> Compared:
    responses = Responses.join(parts)
    responses = replace(responses, patients=people.same_as[responses.patients])
    responses = without_repeats(instrument, responses, keeps_repeats, findings)
    compared = Compared(instrument, responses, np.zeros(len(responses), bool), np.zeros(len(responses), np.int64))
    ids = people.ids[responses.patients]
    known = np.unique(ids[ids > 0])
    for start in range(0, len(known), PATIENTS_PER_READ):
        some = known[start : start + PATIENTS_PER_READ]
        stored = reading.read_responses([instrument.key], some, as_of=as_of)[instrument.key]
        at = np.flatnonzero((ids >= some[0]) & (ids <= some[-1]))
        visits = visit_keys(ids[at], responses.days[at])
        _compare(compared, at, visits, stored, findings)
        is_withdrawn = np.isin(visits, _withdrawn_visits(stored, some, as_of))
        cause = f"Staff have withdrawn this visit’s {instrument.label}, or moved it to another date."
        findings.conflicts.add(responses.rows[at[is_withdrawn]], "", cause)
    findings.rows.mark(responses.rows[compared.is_known], Outcome.KNOWN)
    findings.rows.mark(responses.rows[~compared.is_known], Outcome.ADDED)
    return compared


def _withdrawn_visits(stored: reading.Responses, patients: Ids, as_of: int) -> Ids:
    """Visits that a correction left without a response. A file that is sent again must not bring it back unasked."""
    corrections = Response.objects.published(as_of).filter(
        patient__among=patients,
        instrument=stored.instrument.key,
        replaces__isnull=False,
        change__source__in=(Source.FORM, Source.API),
    )
    corrected = list(corrections.values_list("patient", "replaces__taken_on"))
    days = np.array([day for _, day in corrected], "datetime64[D]")
    visits = visit_keys([patient for patient, _ in corrected], days)
    return visits[~np.isin(visits, visit_keys(stored.patient, stored.day))]


def _compare(compared: Compared, at: Ids, visits: Ids, stored: reading.Responses, findings: Findings) -> None:
    instrument, responses = compared.instrument, compared.responses
    stored_visits = visit_keys(stored.patient, stored.day)
    first, after = stored_visits.searchsorted(visits), stored_visits.searchsorted(visits, side="right")
    # A visit may hold several stored responses. One that matches any of them is known.
    for step in range(int((after - first).max(initial=0))):
        has_more = first + step < after
        own, theirs = at[has_more], first[has_more] + step
        is_same = ~differ(_overlaid(instrument, responses.take(own), stored.answers[theirs]), stored.answers[theirs])
        schedules_differ = responses.scheduled[own] + stored.scheduled[theirs] == 1
        compared.is_known[own] |= is_same.all(axis=1) & ~schedules_differ
    # Where the file itself has two forms for a visit, neither is a correction of a stored one.
    _, groups, sizes = np.unique(visits, return_inverse=True, return_counts=True)
    is_revision = (after > first) & ~compared.is_known[at] & (sizes[groups] == 1)
    own, held = at[is_revision], stored[after[is_revision] - 1]
    responses.answers[own] = _overlaid(instrument, responses.take(own), held.answers)
    responses.scheduled[own] = np.where(np.isnan(responses.scheduled[own]), held.scheduled, responses.scheduled[own])
    compared.replaces[own] = held.id

    def cause(position: int) -> str:
        answers, before = responses.answers[own[position]], held.answers[position]
        detail = differences(instrument, answers, before, differ(answers, before), "in the registry")
        return f"This {instrument.label} differs from the stored one: {detail or 'in whether it was scheduled'}."

    findings.conflicts.add(responses.rows[own], "", cause)


def _overlaid(instrument: Instrument, given: Responses, stored: Floats) -> Floats:
    """The stored answers, with those that the file speaks of put in their place."""
    answers = np.where(given.spoken, given.answers, stored)
    for total in totals_of(instrument):
        column, scale = instrument.columns[total.key], instrument.scales[total.key]
        stated = given.answers[:, column]
        items = [instrument.columns[key] for key in scale.items if not instrument.item(key).flags_self_harm]
        # A total that the items bear out adds nothing. One that they contradict takes their place.
        is_borne_out = instrument.score_items(answers, scale)[0] == stated
        answers[np.ix_(np.isfinite(stated) & ~is_borne_out, items)] = np.nan
        answers[np.isfinite(answers[:, items]).any(axis=1), column] = np.nan
    return answers
