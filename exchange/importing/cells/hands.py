"""Peg times that a file gives for the right and left hands, where the registry keeps the dominant and the other."""

import re

import numpy as np

from exchange.files.table import Indices
from exchange.importing.cells.patients import NOBODY
from exchange.importing.cells.visits import Visits
from exchange.importing.findings import Findings, counted, quoted
from exchange.importing.mapping import Mapping
from exchange.importing.vocabulary import is_blank, says
from registry.instruments import INSTRUMENTS

PEGS = INSTRUMENTS["pegs"]
_OPPOSITES = {"dominant": "other", "other": "dominant"}
# For each column of answers, that of the same trial with the opposite hand.
MIRRORED = [PEGS.columns[re.sub("dominant|other", lambda hand: _OPPOSITES[hand[0]], key)] for key in PEGS.columns]


def left_handed(patients: Indices, rows: Indices, visits: Visits, mapping: Mapping, findings: Findings) -> np.ndarray:
    """Any of a patient's rows may say, since REDCap gives it at enrolment alone."""
    stated = {side: np.zeros(len(patients), bool) for side in ("right", "left")}
    for found in (each for each in visits.sheet.plan if each.target == "dominant_hand"):
        column, declared = found.column, mapping.under("values", found.key)
        texts = [declared.get(text, column.value_labels.get(text, text)) for text in column.values]
        for side, known in stated.items():
            is_side = np.array([says(text, side) for text in texts], bool)[column.codes]
            known |= np.isin(patients, visits.patients.numbers[is_side])
        for text, meaning in zip(column.values, texts, strict=True):
            if not (is_blank(meaning) or says(meaning, "right") or says(meaning, "left")):
                findings.ask(
                    ("values", found.key, text),
                    f"In column {found.key}, which hand is {quoted(text)}?",
                    {"right": "The right", "left": "The left", "": "Not known"},
                )
    clashing = rows[stated["right"] & stated["left"] & (patients != NOBODY)]
    findings.faults.add(clashing, "", "The file gives this patient two dominant hands.")
    unknown, usual = ~stated["right"] & ~stated["left"] & (patients != NOBODY), mapping.get("dominant_hand")
    if unknown.any() and not usual:
        findings.ask(
            ("dominant_hand",),
            f"Peg times are given for the right and left hands, but the dominant hand is not known for "
            f"{counted(len(np.unique(patients[unknown])), 'patient')}, as at {findings.rows.place(rows[unknown][0])}. "
            "If a column has it, map that to dominant_hand. Otherwise, which is to count as dominant?",
            {side: f"The {side}. The mean of both hands is the same either way" for side in stated},
        )
    return np.asarray(stated["left"] | (unknown & (usual == "left")))
