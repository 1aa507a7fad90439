"""SPSS, Stata and SAS files, with their labels and declared missing values.

This runs as a process of its own, which writes its pickled tables or refusal to standard output: a damaged file can
crash the C library that reads these formats, and must not take a web server or a worker with it.
"""

import pickle
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.files.numbers import parse_number
from exchange.files.table import Column, Encoder, Table, cell_text

CELLS_PER_READ = 4_000_000

READERS: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "SPSS": (pyreadstat.read_sav, {"user_missing": True}),
    "Stata": (pyreadstat.read_dta, {}),
    "SAS transport": (pyreadstat.read_xport, {}),
    "SAS": (pyreadstat.read_sas7bdat, {}),
}


def _read(path: Path, program: str) -> list[Table]:
    reader, options = READERS[program]
    # A transport file does not state its number of rows, so only its 80-byte records show that it was cut short.
    if reader is pyreadstat.read_xport and path.stat().st_size % 80:
        raise UnreadableFileError(f"The {program} file is incomplete.")
    try:
        _, about = reader(path, metadataonly=True, output_format="dict", **options)
        names = about.column_names
        limits.check_shape(about.number_rows or 0, len(names))
        # A few million cells at a time, because each arrives as a Python object.
        step = CELLS_PER_READ // max(len(names), 1)
        encoders = {name: Encoder() for name in names}
        count = 0
        while True:
            cells, read = reader(path, row_offset=count, row_limit=step, output_format="dict", **options)
            for name, encoder in encoders.items():
                encoder.add(cells[name])
            count += read.number_rows
            limits.check_shape(count, len(names))
            if read.number_rows < step or count == about.number_rows:
                break
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise UnreadableFileError(f"The {program} file is damaged or incomplete ({error}).") from error
    columns = [_described(encoder.column(name), about) for name, encoder in encoders.items()]
    return [Table(columns, np.arange(1, count + 1), row_word="row")]


def _described(column: Column, about: Any) -> Column:
    name = column.name
    labels = {cell_text(value): cell_text(label) for value, label in about.variable_value_labels.get(name, {}).items()}
    ranges = about.missing_ranges.get(name, [])
    missing = frozenset(value for value in column.values if _is_within(value, ranges)) if ranges else frozenset()
    values = column.values
    stored_format = about.original_variable_types.get(name) or ""
    if padded := re.fullmatch(r"(?:[NZ]|%0)([0-9]{1,2})(?:\.0?[fg]?)?", stored_format):
        values = [
            value.zfill(int(padded[1])) if value.isdigit() and not (labels or missing) else value for value in values
        ]
    if about.readstat_variable_types.get(name) == "float":
        # Stata's default type has seven digits, so a walk of 5.4 s is held as 5.40000009536743.
        values = [str(np.float32(value)) if "." in value else value for value in values]
    label = about.column_names_to_labels.get(name) or ""
    return replace(column, name=name or "", values=values, label=label, value_labels=labels, declared_missing=missing)


def _is_within(text: str, ranges: list[dict[str, Any]]) -> bool:
    value = text if isinstance(ranges[0]["lo"], str) else parse_number(text)
    return value is not None and any(each["lo"] <= value <= each["hi"] for each in ranges)


if __name__ == "__main__":
    outcome: list[Table] | UnreadableFileError
    try:
        outcome = _read(Path(sys.argv[1]), sys.argv[2])
    except UnreadableFileError as refusal:
        outcome = refusal
    pickle.dump(outcome, sys.stdout.buffer)
