"""Fills a home with a simulated registry of a given size and an awkward shape. It runs inside that home."""

from datetime import date, timedelta
from typing import Any

import numpy as np
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from clinic.aggregates.updating import update_aggregates
from exchange.exporting.projects import approve_project
from exchange.exporting.tokens import issue_token
from jobs.work import work_off
from moodbase.demo import fill, staff
from moodbase.demo.simulator import Simulation, simulate
from predictions.timeline import rows_of
from registry.instruments import INSTRUMENTS
from registry.models import Action, AuditEvent, Registry, Site, Source, User
from registry.reading import read_patients
from registry.sql import insert_columns, note_growth
from registry.writing import DetailRow, IdentityRow, ResponseBatch, change
from tests.isolation import routes
from tests.isolation.world import build_side

RESPONSES_PER_PATIENT = 10
RESPONSES_PER_READING = 2
PATIENTS_PER_SITE = 2000
HUGE_SITE_SHARE = 0.4
SIGN_INS = {
    routes.CLINICIAN: "clinician",
    routes.MANAGER: "site-manager",
    routes.ADMINISTRATOR: "administrator",
    routes.RESEARCHER: "researcher",
}


def build(responses: int, seed: int) -> dict[str, Any]:
    """Return the sign-ins, tokens and keys that the timings need."""
    patients = responses // RESPONSES_PER_PATIENT
    site_count = max(5, patients // PATIENTS_PER_SITE)
    shares = [HUGE_SITE_SHARE] + [(1 - HUGE_SITE_SHARE) / (site_count - 1)] * (site_count - 1)
    today = timezone.localdate()
    simulation = simulate(patients=patients, sites=site_count, seed=seed, ends_on=today, site_shares=shares)
    random = np.random.default_rng(seed)
    _thin(simulation, responses, random)
    Registry.objects.update_or_create(pk=1, defaults={"is_demo": True})
    sites = fill.open_sites(simulation)
    staff.staff_sites(sites)
    fill.store_patients(simulation, sites)
    usual, longest = (_patient_with(visits, sites[0], simulation) for visits in (24, 500))
    side = build_side("bench", date(1950, 1, 1), sites[0])
    work_off()
    update_aggregates(None)

    users = {actor: User.objects.get(username=name) for actor, name in SIGN_INS.items()}
    _fill_audit_trail(responses // RESPONSES_PER_READING, users[routes.CLINICIAN], random)
    project = approve_project(
        name="everything",
        title="Benchmark",
        members=[users[routes.RESEARCHER]],
        sites=sites,
        ends_on=today + timedelta(days=30),
        live=True,
        by=None,
    )
    sessions = {}
    for actor, user in users.items():
        client = Client()
        client.force_login(user)
        sessions[actor] = client.cookies["sessionid"].value
    return {
        "sessions": sessions,
        "tokens": {
            routes.PROJECT_TOKEN: issue_token(owner=users[routes.RESEARCHER], name="bench", project=project)[1],
            routes.SITE_TOKEN: side.site_token,
            routes.REFIT_TOKEN: issue_token(owner=users[routes.ADMINISTRATOR], name="bench")[1],
        },
        "objects": side.objects
        | {"project": project.pk, "usual": usual, "longest": longest, "other_site": sites[1].pk},
    }


def _thin(simulation: Simulation, responses: int, random: np.random.Generator) -> None:
    """Keep every PHQ-9, and as many patients' first other forms as fit, so that most visits have gaps."""
    others = {key: table for key, table in simulation.responses.items() if key != "phq9"}
    luck = random.random(len(simulation.patients["site"]))
    ranks = {key: (np.diff(each["patient"], prepend=-1) == 0) + luck[each["patient"]] for key, each in others.items()}
    wanted = responses - len(simulation.responses["phq9"]["patient"])
    limit = np.sort(np.concatenate(list(ranks.values())))[wanted]
    for key, table in others.items():
        simulation.responses[key] = rows_of(table, np.flatnonzero(ranks[key] < limit))


def _fill_audit_trail(readings: int, reader: User, random: np.random.Generator) -> None:
    """Staff who entered this history by hand would have read charts as they went."""
    patients = read_patients()
    read = patients[random.integers(len(patients), size=readings)]
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    same = {"at": now, "user": reader.pk, "action": Action.CHART_READ.value, "detail": "{}"}
    with transaction.atomic():
        insert_columns(AuditEvent, readings, patient=read.id.tolist(), site=read.site.tolist(), **same)
    note_growth(AuditEvent)


def _patient_with(visits: int, site: Site, simulation: Simulation) -> int:
    """An MS patient with every instrument at every visit, whose last PHQ-9 opens an alert."""
    days = np.datetime64(site.today()) - np.arange(visits)[::-1] * (1460 // visits)
    with change(by=None, source=Source.SIMULATION) as draft:
        [pk] = draft.enrol(site, [IdentityRow(f"VISITS{visits}", "Simulated")])
        draft.add_details([DetailRow(pk, "condition", "ms")])
        for key, table in simulation.responses.items():
            answers = np.resize(table["answers"], (visits, table["answers"].shape[1]))
            if key == "phq9":
                answers[-1, :9] = 1
            draft.add_responses(ResponseBatch(INSTRUMENTS[key], patient=pk, taken_on=days, answers=answers))
    return pk
