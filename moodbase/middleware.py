"""What every request passes through, whichever app answers it."""

from collections.abc import Callable

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers

from jobs.models import Job

Responder = Callable[[HttpRequest], HttpResponse]


def answer_health_checks(get_response: Responder) -> Responder:
    """Answer /healthz ahead of the host and HTTPS rules, which a probe from inside a container cannot meet."""

    def respond(request: HttpRequest) -> HttpResponse:
        if request.path != "/healthz":
            return get_response(request)
        try:
            Job.objects.exists()
        except DatabaseError:
            return HttpResponse("The database is not available.\n", status=503, content_type="text/plain")
        return HttpResponse("ok\n", content_type="text/plain")

    return respond


def forbid_caching(get_response: Responder) -> Responder:
    """Keep every page out of browsers' and proxies' caches. Static files are answered before this."""

    def respond(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        add_never_cache_headers(response)
        return response

    return respond
