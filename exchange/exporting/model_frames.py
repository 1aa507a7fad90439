"""Adjusted scores, episodes, risks and the models themselves, all under the versions of one pin."""

import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from django.db.models import Count, Max

from exchange.exporting.frames import Group, spread
from exchange.exporting.measures import SCORING_VERSION
from exchange.exporting.model_tables import ADJUSTED, ADJUSTED_REASONS, adjusted_prefix, adjustments
from exchange.exporting.pins import Pin
from exchange.exporting.rows import Frame, flattened
from exchange.exporting.schema import OLDEST_AGE
from predictions.records import Records
from predictions.risk import Assessment, Models
from refits.models import Activation, Run, Version
from refits.versions import active_versions, kind_settings
from registry.instruments import INSTRUMENTS
from registry.reading import latest_change, permitting, read_patients
from scoring.adjustment.declarations import DEFAULT, get_declaration
from scoring.adjustment.declarations import KIND as ADJUSTMENT
from scoring.adjustment.scores import NO_VERSION, Scorer

DECIMALS = 6
COHORTS = {"relapse_cohort": ("relapse", ""), "adjustment_cohort": (ADJUSTMENT, DEFAULT)}

# With when a version was fitted, a reader could date the visits that it is the first to include.
_TELLS_THE_TIME = re.compile(r"(^|\.)as_of$|(^|\s)\d{4}-\d\d-\d\d")


def pin_now(scores: str = "") -> Pin:
    """`scores` is "active", "as_shown", or empty for the registry's own setting."""
    latest = Version.objects.filter(is_subset=False).values("kind", "variant").annotate(last=Max("pk"))
    activations = None
    if (scores or kind_settings(ADJUSTMENT)["history"]) == "as_shown":
        activations = dict(Activation.objects.filter(kind=ADJUSTMENT).values_list("variant").annotate(Count("pk")))
    active = sorted(version.pk for version in active_versions().values())
    return Pin(latest_change(), active, sorted(each["last"] for each in latest), activations)


class PinnedModels:
    def __init__(self, pin: Pin) -> None:
        self.pin = pin

    @cached_property
    def active(self) -> dict[tuple[str, str], Version]:
        return _by_model(self.pin.active)

    @cached_property
    def latest(self) -> dict[tuple[str, str], Version]:
        return _by_model(self.pin.latest)

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        scorers = {}
        for key, _ in adjustments():
            history: Any = "active" if self.pin.activations is None else "as_shown"
            scorer = Scorer.under(history, self.active.get((ADJUSTMENT, key)), key)
            if log := scorer.activations:
                known = (self.pin.activations or {}).get(key, 0)
                scorer = replace(
                    scorer, activations=replace(log, days=log.days[:known], indices=log.indices[: known + 1])
                )
            scorers[key] = scorer
        return scorers

    def in_use(self) -> list[dict[str, Any]]:
        versions = [version for version, _, used in self._versions() if used]
        return [dict(zip(("model", "variant", "version"), version, strict=True)) for version in versions]

    def adjusted_frame(self, group: Group) -> Frame:
        frame: Frame = {}
        visits = group.visits
        for key, scorer in self.scorers.items():
            responses = {name: each.one_per_visit() for name, each in group.responses(*scorer.instruments).items()}
            forms, scores = responses[scorer.declaration.instrument.key], scorer.score(responses, group.conditions)
            rows, prefix = visits.rows_of(forms), adjusted_prefix(key)
            numbers = {ending: getattr(scores, name).round(DECIMALS) for ending, (name, _) in ADJUSTED.items()}
            numbers["covariates_absent"] = scores.covariates_missing
            numbers["adjusted_version"] = np.where(scores.version == NO_VERSION, np.nan, scores.version)
            frame |= {f"{prefix}_{name}": spread(values, rows, len(visits), np.nan) for name, values in numbers.items()}
            reasons = np.select([scores.missing == code for code in ADJUSTED_REASONS], range(len(ADJUSTED_REASONS)), -1)
            frame[f"{prefix}_adjusted_missing"] = spread(reasons, rows, len(visits), 0)
        return frame

    def frame(self, name: str, group: Group) -> Frame | None:
        """None for the cohort of a model that has never been fitted."""
        if name in COHORTS:
            version = self.latest.get(COHORTS[name])
            return _cohort_frame(version, group) if version else None
        models = Models(self.active.get(("relapse", "")), self.active.get(("trajectory", "")))
        forms = group.responses("phq9", "gad7")
        # Neither table depends on the day on which it is asked for.
        assessed = Assessment(Records(group.patients, forms["phq9"], forms["gad7"], group.details, date.max), models)
        if name == "episodes":
            frame, version = assessed.episodes | assessed.predictors, models.relapse
            frame["episode"] = frame["number"]
        else:
            frame, version = assessed.landmarks | {"date": assessed.landmarks["day"]}, models.trajectory
        risks = {"risk": frame["risk"], "risk_low": frame["low"], "risk_high": frame["high"]}
        return frame | {
            **{name: values.round(DECIMALS) for name, values in risks.items()},
            "risk_missing": frame["no_risk"],
            "risk_version": np.where(np.isfinite(frame["risk"]), version.number if version else np.nan, np.nan),
        }

    def records(self, name: str) -> Iterator[tuple[Any, ...]]:
        """The rows of a table that has no patients."""
        for model, version, used in self._versions():
            if name == "model_versions":
                run = Run.objects.filter(version=version).first() if version else None
                yield (*model, used, run.seed if run else np.nan, run.code_version if run else "")
                continue
            for parameter, value in flattened(version.parameters if version else _declared_parameters(*model[:2])):
                if not _TELLS_THE_TIME.search(parameter) and not _TELLS_THE_TIME.search(str(value)):
                    yield (*model, parameter, *((np.nan, value) if isinstance(value, str) else (float(value), "")))

    def _versions(self) -> Iterator[tuple[tuple[str, str, int], Version | None, bool]]:
        used = set(self.active.values())
        yield ("scoring", "", SCORING_VERSION), None, True
        for key, scorer in self.scorers.items():
            if log := scorer.activations:
                used |= {log.versions[index] for index in log.indices.tolist() if index >= 0}
            if scorer.declaration.published and (log or (ADJUSTMENT, key) not in self.active):
                yield (ADJUSTMENT, key, 0), None, True
        for version in sorted({*used, *self.latest.values()}, key=lambda each: (each.kind, each.variant, each.number)):
            yield (version.kind, version.variant, version.number), version, version in used


