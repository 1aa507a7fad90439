"""What a declaration says: items, scales, bands and missing-item rules, and the scores that follow from them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

UNABLE = math.inf
NOT_DONE = -math.inf
STATUS_WORDS = {UNABLE: "unable", NOT_DONE: "not done"}


def describe(value: float) -> str:
    """An answer or a score as people write it: a number, "unable", "not done", or nothing for a blank."""
    return "" if math.isnan(value) else STATUS_WORDS.get(value) or f"{value:g}"


@dataclass(frozen=True)
class Option:
    value: float
    label: str = ""
    loinc: str = ""


@dataclass(frozen=True)
class Item:
    """One column of answers. A `context` item says how a test was given; a `total` stands in for absent items."""

    key: str
    label: str
    role: Literal["answer", "context", "total"] = "answer"
    wording: str = ""
    options: tuple[Option, ...] = ()
    minimum: float = 0
    maximum: float = 0
    decimals: int = 0
    unit: str = ""
    query_below: float | None = None
    can_be_unable: bool = False
    can_be_not_done: bool = False
    flags_self_harm: bool = False
    printed_descending: bool = False
    loinc: str = ""
    aliases: tuple[str, ...] = ()

    def accepts(self, values: Floats) -> NDArray[np.bool_]:
        if self.options:
            valid = np.isin(values, [option.value for option in self.options])
        else:
            in_range = (values >= self.minimum) & (values <= self.maximum)
            steps = np.where(in_range, values, 0) * 10**self.decimals
            valid = in_range & (np.abs(steps - np.rint(steps)) < 1e-6)
        unable, not_done = (values == UNABLE) & self.can_be_unable, (values == NOT_DONE) & self.can_be_not_done
        return valid | np.isnan(values) | unable | not_done

    @cached_property
    def allowed(self) -> str:
        """The valid values in words, to follow "must be"."""
        if self.decimals and self.options:
            first, second, third = (option.value for option in self.options[:3])
            numbers = f"{first:g}, or {second:g} to {self.maximum:g} in steps of {third - second:g}"
        elif self.decimals:
            numbers = f"above 0 and at most {self.maximum:g} {self.unit}, with up to {self.decimals} decimals"
        else:
            numbers = f"a whole number from {self.minimum:g} to {self.maximum:g}"
        return f'{numbers}, or "unable"' if self.can_be_unable else numbers


@dataclass(frozen=True)
class Band:
    lowest: float
    label: str


@dataclass(frozen=True)
class Scale:
    """A score. A `sum` is prorated from at least `min_answered` items; a `mean` takes each group of trials' mean."""

    key: str
    label: str
    items: tuple[str, ...]
    minimum: float
    maximum: float
    min_answered: int
    method: Literal["sum", "mean"] = "sum"
    groups: tuple[tuple[str, ...], ...] = ()
    unit: str = ""
    bands: tuple[Band, ...] = ()
    positive_from: float | None = None
    reliable_change: float | None = None
    higher_is_better: bool = False
    export_only: bool = False
    # A few items that only say whether to give the rest.
    prescreen: bool = False
    note: str = ""
    loinc: str = ""

    def band(self, score: float) -> Band | None:
        reached = [band for band in self.bands if math.isfinite(score) and score >= band.lowest]
        return reached[-1] if reached else None


@dataclass(frozen=True)
class Scores:
    """`partial` marks a prorated sum, or a mean that lacks a trial; `stated` marks a total that came without items."""

    values: Floats
    partial: NDArray[np.bool_]
    stated: NDArray[np.bool_]


@dataclass(frozen=True)
class Instrument:
    key: str
    label: str
    title: str
    kind: Literal["mood", "ms"]
    position: int
    items: tuple[Item, ...]
    scales: Mapping[str, Scale]
    instructions: str = ""
    credit: str = ""
    licensed: bool = False
    self_report: bool = False
    loinc: str = ""
    aliases: tuple[str, ...] = ()
    # Items that the short form leaves out. They are stored as NOT_DONE, which keeps longer scales from being prorated.
    short_form_omits: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> dict[str, int]:
        return {item.key: column for column, item in enumerate(self.items)}

    @cached_property
    def self_harm_column(self) -> int | None:
        return next((column for column, item in enumerate(self.items) if item.flags_self_harm), None)

    def item(self, key: str) -> Item:
        return self.items[self.columns[key]]

    def select(self, answers: Floats, keys: tuple[str, ...] | list[str]) -> Floats:
        return answers[:, [self.columns[key] for key in keys]]

    def row(self, values: Mapping[str, float]) -> Floats:
        """One response as a matrix of one row; items that are not named stay blank."""
        answers = np.full((1, len(self.items)), np.nan)
        for key, value in values.items():
            answers[0, self.columns[key]] = value
        return answers

    def is_response(self, answers: Floats) -> NDArray[np.bool_]:
        """Which rows hold anything: a form with no answers at all is not a response."""
        answered = ~np.isnan(answers)
        for key in self.short_form_omits:
            answered[:, self.columns[key]] &= answers[:, self.columns[key]] != NOT_DONE
        return np.asarray(answered[:, [item.role != "context" for item in self.items]].any(axis=1))

    def reports_self_harm(self, answers: Floats) -> NDArray[np.bool_]:
        if self.self_harm_column is None:
            return np.zeros(len(answers), dtype=bool)
        return answers[:, self.self_harm_column] > 0

    def score(self, answers: Floats, scale_key: str) -> Scores:
        scale = self.scales[scale_key]
        values, partial = self.score_items(answers, scale)
        stated = np.zeros(len(answers), dtype=bool)
        if scale_key in self.columns and self.item(scale_key).role == "total":
            totals = answers[:, self.columns[scale_key]]
            stated = np.isnan(values) & ~np.isnan(totals)
            values = np.where(stated, totals, values)
        return Scores(values, partial, stated)

    def score_items(self, answers: Floats, scale: Scale) -> tuple[Floats, NDArray[np.bool_]]:
        items = self.select(answers, scale.items)
        answered = np.isfinite(items).sum(axis=1)
        if scale.method == "sum":
            total = np.where(np.isfinite(items), items, 0).sum(axis=1)
            # Half up: 22.5 is 23, where numpy and Python would round to the even 22.
            prorated = np.floor(total * len(scale.items) / np.maximum(answered, 1) + 0.5)
            scored = (answered >= scale.min_answered) & ~(items == NOT_DONE).any(axis=1)
            values = np.where(scored, prorated, np.nan)
        else:
            means = np.column_stack([_mean_of_trials(self.select(answers, group)) for group in scale.groups])
            values = np.where(np.isfinite(means).all(axis=1), _mean_of_trials(means), _status(means))
        return values, np.isfinite(values) & (answered < len(scale.items))


def _mean_of_trials(trials: Floats) -> Floats:
    usable = np.isfinite(trials)
    means = np.where(usable, trials, 0).sum(axis=1) / np.maximum(usable.sum(axis=1), 1)
    # Rounded far below any stopwatch, so that 6.4 and 6.0 give 6.2 and not 6.200000000000001.
    return np.where(usable.any(axis=1), means.round(6), _status(trials))


def _status(values: Floats) -> Floats:
    """Why there is no number: unable outranks not done, which outranks a blank."""
    return np.select([(values == UNABLE).any(axis=1), (values == NOT_DONE).any(axis=1)], [UNABLE, NOT_DONE], np.nan)
