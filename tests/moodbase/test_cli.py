import os
import re
import subprocess
import sys

import pytest
from django.core.management import get_commands

from moodbase.cli import HELP
from moodbase.home import open_home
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


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("MOODBASE_URL", "http://registry.example.org", "in clear"),
        ("MOODBASE_URL", "https://example.org/registry", "no path"),
        ("MOODBASE_TIME_ZONE", "London", "Europe/London"),
        ("MOODBASE_IDLE_MINUTES", "0", "above zero"),
        ("EMAIL_URL", "user:hunter2@mail.example.org", "smtp+tls://"),
    ],
)
def test_a_wrong_setting_is_refused_in_a_sentence(tmp_path, name, value, cause):
    refusal = Home(tmp_path, postgresql="", **{name: value}).run("init", check=False).stderr
    assert refusal.startswith(name) and cause in refusal and "hunter2" not in refusal


def test_a_home_is_closed_to_others_unless_it_is_theirs_too(tmp_path, monkeypatch):
    shared, own = tmp_path / "shared", tmp_path / "shared" / "own"
    own.mkdir(parents=True)
    for folder in (shared, own):
        folder.chmod(0o755)
    monkeypatch.setenv("MOODBASE_HOME", str(shared))
    with pytest.raises(SystemExit, match="folder of its own"):
        open_home()
    monkeypatch.setenv("MOODBASE_HOME", str(own))
    open_home()
    assert [folder.stat().st_mode & 0o777 for folder in (shared, own)] == [0o755, 0o700]


def test_output_does_not_depend_on_the_locale(tmp_path):
    path = tmp_path / "items.csv"
    path.write_text("Müde,b\n" + "0,0\n1,0\n1,1\n2,1\n2,2\n" * 40, encoding="utf-8")
    command = [sys.executable, "-m", "moodbase", "analyse", "mokken", path, "--items", "Müde,b"]
    done = subprocess.run(command, capture_output=True, cwd=ROOT, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Müde" in done.stdout.decode(), done.stderr