def _by_model(ids: list[int]) -> dict[tuple[str, str], Version]:
    return {(each.kind, each.variant): each for each in Version.objects.filter(pk__in=ids).defer("report_json")}


def _declared_parameters(model: str, variant: str) -> Any:
    if model == ADJUSTMENT:
        # Of the paper's four models, the first and the last give the weights.
        published = get_declaration(variant).published
        pairs = {name: {"baseline": values[0], "final": values[-1]} for name, values in published.items()}
        return {name: {key: each for key, each in pair.items() if np.isfinite(each)} for name, pair in pairs.items()}
    return {
        scale.key: {
            "method": scale.method,
            "items": ", ".join(scale.items),
            "min_answered": scale.min_answered if scale.method == "sum" else None,
            "bands": [asdict(band) for band in scale.bands],
        }
        for instrument in INSTRUMENTS.values()
        for scale in instrument.scales.values()
    }


def _cohort_frame(version: Version, group: Group) -> Frame:
    cohort = _cohort(version, version.created_at)
    mine = np.isin(cohort["patient"], group.ids)
    frame = {name: values[mine] for name, values in cohort.items()} | {"version": np.full(mine.sum(), version.number)}
    if not group.identified:
        very_old = group.is_very_old[np.searchsorted(group.ids, frame["patient"])]
        frame["age"] = np.where(very_old, OLDEST_AGE, frame["age"])
    return frame


@lru_cache(maxsize=4)
def _cohort(version: Version, created_at: datetime) -> Frame:
    """Kept, since every group and page needs it. The time is in the key because a rolled-back row's id is reused."""
    from predictions.relapse.cohort import analysed_rows
    from scoring.adjustment.cohort import cohort_rows

    run = Run.objects.get(version=version)
    if version.kind != ADJUSTMENT:
        return analysed_rows(run.as_of, run.today)
    patients = permitting("fitting", read_patients(as_of=run.as_of), as_of=run.as_of)
    return cohort_rows(get_declaration(), patients, as_of=run.as_of, window_days=version.parameters["window_days"])
