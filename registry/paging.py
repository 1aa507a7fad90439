"""Pages of a long history, at a cost that does not grow with it."""

from collections.abc import Iterable
from heapq import nlargest
from typing import Any

from django.db.models import Q, QuerySet

from registry.sql import fetch_columns


def newest(rows: QuerySet[Any], ranges: Iterable[Q], count: int) -> list[int]:
    """The highest keys of the rows in any of these ranges, each of which an index gives in order of key.

    Asked for all the ranges at once, a database sorts the whole of them, or reads back through other sites' rows.
    """
    tops = (fetch_columns(rows.filter(each).order_by("-pk").values_list("pk")[:count], 1)[0] for each in ranges)
    return nlargest(count, set().union(*tops))
