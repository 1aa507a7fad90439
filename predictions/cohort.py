"""Who the protocol's model is fitted to: each patient's first remitted episode, once its outcome has had time."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from predictions.episodes import CLOSING_DAYS, Episodes
from predictions.predictors import exploratory_predictors, protocol_predictors
from predictions.records import EXCLUSIONS, Records, read_records
from predictions.timeline import Table, rows_of, to_dates, to_days

# Each patient is counted at the first of these that applies.
FATES = ("opted_out", "never_depressed", "never_remitted", *EXCLUSIONS, "too_recent", "outcome_unknown", "analysed")


@dataclass(frozen=True)
class Cohort:
    """`first_episodes` keeps the rows whose outcome is unknown, so that a report can count them by site."""

    first_episodes: Table
    first_episode_groups: dict[str, np.ndarray]
    flow: dict[str, int]


def read_cohort(as_of: int | None = None, today: date | None = None) -> Cohort:
    return cohort_of(read_records(as_of=as_of, today=today))


def cohort_of(records: Records) -> Cohort:
    episodes = records.episodes
    fate = episode_fates(episodes, records)
    kept = (fate == "outcome_unknown") | (fate == "analysed")
    first = episodes[kept]
    table = {
        "patient": first.patient,
        "site": records.site_of(first.patient),
        "remission_on": to_dates(first.remission_day),
        "relapse": first.outcome,
        "relapse_strict": first.trial_outcome,
        **rows_of(protocol_predictors(episodes, records), kept),
        **exploratory_predictors(first, records),
    }

    patients = np.where(records.may_be_fitted(records.patient), "never_depressed", "opted_out").astype(object)
    patients[np.isin(records.patient, episodes.patient) & (patients != "opted_out")] = "never_remitted"
    patients[records.row_of(episodes.patient[fate != ""])] = fate[fate != ""]
    flow = {"registered": len(patients)} | {name: int((patients == name).sum()) for name in FATES}
    return Cohort(table, records.groups(first.patient, first.remission_day), flow)


def episode_fates(episodes: Episodes, records: Records) -> np.ndarray:
    """One of FATES for each patient's first remitted episode, and "" for the others: none ever stands in for it."""
    patient, remission = episodes.patient, episodes.remission_day
    exclusion = records.exclusion(patient, remission)
    reasons: list[tuple[np.ndarray, np.ndarray | str]] = [
        ((episodes.remission < 0) | (episodes.earlier_remissions > 0), ""),
        (~records.may_be_fitted(patient), "opted_out"),
        (exclusion != "", exclusion),
        (to_days(records.today) - remission <= CLOSING_DAYS[1], "too_recent"),
        (np.isnan(episodes.outcome), "outcome_unknown"),
    ]
    return np.select([applies for applies, _ in reasons], [fate for _, fate in reasons], "analysed")
