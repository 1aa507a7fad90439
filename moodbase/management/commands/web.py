from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from moodbase.preparing import require_prepared_home
from moodbase.serving import LOOPBACK, create_server
from registry.accounts.first_run import setup_link


class Command(BaseCommand):
    help = "Run the web server alone."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--host", default=LOOPBACK, help="beyond loopback, MOODBASE_URL must be an https address")
        parser.add_argument("--threads", type=int, default=8)

    def handle(self, *args: Any, **options: Any) -> None:
        require_prepared_home()
        self.listen(options).run()

    def listen(self, options: dict[str, Any]) -> Any:
        server = create_server(host=options["host"], port=options["port"], threads=options["threads"])
        if not settings.PUBLIC_URL:
            settings.BASE_URL = f"http://{LOOPBACK}:{options['port']}"
        self.stdout.write(f"Serving the registry in {settings.HOME} at {settings.BASE_URL}/")
        if link := setup_link():
            self.stdout.write(f"Make the first administrator at this one-time link:\n{settings.BASE_URL}{link}")
        self.stdout.flush()
        return server
