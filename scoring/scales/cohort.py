"""One response per patient: the first that has enough answers."""

from dataclasses import dataclass

import numpy as np

from registry.instruments import INSTRUMENTS, NOT_DONE, Instrument
from registry.models import Patient
from registry.reading import Responses, in_chunks, permitting, read_details, read_patients, read_responses

ANALYSED = ("hads", "phq9", "gad7")
FEWEST_PATIENTS = 100
# As in the paper, which imputed one or two answers in a scale.
MOST_MISSING = 2
FULL_FORM, SHORT_FORM = "full form", "short form"


@dataclass(frozen=True)
class Cohort:
    """For each of an instrument's scores and forms, a row per patient of the answers to all its items."""

    instrument: str
    patients: int
    samples: dict[str, np.ndarray]


def item_sets(instrument: Instrument) -> dict[str, tuple[str, ...]]:
    sets = {scale.key: scale.items for scale in instrument.scales.values()}
    scored = {item for items in sets.values() for item in items}
    sets[FULL_FORM] = tuple(key for key in instrument.columns if key in scored)
    if instrument.short_form_omits:
        sets[SHORT_FORM] = tuple(key for key in sets[FULL_FORM] if key not in instrument.short_form_omits)
    return sets


def read_cohorts(*, as_of: int, site: int | None = None, condition: str = "") -> list[Cohort]:
    """Only patients whose permission for fitting stands."""
    enrolled = Patient.objects.enrolled(as_of)
    patients = permitting("fitting", read_patients(enrolled.filter(site=site) if site else enrolled), as_of=as_of)
    if condition:
        patients = patients[read_details(["condition"], as_of=as_of).ever("condition", condition, patients.id)]
    parts = [
        [cohort_of(responses) for responses in read_responses(ANALYSED, chunk.id, as_of=as_of).values()]
        for chunk in in_chunks(patients)
    ]
    return [
        Cohort(
            instrument=chunks[0].instrument,
            patients=sum(chunk.patients for chunk in chunks),
            samples={name: np.concatenate([chunk.samples[name] for chunk in chunks]) for name in chunks[0].samples},
        )
        for chunks in zip(*parts, strict=True)
    ]


def cohort_of(responses: Responses) -> Cohort:
    responses, samples = responses.one_per_visit(), {}
    instrument = INSTRUMENTS[responses.instrument.key]
    for name, items in item_sets(instrument).items():
        usable = np.flatnonzero(_usable(instrument, responses.answers, items))
        first = usable[np.diff(responses.patient[usable], prepend=-1) != 0]
        samples[name] = responses.answers[first].astype(np.float32)
    return Cohort(instrument.key, len(np.unique(responses.patient)), samples)


def _usable(instrument: Instrument, answers: np.ndarray, items: tuple[str, ...]) -> np.ndarray:
    usable = ~(instrument.select(answers, items) == NOT_DONE).any(axis=1)
    scales = [scale for scale in instrument.scales.values() if set(scale.items) <= set(items)]
    for scale in scales:
        if not any(set(scale.items) < set(other.items) for other in scales):
            answered = np.isfinite(instrument.select(answers, scale.items)).sum(axis=1)
            usable &= answered >= max(scale.min_answered, len(scale.items) - MOST_MISSING)
    # A short form that came with blanks: imputing would invent items that the patient was never asked.
    if set(items) & set(instrument.short_form_omits):
        usable &= np.isfinite(instrument.select(answers, instrument.short_form_omits)).any(axis=1)
    return np.asarray(usable)
