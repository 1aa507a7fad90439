import re
import subprocess
import sys

from django.core.management import get_commands

from moodbase.cli import HELP
from tests.processes import Home
from tests.support import ROOT


def test_help_lists_every_command_of_ours():
    ours = {name for name, app in get_commands().items() if (ROOT / app.partition(".")[0]).is_dir()}
    assert set(re.findall(r"^  (\S+)", HELP, re.MULTILINE)) == ours | {"analyse"}


def imported_by(*arguments, environment=None):
    command = [sys.executable, "-X", "importtime", "-m", "moodbase", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT, env=environment).stderr
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_help_does_not_load_django():
    assert "django" not in imported_by("--help")


def test_the_deployment_checks_are_clean_and_load_no_heavy_library(tmp_path):
    home = Home(tmp_path, postgresql="", MOODBASE_URL="https://registry.example.org")
    imported = imported_by("check", "--deploy", "--fail-level", "WARNING", environment=home.environment)
    assert "django" in imported and not imported & {"scipy", "pandas", "numba", "statsmodels", "pyarrow"}
