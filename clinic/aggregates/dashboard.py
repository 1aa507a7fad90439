"""A site manager's figures, in words."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from clinic.aggregates.rates import Rate, pooled_rate
from clinic.aggregates.sites import DETAILS_EXPECTED, RECENT
from clinic.models import Aggregate, Status
from registry.details import DETAIL_KINDS
from registry.instruments import INSTRUMENTS
from registry.models import Alert, Site
from registry.plots import COLOURS, Plot

LATEST_ALERTS = 200

OUTCOMES = {
    "remission": (
        _("Remission within a year"),
        _("Of patients whose first episode began over a year ago, and who had a PHQ-9 from 8 weeks to a year into it."),
    ),
    "relapse": (
        _("Relapse by the first visit after six months"),
        _("Of patients whose first remission was over a year ago, and who had a PHQ-9 6 to 12 months after it."),
    ),
}
FOLLOW_UP = {
    "seen": _("Patients in follow-up who were seen in the last year"),
    "reassessed": _("First episodes with a PHQ-9 from 8 weeks to a year in"),
    "seen_after_six_months": _("First remissions with a PHQ-9 after 6 to 12 months"),
}


@dataclass(frozen=True)
class Comparison:
    title: Any
    definition: Any
    own: Rate | None
    pooled: Rate | None

    @property
    def plot(self) -> Plot:
        rates = [(_("This site"), self.own), (_("Whole registry"), self.pooled)]
        rows = [
            {
                "who": who,
                "percent": round(rate.percent),
                "low": round(rate.interval[0]),
                "high": round(rate.interval[1]),
            }
            for who, rate in rates
            if rate
        ]
        percent = {
            "type": "quantitative",
            "scale": {"domain": [0, 100]},
            "title": _("Per cent"),
            "axis": {"tickCount": 5},
        }
        colour = {
            "field": "who",
            "legend": None,
            "scale": {"domain": [who for who, _rate in rates], "range": [COLOURS[0], COLOURS[5]]},
        }
        spec = {
            "height": 70,
            "encoding": {
                "y": {
                    "field": "who",
                    "sort": None,
                    "title": None,
                    "axis": {"ticks": False, "domain": False, "labelPadding": 8},
                },
                "color": colour,
            },
            "layer": [
                {
                    "mark": {"type": "rule", "size": 3},
                    "encoding": {"x": {"field": "low", **percent}, "x2": {"field": "high"}},
                },
                {"mark": {"type": "point", "size": 130}, "encoding": {"x": {"field": "percent", **percent}}},
            ],
        }
        columns = {"who": _("Patients"), "percent": _("Per cent"), "low": _("From"), "high": _("To")}
        return Plot(self.title, spec, rows, columns, self.definition)


@dataclass(frozen=True)
class AlertTimes:
    open: int
    median: str
    slowest_tenth: str
    in_time: Rate | None


class Dashboard:
    def __init__(self, site: Site, own_sites: Collection[int], aggregate: Aggregate | None) -> None:
        self.site, self.own_sites, self.worked_out_at = site, own_sites, aggregate and aggregate.at
        self._by_site = {int(pk): counts for pk, counts in aggregate.figures.items()} if aggregate else {}

    def rate(self, name: str) -> Rate | None:
        counts = self._by_site.get(self.site.pk, {}).get(name)
        return Rate(*counts) if counts else None

    @property
    def followed(self) -> Rate | None:
        return self.rate("followed")

    @cached_property
    def overdue(self) -> int:
        return Status.objects.filter(site=self.site, due_on__lt=self.site.today()).count()

    @property
    def follow_up(self) -> list[tuple[Any, Rate]]:
        return self._rates(FOLLOW_UP)

    @property
    def completeness(self) -> list[tuple[Any, Rate]]:
        forms = {
            f"complete:{key}": _("{form}: every item").format(form=each.label) for key, each in INSTRUMENTS.items()
        }
        return self._rates({"item_9": _("PHQ-9: item 9")} | forms)

    @property
    def details(self) -> list[tuple[Any, Rate]]:
        kinds = {f"detail:{kind}": DETAIL_KINDS[kind].label for kind in DETAILS_EXPECTED}
        return self._rates({"detail:birth_date": _("Date of birth"), **kinds})

    @property
    def comparisons(self) -> list[Comparison]:
        comparisons = []
        for name, (title, definition) in OUTCOMES.items():
            by_site = {site: Rate(*counts[name]) for site, counts in self._by_site.items() if name in counts}
            comparisons.append(Comparison(title, definition, self.rate(name), pooled_rate(by_site, self.own_sites)))
        return comparisons

    @cached_property
    def alerts(self) -> AlertTimes:
        """An alert that is still open past its deadline counts as late, or ignoring one would improve the figure."""
        now, deadline = timezone.now(), timedelta(hours=self.site.alert_deadline_hours)
        ours = Alert.objects.at([self.site.pk])
        latest = ours.filter(opened_at__gt=now - RECENT).order_by("-pk")[:LATEST_ALERTS]
        times = list(latest.values_list("opened_at", "acknowledged_at"))
        waits = [acknowledged - opened for opened, acknowledged in times if acknowledged]
        judged = len(waits) + sum(not acknowledged and now - opened > deadline for opened, acknowledged in times)
        median = slowest_tenth = ""
        if waits:
            seconds = np.percentile([wait.total_seconds() for wait in waits], [50, 90])
            median, slowest_tenth = (_duration(each) for each in seconds.tolist())
        in_time = Rate(sum(wait <= deadline for wait in waits), judged) if judged else None
        return AlertTimes(ours.open().count(), median, slowest_tenth, in_time)

    def _rates(self, labels: dict[str, Any]) -> list[tuple[Any, Rate]]:
        return [(label, rate) for name, label in labels.items() if (rate := self.rate(name))]


def _duration(seconds: float) -> str:
    minutes = math.ceil(seconds / 60)
    return (
        _("{minutes} min").format(minutes=minutes) if minutes < 120 else _("{hours:.1f} h").format(hours=minutes / 60)
    )
