"""Which of a file's patients the registry has, and whether it knows them by the same names."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from exchange.importing.cells.identities import is_same
from exchange.importing.contents import Contents
from exchange.importing.findings import Findings, Outcome, counted, quoted
from exchange.importing.sites import Sites
from exchange.importing.targets import IDENTITY
from registry.models import Identity, Site
from registry.reading import Days, Ids, read_responses
from registry.search import Identified, identify
from registry.writing import IdentityRow
from registry.writing.checks import identity_faults


@dataclass
class People:
    """Arrays by the roster's numbers. `ids` is 0 for a new patient; `same_as` joins records that were merged."""

    ids: Ids
    same_as: Ids
    born: Days
    today: Days
    new: dict[str, dict[int, IdentityRow]] = field(default_factory=dict)
    known: dict[str, int] = field(default_factory=dict)
    revised: dict[int, IdentityRow] = field(default_factory=dict)


def compare_patients(contents: Contents, sites: Sites) -> People:
    count = len(contents.roster.numbers)
    no_days = np.full(count, "NaT", "datetime64[D]")
    people = People(np.zeros(count, np.int64), np.arange(count), no_days, no_days.copy())
    by_site: dict[str, dict[str, int]] = defaultdict(dict)
    for (code, identifier), number in contents.roster.numbers.items():
        if number in contents.first_rows:
            by_site[code][identifier] = number
    for code, numbers in by_site.items():
        _compare_site(sites.by_code[code], numbers, people, contents)
    known = np.flatnonzero(people.ids)
    _, first, inverse = np.unique(people.ids[known], return_index=True, return_inverse=True)
    people.same_as[known] = known[first][inverse]
    return people


def _compare_site(site: Site, numbers: dict[str, int], people: People, contents: Contents) -> None:
    findings = contents.findings
    found = identify(site, numbers) if site.pk else Identified({}, set())
    here = Identity.objects.filter(patient__among=list(found.patients.values()), patient__site=site.pk)
    stored = {pk: IdentityRow(*fields) for pk, *fields in here.values_list("patient", *IdentityRow.__slots__)}
    # A merged record leads to the one that it joined, which may since have left the site.
    ids = {identifier: pk for identifier, pk in found.patients.items() if pk in stored}
    gone = [contents.first_rows[numbers[each]] for each in found.transferred | (found.patients.keys() - ids.keys())]
    findings.faults.add(gone, "", "The patient with this identifier was transferred to another site.")
    identities: dict[int, IdentityRow] = {}
    new = people.new[site.code] = {}
    for identifier, number in numbers.items():
        if identifier in ids:
            people.ids[number] = ids[identifier]
            identities[number] = _reconciled(stored[ids[identifier]], number, people, contents)
        else:
            stated: dict[str, Any] = {name: each.value for name, each in contents.identities.get(number, {}).items()}
            identities[number] = new[number] = IdentityRow(identifier, **stated)
    people.known[site.code] = len(set(ids.values()))
    people.born[list(identities)] = [identity.birth_date for identity in identities.values()]
    people.today[list(identities)] = site.today()
    findings.rows.mark([contents.first_rows[number] for number in identities], Outcome.KNOWN)
    findings.rows.mark([contents.first_rows[number] for number in new], Outcome.ADDED)
    _check(new | {n: each for n, each in identities.items() if people.ids[n] in people.revised}, site, contents)
    _note_lookalikes(site, [identity.identifier for identity in new.values()], findings)


def _reconciled(stored: IdentityRow, number: int, people: People, contents: Contents) -> IdentityRow:
    """The stored identity with the file's values. Filling a gap is an addition, and changing a value a conflict."""
    findings, changes = contents.findings, {}
    for name, stated in contents.identities.get(number, {}).items():
        held = getattr(stored, name)
        if is_same(held, stated.value):
            findings.rows.mark([stated.row], Outcome.KNOWN)
            continue
        changes[name] = stated.value
        findings.rows.mark([stated.row], Outcome.ADDED)
        if held:
            cause = f"{IDENTITY[name]} is {quoted(str(stated.value))} here and {quoted(str(held))} in the registry."
            findings.conflicts.add([stated.row], stated.column, cause)
    if not changes:
        return stored
    people.revised[int(people.ids[number])] = revised = replace(stored, **changes)  # type: ignore[arg-type]
    return revised


def check_births_against_stored_visits(contents: Contents, people: People) -> None:
    dated = {int(people.ids[n]): each["birth_date"] for n, each in contents.identities.items() if "birth_date" in each}
    wanted = [pk for pk in people.revised if pk in dated]
    faulty = set()
    for responses in read_responses(patients=wanted).values():
        born = np.array([dated[pk].value for pk in responses.patient.tolist()], "datetime64[D]")
        faulty.update(responses.patient[responses.day < born].tolist())
    for pk in faulty:
        cause = "The patient has a visit in the registry before this date of birth."
        contents.findings.faults.add([dated[pk].row], dated[pk].column, cause)


def _check(identities: dict[int, IdentityRow], site: Site, contents: Contents) -> None:
    numbers = list(identities)
    for fault in identity_faults(list(identities.values()), today=site.today()):
        stated = contents.identities.get(numbers[fault.row], {}).get(fault.field)
        row = stated.row if stated else contents.first_rows[numbers[fault.row]]
        contents.findings.faults.add([row], stated.column if stated else fault.field, fault.message)


def _note_lookalikes(site: Site, new: list[str], findings: Findings) -> None:
    """A spreadsheet drops leading zeros, after which 7 would be enrolled beside the stored 0007."""
    bare = [identifier for identifier in new[:300] if identifier.isdigit() and not identifier.startswith("0")]
    padded = {identifier.zfill(width) for identifier in bare for width in range(len(identifier) + 1, 11)}
    if site.pk and (alike := sorted(identify(site, padded).patients)):
        findings.note(
            f"{site.code} already has {counted(len(alike), 'identifier')} that new patients’ match but for leading "
            f"zeros, such as {alike[0]}. They are taken for different patients."
        )
