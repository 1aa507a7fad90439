import pytest

from tests.exchange.importing.support import run_import


@pytest.fixture(autouse=True)
def scratch(settings, tmp_path):
    settings.SCRATCH_DIR = tmp_path / "scratch"
    settings.SCRATCH_DIR.mkdir()
    return settings.SCRATCH_DIR


@pytest.fixture
def load(db, tmp_path):
    """Import text as a file from the command line, into site A unless it names others."""

    def load(text, *options):
        path = tmp_path / "file.csv"
        path.write_text("\n".join(line.strip(" ") for line in text.strip().splitlines()), encoding="utf-8")
        return run_import(path, "--create-sites", "--site", "A", *options)

    return load
