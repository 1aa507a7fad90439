"""From what was asked for to a source, by the same rules for the API, the download page and the command line."""

from collections.abc import Sequence
from dataclasses import replace

from exchange.exporting.model_frames import pin_now
from exchange.exporting.people import admit_participants
from exchange.exporting.pins import Pin, seal, unseal
from exchange.exporting.schema import ExportError, NoSnapshotError
from exchange.exporting.selection import Filters
from exchange.exporting.sources import Source
from exchange.models import Project
from registry.models import Site


def open_source(
    project: Project | None,
    *,
    snapshot: str = "",
    at: str | Pin = "",
    scores: str = "",
    site: Sequence[str] = (),
    condition: Sequence[str] = (),
    instrument: Sequence[str] = (),
    changed_since: str = "",
) -> Source:
    """With no project, the export is identified. `scores` is "active", "as_shown", or empty for the default."""
    filters = Filters(_sites(project, site), list(condition), list(instrument))
    if project is None:
        if snapshot or at or changed_since:
            raise ExportError("Snapshots and checkpoints belong to a project.")
        return Source(None, pin_now(scores), filters)
    if not project.is_running:
        raise ExportError("This project has ended.")
    if changed_since:
        filters = replace(filters, since=_pin_of(project, changed_since, "changed_since"))
    pin = _pin_of(project, at, "at") if at and isinstance(at, str) else at or None
    source = _project_source(project, snapshot, pin, scores, filters)
    if scores and (scores == "as_shown") != (source.pin.activations is not None):
        raise ExportError("A snapshot or a checkpoint fixes its model versions, which are not these.", "scores")
    if filters.since and filters.since.as_of > source.pin.as_of:
        raise ExportError("This checkpoint is later than the data asked for.", "changed_since")
    return source


def checkpoint_of(source: Source) -> str:
    return seal(source.project, "checkpoint", source.pin.to_json()) if source.project else ""


def live_source(project: Project, scores: str = "active", filters: Filters | None = None) -> Source:
    pin = replace(pin_now(scores), revision=project.revision)
    admit_participants(project, pin.as_of)
    return Source(project, pin, filters)


def _project_source(project: Project, name: str, pin: Pin | None, scores: str, filters: Filters) -> Source:
    if project.is_live and not name and not (pin and pin.snapshot):
        # Never as shown by default: the version beside a visit tells the week in which it truly took place.
        return Source(project, pin, filters) if pin else live_source(project, scores or "active", filters)
    snapshots = project.snapshots.ready()
    if name:
        snapshots = snapshots.filter(name=name)
    if pin:
        snapshots = snapshots.filter(pk=pin.snapshot) if pin.snapshot else snapshots.none()
    if found := snapshots.first():
        from exchange.exporting.stored import SnapshotSource

        return SnapshotSource(found, filters)
    if pin:
        raise ExportError("The data that this refers to is not open to the project.", "at")
    if name:
        raise NoSnapshotError("The project has no snapshot of that name.", "snapshot")
    raise NoSnapshotError("The project reads snapshots, and has none yet. An administrator can make one.")


def _pin_of(project: Project, checkpoint: str, parameter: str) -> Pin:
    return Pin(**unseal(project, "checkpoint", checkpoint, parameter))


def _sites(project: Project | None, codes: Sequence[str]) -> list[Site]:
    if not codes:
        return []
    known = {site.code.upper(): site for site in (project.sites if project else Site.objects).all()}
    if any(code.upper() not in known for code in codes):
        raise ExportError(f"The site must be one of {', '.join(site.code for site in known.values())}.", "site")
    return [known[code.upper()] for code in codes]
