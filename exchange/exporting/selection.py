"""Whose rows an export may hold: consent, the approved sites and the filters, all as of one pin."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import F, QuerySet

from exchange.exporting import people
from exchange.exporting.people import Mask, People
from exchange.exporting.pins import Pin
from exchange.models import Participant, Project
from registry.models import Detail, Response, Site
from registry.reading import PATIENTS_PER_READ, Ids, changed_patients
from registry.sql import Among, fetch_arrays

# A filtered page sifts this many patients for each that it needs, which is cheaper than a second round.
SIFTED_PER_MATCH = 8


@dataclass(frozen=True)
class Filters:
    """A patient must match one value of each filter that is given."""

    sites: list[Site] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    instruments: list[str] = field(default_factory=list)
    since: Pin | None = None

    def __bool__(self) -> bool:
        return bool(self.sites or self.conditions or self.instruments or self.since)


class Selection:
    """A project's disguised patients or, with no project, everyone as they are."""

    def __init__(self, project: Project | None, pin: Pin, filters: Filters) -> None:
        self.project, self.pin, self.filters = project, pin, filters
        self.sites = dict((project.sites if project else Site.objects).values_list("pk", "code"))

    def groups(self, start: int = 0, size: int | None = None, having: str = "") -> Iterator[People]:
        """Groups that start at `size` and double. `having` passes over those without that instrument."""
        step = size or people.PATIENTS_PER_GROUP
        is_selective = self.filters.conditions or self.filters.instruments
        for candidates in self._candidates(start, size and size * (SIFTED_PER_MATCH if is_selective else 1)):
            wanted = self._filtered(candidates, having)
            members = wanted[self._was_member(wanted, self.pin)]
            while len(members):
                step = min(step, people.PATIENTS_PER_GROUP)
                group, members, step = members[:step], members[step:], 2 * step
                # Checked for each group, so that a withdrawal reaches even an export that is under way.
                if len(chosen := group[self._still_consents(group)]):
                    yield chosen

    def head_count(self) -> Counter[str]:
        """Those who were in the project at the pin, and those of them who have withdrawn or been erased since."""
        counts: Counter[str] = Counter()
        for candidates in Selection(self.project, self.pin, Filters())._candidates():
            members = candidates[self._was_member(candidates, self.pin)]
            counts.update(members=len(members), withdrawn=int((~self._still_consents(members)).sum()))
        return counts

    def changes(self, start: int, size: int | None) -> Iterator[tuple[People, Mask]]:
        """Those whose rows differ from the earlier checkpoint's, and which of them are still released."""
        since = self.filters.since
        assert since is not None
        for some in self._candidates(start, size):
            released = self._was_member(some, self.pin) & self._still_consents(some)
            listed = np.where(released, self._is_updated(some, since), self._was_member(some, since))
            yield some[listed], released[listed]

    def _candidates(self, start: int = 0, size: int | None = None) -> Iterator[People]:
        if not self.project:
            return people.everyone(self.pin.as_of)
        wanted = self.project.participants.all()
        if self._few_touched is not None:
            # In two steps, or SQLite would walk all the project's pseudonyms to have these few in order.
            [few] = fetch_arrays(wanted.filter(patient__among=self._few_touched).values_list("pk"), np.int64)
            wanted = Participant.objects.filter(pk__among=few)
        if self.filters.sites:
            wanted = wanted.filter(people.may_have_been_at(self.filters.sites, self.pin.as_of))
        return people.participants(wanted, self.pin.as_of, start, size)

    def _was_member(self, some: People, pin: Pin) -> Mask:
        if not self.project:
            return np.ones(len(some), dtype=bool)
        sites = some.site if pin is self.pin else people.sites_at(some.id, pin.as_of)
        # Which sites were approved at an earlier pin is not kept, and a needless removal is harmless.
        approved = np.isin(sites, list(self.sites)) | (pin is not self.pin and pin.revision != self.pin.revision)
        return np.asarray(approved & people.consented(some.id, pin.as_of))

    def _still_consents(self, some: People) -> Mask:
        return people.still_consenting(some.id, self.pin.as_of) if self.project else np.ones(len(some), dtype=bool)

    def _filtered(self, some: People, having: str) -> People:
        as_of, filters = self.pin.as_of, self.filters
        if filters.sites:
            some = some[np.isin(some.site, [site.pk for site in filters.sites])]
        if filters.since:
            some = some[self._is_updated(some, filters.since)]
        wanted: list[QuerySet[Any]] = []
        if filters.conditions:
            wanted.append(Detail.objects.current(as_of).filter(kind="condition", value__in=filters.conditions))
        if filters.instruments:
            wanted.append(Response.objects.current(as_of).filter(instrument__in=filters.instruments))
        if having:
            # Withdrawn responses do no harm here, and without that test the index alone answers.
            wanted.append(Response.objects.filter(instrument=having))
        for facts in wanted:
            [found] = fetch_arrays(facts.filter(Among(F("patient"), some.id)).values_list("patient"), np.int64)
            some = some[np.isin(some.id, found)]
        return some

    @cached_property
    def _few_touched(self) -> Ids | None:
        """Polling for changes should cost what has changed, not the size of the registry."""
        since = self.filters.since
        if since is None or not self.pin.has_basis_of(since):
            return None
        touched = changed_patients(since.as_of)
        return touched if len(touched) <= PATIENTS_PER_READ else None

    @cached_property
    def _changed(self) -> Ids:
        return changed_patients(self.filters.since.as_of if self.filters.since else 0, self.pin.as_of)

    def _is_updated(self, some: People, since: Pin) -> Mask:
        return np.isin(some.id, self._changed) | (not self.pin.has_basis_of(since))
