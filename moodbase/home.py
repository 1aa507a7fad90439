"""The home: the one folder that holds a registry's secrets, files and embedded database. Imports no Django."""

import base64
import os
import secrets
import stat
import tempfile
from pathlib import Path

import platformdirs

OWNER_ONLY = 0o700
FOLDERS = ("secrets", "config", "files", "scratch", "static")


def default_home(*, demo: bool = False) -> Path:
    return platformdirs.user_data_path("moodbase", appauthor=False) / ("demo" if demo else "registry")


def open_home() -> Path:
    """Find the home, create what is missing, and close it to everyone but its owner."""
    home = Path(os.environ.get("MOODBASE_HOME") or default_home()).expanduser().resolve()
    try:
        home.mkdir(mode=OWNER_ONLY, parents=True, exist_ok=True)
        if _serves_others(home):
            raise SystemExit(f"{home} is in use for other things. Set MOODBASE_HOME to a folder of its own.")
        home.chmod(OWNER_ONLY)
        for name in FOLDERS:
            (home / name).mkdir(mode=OWNER_ONLY, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"Cannot use {home} as the home: {error.strerror}. Set MOODBASE_HOME to a folder.") from None
    return home


def _serves_others(folder: Path) -> bool:
    """Closing a folder such as /tmp or /var/lib would break whatever else uses it."""
    if (folder / "secrets").is_dir() or not folder.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return False
    return any(entry.is_dir() and entry.name not in (*FOLDERS, "lost+found") for entry in folder.iterdir())


def secret(home: Path, name: str, *, size: int = 32) -> str:
    """A random key that is made once. At 32 bytes it is also a valid Fernet key."""
    path = home / "secrets" / name
    if not path.exists():
        # A link appears whole or not at all, so processes that start together agree on one key.
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(base64.urlsafe_b64encode(secrets.token_bytes(size)))
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path.read_text().strip()
    return path.read_text().strip()
