"""Two sites with one of everything, and someone of each role to try it."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from django.core import signing
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from exchange.exporting.projects import approve_project
from exchange.exporting.snapshots import request_snapshot
from exchange.exporting.tokens import issue_token
from exchange.fhir import bundles, resources
from exchange.importing import uploads
from exchange.models.imports import Import, SavedMapping
from refits.runs import refit_now
from registry.accounts import first_run, invitations
from registry.instruments import INSTRUMENTS
from registry.models import Schedule, Site, Source, User
from registry.patients.moving import merge
from registry.permissions import Role
from registry.self_report import links
from registry.writing import IdentityRow, ResponseBatch, change
from tests.factories import add_detail, add_response, make_patient, make_site, make_user
from tests.isolation import routes
from tests.signing_in import PASSWORD, sign_in


@dataclass
class Side:
    site: Site
    users: dict[str, User]
    # What the routes' braces stand for.
    objects: dict[str, object]
    # Text that is found only in this site's patients' records.
    secrets: list[str]
    site_token: str

    def lay_out_files(self):
        """A transaction's rollback does not bring these back."""
        for record in Import.objects.filter(pk__in=[self.objects["upload"], self.objects["sent"]]):
            record.folder.mkdir(parents=True, exist_ok=True)
            (record.folder / "faults.csv").write_text(self.secrets[0])


def build_side(name, born, site=None):
    site = site or make_site(f"{name}-clinic", crisis_advice="Call us.", answers_read="Daily.")
    roles = {routes.ENTRY: Role.DATA_ENTRY, routes.CLINICIAN: Role.CLINICIAN, routes.MANAGER: Role.SITE_MANAGER}
    users = {
        actor: make_user(role, site, username=f"{name}-staff-{actor}", password=PASSWORD)
        for actor, role in roles.items()
    }
    users[routes.RESEARCHER] = make_user(is_researcher=True, password=PASSWORD)
    manager, today = users[routes.MANAGER], site.today()
    site.duty_clinician, site.deputy = users[routes.CLINICIAN], manager
    site.save()

    patient = make_patient(site, f"{name}-number-1", family_name=f"{name}family", birth_date=born)
    duplicate = make_patient(site, f"{name}-number-2")
    merge(duplicate, into=patient, reason=f"{name} reason", by=manager)
    add_response(patient, "phq9", today - timedelta(days=200), [0] * 9)
    response = add_response(patient, "phq9", today, [2] * 9)
    upload, sent = (
        uploads.receive(
            csv_file(f"patient_id,date,gad7_total\n{name}-number-1,2024-01-0{day},15"),
            uploads.Order("visits.csv", {"site": site.code}, should_store=True),
            by=author,
            route=route,
            limited_to=[site.pk],
        )[0]
        for day, author, route in ((1, users[routes.ENTRY], Import.Route.PAGE), (2, manager, Import.Route.API))
    )
    assert upload.state == sent.state == Import.State.DONE
    detail = add_detail(patient, "research", "yes", "2020-01-01")
    project = approve_project(
        name=name,
        title="A study",
        members=[users[routes.RESEARCHER]],
        sites=[site],
        ends_on=date.max,
        live=True,
        by=None,
    )
    token, secret = issue_token(owner=manager, name="records", sites=[site])
    invited = make_user(Role.CLINICIAN, site, username=f"{name}-staff-invited")
    objects = {
        "site": site.pk,
        "patient": patient.pk,
        "duplicate": duplicate.pk,
        "response": response.pk,
        "detail": detail.pk,
        "alert": patient.alerts.get().pk,
        "schedule": Schedule.objects.create(site=site, instrument="phq9").pk,
        "link": links.issue(patient, ["gad7"], by=manager).split("/")[-2],
        "upload": upload.pk,
        "sent": sent.pk,
        "mapping": SavedMapping.objects.create(site=site, name=f"{name} layout", mapping={}).pk,
        "project": project.pk,
        "snapshot": request_snapshot(project, name="first", by=None).pk,
        "token": token.pk,
        "invited": invited.pk,
        "invitation": invitations.link_for(invited).split("/")[-2],
    }
    for resource in (*resources.records(np.array([patient.pk])), *bundles.definitions()):
        objects[resource["resourceType"]] = resource["id"]
    secrets = [f"{name}-number", f"{name}family", f"{name} reason", f"{name} layout", born.isoformat(), f"{born:%b %Y}"]
    return Side(site, users, objects, secrets, secret)


def csv_file(text):
    return SimpleUploadedFile("visits.csv", text.encode())


class World:
    def __init__(self):
        self.near, self.far = build_side("near", date(1951, 3, 14)), build_side("distant", date(1948, 9, 27))
        run = self._refit()
        for side in (self.near, self.far):
            setup = signing.dumps("setup", salt=first_run.SALT)
            side.objects |= {"run": run.pk, "version": run.version.pk, "setup": setup}
            side.lay_out_files()
        users = self.near.users | {
            routes.ADMINISTRATOR: make_user(is_administrator=True, password=PASSWORD),
            routes.NO_ROLE: make_user(password=PASSWORD),
        }
        self.headers = {routes.ANONYMOUS: {}}
        for actor, user in users.items():
            TOTP.activate(user, "A" * 32)
            RecoveryCodes.activate(user)
            client = Client()
            client.force_login(user)
            self.headers[actor] = _cookie_of(client)
        client = Client()
        sign_in(client, make_user(Role.SITE_MANAGER, self.near.site, password=PASSWORD))
        self.headers[routes.NO_SECOND_FACTOR] = _cookie_of(client)
        researcher = users[routes.RESEARCHER]
        for actor, secret in {
            routes.SITE_TOKEN: self.near.site_token,
            routes.PROJECT_TOKEN: issue_token(owner=researcher, name="study", project=researcher.projects.get())[1],
            routes.REFIT_TOKEN: issue_token(owner=users[routes.ADMINISTRATOR], name="refits")[1],
        }.items():
            self.headers[actor] = {"Authorization": f"Bearer {secret}"}

    def _refit(self):
        """A real version, fitted to more of the far site's patients."""
        gad7 = INSTRUMENTS["gad7"]
        answers = np.full((100, len(gad7.items)), np.nan)
        random = np.random.default_rng(0)
        answers[:, :7] = np.digitize(random.normal(size=(100, 1)) * 2 + random.normal(size=(100, 7)), [-1, 0, 1])
        with change(by=None, source=Source.SIMULATION) as draft:
            ids = draft.enrol(self.far.site, [IdentityRow(f"distant-number-{n}") for n in range(100, 200)])
            draft.add_responses(ResponseBatch(gad7, patient=ids, taken_on=self.far.site.today(), answers=answers))
        return refit_now("scales")


def _cookie_of(client):
    return {"Cookie": f"sessionid={client.cookies['sessionid'].value}"}
