"""What on a mood questionnaire needs a clinician's eye. Raw answers alone decide; no model has a say."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.utils.translation import gettext as _

from clinic.models import Backlog, Review
from registry import audit
from registry.instruments import INSTRUMENTS, NOT_DONE
from registry.models import Action, Patient, Registry, Response, Source, User
from registry.reading import Ids, Responses
from registry.sql import fetch_columns

MOOD_INSTRUMENTS = [key for key, instrument in INSTRUMENTS.items() if instrument.kind == "mood"]
SCALES = {key: scale for instrument in INSTRUMENTS.values() for key, scale in instrument.scales.items()}
UNANSWERED, SELF_HARM = "unanswered", "self_harm"
HISTORY = (Source.IMPORT, Source.SIMULATION)


class Finding(NamedTuple):
    """`what` is a scale's key, UNANSWERED or SELF_HARM. `at_least` marks the sum of too few answers for a score."""

    day: str
    response: int
    what: str
    score: int = 0
    at_least: bool = False

    @property
    def on(self) -> date:
        return date.fromisoformat(self.day)

    @property
    def is_about_self_harm(self) -> bool:
        return self.what in (UNANSWERED, SELF_HARM)

    @property
    def text(self) -> str:
        if self.what == UNANSWERED:
            return _("Item 9 unanswered")
        if self.what == SELF_HARM:
            return _("Item 9 above zero")
        wording = _("{scale}: at least {score}") if self.at_least else "{scale}: {score}"
        return wording.format(scale=short_label(self.what), score=self.score)


def short_label(scale: str) -> str:
    return SCALES[scale].label.removesuffix(" total")


def unreviewed_findings(
    responses: Mapping[str, Responses], patient_ids: Collection[int] | Ids
) -> dict[int, list[Finding]]:
    """Each patient's findings that no clinician has reviewed, newest first.

    What was entered here stays until it is reviewed, whatever came after. Of imported history only the latest answer
    counts, or the first import would bury the day's work under years of screens that were dealt with long ago.
    """
    entered_ids, reviewed_ids = (np.array(ids, dtype=np.int64) for ids in _entered_and_reviewed(patient_ids))
    findings: dict[int, list[Finding]] = {}
    for key in MOOD_INSTRUMENTS:
        rows = responses[key]
        if not len(rows):
            continue
        was_entered, unreviewed = np.isin(rows.id, entered_ids), ~np.isin(rows.id, reviewed_ids)
        for what, found, tells, scores, at_least in _tests(rows):
            # An item 9 above zero that was entered here has an alert, which asks for more than a review.
            counts = (
                _is_latest(rows, tells) & ~was_entered if what == SELF_HARM else _is_latest(rows, tells) | was_entered
            )
            for row in np.flatnonzero(found & counts & unreviewed).tolist():
                finding = Finding(str(rows.day[row]), int(rows.id[row]), what, int(scores[row]), bool(at_least[row]))
                findings.setdefault(int(rows.patient[row]), []).append(finding)
    return {patient: sorted(each, key=lambda finding: finding.day, reverse=True) for patient, each in findings.items()}


def _entered_and_reviewed(patient_ids: Collection[int] | Ids) -> tuple[list[int], list[int]]:
    """A copy made by a merge, or by undoing one, stands as the response that it copies did."""
    theirs = Response.objects.filter(patient__among=patient_ids, instrument__in=MOOD_INSTRUMENTS)
    not_history = theirs.exclude(change__source__in=HISTORY).values_list("pk", "change__source", "replaces")
    rows = list(zip(*fetch_columns(not_history, 3), strict=True))
    entered = [pk for pk, source, _replaces in rows if source != Source.MOVE]
    reviews = Review.objects.filter(response__patient__among=patient_ids).values_list("pk")
    reviewed = list(fetch_columns(reviews, 1)[0])
    copies = [(pk, replaces) for pk, source, replaces in rows if source == Source.MOVE]
    while copies:
        originals = Response.objects.filter(pk__among=[original for _copy, original in copies])
        known = {pk: rest for pk, *rest in originals.values_list("pk", "change__source", "replaces", "review")}
        traced, copies = copies, []
        for copy, original in traced:
            source, replaces, review = known[original]
            if review:
                reviewed.append(copy)
            if source == Source.MOVE:
                copies.append((copy, replaces))
            elif source not in HISTORY:
                entered.append(copy)
    return entered, reviewed


def _tests(rows: Responses) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """For each thing to look for: its name, where it is found, where a response settles it, and the scores."""
    nowhere = np.zeros(len(rows), dtype=bool)
    if rows.instrument.self_harm_column is not None:
        answer = rows.answers[:, rows.instrument.self_harm_column]
        yield SELF_HARM, answer > 0, np.isfinite(answer), nowhere, nowhere
        yield UNANSWERED, ~np.isfinite(answer), ~nowhere, nowhere, nowhere
    covered: dict[frozenset[str], np.ndarray] = {}
    for scale in rows.instrument.scales.values():
        if scale.positive_from is None:
            continue
        scores, items = rows.score(scale.key).values, rows.instrument.select(rows.answers, scale.items)
        too_few = np.isnan(scores) & ~(items == NOT_DONE).any(axis=1)
        scores = np.where(too_few, np.where(np.isfinite(items), items, 0).sum(axis=1), scores)
        positive = scores >= scale.positive_from
        settles = positive | (np.isfinite(scores) & ~too_few)
        # A positive PHQ-2 is news only where the PHQ-9 that contains it is not positive too.
        for whole, whole_is_positive in covered.items():
            if whole >= set(scale.items):
                positive = positive & ~whole_is_positive
        covered[frozenset(scale.items)] = positive
        yield scale.key, positive, settles, scores, too_few


def _is_latest(rows: Responses, among: np.ndarray) -> np.ndarray:
    """Where no later day has one of these responses of the same patient."""
    days = rows.day.astype(np.int64)
    starts = np.flatnonzero(np.diff(rows.patient, prepend=-1))
    latest = np.maximum.reduceat(np.where(among, days, days.min()), starts)
    return np.asarray(days >= np.repeat(latest, np.diff(starts, append=len(rows))))


@transaction.atomic
def mark_reviewed(patient: Patient, response_ids: Iterable[int], *, by: User) -> int:
    """Only the responses that the clinician was shown, so one that arrived meanwhile stays on the list."""
    Registry.lock()
    shown = patient.responses.published().filter(pk__among=list(response_ids), review__isnull=True)
    ids = list(shown.values_list("pk", flat=True))
    if ids:
        Review.objects.bulk_create(Review(response_id=pk, by=by) for pk in ids)
        Backlog.objects.create(patient=patient)
        audit.record(Action.SCREEN_REVIEWED, by=by, patient=patient, responses=ids)
    return len(ids)
