"""What callers hand to the write path."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from registry.instruments import Instrument
from registry.instruments.instrument import Floats
from registry.models.patients import IdentityFields


@dataclass(frozen=True, slots=True)
class IdentityRow:
    identifier: str
    family_name: str = ""
    given_name: str = ""
    birth_date: date | None = None
    email: str = ""

    @classmethod
    def of(cls, stored: IdentityFields) -> Self:
        return cls(stored.identifier, stored.family_name, stored.given_name, stored.birth_date, stored.email)


@dataclass(frozen=True, slots=True)
class DetailRow:
    patient: int
    kind: str
    value: str
    starts_on: date | None = None
    ends_on: date | None = None
    replaces: int | None = None


class ResponseBatch:
    """Responses to one instrument. Every argument but `answers` is one value for all rows, or one for each.

    `scheduled` is true, false, or None or NaN for unknown. `replaces` is the id of the response corrected, or 0.
    """

    def __init__(
        self,
        instrument: Instrument,
        *,
        patient: ArrayLike,
        taken_on: ArrayLike | date,
        answers: Floats,
        scheduled: ArrayLike | None = None,
        replaces: ArrayLike = 0,
    ) -> None:
        self.instrument = instrument
        self.answers = np.asarray(answers, dtype=float)
        self.patient = np.broadcast_to(np.asarray(patient, dtype=np.int64), len(answers))
        self.taken_on = np.broadcast_to(np.asarray(taken_on, dtype="datetime64[D]"), len(answers))
        self.scheduled = np.broadcast_to(np.asarray(scheduled, dtype=float), len(answers))
        self.replaces = np.broadcast_to(np.asarray(replaces, dtype=np.int64), len(answers))

    def __len__(self) -> int:
        return len(self.answers)
