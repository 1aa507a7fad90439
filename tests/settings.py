"""The real settings, on a temporary home, so that no test and no type check can touch a registry."""

import atexit
import os
import shutil
import tempfile

os.environ["MOODBASE_HOME"] = tempfile.mkdtemp(prefix="moodbase-test-")
atexit.register(shutil.rmtree, os.environ["MOODBASE_HOME"], ignore_errors=True)
for name in ("MOODBASE_URL", "EMAIL_URL"):
    os.environ.pop(name, None)

from moodbase.settings import *  # noqa: E402, F403
from moodbase.settings import DATABASES, HOME  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, as in production: an in-memory database locks differently.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
OUTBOX_DELIVERY_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",
    "django.contrib.auth.hashers.PBKDF2PasswordHasher",
]
