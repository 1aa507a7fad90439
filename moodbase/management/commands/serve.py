from argparse import ArgumentParser
from typing import Any

from jobs.helpers import default_workers
from jobs.queue import BULK, URGENT
from moodbase.management.commands import web
from moodbase.preparing import prepare_home
from moodbase.serving import supervising


class Command(web.Command):
    help = "Run the web server, the workers and the scheduler together, creating or upgrading the home first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--workers", type=int, default=default_workers(), help="processes for fits, imports and exports"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_home()
        server = self.listen(options)
        bulk = ["worker", "--queue", BULK, "--concurrency", str(options["workers"])]
        with supervising([["worker", "--queue", URGENT], bulk, ["scheduler"]]):
            server.run()
            server.close()
