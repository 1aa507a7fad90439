from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection, transaction
from django.utils import timezone
from tabulate import tabulate

from clinic.aggregates.updating import work_out_aggregates
from clinic.models import Aggregate
from clinic.worklists.upkeep import work_through_backlog
from moodbase.demo import fill, fitting, routine, staff
from moodbase.demo.simulator import DEFAULT_PATIENTS, simulate
from moodbase.management.commands import serve
from moodbase.preparing import prepare_home, require_database
from registry.models import ChangeSet, Patient, Registry, Site, Source, User
from registry.writing.discarding import discard

MOST_PATIENTS = 1_000_000


class Command(serve.Command):
    help = "Fill an empty home with a simulated registry, fit its models and serve it. A second start reuses it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--patients",
            type=int,
            help=f"default {DEFAULT_PATIENTS}; with under about 4000, the relapse models have too little data",
        )
        parser.add_argument("--no-serve", action="store_true", help="stop once the registry is ready")

    def handle(self, *args: Any, **options: Any) -> None:
        patients = DEFAULT_PATIENTS if options["patients"] is None else options["patients"]
        if not 1 <= patients <= MOST_PATIENTS:
            raise CommandError(f"--patients must be from 1 to {MOST_PATIENTS}, not {patients}.")
        _refuse_real_registry()
        prepare_home()

        # Each step looks for its own result first, so an interrupted start carries on where it stopped.
        if ChangeSet.objects.filter(source=Source.SIMULATION, number__isnull=False).exists():
            self.say(f"Reusing the {Patient.objects.enrolled().count():,} simulated patients in {settings.HOME}.")
            if options["patients"]:
                self.say("For another number of patients, delete that folder or set MOODBASE_HOME to an empty one.")
        else:
            self.say(f"Simulating {patients:,} patients and four years of visits. None of them is real.")
            _fill(patients)
        for result in fitting.fit_models():
            self.say(f"  {result}")
        if not Aggregate.objects.exists():
            work_through_backlog()
            work_out_aggregates()

        rows = [(name, staff.password_of(name), sees) for name, sees in staff.SIGN_INS.items()]
        self.say(f"\n{tabulate(rows, headers=['Sign in as', 'Password', 'To see'], disable_numparse=True)}\n\n")
        if not options["no_serve"]:
            super().handle(*args, **options)

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def _refuse_real_registry() -> None:
    """Before any migration, so that a real registry is left exactly as it was."""
    require_database()
    if Registry._meta.db_table not in connection.introspection.table_names():
        return
    is_used = Site.objects.exists() or User.objects.exists()
    if is_used and not Registry.objects.filter(is_demo=True).exists():
        raise CommandError(
            f"{settings.HOME} holds a real registry, and the demo will not mix simulated patients into it. "
            "Set MOODBASE_HOME to an empty folder, or unset it and DATABASE_URL."
        )


def _fill(patients: int) -> None:
    simulation = simulate(patients=patients, ends_on=timezone.localdate())
    with transaction.atomic():
        Registry.objects.update_or_create(pk=1, defaults={"is_demo": True})
        sites = fill.open_sites(simulation)
        if not User.objects.filter(username__in=staff.SIGN_INS).exists():
            staff.staff_sites(sites)
    for interrupted in ChangeSet.objects.hidden().filter(source=Source.SIMULATION):
        discard(interrupted)
    fill.store_patients(simulation, sites, show_progress=True)
    routine.catch_up()
