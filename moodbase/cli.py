"""The `moodbase` command. Analyses run before Django is set up, so that they start quickly."""

import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["analyse"]:
        from moodbase import analyse

        analyse.main(arguments[1:])
        return

    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "moodbase.settings")
    execute_from_command_line(["moodbase", *arguments])
