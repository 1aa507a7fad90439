"""Rewrites the database's files after an erasure. Deleted rows linger in free space, logs and planner statistics."""

import time

from django.apps import apps
from django.core.cache import cache
from django.db import connection
from django.db.models import Max

from jobs.work import JobError, Work
from registry.models import PatientEvent

SCRUBBED_UP_TO = "erasures-scrubbed-up-to"
TEXT_FIELDS = ("CharField", "TextField", "JSONField", "BinaryField")
STILL_READ = "A long read is holding on to erased text. This will be tried again."
WAITS_FOR_READERS = 50
OLDER_TRANSACTIONS = (
    "SELECT 1 FROM pg_stat_activity "
    "WHERE datname = current_database() AND backend_type = 'client backend' AND xact_start < %s"
)


def scrub(work: Work | None = None) -> None:
    """Runs after each erasure, and on a schedule in case that run found the database busy."""
    latest = _unscrubbed()
    if latest is None:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            _scrub_postgresql()
        else:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if cursor.fetchone()[0]:
                raise JobError(STILL_READ)
    cache.set(SCRUBBED_UP_TO, latest, timeout=None)


def is_pending() -> bool:
    return _unscrubbed() is not None


def _unscrubbed() -> int | None:
    latest: int | None = PatientEvent.objects.filter(kind=PatientEvent.Kind.ERASURE).aggregate(last=Max("pk"))["last"]
    return None if latest is None or latest == cache.get(SCRUBBED_UP_TO) else latest


def _scrub_postgresql() -> None:
    # Append-only tables, which are the large ones, never held anything erasable.
    tables = [
        connection.ops.quote_name(model._meta.db_table)
        for model in apps.get_models()
        if not getattr(model, "append_only", False)
        and any(field.get_internal_type() in TEXT_FIELDS for field in model._meta.concrete_fields)
    ]
    with connection.cursor() as cursor:
        # A rewrite keeps whatever a transaction from before the erasure can still see.
        cursor.execute("SELECT clock_timestamp()")
        (started,) = cursor.fetchone()
        for _ in range(WAITS_FOR_READERS):
            cursor.execute(OLDER_TRANSACTIONS, [started])
            if not cursor.fetchone():
                break
            time.sleep(0.2)
        else:
            raise JobError(STILL_READ)
        # While this waits for a table, so does everyone behind it.
        cursor.execute("SET lock_timeout = '5s'")
        try:
            for table in tables:
                cursor.execute(f"VACUUM (FULL, ANALYZE) {table}")
        finally:
            cursor.execute("RESET lock_timeout")
