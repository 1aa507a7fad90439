"""What users send. In their order they make one new patient's story, so that each can be repeated."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from itertools import count

from benchmarks.scale.users import Users
from tests.isolation.routes import ANONYMOUS, CLINICIAN, MANAGER, SITE_TOKEN

DAYS = (date(2000, 1, 1) + timedelta(days) for days in count())


def phq9(*, item_9: int = 0) -> dict[str, int]:
    return {f"phq9-phq{item}": 2 for item in range(1, 9)} | {"phq9-phq9": item_9}


class Actions:
    def __init__(self, users: Users) -> None:
        self.users, self.objects, self.numbers = users, users.objects, count()

    def all(self) -> dict[str, Callable[[], object]]:
        return {
            "Search by identifier": lambda: self.search("sim001"),
            "Search by two common words": lambda: self.search("simulated patient"),
            "Search by a common and a rare word": lambda: self.search("simulated 00123"),
            "Save a form, 500 visits": self.save_form,
            "Enrol": self.enrol,
            "Add a detail": lambda: self.users.save("/patients/{new}/add/sex/", value="female"),
            "Save a form that opens an alert": lambda: self.save_form("new", item_9=1),
            "A new patient's chart": self.open_chart,
            "Mark reviewed": lambda: self.users.save("/patients/{new}/review/", responses=self.objects["unreviewed"]),
            "Acknowledge an alert": lambda: self.users.save("/alerts/{new_alert}/", outcome="assessed", note="Phoned"),
            "Make a self-report link": self.make_link,
            "Answer it": lambda: self.users.call(ANONYMOUS, "/answer/{new_link}/", data=phq9()),
            "API: enrol": self.enrol_by_api,
            "API: save a response": self.save_by_api,
            "Transfer": self.transfer,
            "Home, taking in those changes": lambda: self.users.call(CLINICIAN, "/"),
        }

    def search(self, words: str) -> None:
        self.users.call(CLINICIAN, "/patients/search/", data={"q": words}, headers={"HX-Request": "true"})

    def save_form(self, patient: str = "longest", item_9: int = 0) -> None:
        self.users.save(f"/patients/{{{patient}}}/visit/", **phq9(item_9=item_9), taken_on=next(DAYS), scheduled="yes")

    def enrol(self) -> None:
        number = next(self.numbers)
        # Every simulated patient has this given name, which is the worst case for the search for duplicates.
        names = {"identifier": f"NEW{number}", "given_name": "Simulated", "family_name": f"Newcomer{number}"}
        record = self.users.save("/patients/enrol/", site=self.objects["site"], birth_date="1930-01-01", **names)
        self.objects["new"] = re.findall(r"\d+", record)[0]

    def open_chart(self) -> None:
        chart = self.users.call(CLINICIAN, "/patients/{new}/chart/").text
        self.objects["new_alert"] = re.findall(r"/alerts/(\d+)/", chart)[0]
        self.objects["unreviewed"] = re.findall(r'name="responses" value="([\d ]+)"', chart)[0]

    def make_link(self) -> None:
        page = self.users.call(CLINICIAN, "/patients/{new}/self-report/", data={"instruments": "phq9"}).text
        self.objects["new_link"] = re.findall(r"/answer/([\w-]+)/", page)[0]

    def enrol_by_api(self) -> None:
        self.users.call(SITE_TOKEN, "/api/v1/site/patients/", 201, json={"patient_id": f"NEW{next(self.numbers)}"})

    def save_by_api(self) -> None:
        response = {"patient_id": "VISITS500", "instrument": "sdmt", "date": str(next(DAYS)), "answers": {"sdmt": 50}}
        self.users.call(SITE_TOKEN, "/api/v1/site/responses/", 201, json={"responses": [response]})

    def transfer(self) -> None:
        fields = {"site": self.objects["other_site"], "identifier": f"MOVED{next(self.numbers)}", "reason": "Moved"}
        self.users.save("/patients/{new}/transfer/", MANAGER, **fields)
