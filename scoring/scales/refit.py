"""The `scales` refit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from refits.kinds import Check, Fit, Kind, Outcome, RefitError
from refits.models import Version
from refits.report import Section
from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS
from registry.models import Site
from scoring.scales import report
from scoring.scales.cohort import FEWEST_PATIENTS, Cohort, read_cohorts
from scoring.scales.report.names import item_list

# A version that moves what charts show by more than this waits for an administrator.
ERROR_SHIFT_POINTS = 0.5
PERCENTILE_SHIFT = 10


def _sites() -> list[tuple[str, Any]]:
    return [("", _("All sites")), *Site.objects.values_list("code", "name")]


class Options(forms.Form):
    site = forms.ChoiceField(label=_("Site"), choices=_sites, required=False, initial="")
    condition = forms.ChoiceField(
        label=_("Condition"),
        choices=[("", _("Any or none")), *CONDITIONS.items()],
        required=False,
        initial="",
        help_text=_("A run for one site or condition gives a report, and changes nothing on the charts."),
    )


class ScalesRefit(Kind):
    title = _("Scale quality")
    description = _(
        "How well the HADS, PHQ-9 and GAD-7 measure these patients. It gives charts their errors and percentiles."
    )
    options_form = Options

    def is_subset(self, options: dict[str, Any]) -> bool:
        return bool(options["site"] or options["condition"])

    def prepare(self, fit: Fit) -> tuple[list[Cohort], list[str]]:
        site, condition = Site.objects.filter(code=fit.options["site"]).first(), fit.options["condition"]
        if fit.options["site"] and site is None:
            raise RefitError(gettext("The site’s code has changed since this run was asked for. Start it again."))
        scope = [name for name in (site and site.name, CONDITIONS.get(condition)) if name]
        return read_cohorts(as_of=fit.as_of, site=site.pk if site else None, condition=condition), scope

    def finish(self, fit: Fit, prepared: tuple[list[Cohort], list[str]], results: list[Any]) -> Outcome:
        from scoring.scales.study import study

        (cohorts, scope), studies = prepared, {}
        for done, cohort in enumerate(cohorts):
            label = INSTRUMENTS[cohort.instrument].label
            fit.progress(done / len(cohorts), gettext("Analysing the {instrument}").format(instrument=label))
            studies[cohort.instrument] = study(cohort, seed=fit.seed)
        norms = {
            key: {"patients": score["n"], "errors": score["chart_error"], "percentiles": score["percentiles"]}
            for each in studies.values()
            for key, score in each["scores"].items()
            if "problem" not in score
        }
        if not norms:
            raise RefitError(_why_none(cohorts, studies))
        checks = [_direction(studies)]
        if fit.active and not self.is_subset(fit.options):
            checks += _stability(fit.active, norms)
        document = {"scope": scope, "studies": studies}
        return Outcome({"scores": norms}, document, checks, report.summary(document))

    def sections(self, version: Version) -> list[Section]:
        return report.sections(version.report)


def _why_none(cohorts: list[Cohort], studies: dict[str, Any]) -> str:
    counts, faults = [], []
    for cohort in cohorts:
        label, most = INSTRUMENTS[cohort.instrument].label, max(map(len, cohort.samples.values()))
        if most < FEWEST_PATIENTS:
            counts.append(f"{label} {most}")
        else:
            problems = (score["problem"] for score in studies[cohort.instrument]["scores"].values())
            faults.append(f"{label}: {next(problems)}")
    if counts or not faults:
        too_few = gettext("Each needs {needed} patients who answered enough of its items. So far: {counts}.")
        faults.append(too_few.format(needed=FEWEST_PATIENTS, counts=", ".join(counts) or gettext("none")))
    return " ".join([gettext("No questionnaire can be analysed."), *faults])


def _direction(studies: dict[str, Any]) -> Check:
    suspects = [
        f"{INSTRUMENTS[key].label} {item_list(key, items)}"
        for key, each in studies.items()
        if (items := report.probably_reversed(each))
    ]
    detail = gettext("Probably reversed: {items}.").format(items="; ".join(suspects))
    fine = gettext("No item correlates negatively with the rest of its scale.")
    return Check(gettext("Items point the same way"), not suspects, detail if suspects else fine, blocking=False)


def _stability(active: Version, norms: dict[str, Any]) -> Iterator[Check]:
    before = active.parameters["scores"]
    shared = before.keys() & norms.keys()
    error, percentile = (
        max((np.abs(norms[key][table] - before[key][table]).max() for key in shared), default=0)
        for table in ("errors", "percentiles")
    )
    detail = gettext("Against {version}, errors move by up to {error:.2f} points and percentiles by up to {rank}.")
    yield Check(
        gettext("Charts change little"),
        bool(error <= ERROR_SHIFT_POINTS and percentile <= PERCENTILE_SHIFT),
        detail.format(version=active.label, error=error, rank=percentile),
        blocking=False,
    )
    if lost := before.keys() - shared:
        labels = [scale.label for each in INSTRUMENTS.values() for scale in each.scales.values() if scale.key in lost]
        detail = gettext("These can no longer be analysed: {scores}.").format(scores="; ".join(labels))
        yield Check(gettext("Every score is still covered"), False, detail, blocking=False)
