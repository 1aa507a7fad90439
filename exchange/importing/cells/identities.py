"""Names, birth dates and e-mail addresses."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

import numpy as np

from exchange.files.table import Indices
from exchange.importing.cells.patients import NOBODY
from exchange.importing.cells.visits import Visits
from exchange.importing.findings import Findings, Outcome
from exchange.importing.targets import IDENTITY

# Not the usual list of blanks: Na and Null are surnames.
_NO_NAME = {"", "NA", "N/A", "n/a", "NULL", "nan", "NaN", "<NA>", "#N/A", ".", "-", "anonymous"}


@dataclass(frozen=True, slots=True)
class Stated:
    value: str | date
    row: int
    column: str


Identities = defaultdict[int, dict[str, Stated]]


def read_identities(visits: Visits, identities: Identities, findings: Findings) -> None:
    """Add what a sheet says of each patient to what earlier sheets said."""
    for name, label in IDENTITY.items():
        found = visits.sheet.find(name)
        if found is None:
            continue
        column = found.column
        texts = ["" if text in _NO_NAME else text for text in column.values]
        positions = np.flatnonzero(np.array(list(map(bool, texts)), bool)[column.codes])
        rows = visits.sheet.rows[positions]
        if (
            name == "email"
            and not found.is_mapped
            and _is_shared(column.codes[positions], visits.patients.numbers[positions])
        ):
            found.drop("Several patients have one address, so it may be that of whoever typed the forms")
            continue
        patients, codes = visits.patients.of(rows), column.codes[positions]
        findings.rows.mark(rows, Outcome.REPEATED)
        days = visits.dates_in(found, rows) if name == "birth_date" else None
        first: Indices = np.sort(np.unique(patients.astype(np.int64) * len(texts) + codes, return_index=True)[1])
        values = [texts[code] for code in codes[first].tolist()] if days is None else days[first].tolist()
        clashes = []
        for patient, value, row in zip(patients[first].tolist(), values, rows[first].tolist(), strict=True):
            if patient != NOBODY and value:
                earlier = identities[patient].setdefault(name, Stated(value, row, found.key))
                if not is_same(earlier.value, value):
                    clashes.append((row, earlier.row))
        findings.faults.add([row for row, _ in clashes], found.key, _clash(label, clashes, findings))


def _is_shared(codes: Indices, patients: Indices) -> bool:
    """More than a couple, who may well share an address."""
    pairs = np.unique(np.column_stack([codes, patients]), axis=0)
    return bool(np.bincount(pairs[:, 0]).max(initial=0) > 2)


def is_same(first: object, second: object) -> bool:
    return first == second or str(first).casefold() == str(second).casefold()


def _clash(label: str, clashes: list[tuple[int, int]], findings: Findings) -> Callable[[int], str]:
    return lambda at: f"The same patient has another {label.lower()} at {findings.rows.place(clashes[at][1])}."
