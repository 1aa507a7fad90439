"""The simulated sites, and what stays fixed about each of their patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MS, CARDIAC, PRIMARY_CARE = "MS", "CARDIAC", "PRIMARY"
HISTORY_DAYS = 1461
LAST_FIRST_VISIT = 1064

_SERVICE_NAMES = {MS: "MS clinic", CARDIAC: "cardiac clinic", PRIMARY_CARE: "primary care practice"}
# Service, patients in 6,000, log of the relative onset rate, median days between visits.
# Any number of sites repeats this list, so the first three cover every service.
_PLANS = [
    (MS, 875, -0.3, 120),
    (PRIMARY_CARE, 650, 0.0, 75),
    (CARDIAC, 600, 0.2, 120),
    (MS, 875, 0.1, 150),
    (MS, 875, 0.3, 180),
    (PRIMARY_CARE, 650, 0.0, 90),
    (CARDIAC, 600, -0.2, 150),
    (MS, 875, -0.1, 180),
]


@dataclass(frozen=True)
class SimulatedSite:
    code: str
    name: str
    service: str
    share: float
    onset_effect: float
    median_gap_days: int


def plan_sites(count: int, shares: Sequence[float] | None = None) -> list[SimulatedSite]:
    sites: list[SimulatedSite] = []
    for position in range(count):
        service, share, onset_effect, gap = _PLANS[position % len(_PLANS)]
        number = 1 + sum(site.service == service for site in sites)
        name = f"Simulated {_SERVICE_NAMES[service]} {number}"
        size = shares[position] if shares else share
        sites.append(SimulatedSite(f"{service}{number}", name, service, size, onset_effect, gap))
    return sites


@dataclass(frozen=True)
class Population:
    sites: list[SimulatedSite]
    site: np.ndarray
    vulnerability: np.ndarray
    earlier_depression: np.ndarray
    first_day: np.ndarray

    def __len__(self) -> int:
        return len(self.site)

    def attends(self, service: str) -> np.ndarray:
        return np.array([site.service == service for site in self.sites])[self.site]


def draw_population(rng: np.random.Generator, patients: int, sites: list[SimulatedSite]) -> Population:
    shares = np.cumsum([site.share for site in sites])
    vulnerability = rng.standard_normal(patients)
    return Population(
        sites=sites,
        site=np.searchsorted(shares / shares[-1], (np.arange(patients) + 0.5) / patients),
        vulnerability=vulnerability,
        earlier_depression=rng.logistic(size=patients) < 0.8 * vulnerability,
        first_day=rng.integers(0, LAST_FIRST_VISIT + 1, patients),
    )
