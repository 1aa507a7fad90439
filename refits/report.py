"""The blocks that a version's report is made of. The page and the CSV downloads are both drawn from them."""

import csv
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

from django.utils.text import slugify
from django.utils.translation import gettext as _

from registry.plots import Plot
from registry.spreadsheets import escaped

__all__ = ["Block", "Facts", "Include", "Notice", "Plot", "Section", "Table", "Text", "p_value"]


@dataclass(frozen=True, slots=True)
class Text:
    text: Any


@dataclass(frozen=True, slots=True)
class Notice:
    text: Any
    level: Literal["info", "warning", "success"] = "info"


@dataclass(frozen=True, slots=True)
class Facts:
    """Labels and their values. A value that is a list gets a line for each entry."""

    pairs: Sequence[tuple[Any, Any]]

    def lines(self) -> list[tuple[Any, list[Any]]]:
        return [(label, value if isinstance(value, list) else [value]) for label, value in self.pairs]


@dataclass(frozen=True, slots=True)
class Include:
    template: str
    context: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Table:
    """Numbers are given unrounded: `digits` (one for all, or one for each column) applies to the page alone."""

    slug: str
    title: Any
    columns: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    note: Any = ""
    digits: int | Sequence[int] = 2

    def headings(self) -> list[tuple[Any, bool]]:
        """Each column's heading, and whether it holds numbers."""
        return [
            (heading, any(_is_number(row[index]) for row in self.rows if index < len(row)))
            for index, heading in enumerate(self.columns)
        ]

    def shown_rows(self) -> Iterator[list[tuple[str, bool]]]:
        digits = [self.digits] * len(self.columns) if isinstance(self.digits, int) else self.digits
        numeric = [is_numeric for _, is_numeric in self.headings()]
        for row in self.rows:
            yield [(_shown(value, places), right) for value, places, right in zip(row, digits, numeric, strict=False)]

    def as_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows([_exported(value) for value in row] for row in (self.columns, *self.rows))
        return text.getvalue()


Block = Text | Notice | Facts | Include | Table | Plot


@dataclass(frozen=True, slots=True)
class Section:
    title: Any
    blocks: Sequence[Block]

    @property
    def anchor(self) -> str:
        return f"section-{slugify(self.title)}"

    def typed_blocks(self) -> list[tuple[str, Block]]:
        return [(type(block).__name__, block) for block in self.blocks]


class _PValue(float):
    pass


def p_value(p: float | None) -> float | None:
    """Mark a table's cell, so that the page gives it to three places or as "< 0.001". The CSV has all of it."""
    return None if p is None else _PValue(p)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_blank(value: Any) -> bool:
    return value is None or (_is_number(value) and not math.isfinite(value))


def _shown(value: Any, digits: int) -> str:
    if _is_blank(value):
        return "–"
    if isinstance(value, _PValue):
        return "<\N{NO-BREAK SPACE}0.001" if value < 0.001 else f"{value:.3f}"
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if _is_number(value):
        return f"{value:,}" if isinstance(value, Integral) else f"{value:z,.{digits}f}".replace("-", "−")
    return str(value)


def _exported(value: Any) -> Any:
    if _is_blank(value):
        return ""
    if _is_number(value):
        return value
    return escaped(str(value))
