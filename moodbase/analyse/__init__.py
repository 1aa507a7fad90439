"""`moodbase analyse`: the statistical engines on any file, with no database.

Each analysis is a module here with `add_arguments(parser)`, `run(options) -> dict` and `describe(result) -> str`.
"""

import argparse
import json
import os
import sys
from importlib import import_module

from exchange.files.errors import UnreadableFileError
from predictions.prognosis.errors import PrognosisError
from scoring.psychometrics.errors import PsychometricsError

ANALYSES = {
    "sem": "fit a structural equation model",
    "efa": "exploratory factor analysis",
    "adjust": "adjust a scale for overlapping symptoms",
    "mokken": "Mokken scale analysis",
    "prognosis": "develop and validate a prognostic model",
    "sample-size": "the sample that a prognostic model needs",
}


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="moodbase analyse", description="Analyse a file, with no database.")
    choices = parser.add_subparsers(dest="analysis", required=True)
    parsers = {name: choices.add_parser(name, help=text, description=text) for name, text in ANALYSES.items()}
    # Only the chosen analysis is imported: the others would load numba or scipy for nothing.
    name = parser.parse_args(arguments[:1]).analysis
    analysis = import_module(f"{__name__}.{name.replace('-', '_')}")
    analysis.add_arguments(parsers[name])
    parsers[name].add_argument("--json", action="store_true", help="print one JSON object in place of tables")
    options = parser.parse_args(arguments)
    try:
        result = analysis.run(options)
    except (PrognosisError, PsychometricsError, UnreadableFileError) as refusal:
        raise SystemExit(f"moodbase analyse {name}: {refusal}") from None
    try:
        print(json.dumps(result, allow_nan=False) if options.json else analysis.describe(result), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would otherwise complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
