"""What a version must show before a clinician sees its numbers."""

from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from predictions.calibration import ACCEPTABLE_RATIO, ACCEPTABLE_SLOPE
from predictions.prognosis.study import TOLERABLE_FAILURES
from predictions.relapse.cohort import NEEDED, OUTCOME
from predictions.timeline import Table
from refits.kinds import Check

# In risk, averaged over the cohort.
LARGEST_ROUTINE_CHANGE = 0.03


def is_enough(episodes: int, relapses: int) -> bool:
    return episodes >= NEEDED.n and relapses >= NEEDED.events


def progress(episodes: int, relapses: int) -> str:
    counts = {"episodes": episodes, "needed": NEEDED.n, "relapses": relapses, "relapses_needed": NEEDED.events}
    template = _("%(episodes)s of %(needed)s episodes, and %(relapses)s of %(relapses_needed)s relapses")
    if is_enough(episodes, relapses):
        template = _(
            "%(episodes)s episodes with %(relapses)s relapses (%(needed)s with %(relapses_needed)s are needed)"
        )
    return template % {key: f"{count:,}" for key, count in counts.items()}


def how_far(rows: Table) -> str:
    return _(
        "The registry has %(progress)s. An episode counts once its remission is over a year old, "
        "and a PHQ-9 was taken 6 to 12 months after it."
    ) % {"progress": progress(len(rows[OUTCOME]), int(rows[OUTCOME].sum()))}


def checks_of(result: dict[str, Any], validation: dict[str, Any]) -> list[Check]:
    n, events, correction = result["n"], result["events"], result["bootstrap"]
    lowest_slope = ACCEPTABLE_SLOPE[0]
    checks = [
        Check(_("Enough episodes"), is_enough(n, events), f"{progress(n, events)}."),
        Check(
            _("Better than chance"),
            validation["c_low"] > 0.5,
            _("C is %(c).2f (%(c_low).2f to %(c_high).2f) after optimism. The interval must lie above 0.50.")
            % validation,
        ),
        Check(
            _("Not overfitted"),
            validation["slope"] >= lowest_slope,
            _("The calibration slope is %(slope).2f after optimism. It must be at least %(lowest).2f.")
            % {"slope": validation["slope"], "lowest": lowest_slope},
        ),
        Check(
            _("Stable when resampled"),
            correction["failed"] <= TOLERABLE_FAILURES * correction["replicates"],
            _("%(failed)d of %(replicates)d bootstrap replicates could not be fitted. At most 5%% may fail.")
            % correction,
        ),
    ]
    if ratio := pooled(result, "oe"):
        low, high = ACCEPTABLE_RATIO
        detail = _("Relapses found over expected, at sites left out: %(ratio).2f. It must be %(low).2f to %(high).2f.")
        numbers = {"ratio": ratio["estimate"], "low": low, "high": high}
        checks.append(Check(_("Calibrated at other sites"), low <= ratio["estimate"] <= high, detail % numbers))
    return checks


def change_check(risk: np.ndarray, active_risk: np.ndarray, active_label: str) -> Check:
    change = float(np.abs(risk - active_risk).mean())
    detail = _("Risks differ from those of %(version)s by %(points).1f points on average. Up to %(most)d is routine.")
    numbers = {"version": active_label, "points": 100 * change, "most": round(100 * LARGEST_ROUTINE_CHANGE)}
    return Check(_("Risks move little"), change <= LARGEST_ROUTINE_CHANGE, detail % numbers, blocking=False)


def pooled(result: dict[str, Any], measure: str) -> dict[str, Any] | None:
    """A measure pooled over the sites left out in turn, if there were enough of them."""
    return ((result["iecv"] or {}).get("pooled") or {}).get(measure)
