"""The rows of an analysis: checked, coded as numbers, and put in an order that depends on their content alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from predictions.prognosis.arrays import Flags, Floats, Integers
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.forms import Form

MODELS = ("multilevel", "gee", "robust")
FEWEST_IMPUTATIONS = 20
MOST_IMPUTATIONS = 1_000
MOST_BOOTSTRAPS = 100_000
# The share of bootstrap replicates that may fail before optimism is in doubt.
TOLERABLE_FAILURES = 0.05
MOST_TERMS = 200
MOST_SITES = 2_000
# Rows times terms times tables: 4 GB of numbers.
MOST_CELLS = 500_000_000
LARGEST_VALUE = 1e50


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """What to analyse and how. Each field is the command-line option of the same name."""

    outcome: str
    site: str
    predictors: Sequence[str]
    arm: str | None = None
    model: str | None = None
    nonlinear: Sequence[str] = ()
    explore: Sequence[str] = ()
    imputations: int | None = None
    bootstraps: int = 0
    thresholds: Mapping[str, float] = field(default_factory=lambda: {"0.1": 0.1, "0.2": 0.2, "0.3": 0.3})
    omit_sites: Sequence[str] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.predictors:
            raise PrognosisError("Name at least one column in --predictors.")
        for name in self.columns:
            if self.columns.count(name) > 1:
                raise PrognosisError(
                    f"Column {name} is named twice, which would make it collinear with itself. Each column has one "
                    "place among --outcome, --site, --predictors, --arm and --explore."
                )
        for name in self.nonlinear:
            if name not in self.predictors:
                raise PrognosisError(f"Column {name} of --nonlinear was not found among --predictors.")
        if self.model not in (None, *MODELS):
            raise PrognosisError(f"--model must be one of {', '.join(MODELS)}.")
        if self.imputations and not 2 <= self.imputations <= MOST_IMPUTATIONS:
            raise PrognosisError(f"--imputations must be 0, or from 2 to {MOST_IMPUTATIONS:,}.")
        if not 0 <= self.bootstraps <= MOST_BOOTSTRAPS:
            raise PrognosisError(f"--bootstraps must be from 0 to {MOST_BOOTSTRAPS:,}.")
        for typed, threshold in self.thresholds.items():
            if not 0 < threshold < 1:
                raise PrognosisError(f"--thresholds are risks between 0 and 1, such as 0.2; {typed} is not.")
        if self.seed < 0:
            raise PrognosisError("--seed must not be negative.")

    @property
    def main(self) -> list[str]:
        """The columns of the main model."""
        return [*self.predictors, *([self.arm] if self.arm else [])]

    @property
    def columns(self) -> list[str]:
        return [self.outcome, self.site, *self.main, *self.explore]


@dataclass(frozen=True, slots=True)
class Variable:
    """A column, and its place among the terms. A text column has a term for each of its levels but the first."""

    name: str
    terms: range
    levels: tuple[str, ...] = ()

    def term_names(self, form: Form) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]] or form.term_names(self.name)


@dataclass(frozen=True, slots=True)
class Study:
    """`values` has a row for the constant, for each term, and last for the outcome; NaN is a gap.

    Patients are in order of `cell`, which is twice the site's place plus the arm. `source` is each one's row in the
    input, and `imputations` the number of completed tables, or 0 when there are no gaps.
    """

    plan: Plan
    variables: dict[str, Variable]
    values: Floats
    cell: Integers
    source: Integers
    sites: list[str]
    imputations: int
    n_dropped: int

    @property
    def outcome(self) -> Floats:
        return self.values[-1]

    @property
    def site(self) -> Integers:
        return self.cell // 2

    @property
    def edges(self) -> Integers:
        """Where each cell starts, and where the last ends. Every second edge is a site's."""
        return np.searchsorted(self.cell, np.arange(2 * len(self.sites) + 1))

    def take(self, rows: Integers) -> Self:
        """The study of these rows, which must be in order and may repeat."""
        return replace(self, values=self.values.take(rows, axis=1), cell=self.cell[rows], source=self.source[rows])

    def gaps(self, name: str) -> Flags:
        return np.isnan(self.values[self.variables[name].terms[0]])

    def random(self, *stream: int) -> np.random.Generator:
        """Numbers that depend on the seed and the stream alone, and so not on how work is shared out."""
        return np.random.default_rng(np.random.SeedSequence(self.plan.seed, spawn_key=stream))


