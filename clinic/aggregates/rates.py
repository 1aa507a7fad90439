"""Proportions with intervals, and the rule for when the pooled one may be shown."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

FEWEST_IN_A_CELL = 10
OTHERS_ROUNDED_TO = 5
Z_95 = 1.959964


@dataclass(frozen=True)
class Rate:
    events: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.events / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, in per cent."""
        centre = self.events + Z_95**2 / 2
        reach = Z_95 * math.sqrt(self.events * (self.total - self.events) / self.total + Z_95**2 / 4)
        scale = 100 / (self.total + Z_95**2)
        return max(0, (centre - reach) * scale), min(100, (centre + reach) * scale)


def pooled_rate(by_site: Mapping[int, Rate], own_sites: Collection[int]) -> Rate | None:
    """The whole registry's rate, or None if it would give too much away.

    Readers can subtract their own sites, so the test is on what is left: patients with the outcome, those without it,
    and those outside its largest site must each be a large enough cell. The last also rules out a single other site.
    Their counts are then rounded, so that comparing two days, or two rates, gives no exact count either.
    """
    others = [rate for site, rate in by_site.items() if site not in own_sites]
    events, total = sum(rate.events for rate in others), sum(rate.total for rate in others)
    beyond_the_largest = total - max((rate.total for rate in others), default=0)
    if min(events, total - events, beyond_the_largest) < FEWEST_IN_A_CELL:
        return None
    met, unmet = (round(count / OTHERS_ROUNDED_TO) * OTHERS_ROUNDED_TO for count in (events, total - events))
    own = [rate for site, rate in by_site.items() if site in own_sites]
    return Rate(met + sum(rate.events for rate in own), met + unmet + sum(rate.total for rate in own))
