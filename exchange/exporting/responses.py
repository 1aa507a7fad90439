"""A download as an HTTP response, for the API and the download page alike."""

from typing import TYPE_CHECKING

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from registry.models import User

if TYPE_CHECKING:
    from exchange.exporting.sources import Source


def file_response(source: "Source", table: str, format: str, *, by: User) -> StreamingHttpResponse:
    from exchange.exporting.downloads import Download
    from exchange.exporting.opening import checkpoint_of

    download = Download(source, table, format, by)
    charset = "; charset=utf-8" if download.media_type.startswith("text/") else ""
    headers = {
        "Content-Disposition": content_disposition_header(True, download.file_name),
        "Moodbase-Checkpoint": checkpoint_of(source),
    }
    return StreamingHttpResponse(download.blocks(), content_type=download.media_type + charset, headers=headers)
