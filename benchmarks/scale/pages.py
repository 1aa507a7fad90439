"""Times every page and endpoint over HTTP. The addresses are the isolation test's, which must know every route."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from http import HTTPStatus

from benchmarks.scale.actions import Actions
from benchmarks.scale.users import Users
from tests.isolation.routes import CLINICIAN, MANAGER, PROJECT_TOKEN, ROUTES, SITE_TOKEN

# It has the frame of every signed-in page and nothing else, so the other pages are measured against it.
BASELINE = "/accounts/password/"
ROUNDS = 11
# These read whole tables, so they are timed once, as exports.
WHOLE_TABLES = (
    "/research/{project}/download/",
    "/audit/download/",
    "/api/v1/all/",
    "/api/v1/manifest/",
    "/models/relapse/data/",
)

AWKWARD = {
    CLINICIAN: """
        /patients/{usual}/chart/ /patients/{longest}/chart/ /patients/{usual}/record/ /patients/{longest}/record/
        /lists/screens/?sort=patient /lists/screens/?sort=-phq9 /lists/screens/?condition=ms&seen=90
        /lists/screens/?page=9999
        """,
    MANAGER: "/audit/?patient={usual}",
    PROJECT_TOKEN: """
        /api/v1/visits/?limit=100&condition=ms /api/v1/visits/?limit=100&changed_since={checkpoint}
        /api/v1/changes/?changed_since={checkpoint}
        """,
    SITE_TOKEN: "/api/v1/fhir/Patient/{usual}/$everything /api/v1/fhir/QuestionnaireResponse",
}


def caller_of(address: str, users: Users) -> str:
    return next(who for who in users.http if who in ROUTES[address])


def _readings(users: Users) -> Iterator[tuple[str, Callable[[], object]]]:
    users.objects["checkpoint"] = users.call(PROJECT_TOKEN, "/api/v1/patients/?limit=1").json()["checkpoint"]
    pages = [address for address, allowed in ROUTES.items() if allowed and not address.startswith(WHOLE_TABLES)]
    routes = [(caller_of(address, users), address) for address in pages]
    for who, address in [*routes, *((who, each) for who, text in AWKWARD.items() for each in text.split())]:
        # A page of a table holds the same number of rows at every size.
        if who == PROJECT_TOKEN and "?" not in address and users.send(who, f"{address}?limit=100").ok:
            address += "?limit=100"
        status = users.send(who, address).status_code
        if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
            print(f"Not timed, since it answers {status} here: {address}")
        elif status != HTTPStatus.METHOD_NOT_ALLOWED:
            yield address, partial(users.call, who, address, status if status == HTTPStatus.FOUND else 200)


def time_pages(users: Users) -> dict[str, float]:
    """Median milliseconds. Each round calls everything once, so that a busy moment does not fall on one page."""
    calls, timings = dict(_readings(users)) | Actions(users).all(), defaultdict(list)
    for _ in range(ROUNDS + 1):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            timings[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(each[1:]) for name, each in timings.items()}
