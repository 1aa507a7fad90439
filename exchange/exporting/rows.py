"""From the registry's numpy columns to Arrow tables of a fixed schema, in which whatever is missing is null."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from exchange.exporting.schema import Column, Table

Frame = dict[str, Any]
Rows: TypeAlias = pa.Table

TYPES = {
    "text": pa.string(),
    "category": pa.string(),
    "integer": pa.int32(),
    "number": pa.float64(),
    "date": pa.date32(),
}


def arrow_schema(table: Table) -> pa.Schema:
    return pa.schema([(column.name, TYPES[column.type]) for column in table.columns])


def labelled_schema(table: Table) -> pa.Schema:
    fields = [
        pa.field(column.name, TYPES[column.type], metadata={"label": column.label, "values": json.dumps(column.values)})
        for column in table.columns
    ]
    return pa.schema(fields, metadata={"codebook": json.dumps(table.to_json())})


def to_rows(table: Table, frame: Mapping[str, Any]) -> Rows:
    """Only the table's own columns are taken, so that nothing else in a frame can leave the registry."""
    arrays = [_array(column, frame[column.name]) for column in table.columns]
    return pa.Table.from_arrays(arrays, schema=arrow_schema(table))


def no_rows(table: Table) -> Rows:
    return pa.Table.from_batches([], arrow_schema(table))


def _array(column: Column, values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if column.type == "date":
        days = np.asarray(values, dtype="datetime64[D]")
        return numbers(days.astype(np.int32), ~np.isnat(days)).view(pa.date32())
    values = np.asarray(values)
    if column.type == "category" and values.dtype.kind == "i":
        # Positions in the list of codes, where -1 is none.
        return texts(list(column.values)).take(numbers(values, values >= 0))
    if column.type in ("text", "category"):
        return texts(values.tolist())
    present = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return numbers(values.astype(np.int32 if column.type == "integer" else np.float64), present)


# These two stand in for `pyarrow.array`, whose first call imports pandas: a quarter of the time of a small export.


def numbers(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    buffers = [None if present is None else _bitmap(present), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def texts(values: Sequence[str]) -> pa.Array:
    """Empty text is null."""
    encoded = [text.encode() for text in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [_bitmap(offsets[1:] > offsets[:-1]), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def _bitmap(present: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(present, bitorder="little"))


def as_records(rows: Rows) -> list[dict[str, Any]]:
    for position, field in enumerate(rows.schema):
        if field.type == pa.date32():
            rows = rows.set_column(position, field.name, rows[position].cast(pa.string()))
    return list(rows.to_pylist())


def flattened(document: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The values in a JSON document, each with its dotted path."""
    if isinstance(document, dict | list):
        for key, nested in document.items() if isinstance(document, dict) else enumerate(document):
            yield from flattened(nested, f"{path}.{key}" if path else str(key))
    elif document is not None:
        yield path, document
