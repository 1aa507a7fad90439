"""The `adjustment` refit. Pages import this module, so scipy loads only inside a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from django.utils.translation import gettext_lazy as _

from refits.kinds import Fit, Kind, Outcome, RefitError
from refits.models import Version
from refits.report import Section
from registry.models import Site
from scoring.adjustment.checks import checks_of
from scoring.adjustment.cohort import Cohort, read_cohort
from scoring.adjustment.declaration import Declaration, DeclarationError
from scoring.adjustment.declarations import declaration_text, get_declaration, titles
from scoring.adjustment.forms import FEWEST_PATIENTS, AdjustmentSettings
from scoring.adjustment.measures import MEASURES, condition_in_a_sentence
from scoring.adjustment.scores import weighting_of
from scoring.adjustment.weighting import Weighting
from scoring.psychometrics.errors import PsychometricsError


class AdjustmentRefit(Kind):
    title = _("Adjusted scores")
    description = _("Separates a questionnaire’s score from the physical symptoms that its items also pick up.")
    refusals = (PsychometricsError, DeclarationError)
    settings_form = AdjustmentSettings

    def variants(self) -> Mapping[str, Any]:
        return titles()

    def definition(self, variant: str) -> str:
        try:
            return declaration_text(variant)
        except DeclarationError:
            return ""

    def prepare(self, fit: Fit) -> tuple[str, Cohort]:
        text = declaration_text(fit.variant)
        declaration = get_declaration(fit.variant, text)
        active = weighting_of(fit.active) if fit.active else None
        if active and active.declaration.scale != declaration.scale:
            active = None
        cohort = read_cohort(declaration, as_of=fit.as_of, window_days=fit.settings["window_days"], active=active)
        if cohort.flow["fitted"] < FEWEST_PATIENTS:
            raise RefitError(_too_few(declaration, cohort, fit.settings["min_patients"]))
        _refuse_constant(declaration, cohort)
        return text, cohort

    def finish(self, fit: Fit, prepared: tuple[str, Cohort], results: list[Any]) -> Outcome:
        from scoring.adjustment.study import Study

        text, cohort = prepared
        declaration = get_declaration(fit.variant, text)
        names = dict(Site.objects.values_list("pk", "code"))
        table = cohort.columns | {"site": np.array([names[site] for site in cohort.columns["site"].tolist()])}
        study = Study(declaration, table, fit.seed, fit.settings["min_group"])
        fit.progress(0, _("Fitting the model that gives the scores"))
        parameters = {
            "declaration": text,
            "model": declaration.mimic(declaration.dropped),
            "baseline": declaration.baseline(),
            "as_of": fit.as_of,
            "n": study.sample.n,
            "window_days": fit.settings["window_days"],
            "limits": cohort.limits,
            **study.adjustment.scale.as_dict(),
        }
        report: dict[str, Any] = {"flow": cohort.flow}
        steps = study.steps()
        for done, (name, step) in enumerate(steps.items(), 1):
            report[name] = step()
            fit.progress(done / len(steps), _("Repeating the study’s analyses"))
        report["change"] = _change(fit.active, Weighting.stored(0, declaration, parameters), cohort, study.cutoff)
        checks = checks_of(study.adjustment, report["overlap"]["models"]["final"], report["change"], fit.settings)
        summary = _("Fitted to the first complete visit of %(n)s patients.") % {"n": f"{study.sample.n:,}"}
        return Outcome(parameters, report, checks, summary)

    def sections(self, version: Version) -> Sequence[Section]:
        from scoring.adjustment.report import sections

        return sections(version)


def _too_few(declaration: Declaration, cohort: Cohort, needed: int) -> str:
    sentence = _(
        "Too few patients: %(fitted)s can be fitted, and a version needs "
        "%(needed)s. Of the %(with_condition)s recorded "
        "as having %(condition)s, %(permitted)s allow fitting, %(with_every_item)s "
        "of those have answered every item of "
        "a %(instrument)s, and %(fitted)s of those also have all of: %(covariates)s. Enter or import more such visits."
    )
    names = {
        "condition": condition_in_a_sentence(declaration.condition),
        "instrument": declaration.instrument.label,
        "covariates": "; ".join(
            f"{MEASURES[name].label} (recorded for {count})" for name, count in cohort.measured.items()
        ),
    }
    return sentence % (cohort.flow | names | {"needed": needed})


def _refuse_constant(declaration: Declaration, cohort: Cohort) -> None:
    labels = {item: declaration.instrument.item(item).label for item in declaration.items}
    labels |= {name: MEASURES[name].label for name in declaration.covariates}
    if constant := [label for name, label in labels.items() if len(np.unique(cohort.columns[name])) == 1]:
        sentence = _(
            "The model cannot be fitted while a measure is constant. All %(n)s patients have the same result for: "
            "%(names)s. Check how it was entered or imported, or refit when there are more patients."
        )
        raise RefitError(sentence % {"n": cohort.flow["fitted"], "names": "; ".join(constant)})


def _change(active: Version | None, new: Weighting, cohort: Cohort, cutoff: int) -> dict[str, Any] | None:
    """What activation would do to each patient's latest score."""
    from scoring.psychometrics.adjusting import movement

    if active is None:
        return None
    if "active_score" not in cohort.latest:
        return {"failed": str(_("The active version adjusts another scale, so the two cannot be compared."))}
    before = cohort.latest["active_score"]
    after = new.score(cohort.latest["answers"], cohort.latest["covariates"])["rounded"]
    return movement(before, after, cutoff) | {
        "n": len(after),
        "largest": int(np.abs(after - before).max()),
        "version": active.number,
        "item_weights": active.parameters["item_weights"],
        "downweights": active.parameters["downweights"],
    }
