"""The `trajectory` refit: develop and validate the per-visit model, and decide whether it has earned its place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from predictions.calibration import ACCEPTABLE_RATIO, ACCEPTABLE_SLOPE
from predictions.monitoring.report import drift_warnings
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.sample_size import protocol_sample
from predictions.records import FITTING_KINDS, read_records
from predictions.trajectory import development
from predictions.trajectory.landmarks import Intervals
from predictions.trajectory.model import TERMS, LandmarkModel, fit_model
from predictions.trajectory.report import report_sections
from refits.kinds import Check, Fit, Kind, Outcome, RefitError
from refits.models import Version
from refits.report import Section

NEEDED = protocol_sample(parameters=len(TERMS) - 1)
LARGEST_QUIET_MOVE = 0.05


class TrajectoryRefit(Kind):
    title = gettext_lazy("Relapse risk at each visit")
    description = gettext_lazy(
        "Updates the six-month risk of relapse at every visit in remission. It is an addition to the PREDICTR protocol."
    )
    needs_first_approval = True
    refusals = (PrognosisError,)

    def count_data(self) -> str:
        intervals = development.usable_intervals(read_records(kinds=FITTING_KINDS).for_fitting())
        sentence = _("The registry has %(size)s. A patient counts once a PHQ-9 has followed their remission.")
        return sentence % {"size": _size(intervals)}

    def prepare(self, fit: Fit) -> Outcome:
        """All the work: it takes seconds, which is less than sharing it among workers would."""
        fit.progress(0.05, _("Reading the visits"))
        records = read_records(as_of=fit.as_of, today=fit.today, kinds=FITTING_KINDS).for_fitting()
        intervals = development.usable_intervals(records)
        size = _size(intervals)
        try:
            fit.progress(0.3, _("Fitting the model"))
            model = fit_model(intervals)
            fit.progress(0.4, _("Testing it on other patients"))
            report = development.validate(records, intervals, model, fit.seed)
        except PrognosisError as error:
            message = _("%(cause)s So far: %(size)s. Refit when more remissions have been followed up.")
            raise RefitError(message % {"cause": error, "size": size}) from error
        fit.progress(0.7, _("Testing it on other sites"))
        report |= {
            "data": development.describe(records, intervals),
            "needed": {"patients": NEEDED.n, "relapses": NEEDED.events},
            "left_out_sites": development.leave_sites_out(records, intervals, model),
            "scheduled": development.refit_on_scheduled_visits(records, intervals, model),
        }

        features = intervals.features[intervals.is_next]
        risk = model.risk(features)[0]
        discrimination = report["discrimination"]
        parameters = model.as_parameters() | {
            "average_risk": risk.mean(),
            "validation": {
                "n": intervals.patients,
                "events": intervals.relapses,
                "c": discrimination.model.estimate,
                "oe": report["overall"].ratio.estimate,
            },
            "withheld": [group for group, performance in report["groups"].items() if performance.clearly_off],
            "doubtful": {
                group: each.ratio.estimate for group, each in report["groups"].items() if each.ratio.probably_off
            },
            "fitted_on": fit.today,
        }
        checks = [Check(_("Enough patients and relapses"), _is_enough(intervals), size), *_validation_checks(report)]
        if fit.active:
            checks.append(_movement_check(risk, LandmarkModel.from_parameters(fit.active.parameters).risk(features)[0]))
        summary = _("%(size)s. AUC %(auc).2f, against %(latest).2f for the latest PHQ-9 alone.") % {
            "size": size,
            "auc": discrimination.model.estimate,
            "latest": discrimination.latest_phq9.estimate,
        }
        return Outcome(parameters, report, checks, summary)

    def finish(self, fit: Fit, prepared: Outcome, results: list[Any]) -> Outcome:
        return prepared

    def sections(self, version: Version) -> Sequence[Section]:
        return report_sections(version)

    def warnings(self, version: Version) -> Sequence[str]:
        return drift_warnings(version)


def _is_enough(intervals: Intervals) -> bool:
    return intervals.patients >= NEEDED.n and intervals.relapses >= NEEDED.events


def _size(intervals: Intervals) -> str:
    if _is_enough(intervals):
        words = _("%(patients)s patients and %(relapses)s relapses, where %(n)s and %(events)s are needed")
    else:
        words = _("%(patients)s of %(n)s patients and %(relapses)s of %(events)s relapses")
    found = {"patients": f"{intervals.patients:,}", "relapses": f"{intervals.relapses:,}"}
    return words % (found | {"n": NEEDED.n, "events": NEEDED.events})


def _validation_checks(report: dict[str, Any]) -> list[Check]:
    ratio, slope, gain = report["overall"].ratio, report["overall"].slope.estimate, report["discrimination"].gain

    def within(value: float, limits: tuple[float, float]) -> str:
        return _("%(value)s; it must be from %(low)g to %(high)g") % {
            "value": f"{value:.2f}" if np.isfinite(value) else _("Too few relapses to tell"),
            "low": limits[0],
            "high": limits[1],
        }

    return [
        Check(
            _("Every fold could be fitted"),
            not report["rows_not_validated"],
            _("%(rows)s rows could not be validated") % {"rows": report["rows_not_validated"]},
        ),
        Check(_("Relapses found over expected"), bool(ratio.is_acceptable), within(ratio.estimate, ACCEPTABLE_RATIO)),
        Check(
            _("Calibration slope"),
            bool(ACCEPTABLE_SLOPE[0] <= slope <= ACCEPTABLE_SLOPE[1]),
            within(slope, ACCEPTABLE_SLOPE),
        ),
        Check(
            _("Better than the latest PHQ-9 alone"),
            bool(gain.low > 0),
            _("The AUC differs by %(estimate).3f (95%% interval %(low).3f to %(high).3f), which must be above 0")
            % vars(gain),
        ),
    ]


def _movement_check(risk: np.ndarray, active_risk: np.ndarray) -> Check:
    moved = float(np.quantile(np.abs(risk - active_risk), 0.95))
    detail = _("19 in 20 risks are within %(moved).1f in 100 of the active version’s; the limit is %(limit)g") % {
        "moved": 100 * moved,
        "limit": 100 * LARGEST_QUIET_MOVE,
    }
    return Check(_("Risks move little"), moved <= LARGEST_QUIET_MOVE, detail, blocking=False)
