"""A plot for a page: a Vega-Lite spec, drawn in the browser, with its numbers in a table behind it."""

import datetime
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from numbers import Real
from typing import Any

import numpy as np
from django.core.serializers.json import DjangoJSONEncoder
from django.utils.safestring import SafeString

# Teal, orange, indigo, magenta, olive, slate: 3:1 or more on white, and apart under the common colour blindnesses.
COLOURS = ("#0d6470", "#c2570c", "#4a4fb5", "#a83278", "#6b7a12", "#53636d")


@dataclass(frozen=True)
class Plot:
    """`rows` are the spec's data, unless it brings its own; `columns` picks and labels those that the table shows."""

    title: Any
    spec: Mapping[str, Any]
    rows: Sequence[Mapping[str, Any]]
    columns: Mapping[str, Any]
    description: Any = ""

    def as_script(self) -> SafeString:
        document = {"spec": {"data": {"values": self.rows}, **self.spec}, "colours": COLOURS}
        text = json.dumps(document, cls=_Encoder, separators=(",", ":"))
        if "NaN" in text or "Infinity" in text:  # JSON has neither
            text = json.dumps(json.loads(text, parse_constant=lambda _: None), separators=(",", ":"))
        inert = text.replace("<", "\\u003c")
        return SafeString(f'<script type="application/json">{inert}</script>')

    def as_table(self) -> SafeString:
        # Joined here because a template loop costs some thirty times as much for each cell.
        aligned = {
            key: ' class="num"' if any(isinstance(row.get(key), Real) for row in self.rows) else ""
            for key in self.columns
        }
        head = "".join(
            f'<th scope="col"{aligned[key]}>{escape(str(label))}</th>' for key, label in self.columns.items()
        )
        body = "".join(
            "<tr>" + "".join(f"<td{aligned[key]}>{_cell(row.get(key))}</td>" for key in self.columns) + "</tr>"
            for row in self.rows
        )
        return SafeString(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")


class _Encoder(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        return o.tolist() if isinstance(o, np.generic | np.ndarray) else super().default(o)


def _cell(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return "–"
    if isinstance(value, float):
        if not math.isfinite(value):
            return "–"
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, datetime.date):
        return f"<time>{value:%Y-%m-%d}</time>"
    return escape(str(value))
