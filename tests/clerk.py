"""A member of staff who enters visits over HTTP, and remembers which the server acknowledged."""

import json
import re
from collections import Counter
from datetime import date, timedelta

import requests

HIRE = """
from django.test import Client
from django.urls import reverse
from tests.factories import make_patient, make_user

site, result = User.objects.get(username="clinician").memberships.order_by("site").first().site, []
for name in {names}:
    client, patient = Client(), make_patient(site, name, family_name="Familyname")
    client.force_login(make_user("clinician", site, username=name))
    result.append([client.cookies["sessionid"].value, patient.pk, reverse("registry:visit", args=[patient.pk])])
"""
READ_BACK = """
result = [
    [row.patient_id, str(row.taken_on), row.answers[0, :9].tolist()]
    for row in Response.objects.published().filter(patient__in={patients})
]
"""


class Clerk:
    def __init__(self, url, session_key, patient, form_path):
        self.url, self.patient, self.form_path = url, patient, form_path
        self.http = requests.Session()
        self.http.cookies["sessionid"] = session_key
        self.acknowledged = {}
        self.token = None

    def get(self, path):
        response = self.http.get(self.url + path, allow_redirects=False, timeout=60)
        if response.status_code != 200:
            raise requests.HTTPError(f"{response.status_code} from GET {path}")
        return response

    def open_form(self):
        self.token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get(self.form_path).text)[1]

    def save(self, *, self_harm=0):
        """Enter the patient's next PHQ-9, and return the page that follows. After a failure it sends the same again."""
        if self.token is None:
            self.open_form()
        number = len(self.acknowledged)
        day = str(date(2020, 1, 1) + timedelta(number))
        answers = [number >> 2 * item & 3 for item in range(8)] + [self_harm]
        form = {f"phq9-phq{item}": answer for item, answer in enumerate(answers, 1)}
        form |= {"taken_on": day, "scheduled": "yes", "csrfmiddlewaretoken": self.token}
        response = self.http.post(self.url + self.form_path, form, allow_redirects=False, timeout=60)
        if response.status_code != 302 or "/accounts/" in response.headers["Location"]:
            raise requests.HTTPError(f"{response.status_code} from a save")
        self.acknowledged[day] = answers
        return response.headers["Location"]


def hire(home, names):
    """Clinicians at one of a demo's sites, each signed in and with a new patient."""
    return [Clerk(home.url, *details) for details in home.python(HIRE.format(names=json.dumps(names)))]


def discrepancies(home, clerks):
    """The acknowledged saves that are not stored, and the stored ones that are surplus."""
    rows = home.python(READ_BACK.format(patients=[clerk.patient for clerk in clerks]))
    stored = Counter((patient, day, *answers) for patient, day, answers in rows)
    sent = Counter((clerk.patient, day, *answers) for clerk in clerks for day, answers in clerk.acknowledged.items())
    return list(sent - stored), list(stored - sent)
