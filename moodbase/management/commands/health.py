import socket
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from jobs.models import Heartbeat
from jobs.queue import BULK, URGENT


class Command(BaseCommand):
    help = "Succeed if this machine's worker for a queue, or the scheduler, has lately shown signs of life."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("role", choices=[URGENT, BULK, "scheduler"])

    def handle(self, *args: Any, role: str, **options: Any) -> None:
        machine = "" if role == "scheduler" else f"{socket.gethostname()}:"
        if not Heartbeat.recent().filter(role=role, name__startswith=machine).exists():
            raise CommandError(f"No sign of life from: {role}.")
