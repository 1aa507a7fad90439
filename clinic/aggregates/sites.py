"""Counts for each site's dashboard. Every figure is a pair: how many met a test, of how many were eligible."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, timedelta

import numpy as np

from predictions.cohort import episode_fates
from predictions.episodes import EARLIEST_REMISSION_DAYS, LATEST_REMISSION_DAYS
from predictions.records import Records
from predictions.timeline import to_days
from registry.instruments import NOT_DONE, UNABLE
from registry.reading import Responses

RECENT = timedelta(days=365)
DETAILS_EXPECTED = ("sex", "race", "previous_depression")

Test = tuple[str, np.ndarray, np.ndarray]  # a figure's name, the eligible patients (one for each case), who met it


class SiteCounts:
    """Added up over chunks of patients, so that memory does not grow with the registry."""

    def __init__(self) -> None:
        self.by_site: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))

    def add(self, records: Records, responses: Mapping[str, Responses]) -> None:
        tests = (*_completeness(records, responses), *_follow_up(records, responses), *_outcomes(records))
        for name, patient, met in tests:
            sites, position = np.unique(records.patients.site[records.row_of(patient)], return_inverse=True)
            counts = np.bincount(position, met).astype(int).tolist(), np.bincount(position).tolist()
            for site, events, total in zip(sites.tolist(), *counts, strict=True):
                self.by_site[site][name][0] += events
                self.by_site[site][name][1] += total


def _recent(rows: Responses, today: date) -> Responses:
    return rows[rows.day > np.datetime64(today - RECENT)]


def _completeness(records: Records, responses: Mapping[str, Responses]) -> Iterator[Test]:
    for key, every in responses.items():
        rows, instrument = _recent(every, records.today), every.instrument
        scored = {item for scale in instrument.scales.values() for item in scale.items}
        answers = instrument.select(rows.answers, sorted(scored))
        # What a short form leaves out is not missing, and "unable" is an answer.
        omitted = (answers == NOT_DONE) & np.isin(sorted(scored), instrument.short_form_omits)
        yield f"complete:{key}", rows.patient, (np.isfinite(answers) | (answers == UNABLE) | omitted).all(axis=1)
        if instrument.self_harm_column is not None:
            yield "item_9", rows.patient, np.isfinite(rows.answers[:, instrument.self_harm_column])
    yield "detail:birth_date", records.patient, ~np.isnat(records.patients.birth_date)
    for kind in DETAILS_EXPECTED:
        yield f"detail:{kind}", records.patient, records.details.state(kind, records.patient) != ""


def _follow_up(records: Records, responses: Mapping[str, Responses]) -> Iterator[Test]:
    followed = records.details.state("follow_up", records.patient) == "active"
    seen = np.concatenate([_recent(rows, records.today).patient for rows in responses.values()])
    yield "followed", records.patient, followed
    yield "seen", records.patient[followed], np.isin(records.patient[followed], seen)


def _outcomes(records: Records) -> Iterator[Test]:
    """Each patient counts once, and only when their outcome has had its full time, whatever it turned out to be."""
    episodes = records.episodes
    first = episodes[(episodes.number == 1) & records.may_be_fitted(episodes.patient)]
    first = first[to_days(records.today) - first.index_day > LATEST_REMISSION_DAYS]
    window = first.index_day + EARLIEST_REMISSION_DAYS, first.index_day + LATEST_REMISSION_DAYS
    reassessed = records.phq9.earliest(first.patient, *window) >= 0
    yield "reassessed", first.patient, reassessed
    yield "remission", first.patient[reassessed], first.remission[reassessed] >= 0

    fate = episode_fates(episodes, records)
    known, old_enough = fate == "analysed", np.isin(fate, ("analysed", "outcome_unknown"))
    yield "seen_after_six_months", episodes.patient[old_enough], known[old_enough]
    yield "relapse", episodes.patient[known], episodes.outcome[known] == 1
