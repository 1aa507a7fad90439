"""Writing a checked file into a draft, in short transactions that nobody else can see."""

import time
from dataclasses import replace

import numpy as np
from django.db import connection
from django.utils.translation import gettext as _

from exchange.importing.checking import Checked, Progress
from registry.models import Detail, Identity, Patient, Response
from registry.reading import Ids
from registry.sql import note_growth
from registry.writing import Draft, ResponseBatch

ROWS_PER_STEP = 10_000
# SQLite has one writer, and back-to-back commits would starve the clinic's forms of their turn.
PAUSE_SECONDS = 0.02
START = 0.3


class _Pace:
    def __init__(self, total: int, progress: Progress) -> None:
        self.total, self._progress = max(total, 1), progress
        self._done = self._rested_at = 0

    def advance(self, rows: int) -> None:
        self._done += rows
        if self._done - self._rested_at >= ROWS_PER_STEP // 2:
            self._rested_at = self._done
            self._progress(START + (1 - START) * self._done / self.total, _("Storing the rows"))
            if connection.vendor == "sqlite":
                time.sleep(PAUSE_SECONDS)


def stage(checked: Checked, draft: Draft, progress: Progress) -> None:
    people = checked.people
    total = sum(map(len, people.new.values())) + len(people.revised) + len(checked.details)
    pace = _Pace(total + sum(int((~each.is_known).sum()) for each in checked.responses), progress)
    ids = people.ids.copy()
    for code, new in people.new.items():
        numbers = list(new)
        for start in range(0, len(numbers), ROWS_PER_STEP // 2):
            some = numbers[start : start + ROWS_PER_STEP // 2]
            ids[some] = draft.enrol(checked.sites.by_code[code], [new[number] for number in some])
            pace.advance(len(some))
    draft.revise_identities(people.revised)
    pace.advance(len(people.revised))
    _stage_responses(checked, ids, draft, pace)
    id_of = ids.tolist()
    details = sorted(checked.details, key=lambda detail: id_of[detail.patient])
    for start in range(0, len(details), ROWS_PER_STEP):
        step = [replace(detail, patient=id_of[detail.patient]) for detail in details[start : start + ROWS_PER_STEP]]
        draft.add_details(step)
        pace.advance(len(step))
    if pace.total > ROWS_PER_STEP:
        note_growth(Patient, Identity, Response, Detail)


def _stage_responses(checked: Checked, ids: Ids, draft: Draft, pace: _Pace) -> None:
    """A run of patients at a time, so that their rows lie together and the index grows at one place."""
    queues = []
    for compared in checked.responses:
        pending = np.flatnonzero(~compared.is_known)
        pending = pending[np.argsort(ids[compared.responses.patients[pending]], kind="stable")]
        queues.append((compared, pending, ids[compared.responses.patients[pending]]))
    if not queues:
        return
    bounds = np.sort(np.concatenate([patients for _compared, _pending, patients in queues]))
    bounds = np.unique(np.r_[bounds[:: ROWS_PER_STEP * len(queues)], ids.max(initial=0) + 1])
    for low, high in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        for compared, pending, patients in queues:
            first, last = patients.searchsorted([low, high]).tolist()
            for start in range(first, last, 2 * ROWS_PER_STEP):
                run = slice(start, min(last, start + 2 * ROWS_PER_STEP))
                some = compared.responses.take(pending[run])
                batch = ResponseBatch(
                    compared.instrument,
                    patient=patients[run],
                    taken_on=some.days,
                    answers=some.answers,
                    scheduled=some.scheduled,
                    replaces=compared.replaces[pending[run]],
                )
                # Repeats were ruled out by the comparison, and publishing looks for any saved since.
                draft.add_responses(batch, beside_others=True)
                pace.advance(len(some))
