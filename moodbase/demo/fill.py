"""Put a simulation into the registry, through the same write path as any form or import."""

from collections.abc import Collection, Sequence
from datetime import date

import numpy as np
from django.utils import timezone
from tqdm import tqdm

from moodbase.demo.simulator import DEFAULT_PATIENTS, DEFAULT_SITES, Simulation, simulate
from predictions.timeline import Table, rows_of
from registry.instruments import INSTRUMENTS
from registry.models import Detail, Patient, Response, Site, Source
from registry.sql import note_growth
from registry.writing import DetailRow, Draft, IdentityRow, ResponseBatch

PATIENTS_PER_CHUNK = 2000


def fill_registry(
    *,
    patients: int = DEFAULT_PATIENTS,
    sites: int = DEFAULT_SITES,
    seed: int = 0,
    ends_on: date | None = None,
    site_shares: Sequence[float] | None = None,
    instruments: Collection[str] = INSTRUMENTS,
) -> list[Site]:
    """Simulate a registry whose history ends today, store it in one change set, and return its sites."""
    ends_on = ends_on or timezone.localdate()
    simulation = simulate(patients=patients, sites=sites, seed=seed, ends_on=ends_on, site_shares=site_shares)
    stored_sites = open_sites(simulation)
    store_patients(simulation, stored_sites, instruments=instruments)
    return stored_sites


def open_sites(simulation: Simulation) -> list[Site]:
    return [Site.objects.get_or_create(code=site.code, defaults={"name": site.name})[0] for site in simulation.sites]


def store_patients(
    simulation: Simulation,
    sites: list[Site],
    *,
    instruments: Collection[str] = INSTRUMENTS,
    show_progress: bool = False,
) -> None:
    draft = Draft(by=None, source=Source.SIMULATION)
    site_of = simulation.patients["site"]
    # tqdm reads None as "only on a terminal".
    with tqdm(total=len(site_of), unit=" patients", leave=False, disable=None if show_progress else True) as bar:
        for position, site in enumerate(sites):
            at_site = np.flatnonzero(site_of == position)
            for start in range(0, len(at_site), PATIENTS_PER_CHUNK):
                chunk = at_site[start : start + PATIENTS_PER_CHUNK]
                _store_chunk(draft, simulation, site, chunk, instruments)
                bar.update(len(chunk))
    note_growth(Patient, Response, Detail)
    draft.publish()


def _store_chunk(draft: Draft, simulation: Simulation, site: Site, chunk: np.ndarray, keys: Collection[str]) -> None:
    people = rows_of(simulation.patients, chunk)
    identities = map(_identity, chunk.tolist(), people["born_on"].tolist(), people["may_be_emailed"].tolist())
    ids = np.array(draft.enrol(site, list(identities)))

    def of_chunk(table: Table) -> Table:
        rows = rows_of(table, np.arange(*np.searchsorted(table["patient"], [chunk[0], chunk[-1] + 1])))
        return rows | {"patient": ids[rows["patient"] - chunk[0]]}

    details = of_chunk(simulation.details)
    columns = (details[name].tolist() for name in ("patient", "kind", "value", "starts_on", "ends_on"))
    draft.add_details([DetailRow(*row) for row in zip(*columns, strict=True)])
    for key in keys:
        forms = of_chunk(simulation.responses[key])
        if len(forms["patient"]):
            draft.add_responses(ResponseBatch(INSTRUMENTS[key], **forms))


def _identity(row: int, born_on: date, may_be_emailed: bool) -> IdentityRow:
    number = f"{row + 1:05}"
    # The .invalid domain is reserved, so no message to a simulated patient can reach anyone.
    email = f"patient{number}@simulated.invalid" if may_be_emailed else ""
    return IdentityRow(f"SIM{number}", f"Patient {number}", "Simulated", born_on, email)
