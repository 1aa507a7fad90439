"""The forms filled in at each simulated visit, with the gaps that real clinics have."""

from collections.abc import Mapping

import numpy as np

from moodbase.demo.background import YEAR, Background
from moodbase.demo.population import CARDIAC, MS, Population
from moodbase.demo.symptoms import TRAITS, Symptoms, categories
from predictions.timeline import Table, Timeline, rows_of
from registry.instruments import INSTRUMENTS, NOT_DONE, UNABLE

_RATING_SHARES = {
    "fatigue": [0.15, 0.24, 0.20, 0.21, 0.15, 0.05],
    "cognitive": [0.35, 0.29, 0.18, 0.13, 0.04, 0.01],
    "mobility": [0.34, 0.21, 0.14, 0.13, 0.12, 0.06],
    "hand": [0.40, 0.31, 0.16, 0.09, 0.035, 0.005],
}
# The other Performance Scales each follow one trait loosely.
_LOOSE_RATINGS = {
    "vision": "hand",
    "bladder_bowel": "mobility",
    "sensory": "hand",
    "spasticity": "mobility",
    "pain": "fatigue",
    "ps_depression": "mood",
    "tremor": "peg",
}
_WORSENING_TRAITS = ("mobility", "hand", "walk", "peg")


def _forms(instrument: str, visits: Table, given: np.ndarray, items: Mapping[str, np.ndarray]) -> Table:
    declaration = INSTRUMENTS[instrument]
    answers = np.full((given.sum(), len(declaration.items)), np.nan)
    for item, values in items.items():
        answers[:, declaration.columns[item]] = values[given]
    return {name: visits[name][given] for name in ("patient", "day", "scheduled")} | {"answers": answers}


def _numbered(prefix: str, answers: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{prefix}{number}": column for number, column in enumerate(answers.T, start=1)}


def mood_forms(rng: np.random.Generator, population: Population, symptoms: Symptoms, visits: Table) -> dict[str, Table]:
    count, scored = len(visits["patient"]), visits["scored"]
    phq9 = visits["phq9"].copy()
    difficulty = np.clip(np.rint(phq9.sum(axis=1) / 8 + rng.normal(0, 0.5, count)), 0, 3) + 0.0
    difficulty[~phq9.any(axis=1)] = np.nan
    skips_one = np.flatnonzero(rng.random(count) < 0.01)
    phq9[skips_one, rng.integers(0, 9, len(skips_one))] = np.nan
    # A visit without a total has the PHQ-2 alone.
    phq9[~scored] = np.where(np.arange(9) < 2, visits["phq9"][~scored], np.nan)

    gad7 = symptoms.gad7(visits["patient"], visits["mood"])
    cardiac = rows_of(visits, scored & population.attends(CARDIAC)[visits["patient"]])
    hads = symptoms.hads(cardiac["patient"], cardiac["mood"])
    return {
        "phq9": _forms("phq9", visits, np.ones(count, bool), _numbered("phq", phq9) | {"phq_difficulty": difficulty}),
        "gad7": _forms("gad7", visits, scored & (rng.random(count) >= 0.1), _numbered("gad", gad7)),
        "hads": _forms("hads", cardiac, cardiac["scored"], _numbered("hads", hads)),
    }


def ms_forms(
    rng: np.random.Generator, population: Population, symptoms: Symptoms, visits: Table, background: Background
) -> dict[str, Table]:
    visits = rows_of(visits, visits["scored"] & population.attends(MS)[visits["patient"]])
    patient, count = visits["patient"], len(visits["patient"])
    trait = dict(zip(TRAITS, symptoms.traits(patient, visits["mood"]).T, strict=True)) | {"mood": visits["mood"]}
    worsening = _worsening(rng, population, visits, background)
    for name in _WORSENING_TRAITS:
        trait[name] = trait[name] + worsening

    def noise(sd: float) -> np.ndarray:
        return rng.normal(0, sd, count)

    def trial(seconds: np.ndarray, limit: float) -> np.ndarray:
        timed = np.round(seconds * np.exp(noise(0.04)), 1)
        return np.where(timed > limit, UNABLE, timed)

    def sometimes_not_done(trials: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        not_done = rng.random(count) < 0.02
        return {item: np.where(not_done, NOT_DONE, seconds) for item, seconds in trials.items()}

    ratings = {name: categories(trait[name], shares) for name, shares in _RATING_SHARES.items()}
    for name, follows in _LOOSE_RATINGS.items():
        own = rng.normal(0, 0.65, len(population))[patient] + noise(0.3)
        ratings[name] = categories(0.7 * trait[follows] + own, _RATING_SHARES["hand"])

    walk, peg = 3 + np.exp(0.87 + 1.25 * trait["walk"]), 15 + np.exp(1.82 + 0.94 * trait["peg"])
    walks = sometimes_not_done({"walk1": trial(walk, 180), "walk2": trial(walk, 180)})
    aid = np.where(np.isfinite(walks["walk1"]), np.searchsorted([12, 25], walk), np.nan)
    hands = {"dominant": 0.97, "other": 1.03}
    pegs = {f"peg_{hand}{number}": trial(peg * slower, 300) for hand, slower in hands.items() for number in (1, 2)}

    edss = np.clip(np.rint(2 * (3 + 1.5 * trait["walk"] + 0.5 * trait["mobility"] + noise(0.15))) / 2, 0, 9) + 0.0
    edss[edss == 0.5] = 1
    speed = rng.normal(0, 0.7, len(population))[patient] - 0.3 * trait["cognitive"] - 0.5 * trait["peg"]
    sdmt = np.clip(np.rint(51 + 11 * speed + noise(3)), 0, 110)
    pasat = np.clip(np.rint(45 + 10 * speed + noise(4)), 0, 60)

    first = np.diff(patient, prepend=-1) > 0
    every, examined = np.ones(count, bool), first | (rng.random(count) < 0.6)
    cognition = {"pasat": pasat, "pasat_pace": np.full(count, 3), "pasat_form": rng.integers(0, 2, count)}
    return {
        "performance": _forms("performance", visits, every, ratings),
        "walk": _forms("walk", visits, every, walks | {"walk_aid": aid}),
        "pegs": _forms("pegs", visits, every, sometimes_not_done(pegs)),
        "edss": _forms("edss", visits, examined, {"edss": edss}),
        "sdmt": _forms("sdmt", visits, examined, {"sdmt": sdmt, "sdmt_mode": np.zeros(count)}),
        "pasat": _forms("pasat", visits, examined & (first | (rng.random(count) < 0.3)), cognition),
    }


def _worsening(rng: np.random.Generator, population: Population, visits: Table, background: Background) -> np.ndarray:
    """Added disability, in SDs: none at the first visit, growing with time, and more during an MS relapse."""
    patient, day = visits["patient"], visits["day"]
    per_year = rng.exponential(np.where(background.progressive, 0.15, 0.04))
    relapses = background.ms_relapses
    relapse_ends = Timeline.of(relapses["patient"], relapses["start"], relapses["end"]).value_by(patient, day)
    return per_year[patient] * (day - population.first_day[patient]) / YEAR + 0.5 * (day <= relapse_ends)
