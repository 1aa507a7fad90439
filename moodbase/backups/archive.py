"""The backup format.

A backup is a ZIP file. `manifest.json` gives the format's number, the migrations applied, and each table's columns
and row count. `tables/NAME.jsonl` holds a table, each line a batch of rows, in values that both databases accept.
`home/` holds the home's keys, declarations and stored files.
"""

import base64
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import CommandError
from django.db import models
from django.db.migrations.loader import MigrationLoader

FORMAT = 1
MANIFEST = "manifest.json"
HOME_FOLDERS = ("secrets", "config", "files")


def models_at(loader: MigrationLoader, migrations: Iterable[tuple[str, str]]) -> dict[str, type[models.Model]]:
    """The models as they stood after these migrations, by table."""
    found = loader.project_state(list(migrations)).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


def stored_fields(model: type[models.Model]) -> list[Any]:
    return [field for field in model._meta.local_fields if field.column and not getattr(field, "generated", False)]


def encode_rows(rows: list[tuple[Any, ...]]) -> bytes:
    return json.dumps(rows, default=_encode, separators=(",", ":")).encode() + b"\n"


def decode_rows(line: bytes, fields: list[Any]) -> list[list[Any]]:
    rows = json.loads(line)
    for index, field in enumerate(fields):
        if isinstance(field, models.BinaryField):
            for row in rows:
                row[index] = None if row[index] is None else base64.b64decode(row[index])
    return rows


def _encode(value: Any) -> str:
    match value:
        case datetime() if value.tzinfo:
            # As SQLite stores it, and as PostgreSQL reads it on Django's connections, which are in UTC.
            return str(value.astimezone(UTC).replace(tzinfo=None))
        case bytes() | memoryview():
            return base64.b64encode(value).decode()
        case UUID():
            return value.hex
    return str(value)


@contextmanager
def open_backup(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """A backup and its manifest, once every checksum in it has been found right."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise CommandError(f"{path} was made by moodbase {manifest['version']}. Install that version or later.")
            for table in manifest["tables"]:
                archive.getinfo(f"tables/{table}.jsonl")
            if archive.testzip():
                raise zipfile.BadZipFile
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        raise CommandError(f"{path} is not a moodbase backup, or is damaged.") from None
    with zipfile.ZipFile(path) as archive:
        yield archive, manifest
