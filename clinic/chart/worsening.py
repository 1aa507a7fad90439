"""Confirmed worsening of disability in multiple sclerosis. docs/chart.md states the rules."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from registry.instruments import INSTRUMENTS, UNABLE

CONFIRMATION = timedelta(weeks=12)
OPEN_RELAPSE_LASTS = timedelta(days=90)
SLOWER_BY = 0.2

Period = tuple[date, date | None]


@dataclass(frozen=True)
class Measure:
    day: date
    value: float


@dataclass(frozen=True)
class Worsening:
    """It began at `onset`, and is still waiting for its confirming visit while `confirmed` is None."""

    reference: Measure
    onset: Measure
    confirmed: Measure | None


def _edss_is_worse(reference: float, value: float) -> bool:
    return value - reference >= (1.5 if reference == 0 else 1.0 if reference <= 5 else 0.5)


def _is_slower(reference: float, value: float) -> bool:
    # Rounded, so that exactly 20% counts whatever binary fractions make of it.
    return round(value / reference - 1, 9) >= SLOWER_BY


def _sdmt_is_worse(reference: float, value: float) -> bool:
    return reference - value >= (INSTRUMENTS["sdmt"].scales["sdmt"].reliable_change or math.inf)


RULES: dict[str, Callable[[float, float], bool]] = {
    "edss": _edss_is_worse,
    "walk": _is_slower,
    "peg_dominant": _is_slower,
    "peg_other": _is_slower,
    "sdmt": _sdmt_is_worse,
}


def is_worse(scale: str, reference: float, value: float) -> bool:
    if reference == UNABLE:
        return False
    return value == UNABLE or RULES[scale](reference, value)


def relapse_end(onset: date, ended: date | None) -> date:
    return ended or onset + OPEN_RELAPSE_LASTS


def during_relapse(day: date, relapses: Sequence[Period]) -> bool:
    return any(onset <= day <= relapse_end(onset, ended) for onset, ended in relapses)


def find_worsenings(scale: str, measures: Sequence[Measure], relapses: Sequence[Period]) -> list[Worsening]:
    """Each confirmed worsening in measures sorted by date, then the one still unconfirmed, if any.

    A measure taken during an MS relapse may begin a worsening, but neither confirms one nor serves as a reference.
    """
    found = []
    reference: Measure | None = None
    sustained: list[Measure] = []
    for measure in measures:
        settled = not during_relapse(measure.day, relapses)
        if reference is None:
            reference = measure if settled else None
        elif not is_worse(scale, reference.value, measure.value):
            sustained = []
        else:
            sustained.append(measure)
            if settled and measure.day - sustained[0].day >= CONFIRMATION:
                found.append(Worsening(reference, sustained[0], measure))
                reference, sustained = _new_reference(scale, sustained, relapses)
    if reference and sustained:
        found.append(Worsening(reference, sustained[0], None))
    return found


def _new_reference(scale: str, sustained: list[Measure], relapses: Sequence[Period]) -> tuple[Measure, list[Measure]]:
    """Only the mildest level was held throughout. Any further decline since then still awaits its own confirmation."""
    sign = -1 if scale == "sdmt" else 1
    settled = [measure for measure in sustained if not during_relapse(measure.day, relapses)]
    reference = min(settled, key=lambda measure: math.inf if measure.value == UNABLE else sign * measure.value)
    further: list[Measure] = []
    for measure in sustained[sustained.index(reference) + 1 :]:
        further = [*further, measure] if is_worse(scale, reference.value, measure.value) else []
    return reference, further
