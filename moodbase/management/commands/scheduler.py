import signal
import sys
from typing import Any

from celery.beat import Scheduler, Service
from django.core.management import BaseCommand

from jobs.celery import app
from moodbase.serving import end_with_supervisor


class Command(BaseCommand):
    help = "Run Celery beat, which starts periodic work and recovers lost jobs. A second copy does no harm."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        end_with_supervisor()
        # The default scheduler keeps a file of due dates, and ours are in the database.
        Service(app, scheduler_cls=Scheduler).start()
