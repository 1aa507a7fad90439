"""What a file holds, in the registry's terms. Nothing here reads or writes the database."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from exchange.files.table import Table
from exchange.importing.cells.details import Claim, read_details
from exchange.importing.cells.identities import Identities, read_identities
from exchange.importing.cells.patients import NOBODY, Roster, RowPatients, SiteResolver
from exchange.importing.cells.responses import Responses, read_responses
from exchange.importing.cells.visits import Visits
from exchange.importing.columns.roles import ask_about_runs
from exchange.importing.findings import Findings, Outcome, counted, listed
from exchange.importing.layout import Sheet, cut_into_blocks, plan_sheet
from exchange.importing.mapping import Mapping
from exchange.importing.targets import IDENTITY, IGNORE, TARGETS

# Sheets of the registry's own workbooks that hold nothing but what it works out from the others.
DERIVED_SHEETS = {"episodes", "predictions", "relapse_cohort", "adjustment_cohort"}


@dataclass
class Contents:
    """Patients are numbered by the roster. `first_rows` has those of whom the file says something."""

    findings: Findings
    sheets: list[Sheet]
    rows_of_other_sites: int = 0
    roster: Roster = field(default_factory=Roster)
    first_rows: dict[int, int] = field(default_factory=dict)
    identities: Identities = field(default_factory=lambda: defaultdict(dict))
    responses: dict[str, list[Responses]] = field(default_factory=lambda: defaultdict(list))
    claims: list[Claim] = field(default_factory=list)

    @property
    def is_own_export(self) -> bool:
        """A registry can hold two forms for one day, such as a self-report and a paper one, and exports both."""
        return any(each.key == "scoring_version" for sheet in self.sheets for each in sheet.plan)


def read_contents(tables: list[Table], mapping: Mapping, resolve: SiteResolver, today: date) -> Contents:
    rows_read = sum(map(len, tables))
    if mapping.get("other_sites") == "skip":
        tables = [_own_rows(table, mapping, resolve) for table in tables]
    findings = Findings(tables)
    starts = findings.rows.starts.tolist()
    sheets = [plan_sheet(table, table.name, start, mapping) for table, start in zip(tables, starts, strict=False)]
    contents = Contents(findings, sheets, rows_read - starts[-1])
    blanked: Counter[str] = Counter()
    for sheet in sheets:
        sheet.skipped = _reason_to_skip(sheet, sheets, mapping, findings)
        if sheet.find("patient_id") and mapping.get("sheets", sheet.name) != IGNORE:
            ask_about_runs(sheet.plan, mapping, findings)
        if not sheet.skipped:
            _read_sheet(sheet, contents, mapping, resolve, today, blanked)
            continue
        findings.rows.mark(sheet.rows, Outcome.LEFT_OUT)
        if len(sheets) > 1:
            findings.note(f"Sheet {sheet.name} is not imported. {sheet.skipped}")
    if all(sheet.skipped for sheet in sheets) and not findings.faults and not findings.questions:
        findings.faults.add_for_file(max(sheets, key=lambda sheet: sheet.size).skipped)
    codes = [f"{text} in {counted(count, 'cell')}" for text, count in blanked.most_common() if text]
    if codes and not findings.questions:
        findings.note(f"Read as no answer: {listed(codes)}.")
    _note_idle_settings(sheets, mapping, findings)
    return contents


def _own_rows(table: Table, mapping: Mapping, resolve: SiteResolver) -> Table:
    sheet = plan_sheet(table, table.name, 0, mapping)
    if not (sheet.find("site") and sheet.find("patient_id")):
        return table
    return table.take(np.flatnonzero(~RowPatients(sheet, Roster(), resolve, mapping).at_other_sites()))


def _reason_to_skip(sheet: Sheet, sheets: list[Sheet], mapping: Mapping, findings: Findings) -> str:
    choice = mapping.get("sheets", sheet.name)
    if choice == IGNORE:
        return "The mapping leaves it out."
    if not choice and sheet.name in DERIVED_SHEETS and any(each.name in ("visits", "manifest") for each in sheets):
        return "The registry works it out from the other sheets."
    if not sheet.size:
        return "There is a header, but no rows of data."
    unused = [each.key for each in sheet.plan if not each.target and not each.is_mapped]
    if not any(each.target == "patient_id" for each in sheet.plan):
        reason = "No column gives the patient’s identifier."
        if len(sheets) == 1 or sheet.has_answers:
            reason += f" Map one to patient_id{f', such as {listed(unused)}' * bool(unused)}."
        if sheet.has_answers and len(sheets) > 1:
            findings.faults.add_for_file(f"Sheet {sheet.name} holds answers. {reason}")
        return reason
    if not _lists_patients(sheet):
        hint = f" Map those to import among {listed(unused)}." * bool(unused)
        return f"No column is recognised as an answer or a detail.{hint}"
    return ""


def _lists_patients(sheet: Sheet) -> bool:
    """Whether the sheet says anything of its patients, or is plainly nothing but a list of them."""
    is_bare_list = all(
        each.target in ("site", "patient_id") or (each.is_mapped and not each.target) for each in sheet.plan
    )
    return is_bare_list or any(_is_content(each.target) for each in sheet.plan if each.target)


def _is_content(target: str) -> bool:
    return target in (*IDENTITY, "kind", "value") or bool(TARGETS[target].item or TARGETS[target].kind)


def _read_sheet(
    sheet: Sheet, contents: Contents, mapping: Mapping, resolve: SiteResolver, today: date, blanked: Counter[str]
) -> None:
    findings = contents.findings
    cut_into_blocks(sheet, mapping, findings)
    patients = RowPatients(sheet, contents.roster, resolve, mapping)
    visits = Visits(sheet, patients, mapping, findings, today)
    for instrument, responses in read_responses(visits, mapping, findings, blanked):
        contents.responses[instrument.key].append(responses)
    contents.claims += read_details(visits, mapping, findings)
    read_identities(visits, contents.identities, findings)
    if not sheet.has_answers and not sheet.find("value") and _lists_patients(sheet):
        findings.rows.mark(sheet.rows, Outcome.REPEATED)
        patients.of(sheet.rows)
    patients.report(findings)
    positions = np.flatnonzero(patients.needed & (patients.numbers != NOBODY))
    numbers, first = np.unique(patients.numbers[positions], return_index=True)
    first_rows = zip(numbers.tolist(), (positions[first] + sheet.start).tolist(), strict=True)
    contents.first_rows = dict(first_rows) | contents.first_rows


def _note_idle_settings(sheets: list[Sheet], mapping: Mapping, findings: Findings) -> None:
    keys = {key.casefold() for sheet in sheets for each in sheet.plan for key in (each.key, f"{sheet.name}!{each.key}")}
    if absent := [name for name in mapping.under("columns") if name.strip().casefold() not in keys]:
        findings.note(f"The mapping names columns that the file does not have: {listed(absent)}.")
    for setting in ("site", "date"):
        if mapping.get(setting) and any(sheet.find(setting) for sheet in sheets):
            findings.note(
                f"The file has a {setting} column, which outranks the {setting} given, {mapping.get(setting)}."
            )
