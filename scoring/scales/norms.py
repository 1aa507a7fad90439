"""What a version of the scale analysis tells the chart about a score."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refits.models import Version


class ScaleNorms:
    """Look-ups by a score's key. They give NaN with no version, for a score that it lacks, and for a missing score."""

    def __init__(self, version: Version | None) -> None:
        self.label = version.label if version else ""
        self._scores: dict[str, dict[str, Any]] = version.parameters["scores"] if version else {}

    def error(self, score_key: str, scores: ArrayLike) -> np.ndarray:
        """The standard error of measurement at each score."""
        return self._look_up(score_key, "errors", scores)

    def percentile(self, score_key: str, scores: ArrayLike) -> np.ndarray:
        """The mid-rank percentile, from 1 to 99, among patients' first scores."""
        return self._look_up(score_key, "percentiles", scores)

    def patients(self, score_key: str) -> int:
        return int(self._scores.get(score_key, {}).get("patients", 0))

    def _look_up(self, score_key: str, table: str, scores: ArrayLike) -> np.ndarray:
        values = self._scores.get(score_key, {}).get(table)
        if values is None:
            return np.full(np.shape(scores), np.nan)
        positions = np.arange(len(values))
        return np.asarray(np.interp(np.asarray(scores, dtype=float), positions, values, left=np.nan, right=np.nan))
