"""What tests may find outside the checkout. Each is optional on a laptop and required in CI."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def require(available, what):
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def shared(relative):
    """A file of the public data and reference cases, which are kept beside the checkout."""
    path = ROOT.parent / "shared" / relative
    require(path.exists(), f"../shared/{relative}")
    return path