def prepare(columns: Mapping[str, Any], plan: Plan) -> Study:
    """Make a study from columns of numbers, in which NaN is a gap, or of text, in which "" is."""
    for name in plan.columns:
        if name not in columns:
            raise PrognosisError(f"Column {name} was not found.")
    data = {name: _as_column(name, columns[name]) for name in plan.columns}
    site = data[plan.site] if _is_text(data[plan.site]) else _site_names(data[plan.site])
    for name in plan.omit_sites:
        if name not in site:
            raise PrognosisError(f"Site {name} of --omit-sites was not found in column {plan.site}.")
    offered = ~np.isin(site, list(plan.omit_sites))
    needed = [plan.outcome, plan.site, *([plan.arm] if plan.arm else [])]
    for name in needed[:1] + needed[2:]:
        _require_binary(name, data[name][offered])
    if plan.imputations == 0:
        needed = plan.columns
    source = np.flatnonzero(offered & ~np.any([_gaps(data[name]) for name in needed], axis=0))
    if not len(source):
        raise PrognosisError(f"No row is left with a value for each of {', '.join(needed)}.")
    outcome = data[plan.outcome][source].astype(float)
    require_both_outcomes(plan.outcome, outcome)

    variables: dict[str, Variable] = {}
    terms = [np.ones(len(source))]
    for name in [*plan.main, *plan.explore]:
        levels, coded = _code(name, data[name][source])
        if levels and name in plan.nonlinear:
            raise PrognosisError(f"Column {name} of --nonlinear must be numeric.")
        variables[name] = Variable(name, range(len(terms), len(terms) + len(coded)), levels)
        terms += coded
    if len(terms) > MOST_TERMS + 1:
        raise PrognosisError(f"--predictors and --explore make {len(terms) - 1} terms; the limit is {MOST_TERMS}.")
    values = np.array([*terms, outcome])
    arm = values[variables[plan.arm].terms[0]].astype(np.int64) if plan.arm else np.zeros(len(source), np.int64)
    order, cell, sites = _canonical_order(values, site[source], arm)
    if len(sites) > MOST_SITES:
        raise PrognosisError(f"Column {plan.site} holds {len(sites):,} sites; the limit is {MOST_SITES:,}.")

    incomplete = int(np.isnan(values).any(axis=0).sum())
    percent = -(-100 * incomplete // len(source))
    imputations = (plan.imputations or max(FEWEST_IMPUTATIONS, percent)) if incomplete else 0
    if values.size * imputations > MOST_CELLS:
        raise PrognosisError(f"{imputations} copies of this table would not fit in memory. Lower --imputations.")
    n_dropped = int(offered.sum()) - len(source)
    return Study(plan, variables, values.take(order, axis=1), cell, source[order], sites, imputations, n_dropped)


def require_both_outcomes(name: str, outcome: Floats) -> None:
    if not outcome.any():
        raise PrognosisError(f"The outcome {name} has no events: it is 0 in all {len(outcome):,} rows.")
    if outcome.all():
        raise PrognosisError(f"The outcome {name} has only events: it is 1 in all {len(outcome):,} rows.")


def _as_column(name: str, given: Any) -> NDArray[Any]:
    column = np.asarray(given)
    if column.dtype == object and any(isinstance(value, str) for value in column):
        # None and NaN are the gaps of a data frame's text column.
        return np.array(["" if value is None or value != value else value for value in column], dtype=str)
    if _is_text(column):
        return column
    if (np.abs(column := column.astype(float)) > LARGEST_VALUE).any():
        raise PrognosisError(f"Column {name} holds a value too large to be a measurement.")
    return column


def _site_names(numbers: Floats) -> NDArray[np.str_]:
    distinct, place = np.unique(numbers, return_inverse=True)
    return np.array(["" if np.isnan(number) else f"{number:.15g}" for number in distinct])[place]


def _is_text(column: NDArray[Any]) -> bool:
    return column.dtype.kind == "U"


def _gaps(column: NDArray[Any]) -> Flags:
    return column == "" if _is_text(column) else np.isnan(column)


def _require_binary(name: str, column: NDArray[Any]) -> None:
    others = column[~_gaps(column) & ~np.isin(column, ["0", "1"] if _is_text(column) else [0, 1])]
    if len(others):
        shown = f"“{others[0]}”" if _is_text(column) else f"{others[0]:g}"
        raise PrognosisError(f"Column {name} must be binary, 0 or 1, but it holds {shown}.")


def _code(name: str, column: NDArray[Any]) -> tuple[tuple[str, ...], list[Floats]]:
    """A column's levels, if it is text, and its terms."""
    gaps = _gaps(column)
    distinct = np.unique(column[~gaps])
    if not len(distinct):
        raise PrognosisError(f"Column {name} has no values in the rows kept. Leave it out.")
    if len(distinct) == 1:
        raise PrognosisError(f"Column {name} is constant, and so collinear with the intercept. Leave it out.")
    if not _is_text(column):
        return (), [column]
    if len(distinct) > MOST_TERMS:
        raise PrognosisError(f"Column {name} is text with {len(distinct):,} levels; the limit is {MOST_TERMS}.")
    return tuple(distinct.tolist()), [np.where(gaps, np.nan, column == level) for level in distinct[1:]]


def _canonical_order(values: Floats, site: NDArray[np.str_], arm: Integers) -> tuple[Integers, Integers, list[str]]:
    """Order rows, and sites too, by their values, so that a seed's draws survive shuffling and renaming."""
    names, number = np.unique(site, return_inverse=True)
    comparable = np.nan_to_num(values, nan=np.inf) + 0.0
    order = np.lexsort([*comparable, arm, number])
    edges = np.searchsorted(number[order], np.arange(len(names) + 1))
    contents = [(high - low, comparable[:, order[low:high]].tobytes()) for low, high in pairwise(edges)]
    sequence = sorted(range(len(names)), key=contents.__getitem__)
    cell = 2 * np.argsort(sequence)[number] + arm
    order = order[np.argsort(cell[order], kind="stable")]
    return order, cell[order], names[sequence].tolist()
