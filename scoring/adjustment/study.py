"""The published study, step by step, on one table. Each step gives its part of the report. Imports no Django."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from scoring.adjustment.declaration import FACTOR, Declaration
from scoring.adjustment.description import compare_means, compare_shares
from scoring.psychometrics.adjusting import Adjustment, adjust, distribution, movement, screening_accuracy
from scoring.psychometrics.efa import explore, parallel_analysis
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem import Fit, OrdinalFit, Sample, Table, difference_test, fit_ml, fit_wlsmv, parse_model

Part = dict[str, Any]
# The study's own rules.
ALPHA = 0.05
NOTABLE_INDEX = 5
NOTABLE_CHANGE = 0.10
LONG_STANDING_YEARS = 10

MAX_SITES = 30
MS_COURSES = {
    "relapsing": ("relapsing",),
    "progressive": ("progressive", "primary_progressive", "secondary_progressive"),
}


def attempt(analysis: Callable[[], Part]) -> Part:
    """One analysis that cannot be done says why, and the rest go on."""
    try:
        return analysis()
    except PsychometricsError as fault:
        return {"failed": str(fault)}


def measures_of(fit: Fit | OrdinalFit) -> Part:
    return asdict(fit.scaled) | {"srmr": fit.srmr, "admissible": fit.admissible, "n": fit.n}


@dataclass(frozen=True, eq=False)
class Study:
    """`table` has a complete row for each patient, with the columns of `cohort.cohort_rows`."""

    declaration: Declaration
    table: Table
    seed: int = 0
    min_group: int = 100
    _fits: dict[str, Fit] = field(default_factory=dict, repr=False)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.table, self.declaration.items + self.declaration.covariates)

    @cached_property
    def items(self) -> Sample:
        return self.sample.select(self.declaration.items)

    def _fit(self, text: str, sample: Sample) -> Fit:
        if text not in self._fits:
            self._fits[text] = fit_ml(parse_model(text), sample, robust=True)
        return self._fits[text]

    def baseline(self) -> Fit:
        return self._fit(self.declaration.baseline(), self.items)

    def mimic(self, without: Collection[str]) -> Fit:
        return self._fit(self.declaration.mimic(without), self.sample)

    def final(self) -> Fit:
        return self.mimic(self.declaration.dropped)

    @cached_property
    def adjustment(self) -> Adjustment:
        return adjust(self.final(), self.baseline())

    @property
    def cutoff(self) -> int:
        return int(self.declaration.scale.positive_from or 0)

    def characteristics(self) -> Part:
        declaration, total = self.declaration, self.adjustment.scores["total"]
        positive = total >= self.cutoff
        names = [*declaration.covariates, *declaration.substitutes.values(), "age", "years_since_diagnosis"]
        numbers = {declaration.scale.key: total} | {name: self.table[name] for name in names}
        race = self.table["race"]
        labels = {"sex": self.table["sex"], "race": np.where(np.isin(race, ["", "white", "black"]), race, "other")}
        levels = {"sex": ["female", "male", "other"], "race": ["white", "black", "other"], "ms_type": list(MS_COURSES)}
        if declaration.condition == "ms":
            labels["ms_type"] = self._ms_course
        return {
            "counts": np.bincount(positive, minlength=2).tolist(),
            "means": {name: compare_means(values, positive) for name, values in numbers.items()},
            "shares": {name: compare_shares(values, levels[name], positive) for name, values in labels.items()},
        }

    @cached_property
    def _ms_course(self) -> np.ndarray:
        return np.select([np.isin(self.table["ms_type"], kinds) for kinds in MS_COURSES.values()], [*MS_COURSES], "")

    def dimensions(self) -> Part:
        """The scree plot and Table 2."""
        declaration, parallel = self.declaration, parallel_analysis(self.items, seed=self.seed)

        def one_factor() -> Part:
            fit = self._fit(declaration.one_factor(), self.items)
            changes = {name: found.epc for name, found in fit.modification_indices.items()}
            return measures_of(fit) | {"pairs": {n: epc for n, epc in changes.items() if abs(epc) >= NOTABLE_CHANGE}}

        def exploratory() -> Part:
            solution = explore(self.items, factors=2, robust=True, seed=self.seed)
            assert solution.fit
            found = {"loadings": solution.loadings.tolist(), "correlation": float(solution.factor_correlations[0, 1])}
            return measures_of(solution.fit) | found

        def subscales() -> Part:
            fit = self._fit(declaration.subscale_factors(), self.items)
            return measures_of(fit) | {"correlation": fit.parameters["factor1 ~~ factor2"].std}

        models = {
            "one_factor": one_factor,
            "exploratory": exploratory,
            "baseline": lambda: measures_of(self.baseline()),
        }
        if declaration.subscales:
            models["subscales"] = subscales
        return {
            "eigenvalues": parallel.eigenvalues.tolist(),
            "thresholds": parallel.thresholds.tolist(),
            "factors": parallel.factors,
            "models": {name: attempt(model) for name, model in models.items()},
        }

    def overlap(self) -> Part:
        """Table 3, and the model that the study's rule chooses from it."""
        paths = self.declaration.paths

        def against_full(without: Collection[str]) -> Part:
            fit = self.mimic(without)
            test = attempt(lambda: asdict(difference_test(fit, self.mimic(())))) if without else {}
            return measures_of(fit) | {"test": test}

        def at_zero(name: str) -> Part:
            fit, names = self.mimic([name]), paths[name].parameters
            indices = [
                fit.modification_indices[n].mi / fit.scaling_factor for n in names if n in fit.modification_indices
            ]
            return against_full([name]) | {"indices": indices}

        singles = {name: attempt(partial(at_zero, name)) for name in paths}
        # A path goes only on evidence: one that could not be tested stays.
        dropped = [
            name
            for name, found in singles.items()
            if found.get("test", {}).get("p", 0) >= ALPHA and max(found["indices"], default=0) <= NOTABLE_INDEX
        ]
        models = {"constrained": list(paths), "full": [], "chosen": dropped, "final": self.declaration.dropped}
        fitted = {name: attempt(partial(against_full, without)) for name, without in models.items()}
        return {"models": fitted, "singles": singles, "dropped": dropped}

    def estimates(self) -> Part:
        """Table 4."""
        fits: dict[str, Callable[[], Fit]] = {
            "baseline": self.baseline,
            "constrained": partial(self.mimic, list(self.declaration.paths)),
            "full": partial(self.mimic, ()),
            "final": self.final,
        }
        return {name: attempt(partial(self._standardised, fit)) for name, fit in fits.items()}

    def _standardised(self, fit: Callable[[], Fit | OrdinalFit]) -> Part:
        """Each parameter's standardised value and, for a free one, its z statistic. A loading is named by its item."""
        return {
            name.removeprefix(f"{FACTOR} =~ "): {"std": found.std, "z": found.estimate / found.se if found.se else None}
            for name, found in fit().parameters.items()
            if not name.endswith(" ~ 1") and " | " not in name
        }

    def invariance(self) -> Part:
        """Equal loadings and intercepts against free ones, for each of the study's splits."""
        table = self.table
        age, years, race = table["age"], table["years_since_diagnosis"], table["race"]
        known = age[np.isfinite(age)]
        median = int(np.median(known)) if len(known) else 0

        def split(**masks: np.ndarray) -> Part:
            return attempt(lambda: self._invariance({label: self._group(label, mask) for label, mask in masks.items()}))

        tests = {
            "age": split(younger=age <= median, older=age > median),
            "sex": split(female=table["sex"] == "female", male=table["sex"] == "male"),
            "race": split(white=race == "white", other=(race != "white") & (race != "")),
        }
        if self.declaration.condition == "ms":
            tests["ms_type"] = split(**{course: self._ms_course == course for course in MS_COURSES})
        tests["years_since_diagnosis"] = split(shorter=years <= LONG_STANDING_YEARS, longer=years > LONG_STANDING_YEARS)
        done = [test for test in tests.values() if "failed" not in test]
        for test in done:
            test["corrected_p"] = min(test["test"]["p"] * len(done), 1.0)
        return {"tests": tests, "median_age": median}

    def site_invariance(self) -> Part:
        sites, counts = np.unique(self.table["site"], return_counts=True)
        groups: dict[str, Sample] = {}
        left_out = {}
        for site in sites[np.argsort(-counts, kind="stable")].tolist():
            try:
                if len(groups) == MAX_SITES:
                    raise PsychometricsError(f"Only the {MAX_SITES} largest sites are compared.")
                groups[str(site)] = self._group(str(site), self.table["site"] == site)
            except PsychometricsError as fault:
                left_out[str(site)] = str(fault)
        if len(groups) < 2:
            return {"failed": f"It takes two sites that each have {self.min_group} patients and can be fitted."}
        return attempt(partial(self._invariance, groups)) | {"left_out": left_out}

    def _group(self, label: str, mask: np.ndarray) -> Sample:
        if mask.sum() < self.min_group:
            raise PsychometricsError(f'The group "{label}" has {mask.sum()} patients, and needs {self.min_group}.')
        try:
            return Sample.of(self.table, self.sample.names, among=mask)
        except PsychometricsError as fault:
            raise PsychometricsError(f'The group "{label}" cannot be fitted. {fault}') from None

    def _invariance(self, groups: Mapping[str, Sample]) -> Part:
        model = self.final().model
        start = {name: found.estimate for name, found in self.final().parameters.items()}
        free = fit_ml(model, groups, robust=True, start=start)
        equal = fit_ml(model, groups, robust=True, start=start, equal=("loadings", "intercepts"))
        return {
            "sizes": {label: sample.n for label, sample in groups.items()},
            "free": measures_of(free),
            "equal": measures_of(equal),
            "test": asdict(difference_test(free, equal)),
        }

    def ordinal(self) -> Part:
        """The final model again, with the answers taken as ordered categories."""
        fit = fit_wlsmv(parse_model(self.declaration.mimic(self.declaration.dropped, regressed=True)), self.sample)
        return measures_of(fit) | {"estimates": self._standardised(lambda: fit)}

    def substituted(self) -> Part:
        """The full model and its tests again, with self-ratings in place of the timed tests."""
        study = Study(self.declaration.substituted(), self.table)
        if study.sample.n < self.min_group:
            raise PsychometricsError(f"{study.sample.n} patients have these ratings, and it takes {self.min_group}.")
        return study.overlap() | {"n": study.sample.n, "estimates": self._standardised(partial(study.mimic, ()))}

    def scores(self) -> Part:
        scores, size = self.adjustment.scores, int(self.declaration.scale.maximum) + 1
        rounded = {name: scores[f"{name}_rounded"] for name in ("factor", "weighted")}
        whole = {"total": scores["total"], **rounded}
        return {
            "summaries": {name: distribution(values) for name, values in scores.items() if "rounded" not in name},
            "histograms": {name: np.bincount(v.astype(int), minlength=size).tolist() for name, v in whole.items()},
            "movement": {name: movement(scores["total"], values, self.cutoff) for name, values in rounded.items()},
            "per_unit": dict(zip(self.sample.names, self._per_unit().tolist(), strict=True)),
        }

    def _per_unit(self) -> np.ndarray:
        return self.adjustment.scale.scoring.weights(np.ones((1, len(self.sample.names)), bool))[0]

    def short_scale(self) -> Part:
        scale = self.declaration.short_scale
        assert scale and scale.positive_from
        short = np.sum([self.table[item] for item in scale.items], axis=0)
        return screening_accuracy(short, self.adjustment.scores["total"], int(scale.positive_from), self.cutoff)

    def steps(self) -> dict[str, Callable[[], Part]]:
        steps = [self.characteristics, self.dimensions, self.overlap, self.estimates, self.invariance]
        steps += [self.site_invariance, self.ordinal, self.scores]
        steps += [self.substituted] if self.declaration.substitutes else []
        steps += [self.short_scale] if self.declaration.short_scale else []
        return {step.__name__: partial(attempt, step) for step in steps}
