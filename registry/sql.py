"""The places where the ORM's cost per value is too high for a million rows."""

import json
from collections.abc import Collection
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import numpy as np
from django.core.exceptions import EmptyResultSet
from django.db import connection, models

ROWS_PER_STATEMENT = 50
# SQLite plans for this many, whatever a subquery holds.
ASSUMED_SUBQUERY_ROWS = 25


@models.IntegerField.register_lookup
@models.ForeignObject.register_lookup
class Among(models.Lookup):
    """`patient__among=ids` is `__in` for any number of integers, where SQLite limits the number of parameters."""

    lookup_name = "among"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, parameters = self.process_lhs(compiler, connection)
        if not len(self.rhs):
            raise EmptyResultSet
        test, ids = _among(self.rhs)
        return f"{column} {test}", (*parameters, *ids)


def _among(integers: Any) -> tuple[str, tuple[str, ...]]:
    listed = ",".join(map(str, np.sort(np.fromiter(integers, np.int64)).tolist()))
    if connection.vendor == "postgresql":
        return "= ANY(%s::bigint[])", (f"{{{listed}}}",)
    if len(integers) <= ASSUMED_SUBQUERY_ROWS:
        return f"IN ({listed})", ()
    # As literals they would be slow to parse, and each connection would keep megabytes for every such statement.
    return "IN (SELECT value FROM json_each(%s))", (f"[{listed}]",)


def fetch_columns(values: models.QuerySet[Any, Any], width: int) -> list[tuple[Any, ...]]:
    """A `values_list` as one tuple per column, as the driver gives them."""
    try:
        sql, parameters = values.query.sql_with_params()
    except EmptyResultSet:
        return [()] * width
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(zip(*cursor.fetchall(), strict=True)) or [()] * width


def fetch_arrays(values: models.QuerySet[Any, Any], *dtypes: Any) -> list[np.ndarray]:
    return ArrayQuery(values, *dtypes).fetch()


class ArrayQuery:
    """A `values_list` as one array per column, in no set order. No value may hold a comma, and no integer be null.

    The database joins each column into one text, which spares the driver a Python object for every value.
    Keep one that is run often: for a few patients, the ORM takes longer to write the query than it takes to run.
    """

    def __init__(self, values: models.QuerySet[Any, Any], *dtypes: Any) -> None:
        names = [f"c{position}" for position in range(len(dtypes))]
        join = "string_agg" if connection.vendor == "postgresql" else "group_concat"
        joined = ", ".join(f"{join}(coalesce(cast({name} AS text), ''), ',')" for name in names)
        self._dtypes, self._sql = dtypes, ""
        with suppress(EmptyResultSet):
            sql, self._parameters = values.query.sql_with_params()
            self._sql = f"WITH found({', '.join(names)}) AS ({sql}) SELECT count(*), {joined} FROM found"

    def fetch(self, among: Collection[int] | np.ndarray | None = None) -> list[np.ndarray]:
        """`among` limits the first column."""
        if self._sql and (among is None or len(among)):
            test, ids = ("", ()) if among is None else _among(among)
            with connection.cursor() as cursor:
                cursor.execute(f"{self._sql} WHERE c0 {test}" if test else self._sql, (*self._parameters, *ids))
                count, *texts = cursor.fetchone()
            if count:
                return [_parsed(text or "", dtype) for text, dtype in zip(texts, self._dtypes, strict=True)]
        return [np.empty(0, dtype) for dtype in self._dtypes]


def _parsed(text: str, dtype: Any) -> np.ndarray:
    return np.fromstring(text, dtype, sep=",") if dtype is np.int64 else np.array(text.split(","), dtype)


def note_growth(*grown: type[models.Model]) -> None:
    """Call after adding many rows. Until PostgreSQL next samples a table, it plans for the table's old size."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(model._meta.db_table for model in grown)}")


def _for_postgresql(field: Any, column: Any) -> Any:
    if not isinstance(column, list):
        return column
    if isinstance(field, models.FloatField):
        # JSON has no number for an infinity.
        column = [None if value is None else str(value) for value in column]
    return json.dumps(column, default=lambda value: f"\\x{value.hex()}" if isinstance(value, bytes) else str(value))


def insert_columns(model: type[models.Model], count: int, **columns: Any) -> None:
    """Insert rows given by field: a list, or one value for all. Dates are ISO text."""
    if not count:
        return
    fields: list[Any] = [model._meta.get_field(name) for name in columns]
    names = ", ".join(connection.ops.quote_name(field.column) for field in fields)
    insert = f"INSERT INTO {model._meta.db_table} ({names})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # A column travels as one JSON text, which both ends handle far faster than an array of literals.
            selected = ["json_array_elements_text(%s)" if isinstance(each, list) else "%s" for each in columns.values()]
            # The unsized type, since a cast to varchar(n) would cut long text where an insert refuses it.
            types = [field.db_type(connection).split("(")[0] for field in fields]
            cast = ", ".join(f"{value}::{name}" for value, name in zip(selected, types, strict=True))
            rows = f" FROM generate_series(1, {count:d})" if set(selected) == {"%s"} else ""
            cursor.execute(f"{insert} SELECT {cast}{rows}", list(map(_for_postgresql, fields, columns.values())))
        else:
            # Many rows to a statement, which is where most of SQLite's cost for a narrow row lies.
            values = [column if isinstance(column, list) else repeat(column, count) for column in columns.values()]
            row, flat = f"({', '.join(['%s'] * len(fields))})", list(chain.from_iterable(zip(*values, strict=True)))
            step = ROWS_PER_STATEMENT * len(fields)
            *whole, last = [flat[start : start + step] for start in range(0, len(flat), step)]
            if whole:
                cursor.executemany(f"{insert} VALUES {', '.join([row] * ROWS_PER_STATEMENT)}", whole)
            cursor.execute(f"{insert} VALUES {', '.join([row] * (len(last) // len(fields)))}", last)
