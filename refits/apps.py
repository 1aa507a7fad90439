from datetime import datetime, timedelta

from django.apps import AppConfig

from jobs.queue import Periodic

# Sundays at 02:00.
WEEKLY = Periodic("refits.runs.refit_changed", timedelta(weeks=1), counted_from=datetime(2024, 1, 7, 2))  # noqa: DTZ001


class RefitsConfig(AppConfig):
    name = "refits"
    periodic = [WEEKLY, Periodic("refits.scratch.sweep", timedelta(minutes=10))]
