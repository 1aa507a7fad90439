"""Lets a library that writes to a file feed a stream."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings

BLOCK_BYTES = 1 << 20


class Spool(io.RawIOBase):
    """A file that cannot seek, and forgets what has been taken from it."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._blocks.append(bytes(data))
        return len(self._blocks[-1])

    def take(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)


@contextmanager
def scratch_file() -> Iterator[Path]:
    """A path in the home, which only its owner can read, for formats that must be whole before they are sent."""
    with TemporaryDirectory(dir=settings.SCRATCH_DIR) as folder:
        yield Path(folder) / "export"


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            yield block
