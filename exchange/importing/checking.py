"""Everything short of storing: map a file’s columns, validate it and compare it with the registry."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from django.utils.translation import gettext as _

from exchange.files.table import Table
from exchange.importing.comparing.details import compare_details
from exchange.importing.comparing.patients import People, check_births_against_stored_visits, compare_patients
from exchange.importing.comparing.responses import Compared, compare_responses
from exchange.importing.contents import Contents, read_contents
from exchange.importing.findings import Findings, Outcome, counted
from exchange.importing.mapping import Mapping
from exchange.importing.sites import Sites
from registry.instruments import INSTRUMENTS
from registry.reading import latest_change
from registry.writing import DetailRow
from registry.writing.checks import date_faults

Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class Checked:
    """A file as it would be stored, judged against the registry as of the change numbered `base`."""

    base: int
    contents: Contents
    sites: Sites
    people: People
    responses: list[Compared]
    details: list[DetailRow]

    @property
    def findings(self) -> Findings:
        return self.contents.findings

    @property
    def is_sound(self) -> bool:
        return not self.findings.faults and not self.findings.questions

    def conflicts_digest(self) -> str:
        """Equal for equal conflicts, so that a confirmation covers only the conflicts that were shown."""
        digest = hashlib.sha256()
        for conflict in self.findings.conflicts:
            digest.update(str(conflict).encode(errors="replace"))
        return digest.hexdigest()


def check_tables(tables: list[Table], mapping: Mapping, sites: Sites, progress: Progress) -> Checked:
    progress(0.15, _("Checking the rows"))
    contents = read_contents(tables, mapping, sites.resolve, sites.today())
    progress(0.25, _("Comparing with the registry"))
    base, findings = latest_change(), contents.findings
    people = compare_patients(contents, sites)
    check_births_against_stored_visits(contents, people)
    keeps_repeats = (mapping.get("same_day") or "keep" * contents.is_own_export) == "keep"
    responses = [
        compare_responses(instrument, contents.responses.pop(key), people, base, keeps_repeats, findings)
        for key, instrument in INSTRUMENTS.items()
        if key in contents.responses
    ]
    _check_days(responses, people, contents)
    _note_unusual_times(responses, findings)
    details = compare_details(contents.claims, people, base, findings)
    if not findings.faults and not findings.questions and findings.rows.outcomes.max(initial=0) <= Outcome.LEFT_OUT:
        findings.faults.add_for_file("No row of the file holds an answer or a detail to import.")
    return Checked(base, contents, sites, people, responses, details)


def _check_days(responses: list[Compared], people: People, contents: Contents) -> None:
    """What only the registry can tell of a date: the patient's birth, and the day that it is at their site."""
    if any(path[0] == "date_order" for path in contents.findings.questions):
        return
    causes: dict[tuple[int, str], None] = {}
    for each in (compared.responses for compared in responses):
        for fault in date_faults(each.days, "", today=people.today[each.patients], born=people.born[each.patients]):
            causes[int(each.rows[fault.row]), fault.message] = None
    messages = [message for _row, message in causes]
    dated_by = next((found.key for sheet in contents.sheets if (found := sheet.find("date"))), "")
    contents.findings.faults.add([row for row, _message in causes], dated_by, messages.__getitem__)


def _note_unusual_times(responses: list[Compared], findings: Findings) -> None:
    for compared in responses:
        for item, values in zip(compared.instrument.items, compared.responses.answers.T, strict=True):
            low = compared.responses.rows[np.isfinite(values) & (values < (item.query_below or 0))].tolist()
            if low:
                findings.note(
                    f"{item.label} is under {item.query_below:g} {item.unit}, which is unusually quick, in "
                    f"{counted(len(low), 'row')}, such as {findings.rows.place(min(low))}."
                )
