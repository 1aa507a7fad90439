"""A file sent to the page or the API. It waits in its import's folder, and is worked on here or by a worker."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.files.reading import read_tables
from exchange.files.table import Table
from exchange.importing.checking import Progress, check_tables
from exchange.importing.mapping import Mapping
from exchange.importing.report import LISTED_FAULTS, Report, build_report, unreadable_report, write_faults
from exchange.importing.sites import Sites
from exchange.importing.storing import begin_undo, finish_undo, store
from exchange.importing.tidying import abandon, drop_files
from exchange.models.imports import Import, SavedMapping
from jobs.queue import enqueue
from jobs.work import JobError, Work
from registry.models import Site, User
from registry.writing import ConflictError, InvalidDataError

# Anything larger goes to a worker, so that no request waits for long.
INLINE_BYTES = 250_000
INLINE_UNDO_ROWS = 2_000


@dataclass
class Order:
    """What the sender wants done. `confirmed` is the digest of the conflicts that they saw, or None for any."""

    name: str
    mapping: dict[str, Any] = field(default_factory=dict)
    seeks_saved_mapping: bool = False
    saved_mapping_name: str = ""
    should_store: bool = False
    reason: str = ""
    confirmed: str | None = None


def sites_of(record: Import) -> QuerySet[Site]:
    assert record.author is not None
    sites = Site.objects.open_to(record.author)
    return sites if record.limited_to is None else sites.filter(pk__in=record.limited_to)


def receive(
    file: UploadedFile, order: Order, *, by: User, route: str, limited_to: list[int] | None = None
) -> tuple[Import, Report | None]:
    """The new import, and its report unless a worker has it."""
    limits.check_size(file.size or 0, limits.MAX_FILE_BYTES)
    record = Import.objects.create(author=by, route=route, limited_to=limited_to)
    drop_files(record)
    record.folder.mkdir(parents=True, mode=0o700)
    with (record.folder / "upload").open("wb") as kept:
        kept.writelines(file.chunks())
    return record, _dispatch(record, order)


def resubmit(record: Import, order: Order) -> None:
    """Work on a reviewed upload again. Of two clicks, one gets here."""
    waiting = Import.objects.filter(pk=record.pk, state=Import.State.REVIEW)
    if waiting.update(state=Import.State.CHECKING, job=None, touched_at=timezone.now()):
        record.refresh_from_db()
        _dispatch(record, order)


def _dispatch(record: Import, order: Order) -> Report | None:
    _write(record, "order.json", asdict(order))
    if (record.folder / "upload").stat().st_size > INLINE_BYTES:
        with transaction.atomic():
            record.job = enqueue("exchange.importing.uploads.process", import_id=record.pk)
            record.save(update_fields=["job"])
        return None
    try:
        report = _process(record, lambda fraction, message: None, is_inline=True)
    except Exception:
        abandon(record)
        raise
    record.refresh_from_db()
    return report


def process(work: Work, import_id: int) -> None:
    if record := Import.objects.open().filter(pk=import_id).first():
        _process(record, work.report, is_inline=False)


def _process(record: Import, progress: Progress, is_inline: bool) -> Report:
    order = read_order(record)
    progress(0, _("Reading the file"))
    try:
        tables = read_tables(record.folder / "upload")
    except UnreadableFileError as error:
        return _await_review(record, unreadable_report(str(error)))
    layout = _layout(tables)
    if order.seeks_saved_mapping:
        _apply_saved_mapping(record, order, layout)
    checked = check_tables(tables, Mapping.from_json(order.mapping), Sites(sites_of(record)), progress)
    digest, problem = checked.conflicts_digest(), ""
    is_confirmed = not checked.findings.conflicts or (order.reason and order.confirmed in (None, digest))
    # An inline answer of the API is all that its sender gets, so it lists everything.
    report = build_report(checked, None if is_inline and record.route == Import.Route.API else LISTED_FAULTS)
    if order.should_store and checked.is_sound and is_confirmed:
        try:
            store(record, checked, order.reason, progress)
        except (ConflictError, InvalidDataError) as error:
            problem = str(error)
        except PermissionDenied:
            problem = _("You no longer have a role at one of the file’s sites.")
        else:
            drop_files(record)
            return report
    elif order.should_store and checked.is_sound and order.confirmed not in (None, digest):
        problem = _("The registry has changed since the preview. Look at the conflicts again.")
    if (checked.findings.faults or checked.findings.conflicts) and record.folder.exists():
        with (record.folder / "faults.csv").open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
            write_faults(checked.findings, file)
    return _await_review(record, report | {"layout": layout, "digest": digest, "problem": problem})


def _await_review(record: Import, report: Report) -> Report:
    if record.route == Import.Route.API:
        # The API has no second step: its sender mends the file or the mapping and posts again.
        (record.folder / "upload").unlink(missing_ok=True)
    if record.folder.exists():
        _write(record, "report.json", report)
    ours = Import.objects.open().filter(pk=record.pk, attempt=record.attempt)
    ours.update(state=Import.State.REVIEW, touched_at=timezone.now())
    return report


def _layout(tables: list[Table]) -> str:
    headers = sorted(column.name.casefold() for table in tables for column in table.columns)
    return hashlib.sha256(json.dumps(headers).encode()).hexdigest()


def _apply_saved_mapping(record: Import, order: Order, layout: str) -> None:
    saved = SavedMapping.objects.filter(site__in=sites_of(record), layout=layout).order_by("-saved_at")
    if found := (saved.filter(site__code=order.mapping["site"]) if "site" in order.mapping else saved).first():
        order.mapping, order.saved_mapping_name = found.mapping | order.mapping, found.name
    order.seeks_saved_mapping = False
    _write(record, "order.json", asdict(order))


def read_order(record: Import) -> Order:
    return Order(**json.loads((record.folder / "order.json").read_bytes()))


def read_report(record: Import) -> Report | None:
    """The latest check's report, if it is still there."""
    try:
        return json.loads((record.folder / "report.json").read_bytes())
    except FileNotFoundError:
        return None


def _write(record: Import, name: str, document: dict[str, Any]) -> None:
    draft = record.folder / f"{name}.part"
    draft.write_text(json.dumps(document))
    draft.replace(record.folder / name)


def request_undo(record: Import, *, by: User) -> None:
    with transaction.atomic():
        if not begin_undo(record):
            return
        is_large = (record.summary or {})["rows"]["read"] > INLINE_UNDO_ROWS
        record.job = (
            enqueue("exchange.importing.uploads.undo", import_id=record.pk, user_id=by.pk) if is_large else None
        )
        record.save(update_fields=["job"])
    if not is_large:
        finish_undo(record, by=by)


def undo(work: Work, import_id: int, user_id: int) -> None:
    if record := Import.objects.filter(pk=import_id, state=Import.State.UNDOING).first():
        work.report(0.1, _("Putting records back as they were"))
        try:
            finish_undo(record, by=User.objects.get(pk=user_id))
        except (ConflictError, InvalidDataError) as error:
            raise JobError(_("Someone changed the same records meanwhile. Try again.")) from error
