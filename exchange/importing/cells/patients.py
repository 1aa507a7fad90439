"""Who each row is about."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from exchange.files.numbers import is_no_value
from exchange.files.table import Column, Indices
from exchange.importing.findings import Findings, Outcome, quoted
from exchange.importing.layout import Sheet
from exchange.importing.mapping import Mapping

NOBODY = -1

# Gives the registry's code for a site as a file spells it, or raises a LookupError that says why not.
SiteResolver = Callable[[str], str]


class NoSiteError(LookupError):
    """No site is named, and it could be any of `choices`, which gives names by code."""

    def __init__(self, message: str, choices: dict[str, str]) -> None:
        super().__init__(message)
        self.choices = choices


@dataclass
class Roster:
    """The patients of a file, numbered from 0 in order of appearance."""

    numbers: dict[tuple[str, str], int] = field(default_factory=dict)

    def number(self, site: str, identifier: str) -> int:
        return self.numbers.setdefault((site, identifier), len(self.numbers))


class RowPatients:
    """The patient of each row of a sheet. A row that holds nothing needs none, so faults wait for `report`."""

    def __init__(self, sheet: Sheet, roster: Roster, resolve: SiteResolver, mapping: Mapping) -> None:
        identifiers, sites = sheet.find("patient_id"), sheet.find("site")
        assert identifiers is not None
        self._start = sheet.start
        self._identifiers = identifiers.column
        self._keys = identifiers.key, sites.key if sites else ""
        self._sites = _site_names(sites.column if sites else None, identifiers.column)
        self._identifier_causes = [_identifier_cause(text, identifiers.column) for text in identifiers.column.values]
        self._site_causes: list[str] = []
        self._site_choices: dict[str, str] = {}
        site_codes = []
        renamed = mapping.under("values", self._keys[1])
        for name in self._sites.values:
            try:
                site_codes.append(resolve(renamed.get(name) or name or mapping.get("site") or ""))
                self._site_causes.append("")
            except LookupError as error:
                site_codes.append("")
                self._site_causes.append(str(error))
                if isinstance(error, NoSiteError):
                    self._site_choices = error.choices
        texts = identifiers.column.values
        pairs, codes = np.unique(
            self._sites.codes.astype(np.int64) * len(texts) + identifiers.column.codes, return_inverse=True
        )
        numbers = [
            roster.number(site_codes[site], texts[text])
            if site_codes[site] and not self._identifier_causes[text]
            else NOBODY
            for site, text in (divmod(pair, len(texts)) for pair in pairs.tolist())
        ]
        self.numbers = np.array(numbers, np.int32)[codes]
        self.needed = np.zeros(sheet.size, bool)

    def of(self, rows: Indices) -> Indices:
        self.needed[rows - self._start] = True
        return self.numbers[rows - self._start]

    def at_other_sites(self) -> np.ndarray:
        causes = zip(self._sites.values, self._site_causes, strict=True)
        return np.array([bool(name and cause) for name, cause in causes], bool)[self._sites.codes]

    def report(self, findings: Findings) -> None:
        positions = np.flatnonzero(self.needed & (self.numbers == NOBODY))
        codes = self._identifiers.codes
        faulty = positions[np.array(list(map(bool, self._identifier_causes)), bool)[codes[positions]]]
        findings.faults.add(faulty + self._start, self._keys[0], lambda at: self._identifier_causes[codes[faulty[at]]])
        homeless = positions[np.array(list(map(bool, self._site_causes)), bool)[self._sites.codes[positions]]]
        if len(homeless) and self._site_choices and not self._keys[1]:
            findings.ask(
                ("site",), "The file has no column for the site. Whose patients are these?", self._site_choices
            )
            return
        # A site's fault is stated once, at its first row: it is one mistake, however many rows it has.
        sites, first, counts = np.unique(self._sites.codes[homeless], return_index=True, return_counts=True)

        def cause(at: int) -> str:
            more = f" The same holds for {counts[at] - 1:,} more of the rows." if counts[at] > 1 else ""
            return self._site_causes[sites[at]] + more

        findings.faults.add(homeless[first] + self._start, self._keys[1], cause)
        findings.rows.mark(homeless + self._start, Outcome.REFUSED)


def _site_names(sites: Column | None, identifiers: Column) -> Column:
    if sites is None:
        return Column("", [""], np.zeros(len(identifiers.codes), np.uint8))
    names = ["" if is_no_value(text) else sites.value_labels.get(text, text) for text in sites.values]
    codes = sites.codes.astype(np.int32)
    # REDCap gives a field of the enrolment form on the enrolment row alone.
    filled = np.array(list(map(bool, names)), bool)[codes]
    if not filled.all():
        lowest, highest = np.full(len(identifiers.values), len(names)), np.full(len(identifiers.values), -1)
        np.minimum.at(lowest, identifiers.codes[filled], codes[filled])
        np.maximum.at(highest, identifiers.codes[filled], codes[filled])
        inherits = ~filled & (lowest == highest)[identifiers.codes]
        codes[inherits] = lowest[identifiers.codes[inherits]]
    return Column(sites.name, names, codes)


def _identifier_cause(text: str, column: Column) -> str:
    if is_no_value(text) or text in column.declared_missing:
        return "The patient’s identifier is missing."
    if "\0" in text or (text.startswith("#") and text.endswith(("!", "?"))):
        return f"{quoted(ascii(text)[1:-1])} is not an identifier."
    if "+" in text and re.fullmatch(r"[0-9](?:[.,][0-9]+)?E\+[0-9]{2}", text):
        return f"{quoted(text)} is an identifier that a spreadsheet has shortened. Format its column as text."
    return ""
