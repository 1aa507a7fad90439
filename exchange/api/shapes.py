"""JSON schemas of the answers that are not made by a serializer."""

from typing import Any

from exchange.exporting.schema import Column, Table

Schema = dict[str, Any]

FILE = {"type": "string", "format": "binary"}
TEXT, COUNT, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_TYPES = {"integer": COUNT, "number": {"type": "number"}, "date": {"type": "string", "format": "date"}}


def record(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def many(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def or_null(schema: Schema) -> Schema:
    return schema | {"nullable": True}


def page_of(table: Table) -> Schema:
    return record(
        snapshot=or_null(TEXT),
        checkpoint=TEXT | {"description": "Names this moment, for `at` and `changed_since`."},
        next=or_null(TEXT) | {"description": "The address of the next page."},
        results=many(record(**{column.name: _cell(column) for column in table.columns})),
    )


def _cell(column: Column) -> Schema:
    codes = {"enum": [*column.values, None]} if column.type == "category" else {}
    return or_null(_TYPES.get(column.type, TEXT)) | codes | {"description": column.label}


_LIMIT = or_null({"type": "number"})
_COLUMN = record(
    **dict.fromkeys(("name", "stata_name", "label", "type", "unit", "loinc", "note"), TEXT),
    values={"type": "object", "additionalProperties": TEXT},
    minimum=_LIMIT,
    maximum=_LIMIT,
)
CODEBOOK = record(tables=many(record(name=TEXT, description=TEXT, columns=many(_COLUMN))))

_TALLY = {"name": TEXT, "rows": COUNT, "csv_sha256": TEXT}
MANIFEST = record(
    project=TEXT,
    snapshot=or_null(TEXT),
    checkpoint=TEXT,
    identified=FLAG,
    simulated=FLAG,
    moodbase=TEXT,
    scores=TEXT,
    models=many(record(model=TEXT, variant=TEXT, version=COUNT)),
    filters=record(site=many(TEXT), condition=many(TEXT), instrument=many(TEXT), changed_since=FLAG),
    patients=COUNT,
    excluded=record(no_consent=COUNT, withdrawn_since=COUNT),
    tables=many(record(**_TALLY, as_made=or_null(record(**_TALLY)))),
    notes=many(TEXT),
)
