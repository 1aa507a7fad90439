"""From the registry's numpy columns to Arrow tables of a fixed schema, in which whatever is missing is null."""

import json
from collections.abc import Iterator, Mapping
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
    return pa.table([_array(column, frame[column.name]) for column in table.columns], schema=arrow_schema(table))


def _array(column: Column, values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if column.type == "date":
        return pa.array(np.asarray(values, dtype="datetime64[D]"), pa.date32())
    values = np.asarray(values)
    if column.type == "category" and values.dtype.kind == "i":
        # Positions in the list of codes, where -1 is none.
        return pa.array(list(column.values), pa.string()).take(pa.array(values, mask=values < 0))
    if column.type in ("text", "category"):
        return pa.array([text or None for text in values.tolist()], pa.string())
    present = np.isfinite(values)
    numbers = np.where(present, values, 0).astype(np.int32 if column.type == "integer" else np.float64)
    return pa.array(numbers, mask=~present)


def as_records(rows: Rows) -> list[dict[str, Any]]:
    columns = [(each.cast(pa.string()) if each.type == pa.date32() else each).to_pylist() for each in rows.columns]
    return [dict(zip(rows.column_names, values, strict=True)) for values in zip(*columns, strict=True)]


def flattened(document: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The values in a JSON document, each with its dotted path."""
    if isinstance(document, dict | list):
        for key, nested in document.items() if isinstance(document, dict) else enumerate(document):
            yield from flattened(nested, f"{path}.{key}" if path else str(key))
    elif document is not None:
        yield path, document
