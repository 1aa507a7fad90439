"""The simulated MS cohort, as columns."""

from functools import cache

from moodbase.analyse.reading import read_data
from tests.support import ROOT

FILE = ROOT / "tests/scoring/data/ms_simulated.csv"
ITEMS = [f"phq{number}" for number in range(1, 10)]


@cache
def _columns():
    data = read_data(FILE)
    return {name: data.numbers(name) if data.is_numeric(name) else data.text(name) for name in data.names}


def simulated_cohort(rows=slice(None)):
    return {name: column[rows].copy() for name, column in _columns().items()}
