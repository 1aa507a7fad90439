"""The table that an adjustment is fitted to: each patient's first complete visit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from refits.versions import kind_settings
from registry.reading import (
    Details,
    Patients,
    Responses,
    in_chunks,
    permitting,
    read_details,
    read_patients,
    read_responses,
)
from scoring.adjustment.covariates import covariates_of, has_condition, limits_of, with_unable_as_worst
from scoring.adjustment.declaration import Declaration
from scoring.adjustment.declarations import KIND
from scoring.adjustment.measures import MEASURES
from scoring.adjustment.weighting import Weighting

Columns = dict[str, np.ndarray]
OLDEST = 90


@dataclass(frozen=True, eq=False)
class Cohort:
    columns: Columns
    limits: dict[str, list[float]]
    flow: dict[str, int]  # how many patients remain after each step, and two counts within the last
    # Each patient's latest scorable form, on which a new version is compared with the active one.
    latest: Columns
    # For each covariate, the patients who have it beside a form with every item answered.
    measured: dict[str, int]


def read_cohort(declaration: Declaration, *, as_of: int, window_days: int, active: Weighting | None = None) -> Cohort:
    """The registry's patients who have the condition and have not opted out of fitting."""
    everyone = read_patients(as_of=as_of)
    affected = _with_condition(declaration, everyone, as_of)
    permitted = permitting("fitting", affected, as_of=as_of)
    flow = {"registered": len(everyone), "with_condition": len(affected), "permitted": len(permitted)}
    cohort = _read(declaration, permitted, as_of, window_days, active)
    return replace(cohort, flow=flow | cohort.flow)


def cohort_rows(
    declaration: Declaration, patients: Patients, *, as_of: int | None = None, window_days: int | None = None
) -> Columns:
    """The table for the given patients. It has no dates, and its ages and durations are whole years."""
    window = kind_settings(KIND)["window_days"] if window_days is None else window_days
    return _read(declaration, _with_condition(declaration, patients, as_of), as_of, window, None).columns


def _with_condition(declaration: Declaration, patients: Patients, as_of: int | None) -> Patients:
    return patients[read_details(["condition"], as_of=as_of).ever("condition", declaration.condition, patients.id)]


def _read(
    declaration: Declaration, patients: Patients, as_of: int | None, window_days: int, active: Weighting | None
) -> Cohort:
    names = [*declaration.covariates, *declaration.substitutes.values()]
    needed = [declaration.scale.key, *names, *(active.covariates if active else ())]
    instruments = {MEASURES[name].instrument.key for name in needed}
    firsts, lasts, flow = [], [], dict.fromkeys(("with_form", "with_every_item", "fitted", "carried"), 0)
    with_each = dict.fromkeys(declaration.covariates, 0)
    for chunk in in_chunks(patients) if len(patients) else [patients]:
        responses = read_responses(instruments, chunk.id, as_of=as_of)
        details = read_details(["condition", "sex", "race", "ms_type"], chunk.id, as_of=as_of)
        forms = responses[declaration.instrument.key].one_per_visit()
        forms = forms[has_condition(details, declaration.condition, forms)]
        answers = declaration.instrument.select(forms.answers, declaration.items)
        values, days_before = covariates_of(forms, names, responses, window_days)
        own = slice(len(declaration.covariates))
        answered = np.isfinite(answers).all(axis=1)
        complete = np.flatnonzero(answered & ~np.isnan(values[:, own]).any(axis=1))
        # A visit at which everything was measured comes before any that borrows from an earlier one.
        carried = np.asarray((days_before[:, own] > 0).any(axis=1))
        first = _first_of_each(complete[np.argsort(carried[complete], kind="stable")], forms)
        counted = [np.unique(forms.patient), np.unique(forms.patient[answered]), first, first[carried[first]]]
        flow = {step: total + len(rows) for (step, total), rows in zip(flow.items(), counted, strict=True)}
        for name, column in zip(declaration.covariates, values[:, own].T, strict=True):
            with_each[name] += len(np.unique(forms.patient[answered & ~np.isnan(column)]))
        described = _described(forms[first], chunk, details, declaration.condition)
        firsts.append(described | {"answers": answers[first], "covariates": values[first]})

        scorable = np.isfinite(declaration.instrument.score_items(forms.answers, declaration.scale)[0])
        last = _first_of_each(np.flatnonzero(scorable)[::-1], forms)
        lasts.append({"answers": answers[last], "covariates": values[last, own]})
        if active:
            before = covariates_of(forms[last], active.covariates, responses, active.window_days).values
            lasts[-1]["active_score"] = active.score(answers[last], before)["rounded"]

    columns = _joined(firsts)
    answers, values = columns.pop("answers"), columns.pop("covariates")
    limits = limits_of(values, names)
    flow["unable"] = int(np.isinf(values[:, own]).any(axis=1).sum())
    measured = np.hstack([answers, with_unable_as_worst(values, names, limits)]).T
    keys = {name: columns.pop(name) for name in ("patient", "site")}
    columns = keys | dict(zip([*declaration.items, *names], measured, strict=True)) | columns
    return Cohort(columns, limits, flow, _joined(lasts), with_each)


def _first_of_each(rows: np.ndarray, forms: Responses) -> np.ndarray:
    return rows[np.unique(forms.patient[rows], return_index=True)[1]]


def _joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _described(forms: Responses, patients: Patients, details: Details, condition: str) -> Columns:
    places = np.searchsorted(patients.id, forms.patient)
    diagnoses = details.of("condition", condition)
    diagnosed_on = diagnoses.starts_on[np.searchsorted(diagnoses.patient, forms.patient)]
    return {
        "patient": forms.patient,
        "site": patients.site[places],
        "age": np.minimum(_whole_years(patients.birth_date[places], forms.day), OLDEST),
        "years_since_diagnosis": _whole_years(diagnosed_on, forms.day),
        **{kind: details.state(kind, forms.patient, forms.day) for kind in ("sex", "race", "ms_type")},
    }


def _whole_years(since: np.ndarray, until: np.ndarray) -> np.ndarray:
    def in_months(days: np.ndarray) -> np.ndarray:
        months = days.astype("datetime64[M]")
        return months.astype(float) + (days - months).astype(float) / 32

    return np.where(np.isnat(since), np.nan, np.floor((in_months(until) - in_months(since)) / 12))
