"""Nobody reads or changes another site's patients, by any route, method or role."""

import io
import json
import re
import zipfile
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve, reverse

from registry.models import AuditEvent, Membership, Patient
from registry.permissions import Role
from tests.isolation import routes
from tests.isolation.routes import ADMINISTRATOR, MANAGER, PROJECT_TOKEN, RESEARCHER, ROUTES, SITE_TOKEN
from tests.isolation.world import World, csv_file

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# A token means nothing to a page, nor a session to the API: the most powerful of the other kind show that.
PAGE_USERS = routes.EVERYONE - routes.TOKENS | {SITE_TOKEN}
API_USERS = {routes.ANONYMOUS, MANAGER, RESEARCHER, ADMINISTRATOR, *routes.TOKENS}
# A refused request may still note the time in its session, or count against its token's rate.
BOOKKEEPING = {"django_session", "exchange_token"}
WRITE = re.compile(r'\s*(?:INSERT (?:OR \w+ )?INTO|UPDATE|DELETE FROM) "?(\w+)')


@dataclass
class Answer:
    status: int
    location: str
    text: str
    tables_written: set[str]

    @property
    def is_refusal(self):
        doors = (reverse("account_login"), reverse("mfa_activate_totp")) if self.location else ()
        return self.status in (401, 403, 404, 405) or urlsplit(self.location).path in doors


@pytest.fixture
def world(db, settings, tmp_path, caplog):
    caplog.set_level("ERROR", "django.request")  # thousands of refusals would bury a failure
    settings.SCRATCH_DIR = tmp_path
    return World()


@pytest.fixture
def ask(world):
    """Send one request, and undo whatever it did."""
    client = Client(raise_request_exception=False)

    def ask(actor, method, address, *, inspect=lambda: None, **options):
        written = set()

        def watch(execute, sql, *more):
            written.update(WRITE.findall(sql)[:1])
            return execute(sql, *more)

        client.cookies.clear()
        with transaction.atomic(), connection.execute_wrapper(watch):
            response = getattr(client, method.lower())(address, headers=world.headers[actor], **options)
            text = f"{response.headers} {_text_of(response)}"
            inspect()
            transaction.set_rollback(True)
        return Answer(response.status_code, response.get("Location", ""), text.lower(), written - BOOKKEEPING)

    return ask


def _text_of(response):
    content = response.getvalue()
    if content.startswith(b"PK"):
        files = zipfile.ZipFile(io.BytesIO(content))
        content = b" ".join(map(files.read, files.namelist()))
    return content.decode(errors="replace")


def patterns(resolver, prefix=""):
    for pattern in resolver.url_patterns:
        route = prefix + str(pattern.pattern).removeprefix("^")
        yield from patterns(pattern, route) if isinstance(pattern, URLResolver) else [route]


def hidden_from(actor, world, address):
    hidden = list(world.far.secrets)
    if actor not in (*routes.STAFF, SITE_TOKEN):
        hidden += world.near.secrets
    # The far site's own links name it and their holder, and a transfer must offer it.
    if actor != ADMINISTRATOR and not re.search("transfer|answer|invitation", address):
        hidden += ["distant-staff", "distant-clinic"]
    return [text.lower() for text in hidden]


def test_every_route_with_every_method_and_role(world, ask):
    walked = {resolve(urlsplit(address.format(**world.near.objects)).path).route for address in ROUTES}
    assert set(patterns(get_resolver())) - walked == set(), "Add these to tests/isolation/routes.py"

    faults = []
    for template, allowed in ROUTES.items():
        near, far = (template.format(**side.objects) for side in (world.near, world.far))
        actors = API_USERS if template.startswith("/api/") else PAGE_USERS
        for address in dict.fromkeys([near, far]):
            for actor in sorted(actors):
                is_open = actor in allowed and (address == near or actor == ADMINISTRATOR or allowed >= routes.PUBLIC)
                answers = {method: ask(actor, method, address) for method in METHODS}
                found = _judge(answers, is_open, is_public=allowed >= routes.PUBLIC, must_be_absent=actor in allowed)
                for method, answer in answers.items():
                    found += [
                        f"{method} shows {text}" for text in hidden_from(actor, world, address) if text in answer.text
                    ]
                faults += [f"{actor}, {address}: {fault}" for fault in found]
                if is_open and "/imports/" in address:
                    world.near.lay_out_files()
    assert faults == []


def _judge(answers, is_open, *, is_public, must_be_absent):
    faults = [f"{method} gives {answer.status}" for method, answer in answers.items() if answer.status >= 500]
    # OPTIONS and HEAD return no content, so they cannot show that a route works.
    working = [answers[method] for method in ("GET", "POST")]
    if is_open:
        # Without this, a wrong address would pass as a refusal.
        works = any(not answer.is_refusal or (is_public and answer.status == 302) for answer in working)
        return faults if works else [*faults, f"should be open, but gives {[answer.status for answer in working]}"]
    for method, answer in answers.items():
        if not answer.is_refusal and not (method == "OPTIONS" and answer.status == 204):
            faults.append(f"{method} is let in ({answer.status})")
        elif must_be_absent and answer.status not in (204, 404, 405):
            faults.append(f"{method} gives {answer.status}, which shows that the other site’s object exists")
        if answer.tables_written:
            faults.append(f"{method} writes to {answer.tables_written}")
    return faults


