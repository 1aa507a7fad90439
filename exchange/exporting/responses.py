"""A download as an HTTP response, for the API and the download page alike."""

import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakSet

from django.db import connection
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from exchange.exporting.schema import BusyError
from registry.models import User

if TYPE_CHECKING:
    from exchange.exporting.downloads import Download
    from exchange.exporting.sources import Source

# Each holds one of the web server's threads until it ends, and the clinics need the others.
MOST_AT_ONCE = 4


class _Sending:
    """A download that has a place among those under way, until the server closes or drops it."""

    lock = threading.Lock()
    under_way: WeakSet["_Sending"] = WeakSet()

    def __init__(self, download: "Download") -> None:
        self.blocks = download.blocks()
        with self.lock:
            if len(self.under_way) >= MOST_AT_ONCE:
                raise BusyError(f"The registry is sending {MOST_AT_ONCE} other files. Try again shortly.")
            self.under_way.add(self)

    def __iter__(self) -> Iterator[bytes]:
        return self.blocks

    def close(self) -> None:
        with self.lock:
            self.under_way.discard(self)
        self.blocks.close()
        _release_memory()


def _release_memory() -> None:
    """Each of the server's threads would otherwise keep what its largest download took."""
    import pyarrow as pa

    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA shrink_memory")
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()


def file_response(source: "Source", table: str, format: str, *, by: User) -> StreamingHttpResponse:
    from exchange.exporting.downloads import Download
    from exchange.exporting.opening import checkpoint_of

    download = Download(source, table, format, by)
    charset = "; charset=utf-8" if download.media_type.startswith("text/") else ""
    headers = {
        "Content-Disposition": content_disposition_header(True, download.file_name),
        "Moodbase-Checkpoint": checkpoint_of(source),
    }
    return StreamingHttpResponse(_Sending(download), content_type=download.media_type + charset, headers=headers)
