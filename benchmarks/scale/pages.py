"""Times pages and endpoints over HTTP, as their users call them."""

import re
import statistics
import time
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import count
from typing import Any

import requests

# It has the frame of every signed-in page and nothing else, so the other pages are measured against it.
BASELINE = "Lightest signed-in page"
ROUNDS = 11

PAGES = {
    "clinician": {
        BASELINE: "/accounts/password/",
        "Home": "/",
        "Worklist: screens": "/lists/screens/",
        "Worklist: unanswered": "/lists/unanswered/",
        "Worklist: due": "/lists/due/",
        "Worklist: worsened": "/lists/worsened/",
        "Worklist: risk": "/lists/risk/",
        "Patient list": "/patients/",
        "Alert list": "/alerts/",
        "Alert": "/alerts/{alert}/",
        "Chart, 24 visits": "/patients/{patient}/chart/",
        "Chart, 500 visits": "/patients/{longest}/chart/",
        "Record, 24 visits": "/patients/{patient}/record/",
        "Record, 500 visits": "/patients/{longest}/record/",
        "A response's history": "/patients/responses/{response}/",
        "Visit form": "/patients/{patient}/visit/",
        "Enrolment form": "/patients/enrol/",
        "Self-report link": "/patients/{patient}/self-report/",
        "Imports": "/imports/",
    },
    "site-manager": {
        "Dashboard": "/dashboard/{site}/",
        "Staff": "/staff/{site}/",
        "Site settings": "/site-settings/{site}/",
        "Audit trail": "/audit/",
    },
    "administrator": {
        "Sites": "/sites/",
        "Users": "/users/",
        "Models": "/models/",
        "Operations": "/operations/",
        "Research project": "/research/{project}/",
    },
    "project": {
        "API: visits page": "/api/v1/visits/?limit=100",
        "API: patients page": "/api/v1/patients/?limit=100",
        "API: PHQ-9 page": "/api/v1/phq9/?limit=100",
        "API: predictions page": "/api/v1/predictions/?limit=100",
        "API: codebook": "/api/v1/codebook/",
    },
    "site": {
        "FHIR: responses page": "/api/v1/fhir/QuestionnaireResponse",
        "FHIR: a patient's record": "/api/v1/fhir/Patient/{patient}/$everything",
    },
    "refits": {"API: refits": "/api/v1/refits/"},
}


class Users:
    """A kept-alive connection for each sign-in and token."""

    def __init__(self, url: str, keys: dict[str, Any]) -> None:
        self.url, self.keys = url, keys
        self.http = {name: requests.Session() for name in [*keys["sessions"], *keys["tokens"]]}
        for http in self.http.values():
            http.trust_env = False
        for name, session in keys["sessions"].items():
            self.http[name].cookies["sessionid"] = session
        for name, token in keys["tokens"].items():
            self.http[name].headers["Authorization"] = f"Bearer {token}"
        self.days = (date(2000, 1, 1) + timedelta(days) for days in count())
        form = self.call("clinician", "/patients/enrol/").text
        self.csrf = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[0]

    def call(self, who: str, path: str, expect: int = 200, **options: Any) -> requests.Response:
        method = "POST" if options.keys() & {"data", "json"} else "GET"
        address = self.url + path.format(**self.keys)
        answer = self.http[who].request(method, address, allow_redirects=False, timeout=600, **options)
        if answer.status_code != expect:
            raise requests.HTTPError(f"{answer.status_code} from {path}: {answer.text[:300]}")
        return answer

    def post(self, path: str, fields: dict[str, Any], expect: int = 302) -> None:
        self.call("clinician", path, expect, data=fields, headers={"X-CSRFToken": self.csrf, "HX-Request": "true"})

    def save_form(self) -> None:
        answers = {f"phq9-phq{item}": int(item < 9) for item in range(1, 10)}
        self.post("/patients/{longest}/visit/", answers | {"taken_on": next(self.days), "scheduled": "yes"})

    def save_by_api(self) -> None:
        day = str(next(self.days))
        response = {"patient_id": "VISITS500", "instrument": "sdmt", "date": day, "answers": {"sdmt": 50}}
        self.call("site", "/api/v1/site/responses/", 201, json={"responses": [response]})

    def actions(self) -> Iterator[tuple[str, Callable[[], object]]]:
        for who, pages in PAGES.items():
            for name, path in pages.items():
                yield name, lambda who=who, path=path: self.call(who, path)  # type: ignore[misc]
        yield "Search: identifier", lambda: self.post("/patients/search/", {"q": "sim001"}, 200)
        yield "Search: two common words", lambda: self.post("/patients/search/", {"q": "simulated patient"}, 200)
        yield "Search: a common and a rare word", lambda: self.post("/patients/search/", {"q": "simulated 00123"}, 200)
        yield "Enrol", lambda: self.post("/patients/enrol/", self._new_patient())
        yield "Save a form", self.save_form
        yield "API: save a response", self.save_by_api

    def _new_patient(self) -> dict[str, Any]:
        return {"site": self.keys["site"], "identifier": f"NEW{next(self.days)}", "family_name": "Newcomer"}


def time_pages(users: Users) -> dict[str, float]:
    """Median milliseconds. Each round calls everything once, so that a busy moment does not fall on one page."""
    actions = dict(users.actions())
    timings: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(ROUNDS + 1):
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            timings[name].append(1000 * (time.perf_counter() - started))
    return {name: statistics.median(each[1:]) for name, each in timings.items()}
