from typing import Any

from django.core.management import BaseCommand

from clinic.aggregates.updating import work_out_aggregates
from clinic.worklists.upkeep import rebuild


class Command(BaseCommand):
    help = "Work out every patient's status row, the expected courses and the sites' figures afresh."

    def handle(self, *args: Any, **options: Any) -> None:
        rebuild()
        work_out_aggregates()
