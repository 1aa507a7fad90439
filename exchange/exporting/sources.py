"""Where rows come from: the registry at a pin, or a snapshot. Whatever a researcher gets passes through here."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from django.db.models import QuerySet

from exchange.exporting import frames, people
from exchange.exporting.model_frames import PinnedModels
from exchange.exporting.people import Mask, People
from exchange.exporting.pins import Pin
from exchange.exporting.rows import Frame, Rows, arrow_schema, to_rows
from exchange.exporting.schema import ExportError, Table
from exchange.exporting.tables import CHANGES, PERIOD_TABLES, catalogue
from exchange.models import Project, Snapshot
from registry.instruments import INSTRUMENTS
from registry.models import Detail, Response, Site
from registry.reading import PATIENTS_PER_READ, Ids, changed_patients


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
        return (part.rows for part in self.parts(table))

    def parts(self, table: Table, start: int = 0, size: int | None = None) -> Iterator[Part]:
        if table is CHANGES:
            yield from map(self._changes, self._candidates(start, size))
        elif not table.has_patients:
            rows = self.whole(table)
            yield Part(rows[start:], np.arange(start, len(rows)))
        else:
            for chosen in self.people(start, size):
                part = self.part(table, chosen)
                if table.name == "visits" and self.filters.instruments:
                    kept = np.any([part.rows[f"has_{key}"].to_numpy() for key in self.filters.instruments], axis=0)
                    part = Part(part.rows.filter(kept), part.keys[kept])
                yield part

    def people(self, start: int = 0, size: int | None = None) -> Iterator[People]:
        """Consent is checked again for each group, so a withdrawal reaches even an export that is under way."""
        for candidates in self._candidates(start, size):
            chosen = self._filtered(candidates[self._is_released(candidates)])
            if self.filters.since:
                chosen = chosen[self._is_updated(chosen, self.filters.since)]
            if len(chosen):
                yield chosen

    def head_count(self) -> Counter[str]:
        """Those who were in the project at the pin, and those of them who have withdrawn or been erased since."""
        counts: Counter[str] = Counter()
        for candidates in Source(self.project, self.pin)._candidates():
            members = candidates.id[self._was_member(candidates, self.pin)]
            counts["members"] += len(members)
            counts["withdrawn"] += (
                0 if self.identified else int((~people.still_consenting(members, self.pin.as_of)).sum())
            )
        return counts

    def part(self, table: Table, chosen: People, group: frames.Group | None = None) -> Part:
        frame = self._frame(table.name, group or frames.Group(chosen.id, self.pin.as_of, identified=self.identified))
        if frame is None:
            return Part(arrow_schema(table).empty_table(), chosen.key[:0])
        place = chosen.place_of(frame["patient"])
        rows = self._disguised(table, frame, chosen, place)
        if (np.diff(place) < 0).any():
            rows = rows.take(np.argsort(place, kind="stable"))
        return Part(rows, chosen.key[np.sort(place)])

    def whole(self, table: Table) -> Rows:
        """A table that has no patients."""
        return to_rows(table, dict(zip(table.names, zip(*self.models.records(table.name), strict=True), strict=True)))

    def _catalogue(self) -> dict[str, Table]:
        return catalogue(identified=self.identified)

    def _candidates(self, start: int = 0, size: int | None = None) -> Iterator[People]:
        if self.project:
            return people.participants(self.project, self.pin.as_of, start=start, size=size, among=self._few_touched)
        return people.everyone(self.pin.as_of)

    def _was_member(self, some: People, pin: Pin) -> Mask:
        if self.identified:
            return np.ones(len(some), dtype=bool)
        sites = some.site if pin is self.pin else people.sites_at(some.id, pin.as_of)
        # Which sites were approved at an earlier pin is not kept, and a needless removal is harmless.
        approved = np.isin(sites, list(self.sites)) | (pin is not self.pin and pin.revision != self.pin.revision)
        return np.asarray(approved & people.consented(some.id, pin.as_of))

    def _is_released(self, some: People) -> Mask:
        members = self._was_member(some, self.pin)
        return members if self.identified else members & people.still_consenting(some.id, self.pin.as_of)

    def _filtered(self, some: People) -> People:
        as_of, filters = self.pin.as_of, self.filters
        if filters.sites:
            some = some[np.isin(some.site, [site.pk for site in filters.sites])]
        wanted: list[QuerySet[Any]] = []
        if filters.conditions:
            wanted.append(Detail.objects.current(as_of).filter(kind="condition", value__in=filters.conditions))
        if filters.instruments:
            wanted.append(Response.objects.current(as_of).filter(instrument__in=filters.instruments))
        for facts in wanted:
            having = facts.filter(patient__among=some.id).values_list("patient", flat=True).distinct()
            some = some[np.isin(some.id, list(having))]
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
        released = self._is_released(some)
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
        sites = pa.array([self.sites[site] for site in chosen.site.tolist()], pa.string())
        who = {"site": sites.take(place), table.names[1]: pa.array(chosen.name, pa.string()).take(place)}
        return to_rows(table, frame | dates | who)


class SnapshotSource(Source):
    """The same choice of patients, but rows and columns exactly as they were stored."""

    snapshot: Snapshot

    def __init__(self, snapshot: Snapshot, filters: Filters | None = None) -> None:
        super().__init__(snapshot.project, Pin(**snapshot.contents["pin"]), filters)
        self.snapshot = snapshot

    def part(self, table: Table, chosen: People, group: frames.Group | None = None) -> Part:
        stored = self.snapshot.parts.filter(table=table.name, last__gte=chosen.key[0], first__lte=chosen.key[-1])
        rows = unpacked(table, stored.order_by("last").values_list("content", flat=True))
        place = pc.index_in(rows["patient"], pa.array(chosen.name, pa.string()))
        return Part(rows.filter(place.is_valid()), chosen.key[place.drop_null().to_numpy()])

    def whole(self, table: Table) -> Rows:
        return unpacked(table, self.snapshot.parts.filter(table=table.name).values_list("content", flat=True))

    def _catalogue(self) -> dict[str, Table]:
        return {stored["name"]: Table.from_json(stored) for stored in self.snapshot.contents["codebook"]}


def packed(rows: Rows) -> bytes:
    stored = pa.BufferOutputStream()
    pq.write_table(rows, stored, compression="zstd", write_statistics=False)
    return bytes(stored.getvalue())


def unpacked(table: Table, contents: Iterable[bytes | memoryview]) -> Rows:
    parts = [pq.ParquetFile(pa.BufferReader(bytes(content))).read(use_threads=False) for content in contents]
    return pa.concat_tables([arrow_schema(table).empty_table(), *parts])
