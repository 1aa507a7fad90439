"""Mokken scale analysis, as Emons, Sijtsma and Pedersen (2012) apply it to the HADS.

    analysis = analyse(prepare(answers, ["a1", "a2", "a3"], missing="two-way").scores)
    analysis.scalability.scale.h, analysis.reliability.ms, analysis.as_dict()

Everything is worked from tables of counts, so time and memory are linear in the number of people.
"""

from scoring.psychometrics.mokken.analysis import DEFAULT_LOWER_BOUNDS, Analysis, analyse
from scoring.psychometrics.mokken.scores import Prepared, Scores, prepare
from scoring.psychometrics.mokken.selection import ALL_LOWER_BOUNDS

__all__ = ["ALL_LOWER_BOUNDS", "DEFAULT_LOWER_BOUNDS", "Analysis", "Prepared", "Scores", "analyse", "prepare"]
