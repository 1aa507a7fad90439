"""What a version of an adjustment must show before it is used."""

from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from refits.kinds import Check

if TYPE_CHECKING:
    from scoring.psychometrics.adjusting import Adjustment


def checks_of(
    adjustment: "Adjustment", fit: dict[str, Any], change: dict[str, Any] | None, limits: dict[str, Any]
) -> list[Check]:
    n = adjustment.fit.n
    free = [term.name for term in adjustment.fit.model.terms if term.value is None]
    unsettled = [name for name in free if adjustment.fit.parameters[name].se is None]
    weights = adjustment.scale.weights
    lowest = min(weights.loadings.min(), weights.baseline_loadings.min())
    return [
        Check(
            _("Enough patients"),
            n >= limits["min_patients"],
            _("%(n)s with a complete visit; %(needed)s are needed.")
            % {"n": f"{n:,}", "needed": limits["min_patients"]},
        ),
        Check(
            _("Converged"),
            not unsettled,
            _("No standard error could be found for %(names)s.") % {"names": ", ".join(unsettled)}
            if unsettled
            else _("All %(count)s parameters have an estimate and a standard error.") % {"count": len(free)},
        ),
        Check(
            _("Admissible"),
            bool(adjustment.admissible and lowest > 0),
            _("The lowest loading is %(lowest).2f; each must be above 0.") % {"lowest": lowest}
            if adjustment.admissible
            else _("The solution implies a negative variance or a correlation beyond 1."),
        ),
        _fit_check(fit, limits),
        _movement_check(change, limits),
    ]


def _fit_check(fit: dict[str, Any], limits: dict[str, Any]) -> Check:
    if "failed" in fit:
        return Check(_("The model fits"), False, fit["failed"])
    passed = (
        fit["cfi"] >= limits["min_cfi"] and fit["rmsea"] <= limits["max_rmsea"] and fit["srmr"] <= limits["max_srmr"]
    )
    detail = _(
        "CFI %(cfi).3f (at least %(min_cfi)g), RMSEA %(rmsea).3f (at most %(max_rmsea)g), "
        "SRMR %(srmr).3f (at most %(max_srmr)g)."
    )
    return Check(_("The model fits"), passed, detail % (fit | limits))


def _movement_check(change: dict[str, Any] | None, limits: dict[str, Any]) -> Check:
    name = _("Scores move little")
    if change is None:
        return Check(name, True, _("No fitted version is active, so no adjusted score can move."), blocking=False)
    if "failed" in change:
        return Check(name, False, change["failed"], blocking=False)
    moved = 100 * change["moved_2_or_more"] / change["n"]
    crossed = 100 * (change["fell"] + change["rose"]) / change["n"]
    detail = _(
        "%(moved).1f%% of latest scores move by 2 or more (at most %(max_moved_percent)g%%), "
        "and %(crossed).1f%% cross the cut-off (at most %(max_reclassified_percent)g%%)."
    )
    passed = moved <= limits["max_moved_percent"] and crossed <= limits["max_reclassified_percent"]
    return Check(name, passed, detail % ({"moved": moved, "crossed": crossed} | limits), blocking=False)
