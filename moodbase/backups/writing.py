"""Writing a backup from one consistent view of the database, without holding up anyone who writes."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, models, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from jobs.models import Heartbeat
from moodbase.backups.archive import FORMAT, HOME_FOLDERS, MANIFEST, encode_rows, models_at, stored_fields

# What belongs to processes and browsers that a restored registry will not have.
LEFT_OUT = {"django_session", "jobs_heartbeat", "refits_scratch"}
BYTES_PER_LINE = 500_000


def write_backup(path: Path) -> dict[str, Any]:
    """Write the file whole or not at all, and return its manifest."""
    if path.exists() and path.stat().st_size:
        raise CommandError(f"{path} already exists. Choose a new name, so that no backup is overwritten.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".moodbase-") as folder:
            draft = Path(folder) / "backup"
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                with zipfile.ZipFile(
                    file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
                ) as archive:
                    manifest = _fill(archive)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
    Heartbeat.record("backup")
    return manifest


def _fill(archive: zipfile.ZipFile) -> dict[str, Any]:
    with _snapshot():
        loader = MigrationLoader(connection)
        migrations = sorted(loader.applied_migrations)
        manifest = {
            "format": FORMAT,
            "version": settings.VERSION,
            "created_at": timezone.now().isoformat(timespec="seconds"),
            "migrations": migrations,
            "tables": {
                table: _write_table(archive, model)
                for table, model in sorted(models_at(loader, migrations).items())
                if table not in LEFT_OUT
            },
        }
    # After the tables, so that every file that they name is there.
    for folder in HOME_FOLDERS:
        for file in sorted((settings.HOME / folder).rglob("*")):
            if file.is_file():
                archive.write(file, f"home/{file.relative_to(settings.HOME).as_posix()}")
    archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return manifest


@contextmanager
def _snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield
        else:
            # atomic() would take the write lock.
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def _write_table(archive: zipfile.ZipFile, model: type[models.Model]) -> dict[str, Any]:
    table, fields = model._meta.db_table, stored_fields(model)
    quote = connection.ops.quote_name
    count, batch = 0, 1
    with archive.open(f"tables/{table}.jsonl", "w", force_zip64=True) as member, connection.chunked_cursor() as cursor:
        columns = ", ".join(quote(field.column) for field in fields)
        order = ", ".join(quote(str(field.column)) for field in model._meta.pk_fields)
        cursor.execute(f"SELECT {columns} FROM {quote(table)} ORDER BY {order}")
        while rows := cursor.fetchmany(batch):
            line = encode_rows(rows)
            member.write(line)
            count += len(rows)
            # A row is a few bytes or a whole stored file, so the batch follows their size.
            batch = min(2 * batch, max(1, len(rows) * BYTES_PER_LINE // len(line)))
    return {"columns": [field.column for field in fields], "rows": count}
