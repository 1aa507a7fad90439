from datetime import date

import numpy as np
import pytest

from moodbase.demo.simulator import simulate
from predictions.episodes import derive_episodes
from predictions.timeline import Timeline, to_days
from registry.details import DETAIL_KINDS
from registry.instruments import INSTRUMENTS
from registry.instruments.validation import answer_faults

END = date(2026, 6, 30)


@pytest.fixture(scope="module")
def simulation():
    return simulate(ends_on=END, seed=1)


def totals(simulation, instrument):
    forms = simulation.responses[instrument]
    scores = INSTRUMENTS[instrument].score(forms["answers"], f"{instrument}_total").values
    return Timeline.of(forms["patient"], to_days(forms["taken_on"]), scores)


def test_every_instrument_and_detail_is_simulated_with_valid_values(simulation):
    for key, instrument in INSTRUMENTS.items():
        answers = simulation.responses[key]["answers"]
        assert len(answers) > 1000
        assert instrument.is_response(answers).all()
        assert list(answer_faults(instrument, answers)) == []
    details = simulation.details
    for key, kind in DETAIL_KINDS.items():
        values = set(details["value"][details["kind"] == key])
        assert values
        assert values <= set(kind.values)


def test_the_history_ends_on_the_day_asked_for(simulation):
    details = simulation.details

    assert simulation.responses["phq9"]["taken_on"].max() == END
    assert np.nanmax(details["starts_on"]) <= END
    assert np.nanmax(details["ends_on"]) <= END
    assert not (details["ends_on"] < details["starts_on"]).any()


def test_relapse_is_as_common_as_published(simulation):
    episodes = derive_episodes(totals(simulation, "phq9"))
    first = episodes[(episodes.earlier_remissions == 0) & (episodes.remission_day < to_days(END) - 365)]

    assert 1100 < np.isfinite(first.outcome).sum() < 1400
    assert 0.21 < np.nanmean(first.outcome) < 0.30


def test_first_visits_in_ms_resemble_the_published_cohort(simulation):
    phq9, gad7 = totals(simulation, "phq9"), totals(simulation, "gad7")
    with_ms = np.unique(simulation.responses["walk"]["patient"])
    first = phq9.value[np.searchsorted(phq9.patient, with_ms)]
    anxiety = gad7.latest(phq9.patient, phq9.day, phq9.day)

    assert first.mean() == pytest.approx(6.9, abs=0.4)
    assert (first >= 10).mean() == pytest.approx(0.29, abs=0.03)
    assert np.corrcoef(phq9.value[anxiety >= 0], gad7.value[anxiety[anxiety >= 0]])[0, 1] == pytest.approx(
        0.59, abs=0.04
    )


def test_a_seed_gives_one_registry():
    first, again, other = (simulate(ends_on=END, patients=30, seed=seed).responses["phq9"] for seed in (3, 3, 4))

    np.testing.assert_array_equal(first["answers"], again["answers"])
    assert not np.array_equal(first["taken_on"], other["taken_on"])


@pytest.mark.parametrize(("patients", "sites"), [(1, 1), (2, 8), (60, 50)])
def test_any_number_of_patients_and_sites(patients, sites):
    simulation = simulate(ends_on=END, patients=patients, sites=sites)

    assert len({site.code for site in simulation.sites}) == sites
    assert len(np.unique(simulation.responses["phq9"]["patient"])) == patients
