from datetime import timedelta

from django.apps import AppConfig

from jobs.queue import Periodic


class JobsConfig(AppConfig):
    name = "jobs"
    periodic = [Periodic("jobs.schedule.tidy", timedelta(hours=1))]
