"""How well the per-visit model predicts for patients, sites and dates that it was not fitted on."""

from dataclasses import dataclass

import numpy as np

from predictions.calibration import Ratio, observed_to_expected, slope_is_clearly_off
from predictions.prognosis.arrays import NORMAL_95
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.performance import TIE_DECIMALS
from predictions.trajectory.cloglog import clustered_covariance, fit_cloglog, probability
from predictions.trajectory.landmarks import FEATURES, Intervals
from predictions.trajectory.model import LandmarkModel, fit_model

FOLDS = 10
RESAMPLES = 500
# With fewer, the clustered interval is too narrow, and would withhold the risk from small groups by chance.
_FEWEST_RELAPSES_FOR_A_SLOPE = 20


@dataclass(frozen=True)
class Estimate:
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Performance:
    patients: int
    relapses: int
    auc: float
    ratio: Ratio
    slope: Estimate

    @property
    def clearly_off(self) -> bool:
        return self.ratio.clearly_off or slope_is_clearly_off(self.slope.low, self.slope.high)


@dataclass(frozen=True)
class HeldOut:
    """Intervals, each with the prediction of a fit that did not see it."""

    intervals: Intervals
    eta: np.ndarray
    gap_offset: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(self.intervals[rows], self.eta[rows], self.gap_offset[rows])

    @property
    def chance(self) -> np.ndarray:
        return probability(self.eta + self.gap_offset)

    def ratio(self) -> Ratio:
        return observed_to_expected(self.intervals.relapsed, self.chance, self.intervals.patient)

    def performance(self) -> Performance:
        rows = self.intervals
        auc = _Ranking(self.eta[rows.is_next], rows.relapsed[rows.is_next]).auc()
        return Performance(rows.patients, rows.relapses, auc, self.ratio(), self._slope())

    def _slope(self) -> Estimate:
        rows = self.intervals
        if rows.relapses < _FEWEST_RELAPSES_FOR_A_SLOPE or np.ptp(self.eta) < 1e-6:
            return Estimate()
        design = np.column_stack([np.ones(len(rows)), self.eta])
        try:
            estimates = fit_cloglog(design, design.T @ design, rows.relapsed, self.gap_offset)
        except PrognosisError:
            return Estimate()
        covariance = clustered_covariance(design, rows.relapsed, design @ estimates + self.gap_offset, rows.patient)
        margin = NORMAL_95 * np.sqrt(covariance[1, 1])
        return Estimate(*(estimates[1] + np.array([0, -margin, margin])).tolist())


def hold_out(intervals: Intervals, training: np.ndarray, tested: np.ndarray, whole: LandmarkModel) -> HeldOut | None:
    """Fit on some rows and predict others; None if those rows cannot be fitted."""
    try:
        model = fit_model(intervals[training], fold_of=whole)
    except PrognosisError:
        return None
    rows = intervals[tested]
    return HeldOut(rows, model.eta(rows.features), model.gap_offset(rows.gap_months))


def cross_validate(intervals: Intervals, fold: np.ndarray, whole: LandmarkModel) -> HeldOut:
    """Leave out each fold in turn. The rows of a fold without which nothing can be fitted are not in the result."""
    eta, gap_offset = np.full(len(intervals), np.nan), np.full(len(intervals), np.nan)
    for label in np.unique(fold):
        left_out = fold == label
        if predicted := hold_out(intervals, ~left_out, left_out, whole):
            eta[left_out], gap_offset[left_out] = predicted.eta, predicted.gap_offset
    return HeldOut(intervals, eta, gap_offset)[~np.isnan(eta)]


def patient_folds(patient: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    patients, member = np.unique(patient, return_inverse=True)
    return rng.permutation(len(patients))[member] % FOLDS


def split_by_date(intervals: Intervals, whole: LandmarkModel) -> tuple[float, HeldOut | None]:
    """Fit on what was known when two thirds of the landmarks had passed, and predict from the landmarks after it."""
    day = np.floor(np.quantile(intervals.landmark_day[intervals.is_next], 2 / 3))
    return day, hold_out(intervals, intervals.end_day <= day, intervals.landmark_day > day, whole)


@dataclass(frozen=True)
class Discrimination:
    model: Estimate
    latest_phq9: Estimate
    gain: Estimate


def compare_with_latest_phq9(held_out: HeldOut, rng: np.random.Generator) -> Discrimination:
    """The AUC for relapse at the next visit, against the latest PHQ-9 alone, with intervals from resampled patients."""
    following = held_out[held_out.intervals.is_next]
    rows = following.intervals
    scores = (following.eta, rows.features[:, FEATURES.index("phq9_latest")])
    rankings = [_Ranking(score, rows.relapsed) for score in scores]
    patients, member = np.unique(rows.patient, return_inverse=True)

    def aucs(weights: np.ndarray | None) -> tuple[float, float, float]:
        model, latest = (ranking.auc(weights) for ranking in rankings)
        return model, latest, model - latest

    def draw() -> np.ndarray:
        return np.bincount(rng.choice(len(patients), len(patients)), minlength=len(patients))[member]

    resampled = np.array([aucs(draw()) for _ in range(RESAMPLES)])
    resampled = resampled[~np.isnan(resampled).any(axis=1)]
    limits = np.quantile(resampled, [0.025, 0.975], axis=0) if len(resampled) else np.full((2, 3), np.nan)
    return Discrimination(*map(Estimate, aucs(None), *limits))


class _Ranking:
    """Scores sorted once, so that each resample's AUC costs a running sum."""

    def __init__(self, score: np.ndarray, outcome: np.ndarray) -> None:
        score = score.round(TIE_DECIMALS)
        self._events, others = np.flatnonzero(outcome), np.flatnonzero(~outcome)
        self._others = others[np.argsort(score[others])]
        self._below = np.searchsorted(score[self._others], score[self._events], side="left")
        self._not_above = np.searchsorted(score[self._others], score[self._events], side="right")

    def auc(self, weights: np.ndarray | None = None) -> float:
        if weights is None:
            weights = np.ones(len(self._events) + len(self._others))
        events, others = weights[self._events], np.concatenate([[0], np.cumsum(weights[self._others])])
        pairs = events.sum() * others[-1]
        return float(events @ (others[self._below] + others[self._not_above]) / (2 * pairs)) if pairs else np.nan
