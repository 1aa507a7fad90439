"""The worklists: who is on each, in what order, and who may see it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, cached_property, reduce
from operator import or_
from typing import Any

from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from clinic.models import Status
from clinic.screening import Finding, short_label
from predictions.explaining import in_100
from predictions.relapse.settings import risk_thresholds
from registry.models import Patient, Site, User
from registry.permissions import Permission

DUE_SOON = timedelta(days=14)
WORSENED_WITHIN = timedelta(days=365)
FINDINGS_SHOWN = 4


@dataclass(frozen=True)
class Worklist:
    """`holds` gives the test for being on the list on a day. `order` is a column, with "-" for highest first."""

    key: str
    title: Any
    tab: Any
    heading: Any
    explanation: Any
    when_empty: Any
    order: str
    holds: Callable[[date], Q]
    permission: Permission = Permission.VIEW_CHARTS
    tone: str = ""

    @property
    def column(self) -> str:
        return self.order.lstrip("-")

    @cached_property
    def url(self) -> str:
        return reverse("clinic:worklist", args=[self.key])

    @property
    def needs_review(self) -> bool:
        return self.key in ("unanswered", "screens")

    @property
    def shows_scores(self) -> bool:
        return self.permission == Permission.VIEW_CHARTS

    def statuses(self, sites: Iterable[Site]) -> QuerySet[Status]:
        by_today = defaultdict(list)
        for site in sites:
            by_today[site.today()].append(site.pk)
        on_the_list = reduce(or_, (Q(site__among=ids) & self.holds(today) for today, ids in by_today.items()))
        return in_order(Status.objects.filter(on_the_list, **{f"{self.column}__isnull": False}), self.order)


def in_order(statuses: QuerySet[Status], order: str) -> QuerySet[Status]:
    # Ties run the same way as the column, so that one index gives the whole order.
    return statuses.order_by(order, "-pk" if order.startswith("-") else "pk")


_WORKLISTS = (
    Worklist(
        key="unanswered",
        title=_("Item 9 unanswered"),
        tab=_("Item 9 unanswered"),
        heading=_("Waiting for review"),
        explanation=_("The PHQ-9’s question on self-harm was left blank, and a blank is not a no."),
        when_empty=_("No unanswered item 9 is waiting for review."),
        order="-unanswered_on",
        holds=lambda today: Q(),
        tone="warning",
    ),
    Worklist(
        key="screens",
        title=_("Positive screens to review"),
        tab=_("Positive screens"),
        heading=_("Waiting for review"),
        explanation=_("Raw scores at or above the cut-off, which no clinician has marked as reviewed."),
        when_empty=_("No positive screen is waiting for review."),
        order="-screen_on",
        holds=lambda today: Q(),
    ),
    Worklist(
        key="due",
        title=_("Due or overdue"),
        tab=_("Due or overdue"),
        heading=_("Due"),
        explanation=_("By the site’s schedules, up to two weeks ahead."),
        when_empty=_("Nobody is due in the next two weeks."),
        order="due_on",
        holds=lambda today: Q(due_on__lte=today + DUE_SOON),
        permission=Permission.ENTER_DATA,
    ),
    Worklist(
        key="worsened",
        title=_("Worsened or relapsed"),
        tab=_("Worsened or relapsed"),
        heading=_("Change"),
        explanation=_("The latest score rose by more than measurement error, or depression came back after remission."),
        when_empty=_("Nobody has reliably worsened or relapsed."),
        order="-worsened_on",
        holds=lambda today: Q(worsened_on__gte=today - WORSENED_WITHIN),
    ),
    Worklist(
        key="risk",
        title=_("In remission, highest risk first"),
        tab=_("Risk of relapse"),
        heading=_("Risk of relapse"),
        explanation=_("The risk of relapse is a rough guide. A low one is never a reason to withhold care."),
        when_empty=_("Nobody has a current risk. That needs a recent visit in remission, and an active model."),
        order="-risk",
        holds=lambda today: Q(risk_until__gte=today),
    ),
)
WORKLISTS = {worklist.key: worklist for worklist in _WORKLISTS}


@dataclass(frozen=True)
class Row:
    status: Status
    patient: Patient
    site: Site
    thresholds: Callable[[], list[float]]

    @cached_property
    def findings(self) -> list[Finding]:
        return [Finding(*each) for each in json.loads(self.status.findings)]

    @property
    def findings_shown(self) -> list[Finding]:
        return self.findings[:FINDINGS_SHOWN]

    @cached_property
    def findings_hidden(self) -> int:
        return max(len(self.findings) - FINDINGS_SHOWN, 0)

    @property
    def responses(self) -> str:
        return " ".join(str(finding.response) for finding in self.findings)

    @property
    def rises(self) -> list[tuple[str, int, int]]:
        return [(short_label(scale), before, now) for scale, before, now in json.loads(self.status.rises)]

    @cached_property
    def days_overdue(self) -> int:
        return (self.site.today() - self.status.due_on).days if self.status.due_on else 0

    @property
    def risk_in_100(self) -> int:
        return in_100(self.status.risk or 0)

    @cached_property
    def threshold_reached(self) -> int | None:
        reached = [threshold for threshold in self.thresholds() if (self.status.risk or 0) >= threshold]
        return in_100(reached[-1]) if reached else None


def rows_for(user: User, sites: Iterable[Site], pages: Iterable[tuple[Worklist, Sequence[int]]]) -> list[list[Row]]:
    """The rows of each list's page of patients. A cached status proves nothing: the patient must be visible now."""
    pages = list(pages)
    visible = Patient.objects.visible_to(user).filter(pk__among={pk for _list, ids in pages for pk in ids})
    by_id, thresholds = {site.pk: site for site in sites}, cache(risk_thresholds)
    rows = {
        patient.pk: Row(patient.status, patient, by_id[patient.site_id], thresholds)
        for patient in visible.filter(status__site=F("site"), site__among=by_id).select_related("identity", "status")
    }
    # A status may have been worked out again since its list was read.
    return [
        [rows[pk] for pk in ids if pk in rows and getattr(rows[pk].status, worklist.column) is not None]
        for worklist, ids in pages
    ]
