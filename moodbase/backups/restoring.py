"""Restoring a backup: build the schema that it was taken from, and load it. `init` then upgrades it like any other."""

import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from psycopg2.extras import execute_values

from moodbase.backups.archive import HOME_FOLDERS, decode_rows, models_at, open_backup, stored_fields
from moodbase.home import secret
from moodbase.models import KeyDigest
from moodbase.preparing import IN_USE, has_own_keys, prepare_home, require_database

# Everything else that a registry stores hangs from one of these.
ROOT_TABLES = {"registry_site", "registry_user", "registry_patient"}


def restore_backup(path: Path) -> dict[str, Any]:
    require_database()
    with open_backup(path) as (archive, manifest):
        migrations = [(app, name) for app, name in manifest["migrations"]]
        if set(migrations) - set(MigrationLoader(None).graph.nodes):
            raise CommandError(f"{path} was made by moodbase {manifest['version']}. Install that version or later.")
        tables = _require_unused_database()
        _restore_files(
            archive, keys_are_spare=not IN_USE.exists() or (KeyDigest._meta.db_table in tables and has_own_keys())
        )
        _drop(tables)
        executor = MigrationExecutor(connection)
        order = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
        executor.migrate(migrations, [step for step in order if (step[0].app_label, step[0].name) in migrations])
        _load(archive, manifest["tables"], models_at(executor.loader, migrations))
    # This process read the keys of the empty home when it started.
    settings.PSEUDONYM_KEY = secret(settings.HOME, "pseudonyms")
    settings.ENCRYPTION_KEY = secret(settings.HOME, "encryption")
    prepare_home()
    return manifest


def _require_unused_database() -> set[str]:
    """Return its tables: none, or those that `moodbase init` made and nobody has used."""
    tables = set(connection.introspection.table_names())
    ours = {*connection.introspection.django_table_names(), "django_migrations", settings.CACHES["default"]["LOCATION"]}
    if tables - ours or any(_has_rows(table) for table in tables & ROOT_TABLES):
        raise CommandError(
            "This database already holds data, and a restore never overwrites any. "
            "Set MOODBASE_HOME to an empty folder, and DATABASE_URL, if you use it, to an empty database."
        )
    return tables


def _has_rows(table: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
        return cursor.fetchone() is not None


def _restore_files(archive: zipfile.ZipFile, *, keys_are_spare: bool) -> None:
    targets = {}
    for name in archive.namelist():
        match PurePosixPath(name).parts:
            case ("home", folder, *rest) if folder in HOME_FOLDERS and rest and ".." not in rest:
                target = targets[name] = settings.HOME.joinpath(folder, *rest)
                may_replace = folder == "secrets" and keys_are_spare
                if target.exists() and not may_replace and target.read_bytes() != archive.read(name):
                    raise CommandError(f"A restore would overwrite {target}. Set MOODBASE_HOME to an empty folder.")
    for name, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(archive.read(name))


def _drop(tables: set[str]) -> None:
    with connection.schema_editor() as editor:
        for table in tables:
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


@transaction.atomic
def _load(archive: zipfile.ZipFile, tables: dict[str, Any], models: dict[str, Any]) -> None:
    quote = connection.ops.quote_name
    with connection.cursor() as cursor:
        for table, contents in tables.items():
            by_column = {field.column: field for field in stored_fields(models[table])}
            if set(by_column) != set(contents["columns"]):
                raise CommandError(f"The backup's table {table} does not match its migrations. Nothing was restored.")
            fields = [by_column[column] for column in contents["columns"]]
            insert = f"INSERT INTO {quote(table)} ({', '.join(map(quote, contents['columns']))}) VALUES"
            # A migration may have put in rows that the backup has too.
            cursor.execute(f"DELETE FROM {quote(table)}")
            count = 0
            with archive.open(f"tables/{table}.jsonl") as member:
                for line in member:
                    rows = decode_rows(line, fields)
                    count += len(rows)
                    if connection.vendor == "postgresql":
                        execute_values(cursor, f"{insert} %s", rows, page_size=len(rows))
                    else:
                        cursor.executemany(f"{insert} ({', '.join(['%s'] * len(fields))})", rows)
            if count != contents["rows"]:
                raise CommandError(f"The backup's table {table} is incomplete. Nothing was restored.")
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
        cursor.execute("ANALYZE")
