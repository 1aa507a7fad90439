"""Structural equation models: `parse_model` reads one, and `fit_ml` or `fit_wlsmv` fits it to a `Sample`."""

from scoring.psychometrics.sem.indices import Difference, FitIndices
from scoring.psychometrics.sem.layout import Estimate
from scoring.psychometrics.sem.ml import Fit, difference_test, fit_ml
from scoring.psychometrics.sem.sample import Sample, Table
from scoring.psychometrics.sem.syntax import Model, parse_model
from scoring.psychometrics.sem.wlsmv import OrdinalFit, fit_wlsmv

__all__ = [
    "Difference",
    "Estimate",
    "Fit",
    "FitIndices",
    "Model",
    "OrdinalFit",
    "Sample",
    "Table",
    "difference_test",
    "fit_ml",
    "fit_wlsmv",
    "parse_model",
]
