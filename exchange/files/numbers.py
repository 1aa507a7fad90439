"""Numbers as people and programs write them."""

import math
import re

NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", "."})

_NUMBER = re.compile(r"[+\-−]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+\-]?[0-9]+)?")


def is_number(text: str) -> bool:
    return parse_number(text) is not None


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None. Thousands are never grouped."""
    if len(text) > 40 or not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", ".").replace("−", "-"))
    return number if math.isfinite(number) else None


def is_no_value(text: str) -> bool:
    return text.lower() in NO_VALUE
