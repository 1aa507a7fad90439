import json
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import Error as DatabaseError
from django.db import connection
from django.utils.text import capfirst
from tqdm import tqdm

from jobs.helpers import Helpers, default_workers
from jobs.models import Job
from jobs.queue import cancel
from jobs.work import work_until_finished
from refits.kinds import RefitError, declared_kinds, defaults_of, get_kind
from refits.models import Run, Version
from refits.runs import DEFAULT_SEED, start_own_run
from refits.standing import standing_of

MOST_WORKERS = 64


class Command(BaseCommand):
    help = "Fit a model to the registry's data, to its end. Any running workers share the work."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=list(declared_kinds()))
        parser.add_argument("--variant", help="which of the kind's models; the first by default")
        parser.add_argument(
            "--set", action="append", default=[], metavar="NAME=VALUE", help="an option, such as replicates=20"
        )
        parser.add_argument("--seed", type=int, default=DEFAULT_SEED)
        parser.add_argument(
            "--workers", type=int, default=default_workers(), help="processes to use when no worker is running"
        )
        parser.add_argument("--json", action="store_true", help="print the version as one JSON object")

    def handle(self, *args: Any, kind: str, variant: str | None, seed: int, **options: Any) -> None:
        if not 0 <= seed < 2**31:
            raise CommandError(f"The seed must be between 0 and {2**31 - 1}.")
        if not 1 <= options["workers"] <= MOST_WORKERS:
            raise CommandError(f"--workers must be from 1 to {MOST_WORKERS}.")
        try:
            run = start_own_run(kind, variant, _parse_options(kind, options["set"]), seed=seed)
        except RefitError as refusal:
            raise CommandError(refusal) from None
        try:
            with _progress_bar(run), Helpers(options["workers"] - 1) as helpers:
                work_until_finished(run.job, helpers.start_if_worthwhile)
        except KeyboardInterrupt:
            cancel(run.job)
        run.refresh_from_db()
        if run.version is None:
            raise CommandError(f"{run.job.error or 'The run was cancelled.'} The active version is unchanged.")
        self.stdout.write(_as_json(run.version) if options["json"] else _as_text(run.version))


def _parse_options(kind: str, assignments: list[str]) -> dict[str, Any]:
    form_class = get_kind(kind).options_form
    defaults = defaults_of(form_class)
    given: dict[str, Any] = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if name not in defaults:
            raise CommandError(f"{kind} has no option {name!r}. Its options: {', '.join(defaults) or 'none'}.")
        takes_several = getattr(form_class().fields[name].widget, "allow_multiple_selected", False)
        given[name] = value.split(",") if takes_several else value
    form = form_class(defaults | given)
    if not form.is_valid():
        raise CommandError(" ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data


@contextmanager
def _progress_bar(run: Run) -> Iterator[None]:
    """Follow the job from a thread, since this one is busy with the fit."""
    ended = threading.Event()

    def follow() -> None:
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        with tqdm(desc=run.title, total=1, bar_format=layout, leave=False, disable=None) as bar:
            while not (bar.disable or ended.wait(0.25)):
                with suppress(DatabaseError):
                    bar.n, message = Job.objects.values_list("progress", "message").get(pk=run.job_id)
                    bar.set_postfix_str(message)
        connection.close()

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        ended.set()
        follower.join()


def _as_text(version: Version) -> str:
    standing = standing_of(version)
    lines = [f"{version.title}, {version.label}", version.summary]
    for check in version.checks:
        lines.append(f"  {'passed' if check.passed else 'FAILED'}  {capfirst(check.name)}: {check.detail}".rstrip(": "))
    lines.append(f"{standing.label}. {standing.reason}".strip())
    return "\n".join(filter(None, lines))


def _as_json(version: Version) -> str:
    standing = standing_of(version)
    return json.dumps({"active": standing.is_active, "reason": standing.reason} | version.as_document())
