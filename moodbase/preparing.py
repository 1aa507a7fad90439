"""Making a home ready for use, and refusing one that does not fit this code."""

import gzip
import hashlib
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.loader import MigrationLoader

from moodbase.models import KeyDigest

# Marks a home whose keys some database depends on.
IN_USE: Path = settings.HOME / "in-use"


def prepare_home() -> None:
    require_database()
    _refuse_later_schema()
    call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    call_command("createcachetable", verbosity=0)
    if not KeyDigest.objects.exists():
        KeyDigest.objects.create(digest=_digest_of_keys())
    require_registry()
    IN_USE.touch()
    _write_plotting_script()
    if not settings.REDIS_URL:
        _create_broker()
    for app in apps.get_app_configs():
        if hasattr(app, "prepare_home"):
            app.prepare_home()


def require_database() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise CommandError(f"Cannot open the database: {error}") from None


def require_registry() -> MigrationLoader:
    """Refuse a home that has no registry, or a later one, or keys that are not its database's."""
    require_database()
    loader = _refuse_later_schema()
    if KeyDigest._meta.db_table not in connection.introspection.table_names() or not KeyDigest.objects.exists():
        raise CommandError(f"There is no registry in {settings.HOME}. Run `moodbase init`, or set MOODBASE_HOME.")
    if not has_own_keys():
        raise CommandError(
            f"The keys in {settings.HOME / 'secrets'} are not this database's. Point MOODBASE_HOME at the home that "
            "it was made with, or restore a backup into an empty home and database."
        )
    return loader


def require_prepared_home() -> None:
    loader = require_registry()
    if set(loader.graph.leaf_nodes()) - set(loader.applied_migrations):
        raise CommandError(f"The registry in {settings.HOME} needs upgrading for this version. Run `moodbase init`.")


def has_own_keys() -> bool:
    return KeyDigest.objects.filter(digest=_digest_of_keys()).exists()


def _refuse_later_schema() -> MigrationLoader:
    loader = MigrationLoader(connection)
    if set(loader.applied_migrations) - set(loader.graph.nodes):
        raise CommandError("This database was upgraded by a later version of moodbase. Install that version.")
    return loader


def _digest_of_keys() -> str:
    return hashlib.sha256(f"{settings.PSEUDONYM_KEY} {settings.ENCRYPTION_KEY}".encode()).hexdigest()


def _write_plotting_script() -> None:
    """Vega and Vega-Lite come from a Python package, so no page needs the internet."""
    folder: Path = settings.HOME / "static" / "vendor"
    stamp = folder / f"vl-convert-{version('vl-convert-python')}"
    if stamp.exists():
        return
    import vl_convert

    script = vl_convert.javascript_bundle().encode()  # type: ignore[call-arg]
    folder.mkdir(exist_ok=True)
    (folder / "vega.js").write_bytes(script)
    (folder / "vega.js.gz").write_bytes(gzip.compress(script))
    stamp.touch()


def _create_broker() -> None:
    """Make its tables and queues now: processes that start together would race to."""
    from jobs.celery import app
    from jobs.queue import BULK, URGENT

    with closing(sqlite3.connect(settings.BROKER_FILE)) as broker:
        broker.execute("PRAGMA journal_mode=WAL")
    with app.connection_for_write() as broker_connection:
        for queue in (URGENT, BULK):
            broker_connection.default_channel.queue_declare(queue)
