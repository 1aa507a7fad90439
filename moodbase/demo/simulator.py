"""A whole simulated registry as arrays. docs/methods/simulator.md describes the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from moodbase.demo.background import Background
from moodbase.demo.course import run_course
from moodbase.demo.forms import mood_forms, ms_forms
from moodbase.demo.population import HISTORY_DAYS, SimulatedSite, draw_population, plan_sites
from moodbase.demo.symptoms import Symptoms
from predictions.timeline import Table, to_dates, to_days

# Enough to meet the sample-size rules of both relapse models.
DEFAULT_PATIENTS = 6000
DEFAULT_SITES = 8


@dataclass(frozen=True)
class Simulation:
    """Every table is in order of `patient`, which is a row of `patients`.

    patients: site (a position in `sites`), born_on, may_be_emailed
    responses[instrument]: patient, taken_on, scheduled, answers
    details: patient, kind, value, starts_on, ends_on
    """

    sites: list[SimulatedSite]
    patients: Table
    responses: dict[str, Table]
    details: Table


def simulate(
    *,
    ends_on: date,
    patients: int = DEFAULT_PATIENTS,
    sites: int = DEFAULT_SITES,
    seed: int = 0,
    site_shares: Sequence[float] | None = None,
) -> Simulation:
    """Four years of history. A seed gives the same patients and answers whatever day the history ends on."""
    if patients < 1 or sites < 1:
        raise ValueError(f"A simulated registry needs at least one patient and one site, not {patients} and {sites}.")
    rng = np.random.default_rng(seed)
    population = draw_population(rng, patients, plan_sites(sites, site_shares))
    symptoms = Symptoms(rng, population)
    course = run_course(rng, population, symptoms)

    everyone = np.arange(patients)
    first_mood = course.visits["mood"][np.searchsorted(course.visits["patient"], everyone)]
    background = Background(rng, population, course, symptoms.traits(everyone, first_mood))
    forms = mood_forms(rng, population, symptoms, course.visits)
    forms |= ms_forms(rng, population, symptoms, course.visits, background)

    def dates(days: np.ndarray) -> np.ndarray:
        return to_dates(days + to_days(ends_on) - (HISTORY_DAYS - 1))

    details = background.details
    details["starts_on"], details["ends_on"] = dates(details.pop("start")), dates(details.pop("end"))
    for table in forms.values():
        table["taken_on"] = dates(table.pop("day"))
    people = {
        "site": population.site,
        "born_on": dates(background.born_on),
        "may_be_emailed": background.may_be_emailed,
    }
    return Simulation(population.sites, people, forms, details)
