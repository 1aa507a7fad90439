"""Checking a registry. An app adds checks of its own as `verify()` on its AppConfig, returning sentences."""

from collections.abc import Iterator

from django.apps import apps
from django.db import connection


def find_problems() -> Iterator[str]:
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA integrity_check")
            yield from (f"The database file is damaged: {fault}" for (fault,) in cursor.fetchall() if fault != "ok")
            cursor.execute("PRAGMA foreign_key_check")
            for table, parent in sorted({(table, parent) for table, _, parent, _ in cursor.fetchall()}):
                yield f"Rows of {table} refer to rows that are missing from {parent}."
    for app in apps.get_app_configs():
        if hasattr(app, "verify"):
            yield from app.verify()
