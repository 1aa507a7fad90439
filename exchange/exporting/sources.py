"""Where rows come from: the registry at a pin. Whatever a researcher gets passes through here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exchange.exporting import frames
from exchange.exporting.model_frames import PinnedModels
from exchange.exporting.overlapping import overlapped
from exchange.exporting.people import People
from exchange.exporting.pins import Pin
from exchange.exporting.rows import Frame, Rows, no_rows, numbers, texts, to_rows
from exchange.exporting.schema import ExportError, Table
from exchange.exporting.selection import Filters, Selection
from exchange.exporting.tables import CHANGES, PERIOD_TABLES, catalogue
from exchange.models import Project, Snapshot
from registry.instruments import INSTRUMENTS
from registry.reading import Ids


@dataclass(frozen=True)
class Part:
    """Some rows, with keys that never decrease through a table and that later writes cannot change."""

    rows: Rows
    keys: Ids


class Source:
    """A project's tables or, with no project, the identified ones."""

    snapshot: Snapshot | None = None

    def __init__(self, project: Project | None, pin: Pin, filters: Filters | None = None) -> None:
        self.project, self.pin, self.filters = project, pin, filters or Filters()
        self.identified = project is None
        self.selection = Selection(project, pin, self.filters)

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
        """A whole table. Responses, which are most of the data, are scored while the next group's are fetched."""
        if self.snapshot or table.name not in ("visits", *INSTRUMENTS):
            return (part.rows for part in self.parts(table))
        fetched = ((chosen, self._fetched(table, chosen)) for chosen in self._groups(table))
        return overlapped(lambda each: self.part(table, *each).rows, fetched)

    def parts(self, table: Table, start: int = 0, size: int | None = None) -> Iterator[Part]:
        if table is CHANGES:
            for some, released in self.selection.changes(start, size):
                frame = {"patient": some.name, "change": np.where(released, "updated", "removed")}
                yield Part(to_rows(CHANGES, frame), some.key)
        elif not table.has_patients:
            rows = self.whole(table)
            yield Part(rows[start:], np.arange(start, len(rows)))
        else:
            yield from (self.part(table, chosen) for chosen in self._groups(table, start, size))

    def _groups(self, table: Table, start: int = 0, size: int | None = None) -> Iterator[People]:
        having = table.name if table.name in INSTRUMENTS and not self.snapshot else ""
        return self.selection.groups(start, size, having)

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
        sites, rows = texts([self.selection.sites[site] for site in chosen.site.tolist()]), numbers(place)
        who = {"site": sites.take(rows), table.names[1]: texts(chosen.name.tolist()).take(rows)}
        return to_rows(table, frame | dates | who)
