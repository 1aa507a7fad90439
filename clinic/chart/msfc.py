"""The Multiple Sclerosis Functional Composite, against the National MS Society Task Force's reference sample."""

import numpy as np

from registry.instruments import INSTRUMENTS, UNABLE
from registry.instruments.instrument import Floats

# Mean and standard deviation in the reference sample.
ARM_PER_SECOND = (0.0439, 0.0101)
LEG_SECONDS = (9.5353, 11.4058)
PASAT_CORRECT = (45.0311, 12.0771)

UNABLE_PEG_SECONDS = 777
UNABLE_LEG_Z = -13.7


def arm_z(answers: Floats) -> Floats:
    pegs = INSTRUMENTS["pegs"]
    timed = np.where(answers == UNABLE, UNABLE_PEG_SECONDS, answers)
    hands = np.array([pegs.score(timed, hand).values for hand in ("peg_dominant", "peg_other")])
    return _z((1 / np.where(np.isfinite(hands), hands, np.nan)).mean(axis=0), ARM_PER_SECOND)


def leg_z(answers: Floats) -> Floats:
    seconds = INSTRUMENTS["walk"].score(answers, "walk").values
    return np.where(seconds == UNABLE, UNABLE_LEG_Z, -_z(seconds, LEG_SECONDS))


def cognition_z(answers: Floats) -> Floats:
    """The reference is for a digit every 3 seconds, the usual pace, which is assumed where none is recorded."""
    correct, pace = INSTRUMENTS["pasat"].select(answers, ("pasat", "pasat_pace")).T
    return np.where(pace == 2, np.nan, _z(np.where(correct == UNABLE, 0, correct), PASAT_CORRECT))


PARTS = {"pegs": arm_z, "walk": leg_z, "pasat": cognition_z}


def _z(values: Floats, reference: tuple[float, float]) -> Floats:
    mean, deviation = reference
    return np.where(np.isfinite(values), (values - mean) / deviation, np.nan)
