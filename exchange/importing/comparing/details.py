"""A file's patient details against each other and against the stored ones."""

from collections import defaultdict
from dataclasses import replace
from datetime import date

import numpy as np

from exchange.importing.cells.details import Claim
from exchange.importing.comparing.patients import People
from exchange.importing.findings import Findings, Outcome
from registry.details import DETAIL_KINDS, DetailKind
from registry.reading import read_details
from registry.writing import DetailRow
from registry.writing.checks import detail_faults


def compare_details(claims: list[Claim], people: People, as_of: int, findings: Findings) -> list[DetailRow]:
    """The details to store. Their `patient` is still the roster's number."""
    groups: dict[tuple[int, str], list[Claim]] = defaultdict(list)
    same_as, ids, today = people.same_as.tolist(), people.ids.tolist(), people.today.tolist()
    for claim in claims:
        groups[same_as[claim.patient], claim.kind].append(claim)
    stored = _stored({ids[patient] for patient, _ in groups} - {0}, {kind for _, kind in groups}, as_of)
    details, sources, known = [], [], []
    for (patient, key), group in groups.items():
        kind, held = DETAIL_KINDS[key], stored.get((ids[patient], key), [])
        settled = _periods(group, findings) if kind.shape == "period" else _states(kind, group, findings)
        for claim in settled:
            detail = DetailRow(patient, key, claim.value, claim.starts_on, claim.ends_on)
            if kind.shape == "period":
                new, rival = _against_periods(kind, detail, held, settled)
            else:
                new, rival = _against_states(kind, detail, held, today[patient])
            if new is None:
                known.append(claim.row)
                continue
            details.append(new)
            sources.append(claim)
            if rival:
                cause = f"{kind.label} is {_described(detail)} here and {_described(rival)} in the registry."
                findings.conflicts.add([claim.row], claim.column, cause)
    findings.rows.mark(known, Outcome.KNOWN)
    findings.rows.mark([claim.row for claim in sources], Outcome.ADDED)
    patients = np.array([detail.patient for detail in details], np.int64)
    for fault in detail_faults(details, today=people.today[patients], born=people.born[patients]):
        findings.faults.add([sources[fault.row].row], sources[fault.row].column, fault.message)
    if any(detail.starts_on and not claim.starts_on for detail, claim in zip(details, sources, strict=True)):
        findings.note("Permissions and changes of state that the file does not date are recorded as of today.")
    return details


def _stored(ids: set[int], kinds: set[str], as_of: int) -> dict[tuple[int, str], list[DetailRow]]:
    """By patient and kind, oldest first. Each row's `replaces` is its own id."""
    read, stored = read_details(kinds, list(ids), as_of=as_of), defaultdict(list)
    columns = (read.patient, read.kind, read.value, read.starts_on, read.ends_on, read.id)
    for row in zip(*(column.tolist() for column in columns), strict=True):
        stored[row[:2]].append(DetailRow(*row))
    return stored


def _states(kind: DetailKind, claims: list[Claim], findings: Findings) -> list[Claim]:
    """One value for each date. A value that changes between visits starts at the visit that first shows it."""
    if len(claims) == 1:
        return claims
    undated = sorted((claim for claim in claims if not claim.starts_on), key=lambda claim: claim.seen_on or date.min)
    dated = [claim for claim in claims if claim.starts_on]
    if kind.dated != "never" and len({claim.value for claim in undated}) > 1:
        changes = [claim for at, claim in enumerate(undated) if not at or claim.value != undated[at - 1].value]
        undated = [claim._replace(starts_on=claim.seen_on) for claim in changes]
    by_day: dict[date | None, Claim] = {}
    for claim in (*dated, *undated):
        earlier = by_day.setdefault(claim.starts_on, claim)
        if earlier.value != claim.value:
            place = findings.rows.place(earlier.row)
            cause = f"{kind.label} of the same patient is {claim.value} here and {earlier.value} at {place}."
            findings.faults.add([claim.row], claim.column, cause)
    # An undated permission is recorded as of today, where it would override the dated ones beside it.
    if kind.dated == "required" and None in by_day and len(by_day) > 1:
        claim, latest = by_day.pop(None), by_day[max(day for day in by_day if day)]
        if claim.value != latest.value:
            findings.faults.add([claim.row], claim.column, f"{kind.label} needs a date here, as it has elsewhere.")
    return list(by_day.values())


def _periods(claims: list[Claim], findings: Findings) -> list[Claim]:
    """One of each period. Where two rows give it, the one that says more stands."""
    periods: dict[tuple[str, date | None], Claim] = {}
    for claim in sorted(claims, key=lambda claim: (not claim.starts_on, not claim.ends_on)):
        if not claim.starts_on and not claim.ends_on and any(value == claim.value for value, _ in periods):
            continue
        earlier = periods.setdefault((claim.value, claim.starts_on), claim)
        if claim.ends_on and claim.ends_on != earlier.ends_on:
            place = findings.rows.place(earlier.row)
            cause = f"The same period ends on {claim.ends_on} here and on {earlier.ends_on} at {place}."
            findings.faults.add([claim.row], claim.column, cause)
    return list(periods.values())


def _against_states(
    kind: DetailKind, detail: DetailRow, held: list[DetailRow], today: date
) -> tuple[DetailRow | None, DetailRow | None]:
    """The row to store, if any, and the stored one that it contradicts."""
    same_day = [each for each in held if each.starts_on == detail.starts_on]
    rivals = same_day[-1:] if detail.starts_on else same_day[-1:] + held[-1:]
    if any(each.value == detail.value for each in rivals):
        return None, None
    rival = rivals[-1] if rivals else None
    if not detail.starts_on and (kind.dated == "required" or (rival and rival.starts_on)):
        detail = replace(detail, starts_on=today)
    if rival and rival.starts_on == detail.starts_on:
        detail = replace(detail, replaces=rival.replaces)
    return detail, rival


def _against_periods(
    kind: DetailKind, detail: DetailRow, held: list[DetailRow], in_file: list[Claim]
) -> tuple[DetailRow | None, DetailRow | None]:
    alike = [each for each in held if each.value == detail.value]
    rivals = [each for each in alike if detail.starts_on in (None, each.starts_on)]
    if any(detail.ends_on in (None, each.ends_on) for each in rivals):
        return None, None
    # A patient is diagnosed once, so another date corrects the diagnosis. Treatments come in several courses.
    if not rivals and kind.group == "condition" and sum(claim.value == detail.value for claim in in_file) == 1:
        rivals = alike
    if not rivals:
        return detail, None
    rival = rivals[-1]
    dates = {"starts_on": detail.starts_on or rival.starts_on, "ends_on": detail.ends_on or rival.ends_on}
    return replace(detail, replaces=rival.replaces, **dates), rival  # type: ignore[arg-type]


def _described(detail: DetailRow) -> str:
    start, end = (f" {word} {day}" if day else "" for word, day in (("from", detail.starts_on), ("to", detail.ends_on)))
    return f"{detail.value}{start}{end}"
