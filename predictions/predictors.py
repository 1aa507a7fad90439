"""The PREDICTR protocol's predictors for each episode. None uses anything dated after the remission."""

from typing import TYPE_CHECKING

import numpy as np

from predictions.episodes import Episodes
from predictions.timeline import Table, pick

if TYPE_CHECKING:  # so that the per-visit model can be imported without Django
    from predictions.records import Records

PROTOCOL = ("phq9_remission", "previous_episodes", "gad7", "phq9_baseline", "treated")
EXPLORATORY = ("age", "female", "minority_ethnicity", "employed", "in_relationship", "multimorbidity")
GAD7_DAYS_BEFORE_INDEX = 28
# A predictor that sets fewer patients than this apart from the rest would separate the outcome in many resamples.
FEWEST_DIFFERING = 20


def protocol_predictors(episodes: Episodes, records: "Records") -> Table:
    """A row for each episode, which is all NaN if it never reached remission."""
    patient, index, remission = episodes.patient, episodes.index_day, episodes.remission_day
    reported = _coded(records.state("previous_depression", patient, remission), yes=1, no=0)
    before = records.gad7.latest(patient, index, since=index - GAD7_DAYS_BEFORE_INDEX)
    gad7 = np.where(before >= 0, before, records.gad7.earliest(patient, index, remission))
    predictors = {
        "phq9_remission": episodes.remission_score,
        "previous_episodes": np.where(episodes.earlier_remissions > 0, 1, reported),
        "gad7": pick(records.gad7.value, gad7),
        "phq9_baseline": episodes.baseline,
        "treated": records.had("depression_treatment", patient, index, remission - 1),
    }
    return _only_remitted(predictors, episodes)


def exploratory_predictors(episodes: Episodes, records: "Records") -> Table:
    """Coded as in the protocol's Table 3, and as they stood at remission."""
    patient, remission = episodes.patient, episodes.remission_day

    def stated(kind: str, **codes: int) -> np.ndarray:
        return _coded(records.state(kind, patient, remission), **codes)

    has_condition = records.has_physical_condition(patient, remission)
    predictors = {
        "age": records.age(patient, remission),
        "female": stated("sex", female=1, male=0),
        "minority_ethnicity": stated("race", white=0, black=1, asian=1, mixed=1, other=1),
        "employed": stated("employment", employed=1, unemployed=0),
        "in_relationship": stated("relationship", partnered=1, single=0),
        "multimorbidity": np.where(has_condition, 1, stated("multimorbidity", yes=1, no=0)),
    }
    return _only_remitted(predictors, episodes)


def _coded(values: np.ndarray, **codes: int) -> np.ndarray:
    coded = np.full(len(values), np.nan)
    for value, code in codes.items():
        coded[values == value] = code
    return coded


def _only_remitted(predictors: Table, episodes: Episodes) -> Table:
    return {name: np.where(episodes.remission >= 0, values, np.nan) for name, values in predictors.items()}