def _requests_that_name(side, world):
    """Requests whose address is the user's own, and whose body or query names a site or its patient."""
    code, site, patient, ours = side.site.code, side.site.pk, side.objects["patient"], world.near.objects
    identifier, as_json = f"{side.secrets[0]}-1", {"content_type": "application/json"}
    response = {"patient_id": identifier, "instrument": "gad7", "date": "2024-02-02", "answers": {"gad1": 1}}
    rows = f"site,patient_id,date,gad7_total\n{code},{identifier},2024-02-02,3"
    settings = {
        "alert_deadline_hours": 4,
        "crisis_advice": "Call.",
        "answers_read": "Daily.",
        "duty_clinician": side.users[MANAGER].pk,
    }
    writes = [
        (MANAGER, "/patients/enrol/", {"site": site, "identifier": "new"}, {}),
        (MANAGER, "/tokens/", {"name": "new", "purpose": "sites", "sites": [site], "days": 5}, {}),
        (MANAGER, f"/site-settings/{ours['site']}/", settings, {}),
        (MANAGER, f"/site-settings/{ours['site']}/schedules/{side.objects['schedule']}/", {"remove": ""}, {}),
        (MANAGER, f"/staff/{ours['site']}/{side.objects['invited']}/", {"roles": ["site_manager"]}, {}),
        (MANAGER, f"/patients/{ours['patient']}/merge/{side.objects['duplicate']}/undo/", {"reason": "Why"}, {}),
        (RESEARCHER, "/tokens/", {"name": "new", "purpose": f"project-{side.objects['project']}", "days": 5}, {}),
        (SITE_TOKEN, "/api/v1/site/patients/", json.dumps({"site": code, "patient_id": "new"}), as_json),
        (SITE_TOKEN, "/api/v1/site/responses/", json.dumps({"site": code, "responses": [response]}), as_json),
        (SITE_TOKEN, "/api/v1/site/responses/", json.dumps({"responses": [response]}), as_json),
        (SITE_TOKEN, "/api/v1/imports/", {"file": csv_file(rows)}, {}),
    ]
    as_form, family = {"content_type": "application/x-www-form-urlencoded"}, side.secrets[1]
    reads = [
        (MANAGER, "POST", "/patients/search/", {"q": family[:-2]}, {}, f"/patients/{patient}/"),
        (MANAGER, "POST", "/audit/", {"identifier": identifier}, {}, f"patient={patient}"),
        (MANAGER, "GET", f"/audit/?patient={patient}", None, {}, side.secrets[0]),
        (MANAGER, "GET", f"/audit/download/?site={site}", None, {}, side.secrets[0]),
        (MANAGER, "GET", f"/lists/screens/?site={site}", None, {}, family),
        (SITE_TOKEN, "POST", "/api/v1/fhir/Patient/_search", f"identifier={identifier}", as_form, family),
        (PROJECT_TOKEN, "GET", f"/api/v1/visits/?site={code}&format=csv", None, {}, "phq9_total"),
    ]
    return writes, reads


def test_a_body_or_query_that_names_the_other_site_gets_nothing(world, ask):
    def audited():
        return (
            AuditEvent.objects.exclude(action="record_read").count(),
            Patient.objects.count(),
            Membership.objects.count(),
        )

    before, outcomes = audited(), []
    for side in (world.near, world.far):
        writes, reads = _requests_that_name(side, world)
        for actor, address, data, options in writes:
            after = []
            answer = ask(
                actor, "POST", address, data=data, inspect=lambda after=after: after.append(audited()), **options
            )
            outcomes.append((side, address, answer.status, after != [before]))
        for actor, method, address, data, options, sign in reads:
            answer = ask(actor, method, address, data=data, **options)
            outcomes.append((side, address, answer.status, sign in answer.text))
    assert [
        (side.site.code, *rest) for side, *rest in outcomes if rest[2] != (side is world.near) or rest[1] >= 500
    ] == []


def test_a_higher_role_at_one_site_gives_nothing_more_at_another(world, ask):
    Membership.objects.create(user=world.near.users[MANAGER], site=world.far.site, role=Role.DATA_ENTRY)
    let_in = {
        template
        for template, allowed in ROUTES.items()
        for actor in allowed & {MANAGER, SITE_TOKEN}
        if (address := template.format(**world.far.objects)) != template.format(**world.near.objects)
        and not all(ask(actor, method, address).is_refusal for method in ("GET", "POST"))
    }
    assert {template for template in let_in if routes.ENTRY not in ROUTES[template]} == set()
    assert "/patients/{patient}/record/" in let_in
