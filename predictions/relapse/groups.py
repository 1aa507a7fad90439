"""Validation in each physical condition, since the protocol left out patients with major physical illness."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from predictions.calibration import FEWEST_PATIENTS, observed_to_expected, slope_is_clearly_off
from predictions.prognosis.arrays import NORMAL_95
from predictions.prognosis.equation import Prediction
from predictions.prognosis.performance import measure

FEWEST_OF_EACH_OUTCOME = 10


def validate_groups(
    outcome: np.ndarray, prediction: Prediction, groups: Mapping[str, np.ndarray]
) -> dict[str, dict[str, Any]]:
    """Test the risks that the clinic would see. A group is withheld for their level, or for their spread."""
    return {
        key: _validate(outcome[members], prediction.linear[members], prediction.risk[members])
        for key, members in groups.items()
        if members.sum() >= FEWEST_PATIENTS
    }


def _validate(outcome: np.ndarray, linear: np.ndarray, risk: np.ndarray) -> dict[str, Any]:
    ratio = observed_to_expected(outcome, risk)
    enough = min(outcome.sum(), len(outcome) - outcome.sum()) >= FEWEST_OF_EACH_OUTCOME
    measures = measure(outcome, linear) if enough else None
    slope_is_off = False
    if measures and measures.slope is not None and measures.slope_se is not None:
        margin = NORMAL_95 * measures.slope_se
        slope_is_off = slope_is_clearly_off(measures.slope - margin, measures.slope + margin)
    return {
        "ratio": asdict(ratio),
        "measures": asdict(measures) if measures else None,
        "withheld": bool(ratio.clearly_off or slope_is_off),
        "doubtful": bool(ratio.probably_off),
    }
