"""Database triggers that keep facts and the audit trail append-only, whoever sends the SQL.

A model opts in with `append_only = True`. The rows of a change set that was never published may still be deleted.
"""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db import connection, transaction

from registry.models import AuditEvent, ChangeSet

PREFIX = "guard_"
REFUSAL = "registry rows are append-only"
CHANGES = ChangeSet._meta.db_table


def _guards() -> Iterator[tuple[str, str, str, str]]:
    """Each trigger's name, table, event, and the condition under which it refuses."""
    refused = {CHANGES: dict.fromkeys(["UPDATE", "DELETE"], "OLD.number IS NOT NULL")}
    published = f"EXISTS (SELECT 1 FROM {CHANGES} WHERE id = OLD.change_id AND number IS NOT NULL)"
    for model in apps.get_models():
        if getattr(model, "append_only", False):
            staged = model is not AuditEvent and hasattr(model, "change_id")
            refused[model._meta.db_table] = {"UPDATE": "TRUE", "DELETE": published if staged else "TRUE"}
    for table, conditions in refused.items():
        if connection.vendor == "postgresql":
            conditions["TRUNCATE"] = "TRUE"
        for event, condition in conditions.items():
            yield f"{PREFIX}{table}_{event.lower()}", table, event, condition


def _installed() -> set[str]:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT tgname FROM pg_trigger WHERE tgenabled <> 'D'")
        else:
            cursor.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        return {name for (name,) in cursor.fetchall() if name.startswith(PREFIX)}


def missing_guards() -> list[str]:
    installed = _installed()
    return [name for name, *_ in _guards() if name not in installed]


@transaction.atomic
def install_guards() -> None:
    missing, tables = missing_guards(), connection.introspection.table_names()
    with connection.cursor() as cursor:
        for name, table, event, condition in _guards():
            if name not in missing or table not in tables:
                continue
            if connection.vendor == "postgresql":
                cursor.execute(
                    f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
                    f"IF {condition} THEN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END IF; "
                    "RETURN CASE TG_OP WHEN 'UPDATE' THEN NEW ELSE OLD END; END $$; "
                    f"CREATE OR REPLACE TRIGGER {name} BEFORE {event} ON {table} "
                    f"FOR EACH {'STATEMENT' if event == 'TRUNCATE' else 'ROW'} EXECUTE FUNCTION {name}()"
                )
            else:
                cursor.execute(
                    f"CREATE TRIGGER {name} BEFORE {event} ON {table} WHEN {condition} "
                    f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
                )


@transaction.atomic
def drop_guards() -> None:
    with connection.cursor() as cursor:
        for name in _installed():
            cursor.execute(
                f"DROP FUNCTION {name} CASCADE" if connection.vendor == "postgresql" else f"DROP TRIGGER {name}"
            )


def before_migrations(plan: list[Any], **_: Any) -> None:
    # SQLite alters a table by rebuilding it, which loses its own triggers and trips over those that name it.
    if plan:
        drop_guards()


def after_migrations(**_: Any) -> None:
    install_guards()
