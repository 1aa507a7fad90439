"""Episodes, states and relapse risks, by the same code for one patient's chart and for a whole registry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from predictions.episodes import LONGEST_GAP_DAYS
from predictions.predictors import protocol_predictors
from predictions.prognosis.equation import Equation
from predictions.records import Records
from predictions.timeline import DAYS_PER_MONTH, Table, pick, rows_of, to_dates, to_days
from predictions.trajectory.landmarks import feature_matrix, find_landmarks
from predictions.trajectory.model import HORIZON_MONTHS, LandmarkModel
from refits.models import Version
from refits.versions import active_versions

HORIZON_DAYS = round(HORIZON_MONTHS * DAYS_PER_MONTH)


@dataclass(frozen=True)
class Models:
    """The versions to score with. Without a version, that model gives no number."""

    relapse: Version | None = None
    trajectory: Version | None = None

    @classmethod
    def active(cls) -> Self:
        return cls.among(active_versions())

    @classmethod
    def among(cls, versions: dict[tuple[str, str], Version]) -> Self:
        return cls(versions.get(("relapse", "")), versions.get(("trajectory", "")))

    @cached_property
    def equation(self) -> Equation | None:
        return Equation.from_json(self.relapse.parameters["equation"]) if self.relapse else None

    @cached_property
    def landmark_model(self) -> LandmarkModel | None:
        return LandmarkModel.from_parameters(self.trajectory.parameters) if self.trajectory else None


class Assessment:
    """Three tables, each worked out when first asked for. Where `risk` is NaN, `no_risk` says why."""

    def __init__(self, records: Records, models: Models) -> None:
        self.records, self.models = records, models
        self.derived = records.episodes

    @cached_property
    def predictors(self) -> Table:
        return protocol_predictors(self.derived, self.records)

    @cached_property
    def features(self) -> Table:
        return find_landmarks(self.derived, self.predictors, self.records.gad7)

    @cached_property
    def episodes(self) -> Table:
        """A row for each episode, with the protocol's risk at its remission."""
        derived, outcome = self.derived, self.derived.outcome
        no_risk = why_no_risk(self.records, self.models.relapse, derived.patient, derived.remission_day)
        no_risk[derived.remission < 0] = "not_in_remission"
        scored = no_risk == ""
        risks = np.full((3, len(scored)), np.nan)
        if self.models.equation and scored.any():
            prediction = self.models.equation.predict(rows_of(self.predictors, scored))
            risks[:, scored] = prediction.risk, prediction.low, prediction.high
        words = np.select(
            [derived.remission < 0, outcome == 1, outcome == 0], ["", "relapsed", "not_relapsed"], "unknown"
        )
        return {
            "patient": derived.patient,
            "number": derived.number,
            "index_on": to_dates(derived.index_day),
            "baseline": derived.baseline,
            "remission_on": to_dates(derived.remission_day),
            "remission_score": derived.remission_score,
            "relapse_on": to_dates(derived.relapse_day),
            "last_visit": to_dates(derived.visits.day[derived.last]),
            "outcome": words,
            **dict(zip(("risk", "low", "high"), risks, strict=True)),
            "no_risk": no_risk,
        }

    @cached_property
    def landmarks(self) -> Table:
        """A row for each relapse-free visit in the first two years of a remission, with its six-month risk."""
        features = self.features
        no_risk = why_no_risk(self.records, self.models.trajectory, features["patient"], features["day"])
        scored = no_risk == ""
        risks = np.full((3, len(scored)), np.nan)
        if self.models.landmark_model:
            risks[:, scored] = self.models.landmark_model.risk(feature_matrix(features)[scored])
        return {
            "patient": features["patient"],
            "episode": self.derived.number[features["episode"]],
            "day": to_dates(features["day"]),
            **dict(zip(("risk", "low", "high"), risks, strict=True)),
            "no_risk": no_risk,
        }

    @cached_property
    def status(self) -> Table:
        """A row for each patient: where they stand, and the risk that applies now.

        It is the per-visit model's where that gives one, else the protocol's. `risk_until` and `state_until` are the
        last days on which they hold, so that a cached row needs no nightly update.
        """
        patient, derived, visits = self.records.patient, self.derived, self.records.phq9
        last_visit = _last_row_of(visits.patient, patient)
        last_day, episode = pick(visits.day, last_visit), _last_row_of(derived.patient, patient)
        is_open = pick(derived.last, episode) == last_visit
        remission_day = np.where(is_open, pick(derived.remission_day, episode), np.nan)
        state_until = np.where(is_open, last_day + LONGEST_GAP_DAYS, np.nan)
        began_with_relapse = pick(np.isin(derived.index, derived.relapse), episode) == 1
        state = np.select(
            [~is_open, to_days(self.records.today) > state_until, ~np.isnan(remission_day), began_with_relapse],
            ["none", "lapsed", "in_remission", "relapsed"],
            "in_episode",
        )
        since = np.where(is_open, np.fmax(remission_day, pick(derived.index_day, episode)), np.nan)
        return {
            "patient": patient,
            "state": state,
            "since": to_dates(since),
            "last_visit": to_dates(last_day),
            "state_until": to_dates(state_until),
            **self._current_risk(episode, remission_day, last_day),
        }

    @cached_property
    def groups_today(self) -> dict[str, np.ndarray]:
        return self.records.groups(self.records.patient, self._tomorrow)

    @cached_property
    def barred_today(self) -> dict[str, np.ndarray]:
        """For each model and patient, why no number may be shown now, whatever it was at the time."""
        patient = self.records.patient
        died = self.records.state("follow_up", patient, self._tomorrow) == "died"
        outside = np.where(died, "died", self.records.exclusion(patient, self._tomorrow))
        versions = {"relapse": self.models.relapse, "trajectory": self.models.trajectory}
        return {kind: _reasons(outside, version, lambda: self.groups_today) for kind, version in versions.items()}

    @property
    def _tomorrow(self) -> np.ndarray:
        """What stands for today, since a site ahead of the server's time zone may already have recorded it."""
        return np.full(len(self.records.patient), to_days(self.records.today) + 1)

    def _current_risk(self, episode: np.ndarray, remission_day: np.ndarray, last_day: np.ndarray) -> Table:
        landmark = _last_row_of(self.features["patient"], self.records.patient)
        landmark[pick(self.features["day"], landmark) != last_day] = -1
        per_visit, per_visit_reason = self._latest(self.landmarks, landmark, "trajectory")
        static, static_reason = self._latest(self.episodes, episode, "relapse")

        in_remission = ~np.isnan(remission_day)
        has_per_visit = in_remission & (per_visit_reason == "")
        # Past the per-visit model's two years, the risk at remission is too old to stand in for it.
        has_static = in_remission & (static_reason == "") & (landmark >= 0)
        reason = np.where(per_visit_reason == "no_model", static_reason, per_visit_reason)
        reason[has_per_visit | has_static] = ""
        reason[~in_remission] = "not_in_remission"
        chosen = [has_per_visit, has_static]
        return {
            "risk": np.select(chosen, [per_visit, static], np.nan),
            "risk_model": np.select(chosen, ["trajectory", "relapse"], ""),
            "risk_until": to_dates(np.select(chosen, [last_day, remission_day], np.nan) + HORIZON_DAYS),
            "no_risk": np.where(in_remission & (landmark < 0), "long_remission", reason),
        }

    def _latest(self, table: Table, row: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
        barred, then = self.barred_today[kind], np.append(table["no_risk"], "long_remission")[row]
        return pick(table["risk"], row), np.where(barred == "", then, barred)


def why_no_risk(records: Records, version: Version | None, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Why this version gives these patients no number on these days, or "" where it gives one."""
    return _reasons(records.exclusion(patient, day), version, lambda: records.groups(patient, day))


def _reasons(outside: np.ndarray, version: Version | None, groups: Callable[[], dict[str, np.ndarray]]) -> np.ndarray:
    reason = outside.astype(object)
    if version is None:
        reason[reason == ""] = "no_model"
    elif withheld := version.parameters["withheld"]:
        members = groups()
        reason[(reason == "") & np.any([members[group] for group in withheld], axis=0)] = "withheld"
    return reason


def _last_row_of(column: np.ndarray, patient: np.ndarray) -> np.ndarray:
    first, stop = np.searchsorted(column, patient, side="left"), np.searchsorted(column, patient, side="right")
    return np.where(first < stop, stop - 1, -1)
