"""A small backup from each release, which every later version must restore whole.

`make kept-backup` writes this version's, from a simulated registry. Its keys protect nothing.
"""

import csv
import hashlib
import json
import tempfile
from pathlib import Path

from moodbase import __version__
from tests.processes import Home

FOLDER = Path(__file__).parent / "moodbase" / "kept_backups"

PREPARE = """
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
# The backup must outlive the demo project's usual term.
Project.objects.update(ends_on="2999-01-01")
from exchange.exporting.snapshots import request_snapshot
from jobs.work import work_until_finished
work_until_finished(request_snapshot(Project.objects.get(), name="kept", by=None).job)
TOTP.activate(User.objects.get(username="researcher"), generate_totp_secret())
"""
READ_TWO_FACTOR = """
from allauth.mfa.utils import decrypt
result = decrypt(Authenticator.objects.get(type="totp").data["secret"])
"""


def what_needs_the_keys(home):
    visits = csv.DictReader(home.run("export", "visits", "--project", "demo").stdout.splitlines())
    snapshot = home.run("export", "visits", "--project", "demo", "--snapshot", "kept").stdout
    return {
        "pseudonyms": sorted({row["patient"] for row in visits}),
        "snapshot_sha256": hashlib.sha256(snapshot.encode()).hexdigest(),
        "two_factor_secret": home.python(READ_TWO_FACTOR),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Home(Path(folder), postgresql="") as home:
        home.run("demo", "--patients", 40, "--no-serve")
        home.python(PREPARE)
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{__version__}.json").write_text(json.dumps(what_needs_the_keys(home), indent=1) + "\n")
        (FOLDER / f"{__version__}.zip").unlink(missing_ok=True)
        print(home.run("backup", FOLDER / f"{__version__}.zip").stdout)
