"""The `moodbase` command. Help and analyses run before Django is set up, so that they start quickly."""

import atexit
import gc
import io
import os
import sys

from moodbase import __version__

HELP = """\
usage: moodbase COMMAND [options]

A multi-site clinical registry for PHQ-9, GAD-7, HADS and multiple-sclerosis measures.

Run a registry
  demo        fill a simulated registry, fit its models and serve it
  serve       run the web server, workers and scheduler together
  init        create or upgrade the home and its database

Work with its data
  import      import a file, all of it or none
  export      export a table
  refit       fit a model to the registry's data

Look after it
  backup      write a backup, even while serving
  restore     restore a backup into an empty home
  verify      check the database, its guards and the caches
  recover     let a locked-out user back in
  erasures    list erased records, or erase them again after a restore
  rebuild_worklists
              work out the worklists and dashboards afresh

Run the parts of `serve` separately
  web         the web server
  worker      a worker for one queue
  scheduler   the scheduler
  health      check that a worker or the scheduler is alive

Without a registry
  analyse     run the statistical engines on any file

`moodbase COMMAND --help` gives a command's options. State lives in MOODBASE_HOME;
DATABASE_URL and REDIS_URL switch to PostgreSQL and Redis.
"""

# The other apps' commands, which cannot import the check.
NEED_A_REGISTRY = {"import", "export", "refit", "recover", "erasures", "rebuild_worklists"}


def main() -> None:
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Column names and symbols such as χ² are not in every locale's encoding.
        sys.stdout.reconfigure(encoding="utf-8")
    match arguments:
        case [] | ["-h" | "--help" | "help"]:
            print(HELP, end="")
        case ["--version"]:
            print(__version__)
        case ["analyse", *rest]:
            from moodbase import analyse

            analyse.main(rest)
        case _:
            _manage(arguments)


def _manage(arguments: list[str]) -> None:
    # Loading Django and the numerical libraries makes many objects that last. By default the collector would
    # walk them again and again on the way, and once more at exit.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)

    import django
    from django.core.management import CommandError, execute_from_command_line
    from django.db import OperationalError

    from moodbase.home import default_home

    # Whatever a command writes may hold patients' records.
    os.umask(0o077)
    if arguments[0] == "demo" and not os.environ.get("MOODBASE_HOME"):
        os.environ["MOODBASE_HOME"] = str(default_home(demo=True))
    # Fits run in parallel as chunks. Threads on top would fight for the same cores, and vary the rounding.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["DJANGO_SETTINGS_MODULE"] = "moodbase.settings"
    try:
        if arguments[0] in NEED_A_REGISTRY and not {"-h", "--help"} & set(arguments):
            django.setup()
            from moodbase.preparing import require_prepared_home

            require_prepared_home()
        execute_from_command_line(["moodbase", *arguments])
    except CommandError as refusal:
        raise SystemExit(f"CommandError: {refusal}") from None
    except OperationalError as fault:
        raise SystemExit(f"The database cannot be used: {fault}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
