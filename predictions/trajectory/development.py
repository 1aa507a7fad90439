"""Fit the per-visit model to a registry's records and validate it. The result holds no patient's data."""

from typing import Any

import numpy as np

from predictions.calibration import Ratio, large_enough, members_by_label
from predictions.predictors import protocol_predictors
from predictions.prognosis.calibration import tenth_of
from predictions.prognosis.errors import PrognosisError
from predictions.records import Records
from predictions.timeline import rows_of, to_dates
from predictions.trajectory import validation
from predictions.trajectory.landmarks import FEATURES, Intervals, find_intervals, find_landmarks
from predictions.trajectory.model import LandmarkModel, fit_model
from predictions.trajectory.validation import HeldOut

GAP_LIMITS_MONTHS = (2, 3.5, 5)


def usable_intervals(records: Records) -> Intervals:
    """The intervals after each landmark at which the patient was in the model's population."""
    episodes = records.episodes
    landmarks = find_landmarks(episodes, protocol_predictors(episodes, records), records.gad7)
    return find_intervals(episodes, rows_of(landmarks, records.exclusion(landmarks["patient"], landmarks["day"]) == ""))


def describe(records: Records, intervals: Intervals) -> dict[str, Any]:
    landmarks = intervals[intervals.is_next]
    episodes = records.episodes
    well = episodes[(episodes.remission >= 0) & (episodes.relapse < 0)]
    died = well.patient[records.state("follow_up", well.patient, well.open_until) == "died"]
    return {
        "patients": intervals.patients,
        "relapses": intervals.relapses,
        "landmarks": len(landmarks),
        "rows": len(intervals),
        "died_in_remission": len(np.unique(died)),
        "median_gap_months": np.median(landmarks.gap_months),
        "missing": dict(zip(FEATURES, np.isnan(landmarks.features).sum(axis=0).tolist(), strict=True)),
    }


def validate(records: Records, intervals: Intervals, model: LandmarkModel, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    held_out = validation.cross_validate(intervals, validation.patient_folds(intervals.patient, rng), model)
    rows = held_out.intervals
    if not rows.relapses:
        raise PrognosisError("There are too few relapses to test the model on patients that it was not fitted on.")
    groups = large_enough(records.groups(rows.patient, rows.landmark_day), rows.patient)
    split_day, later = validation.split_by_date(intervals, model)
    gap_band = np.searchsorted(GAP_LIMITS_MONTHS, rows.gap_months, side="right")
    return {
        "rows_not_validated": len(intervals) - len(rows),
        "overall": held_out.performance(),
        "discrimination": validation.compare_with_latest_phq9(held_out, rng),
        "tenths": [ratio for _, ratio in _ratios(held_out, tenth_of(held_out.chance))],
        "gaps": _ratios(held_out, gap_band),
        "sites": {code: held_out[member].ratio() for code, member in _sites(records, rows).items()},
        "groups": {group: held_out[member].performance() for group, member in groups.items()},
        "split": {"day": to_dates(np.array(split_day)).item(), "performance": later.performance() if later else None},
    }


def leave_sites_out(records: Records, intervals: Intervals, model: LandmarkModel) -> dict[str, Any] | None:
    held_out = validation.cross_validate(intervals, records.site_of(intervals.patient), model)
    if not len(held_out.intervals):
        return None
    sites = _sites(records, held_out.intervals)
    return {
        "overall": held_out.performance(),
        "sites": {code: held_out[member].performance() for code, member in sites.items()},
    }


def refit_on_scheduled_visits(records: Records, intervals: Intervals, model: LandmarkModel) -> dict[str, Any]:
    """Patients who come early because they feel worse break the model's assumption about timing. Show by how much."""
    planned = records.without_unscheduled_visits()
    unscheduled = len(records.phq9.day) - len(planned.phq9.day)
    if not unscheduled:
        return {"unscheduled": 0}
    scheduled = usable_intervals(planned)
    try:
        other = fit_model(scheduled)
    except PrognosisError as error:
        return {"unscheduled": unscheduled, "failure": str(error)}
    features = intervals.features[intervals.is_next]
    return {
        "unscheduled": unscheduled,
        "relapses": scheduled.relapses,
        "coefficients": other.as_parameters()["coefficients"],
        "average_risk": other.risk(features)[0].mean(),
    }


def _ratios(held_out: HeldOut, label: np.ndarray) -> list[tuple[Any, Ratio]]:
    return [(each, held_out[member].ratio()) for each, member in members_by_label(label).items()]


def _sites(records: Records, rows: Intervals) -> dict[str, np.ndarray]:
    return large_enough(members_by_label(records.site_of(rows.patient)), rows.patient)
