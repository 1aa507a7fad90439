"""Where rows come from: the registry at a pin. Whatever a researcher gets passes through here."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import F, QuerySet

from exchange.exporting import frames, people
from exchange.exporting.model_frames import PinnedModels
from exchange.exporting.overlapping import overlapped
from exchange.exporting.people import Mask, People
from exchange.exporting.pins import Pin
from exchange.exporting.rows import Frame, Rows, no_rows, numbers, texts, to_rows
from exchange.exporting.schema import ExportError, Table
from exchange.exporting.tables import CHANGES, PERIOD_TABLES, catalogue
from exchange.models import Project, Snapshot
from registry.instruments import INSTRUMENTS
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


@dataclass(frozen=True)
class Part:
    """Some rows, with keys that never decrease through a table and that later writes cannot change."""

    rows: Rows
    keys: Ids


class Source:
    """The registry at a pin: a project's disguised patients or, with no project, everyone as they are."""

    snapshot: Snapshot | None = None

    def __init__(self, project: Project | None, pin: Pin, filters: Filters | None = None) -> None:
        self.project, self.pin, self.filters = project, pin, filters or Filters()
        self.identified = project is None
        self.sites = dict((project.sites if project else Site.objects).values_list("pk", "code"))

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {
            name: each for name, each in self._catalogue().items() if not self.project or name in self.project.tables
        }

    @cached_property
    def models(self) -> PinnedModels:
        return PinnedModels(self.pin)

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise ExportError(f"The table must be one of {', '.join(self.tables)}.", "table")
        if self.filters and not self.tables[name].has_patients:
            raise ExportError(f"The table {name} has no patients, so it takes no filter.", "table")
        return self.tables[name]

    def every_table(self) -> list[Table]:
        return list(self.tables.values())

    def read(self, table: Table) -> Iterator[Rows]:
        if self.snapshot or table.name not in ("visits", *INSTRUMENTS):
            return (part.rows for part in self.parts(table))
        groups = self.people(having=table.name if table.name in INSTRUMENTS else "")
        fetched = ((chosen, self._fetched(table, chosen)) for chosen in groups)
        return overlapped(lambda each: self.part(table, *each).rows, fetched)

    def parts(self, table: Table, start: int = 0, size: int | None = None) -> Iterator[Part]:
        if table is CHANGES:
            yield from map(self._changes, self._candidates(start, size))
        elif not table.has_patients:
            rows = self.whole(table)
            yield Part(rows[start:], np.arange(start, len(rows)))
        else:
            yield from (self.part(table, chosen) for chosen in self.people(start, size))

    def people(self, start: int = 0, size: int | None = None, having: str = "") -> Iterator[People]:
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
        for candidates in Source(self.project, self.pin)._candidates():
            members = candidates[self._was_member(candidates, self.pin)]
            counts.update(members=len(members), withdrawn=int((~self._still_consents(members)).sum()))
        return counts

    def part(self, table: Table, chosen: People, group: frames.Group | None = None) -> Part:
        part = self._part(table, chosen, group or self.group(chosen))
        if table.name != "visits" or not self.filters.instruments:
            return part
        kept = np.any([part.rows[f"has_{key}"].to_numpy() for key in self.filters.instruments], axis=0)
        return Part(part.rows.filter(kept), part.keys[kept])

    def _part(self, table: Table, chosen: People, group: frames.Group) -> Part:
        frame = self._frame(table.name, group)
        if frame is None:
            return Part(no_rows(table), chosen.key[:0])
        place = chosen.place_of(frame["patient"])
        rows = self._disguised(table, frame, chosen, place)
        if (np.diff(place) < 0).any():
            rows = rows.take(numbers(np.argsort(place, kind="stable")))
        return Part(rows, chosen.key[np.sort(place)])

    def group(self, chosen: People) -> frames.Group:
        return frames.Group(chosen.id, self.pin.as_of, identified=self.identified)

    def whole(self, table: Table) -> Rows:
        """A table that has no patients."""
        return to_rows(table, dict(zip(table.names, zip(*self.models.records(table.name), strict=True), strict=True)))

    def _fetched(self, table: Table, chosen: People) -> frames.Group:
        """With everything read that `part` needs for a table of responses."""
        group = self.group(chosen)
        group.responses(*(INSTRUMENTS if table.name == "visits" else [table.name]))
        if table.name == "visits" and self.models.scorers:
            _ = group.conditions
        return group

    def _catalogue(self) -> dict[str, Table]:
        return catalogue(identified=self.identified)

    def _candidates(self, start: int = 0, size: int | None = None) -> Iterator[People]:
        if not self.project:
            return people.everyone(self.pin.as_of)
        wanted = self.project.participants.all()
        if self._few_touched is not None:
            wanted = wanted.filter(patient__among=self._few_touched)
        if self.filters.sites:
            wanted = wanted.filter(people.may_have_been_at(self.filters.sites, self.pin.as_of))
        return people.participants(wanted, self.pin.as_of, start, size)

    def _was_member(self, some: People, pin: Pin) -> Mask:
        if self.identified:
            return np.ones(len(some), dtype=bool)
        sites = some.site if pin is self.pin else people.sites_at(some.id, pin.as_of)
        # Which sites were approved at an earlier pin is not kept, and a needless removal is harmless.
        approved = np.isin(sites, list(self.sites)) | (pin is not self.pin and pin.revision != self.pin.revision)
        return np.asarray(approved & people.consented(some.id, pin.as_of))

    def _still_consents(self, some: People) -> Mask:
        return np.ones(len(some), dtype=bool) if self.identified else people.still_consenting(some.id, self.pin.as_of)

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

    def _changes(self, some: People) -> Part:
        since = self.filters.since
        assert since is not None
        released = self._was_member(some, self.pin) & self._still_consents(some)
        listed = np.where(released, self._is_updated(some, since), self._was_member(some, since))
        frame = {"patient": some.name[listed], "change": np.where(released, "updated", "removed")[listed]}
        return Part(to_rows(CHANGES, frame), some.key[listed])

    def _frame(self, name: str, group: frames.Group) -> Frame | None:
        if name in INSTRUMENTS:
            return frames.instrument_frame(group, name)
        if name in PERIOD_TABLES:
            return frames.periods_frame(group, name)
        if name == "patients":
            return frames.patients_frame(group)
        if name == "visits":
            return frames.visits_frame(group) | self.models.adjusted_frame(group)
        return self.models.frame(name, group)

    def _disguised(self, table: Table, frame: Frame, chosen: People, place: Ids) -> Rows:
        """Dates are found by their type, so that a column added later cannot be left unshifted."""
        shift = chosen.shift_days[place].astype("timedelta64[D]")
        dates = {
            column.name: np.asarray(frame[column.name], dtype="datetime64[D]") + shift
            for column in table.columns
            if column.type == "date"
        }
        sites, rows = texts([self.sites[site] for site in chosen.site.tolist()]), numbers(place)
        who = {"site": sites.take(rows), table.names[1]: texts(chosen.name.tolist()).take(rows)}
        return to_rows(table, frame | dates | who)
