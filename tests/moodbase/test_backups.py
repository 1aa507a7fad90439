import json
import zipfile

import pytest
from django.core.management import CommandError

from moodbase.backups.archive import open_backup
from tests.kept_backups import FOLDER, what_needs_the_keys
from tests.processes import Home

KEPT = sorted(FOLDER.glob("*.zip"))


def contents(backup):
    """Each table's rows by primary key. JSON is parsed, because PostgreSQL spaces and orders it in its own way."""

    def parsed(value):
        try:
            return json.loads(value) if isinstance(value, str) and value[:1] in "{[" else value
        except ValueError:
            return value

    with open_backup(backup) as (archive, manifest):
        return {
            table: {
                row[0]: dict(zip(about["columns"], map(parsed, row), strict=True))
                for line in archive.read(f"tables/{table}.jsonl").splitlines()
                for row in json.loads(line)
            }
            for table, about in manifest["tables"].items()
        }


def assert_holds_all_of(later, earlier):
    later = contents(later)
    for table, rows in contents(earlier).items():
        for key, row in rows.items():
            assert row.items() <= later[table][key].items(), table


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.stem)
def test_a_releases_backup_is_restored_whole_with_its_keys_and_guards(kept, tmp_path):
    with Home(tmp_path) as home:
        home.run("restore", kept)
        home.run("backup", tmp_path / "again.zip")
        assert_holds_all_of(tmp_path / "again.zip", kept)
        assert what_needs_the_keys(home) == json.loads(kept.with_suffix(".json").read_text())
        assert "sound" in home.run("verify").stdout

        refusal = home.run("restore", kept, check=False)
        assert refusal.returncode and "already holds data" in refusal.stderr

        drop = "DROP TRIGGER guard_registry_response_update" + (" ON registry_response" if home.postgresql else "")
        home.python(f"from django.db import connection; connection.cursor().execute({drop!r})")
        assert "guard_registry_response_update is missing" in home.run("verify", check=False).stderr


def test_a_backup_taken_while_serving_is_private_and_restores_onto_sqlite(served, tmp_path):
    backup = tmp_path / "backup.zip"
    served.run("backup", backup)
    assert backup.stat().st_mode & 0o077 == served.path.stat().st_mode & 0o077 == 0
    assert "already exists" in served.run("backup", backup, check=False).stderr
    with Home(tmp_path, postgresql="") as home:
        home.run("init")
        home.run("restore", backup)
        home.run("backup", tmp_path / "again.zip")
    assert len(contents(backup)["registry_response"]) > 1000
    assert_holds_all_of(tmp_path / "again.zip", backup)


@pytest.mark.parametrize(
    "damage",
    [lambda whole: b"", lambda whole: whole[:-500], lambda whole: whole[:20_000] + bytes(200) + whole[20_200:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_backup_is_refused(damage, tmp_path):
    (tmp_path / "backup").write_bytes(damage(KEPT[0].read_bytes()))
    with pytest.raises(CommandError, match="damaged"), open_backup(tmp_path / "backup"):
        pass


def test_a_later_format_is_refused_by_its_version(tmp_path):
    with zipfile.ZipFile(tmp_path / "backup", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": 99, "version": "9.0"}))
    with pytest.raises(CommandError, match=r"moodbase 9\.0"), open_backup(tmp_path / "backup"):
        pass
