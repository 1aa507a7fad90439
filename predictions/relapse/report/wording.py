"""Names and small formats that the report's sections share."""

import math
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from predictions.labels import LABELS
from predictions.prognosis.arrays import NORMAL_95
from predictions.prognosis.performance import concordance_interval, log_ratio_se
from predictions.relapse.cohort import ARM

Report = dict[str, Any]
Interval = tuple[float | None, float | None, float | None]

MEASURES = {
    "c": gettext_lazy("C statistic"),
    "slope": gettext_lazy("Calibration slope"),
    "citl": gettext_lazy("Calibration in the large"),
    "oe": gettext_lazy("Observed over expected"),
}
MODELS = {
    "multilevel": gettext_lazy("Multilevel logistic regression"),
    "gee": gettext_lazy("Exchangeable GEE"),
    "robust": gettext_lazy("Logistic regression with errors clustered by site"),
    "ordinary": gettext_lazy("Ordinary logistic regression"),
}
NO_INTERVAL: Interval = (None, None, None)


def site_name(report: Report, code: str) -> str:
    name = report["sites"][code]["name"]
    is_shared = sum(site["name"] == name for site in report["sites"].values()) > 1
    return f"{name} ({code})" if is_shared else name


def term_label(term: str) -> str:
    name, _colon, place = term.partition(":")
    if name == "intercept":
        return _("Intercept")
    if name == ARM:
        return _("%(label)s (an adjustment, not an effect)") % {"label": LABELS[name]}
    return (
        _("%(label)s, curve term %(place)s") % {"label": LABELS[name], "place": place} if place else str(LABELS[name])
    )


def listed(names: list[str]) -> str:
    return "; ".join(str(LABELS[name]) for name in names)


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None


def number(value: float, digits: int = 2) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def with_interval(estimate: float | None, low: float | None, high: float | None) -> str | None:
    if estimate is None or low is None or high is None:
        return None if estimate is None else number(estimate)
    interval = _("%(low)s to %(high)s") % {"low": number(low), "high": number(high)}
    return f"{number(estimate)} ({unbroken(interval)})"


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def interval_of(measures: Report | None, key: str) -> Interval:
    """A measure and its 95% interval. Observed over expected needs `n` and `events` beside it."""
    if not measures or (value := measures[key]) is None:
        return NO_INTERVAL
    if key == "oe":
        factor = math.exp(NORMAL_95 * log_ratio_se(measures["events"], measures["n"]))
        return value, value / factor, value * factor
    if (se := measures[f"{key}_se"]) is None:
        return value, None, None
    if key == "c":
        return value, *concordance_interval(value, se)
    return value, value - NORMAL_95 * se, value + NORMAL_95 * se


def pooled_interval(summary: Report | None, kind: str = "ci") -> Interval:
    return (summary["estimate"], summary[f"{kind}_low"], summary[f"{kind}_high"]) if summary else NO_INTERVAL


def odds_ratio(coefficient: Report | None) -> Interval:
    # Near separation an interval can be too wide for its end to be a number.
    if not coefficient or coefficient["ci_high"] > 700:
        return NO_INTERVAL
    return coefficient["odds_ratio"], math.exp(coefficient["ci_low"]), math.exp(coefficient["ci_high"])
