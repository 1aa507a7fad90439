"""Fills a home with a simulated registry of a given size and an awkward shape. It runs inside that home."""

from datetime import timedelta
from typing import Any

import numpy as np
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
from registry.models import Alert, Registry, Site, Source, User
from registry.writing import DetailRow, IdentityRow, ResponseBatch, change

RESPONSES_PER_PATIENT = 10
PATIENTS_PER_SITE = 2000
HUGE_SITE_SHARE = 0.4


def build(responses: int, seed: int) -> dict[str, Any]:
    """Return the sign-ins, tokens and keys that the timings need."""
    patients = responses // RESPONSES_PER_PATIENT
    site_count = max(5, patients // PATIENTS_PER_SITE)
    shares = [HUGE_SITE_SHARE] + [(1 - HUGE_SITE_SHARE) / (site_count - 1)] * (site_count - 1)
    today = timezone.localdate()
    simulation = simulate(patients=patients, sites=site_count, seed=seed, ends_on=today, site_shares=shares)
    _thin(simulation, responses, np.random.default_rng(seed))
    Registry.objects.update_or_create(pk=1, defaults={"is_demo": True})
    sites = fill.open_sites(simulation)
    staff.staff_sites(sites)
    fill.store_patients(simulation, sites)
    usual, longest = (_patient_with(visits, sites[0], simulation) for visits in (24, 500))
    work_off()
    update_aggregates(None)

    users = {user.username: user for user in User.objects.filter(username__in=staff.SIGN_INS)}
    project = approve_project(
        name="bench",
        title="Benchmark",
        members=[users["researcher"]],
        sites=sites,
        ends_on=today + timedelta(days=30),
        live=True,
        by=None,
    )
    sessions = {}
    for name, user in users.items():
        client = Client()
        client.force_login(user)
        sessions[name] = client.cookies["sessionid"].value
    return {
        "sessions": sessions,
        "tokens": {
            "project": issue_token(owner=users["researcher"], name="bench", project=project)[1],
            "site": issue_token(owner=users["site-manager"], name="bench", sites=sites[:1])[1],
            "refits": issue_token(owner=users["administrator"], name="bench")[1],
        },
        "site": sites[0].pk,
        "project": project.pk,
        "patient": usual,
        "longest": longest,
        "response": Alert.objects.filter(patient=usual).latest("pk").response_id,
        "alert": Alert.objects.filter(patient=usual).latest("pk").pk,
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
