from datetime import date

import numpy as np
import pytest

from refits.runs import refit_now
from registry.instruments import INSTRUMENTS
from registry.models import Source
from registry.writing import DetailRow, IdentityRow, ResponseBatch, change
from tests.factories import make_site
from tests.scoring.cohort import ITEMS, simulated_cohort

SOURCES = {
    "phq9": {item: item for item in ITEMS},
    "performance": {name: name for name in ("fatigue", "cognitive", "mobility", "hand")},
    "walk": {"walk1": "walk"},
    "pegs": {"peg_dominant1": "peg", "peg_other1": "peg"},
}


@pytest.fixture(autouse=True)
def declare(settings, tmp_path):
    """Save a declaration as an operator would, in a home of the test's own."""
    settings.HOME = tmp_path
    folder = tmp_path / "config/adjustments"
    folder.mkdir(parents=True)
    return lambda key, text: (folder / f"{key}.toml").write_text(text)


@pytest.fixture
def enrol(db):
    """Give a new site the patients of a simulated table, each with MS and one visit."""

    def enrol(table):
        site = make_site()
        with change(by=None, source=Source.SIMULATION) as draft:
            born = [date(2020 - int(age), 1, 1) for age in table["age"]]
            ids = draft.enrol(site, [IdentityRow(f"S{n}", birth_date=day) for n, day in enumerate(born)])
            details = [DetailRow(int(pk), "condition", "ms") for pk in ids]
            details += [DetailRow(int(pk), "sex", str(sex)) for pk, sex in zip(ids, table["sex"], strict=True)]
            draft.add_details(details)
            for key, columns in SOURCES.items():
                instrument = INSTRUMENTS[key]
                answers = np.full((len(ids), len(instrument.items)), np.nan)
                for item, column in columns.items():
                    answers[:, instrument.columns[item]] = table[column]
                draft.add_responses(ResponseBatch(instrument, patient=ids, taken_on="2020-06-01", answers=answers))
        return ids

    return enrol


@pytest.fixture
def version(enrol):
    enrol(simulated_cohort(slice(400)))
    run = refit_now("adjustment")
    assert run.version, run.job.error
    return run.version
