"""SPSS and Stata files, with variable and value labels. A category becomes a number that is labelled with its code."""

import sys
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from exchange.exporting.formats.spool import blocks_of, scratch_file
from exchange.exporting.rows import Rows
from exchange.exporting.schema import Column, Table

_STATA_LABEL_LENGTH = 80
_STATA_DAY_OF_1970 = 3_653
_SPSS_DAY_OF_1970 = 141_428
_SPSS_FORMATS = {"date": "SDATE10", "integer": "F8.0", "category": "F8.0", "number": "F10.3"}


def write_sav(table: Table, parts: Iterable[Rows]) -> Iterator[bytes]:
    frame = _frame(table, parts)
    for column in table.columns:
        if column.type == "date":
            frame[column.name] = (frame[column.name] + _SPSS_DAY_OF_1970) * 86_400
    with scratch_file() as path:
        pyreadstat.write_sav(
            frame,
            path,
            file_label=table.name,
            column_labels=[column.label for column in table.columns],
            variable_value_labels={column.name: _labels(column) for column in table.columns if column.values},
            variable_format={each.name: _SPSS_FORMATS[each.type] for each in table.columns if each.type != "text"},
            row_compress=True,
        )
        yield from blocks_of(path)


def write_dta(table: Table, parts: Iterable[Rows]) -> Iterator[bytes]:
    frame = _frame(table, parts)
    for column in table.columns:
        if column.type == "date":
            frame[column.name] += _STATA_DAY_OF_1970
    frame.columns = pd.Index([column.stata_name for column in table.columns])
    with scratch_file() as path:
        pyreadstat.write_dta(
            frame,
            path,
            file_label=table.name,
            column_labels=[column.label[:_STATA_LABEL_LENGTH] for column in table.columns],
            variable_value_labels={column.stata_name: _labels(column) for column in table.columns if column.values},
            variable_format={column.stata_name: "%td" for column in table.columns if column.type == "date"},
            version=14,
        )
        yield from blocks_of(path)


def _frame(table: Table, parts: Iterable[Rows]) -> pd.DataFrame:
    """The library needs the whole table at once. Each column grows in place, since joining pieces takes it twice."""
    stores: list[Any] = [[] if column.type == "text" else array(_type_code(column)) for column in table.columns]
    for rows in parts:
        for column, store in zip(table.columns, stores, strict=True):
            if column.type == "text":
                store.extend(map(sys.intern, rows[column.name].fill_null("").to_pylist()))
            else:
                store.frombytes(_numbers(column, rows[column.name]).astype(store.typecode).tobytes())
    columns = [np.array(store, object) if isinstance(store, list) else np.asarray(store) for store in stores]
    series = [pd.Series(each, dtype=each.dtype, copy=False) for each in columns]
    return pd.DataFrame(dict(zip(table.names, series, strict=True)), copy=False)


def _type_code(column: Column) -> str:
    """Most columns are small whole numbers, which half the width keeps exactly."""
    return "f" if column.values or (column.type == "integer" and column.maximum is not None) else "d"


def _numbers(column: Column, values: pa.ChunkedArray) -> np.ndarray:
    if column.type == "category":
        values = pc.add(pc.index_in(values, pa.array(list(column.values))), 1)
    if column.type == "date":
        values = values.cast(pa.int32())
    return np.asarray(values.cast(pa.float64()).to_numpy())


def _labels(column: Column) -> dict[int | float, str]:
    if column.type == "category":
        return dict(enumerate(column.values, start=1))
    return {int(number): label for number, label in column.values.items()}
