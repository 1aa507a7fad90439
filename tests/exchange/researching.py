"""A small registry with a research project, and a client for the API."""

import csv
import io
from datetime import date, timedelta

from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from exchange.exporting.projects import approve_project
from exchange.exporting.snapshots import request_snapshot
from exchange.exporting.tokens import issue_token
from jobs.work import work_off
from registry.instruments import NOT_DONE, UNABLE
from registry.models import Site
from registry.permissions import Role
from tests.factories import add_detail, add_response, make_patient, make_site, make_user


def phq9(total):
    """Answers with this total, and item 9 at zero."""
    return [min(max(total - 3 * item, 0), 3) for item in range(8)] + [0]


def consenting(site, identifier=None, visits=(), **identity):
    """`visits` holds pairs of a day and a PHQ-9 total."""
    patient = make_patient(site, identifier, **identity)
    add_detail(patient, "research", "yes", "2019-11-23")
    for day, total in visits:
        add_response(patient, "phq9", day, phq9(total))
    return patient


def withdraw(patient):
    add_detail(patient, "research", "no", "2025-01-01")


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def body_of(response):
    return b"".join(response.streaming_content) if response.streaming else response.content


def export(folder, *arguments, name="export.csv"):
    call_command("export", *arguments, "--output", str(folder / name))
    return (folder / name).read_bytes()


class Api:
    def __init__(self, owner, **scope):
        self.owner = owner
        self.token, self.secret = issue_token(owner=owner, name="Test", **scope)
        self.client = Client(headers={"Authorization": f"Bearer {self.secret}"})

    def get(self, path, **query):
        return self.client.get(path if "//" in path else f"/api/v1/{path}", query or None)

    def post(self, path, body, **headers):
        return self.client.post(f"/api/v1/{path}", body, content_type="application/json", headers=headers)

    def json(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200, response.content
        return response.json()

    def file(self, table, format="csv", **query):
        response = self.get(f"{table}/", format=format, **query)
        assert response.status_code == 200, response.content
        return body_of(response)

    def rows(self, table, between_pages=lambda: None, **query):
        page = self.json(f"{table}/", **query)
        rows = page["results"]
        while page["next"]:
            between_pages()
            page = self.json(page["next"])
            rows += page["results"]
        return rows


class Study(Api):
    """A project over every site, as its one member sees it."""

    def __init__(self, name="study", sites=None, live=True, **approval):
        member = make_user(is_researcher=True)
        self.project = approve_project(
            name=name,
            title=name.title(),
            members=[member],
            sites=sites or Site.objects.all(),
            ends_on=timezone.localdate() + timedelta(days=30),
            live=live,
            by=None,
            **approval,
        )
        super().__init__(member, project=self.project)

    def snapshot(self, name):
        snapshot = request_snapshot(self.project, name=name, by=None)
        work_off()
        snapshot.refresh_from_db()
        assert snapshot.made_at, snapshot.job.error
        return snapshot


class SiteSystem(Api):
    def __init__(self, code="NORTH"):
        self.site = make_site(code)
        super().__init__(make_user(Role.SITE_MANAGER, self.site), sites=[self.site])


def awkward_registry():
    """Every instrument and kind of gap, under identifiers and names that spreadsheets and parsers get wrong."""
    north, south = make_site("NORTH"), make_site("SOUTH")
    first = consenting(north, "0007", family_name="O'Brien, Jr", given_name="Zoë", birth_date=date(1961, 3, 9))
    add_response(first, "phq9", "2024-01-15", [3, 3, 3, 3, float("nan"), 3, 3, 1, 1, 2], scheduled=True)
    add_response(first, "gad7", "2024-01-15", [0] * 7, scheduled=True)
    add_response(first, "walk", "2024-01-15", [6.4, 6.0, 1], scheduled=True)
    add_response(first, "pegs", "2024-01-15", [20.125, NOT_DONE, UNABLE, UNABLE], scheduled=True)
    add_response(first, "phq9", "2024-05-28", [1, 1, 1], scheduled=False)
    add_response(first, "walk", "2024-05-28", [UNABLE, float("nan")], scheduled=False)
    add_response(first, "performance", "2024-07-22", [6, 1, 0, 3, 2, 1, 1, 0, 2])
    add_response(first, "edss", "2024-07-22", [6.5])
    add_response(first, "sdmt", "2024-07-22", [UNABLE, 1, 0])
    add_response(first, "pasat", "2024-07-22", [41, 3, 1])
    add_detail(first, "sex", "female")
    add_detail(first, "condition", "ms", "2009-01-01")
    add_detail(first, "employment", "employed")
    add_detail(first, "employment", "unemployed", "2024-03-02")
    add_detail(first, "dmt", "natalizumab", "2022-08-17", "2024-02-11")
    add_detail(first, "ms_relapse", "relapse", "2024-04-19")
    short_form = [1, 2, 1, 2, 1, 2, NOT_DONE, 2, 1, NOT_DONE, NOT_DONE, 2, 1, NOT_DONE]
    add_response(consenting(south, "0007"), "hads", "2024-03-04", short_form)
    add_response(consenting(south, "=1+1", family_name="@SUM(A1)"), "hads", "2024-03-04", [3, 0] * 7)
    add_response(consenting(south, "-5", email="five@example.org"), "phq9", "2024-06-17", {"phq9_total": 12})
    add_response(make_patient(south, "7"), "phq9", "2024-11-29", phq9(0))
    return first
