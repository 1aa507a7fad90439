"""A column of dates, read in one order throughout."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from exchange.files.table import Indices, distinct
from exchange.importing import dates
from exchange.importing.columns.plan import Assignment
from exchange.importing.findings import Findings, quoted
from exchange.importing.mapping import Mapping
from exchange.importing.targets import TARGETS
from exchange.importing.vocabulary import is_blank

Days = NDArray[np.datetime64]

NO_DAY = np.datetime64("NaT", "D")
EARLIEST = date(1900, 1, 1)
_HEADER_ORDERS = {dates.DAY_FIRST: r"\b(dd|tt|jj)\W?mm", dates.MONTH_FIRST: r"\bmm\W?dd"}
_DAY_COUNTS = {dates.EXCEL_DAYS, dates.STATA_DAYS}


@dataclass(frozen=True)
class DateColumn:
    """A date for each of a sheet's rows. What is wrong with one counts only where the row needs its date."""

    key: str
    days: Days
    codes: Indices
    causes: list[str]

    def report(self, undated: Indices, start: int, findings: Findings, if_blank: str) -> Indices:
        causes = [cause or if_blank for cause in self.causes]
        faulty = undated[np.array(list(map(bool, causes)), bool)[self.codes[undated]]]
        findings.faults.add(faulty + start, self.key, lambda at: causes[self.codes[faulty[at]]])
        return faulty


def spelt_out(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def read_dates(assignment: Assignment, mapping: Mapping, findings: Findings, today: date) -> DateColumn:
    column = assignment.column
    blanked = {text for text, value in mapping.under("values", assignment.key).items() if not value}
    blanked |= column.declared_missing
    texts, merged = distinct(["" if text in blanked else dates.without_time(text) for text in column.values])
    if assignment.target != "date" and not TARGETS[assignment.target].instrument:
        texts = _completed(texts, assignment.key, mapping, findings, today)
    # Nobody on a registry of self-rated mood is an infant, so a birth year of 25 is 1925 before it is 2025.
    latest_year = today.year - 10 if assignment.target == "birth_date" else today.year + 30
    readings = [dates.readings(text, latest_year) for text in texts]
    order, reason = _order(assignment, texts, readings, mapping, findings, today)
    days, causes = [], []
    for text, found in zip(texts, readings, strict=True):
        day = found.get(dates.ANY_ORDER) or found.get(order)
        cause = ""
        if day is None and not is_blank(text):
            cause = f"{quoted(text)} does not fit {reason}." if found else f"{quoted(text)} is not a date."
        elif day and day < EARLIEST:
            cause = f"{quoted(text)} is before 1900."
        elif day and day > today and not assignment.target.endswith(("_end", "ends_on")):
            cause = f"{quoted(text)} is in the future."
        days.append(None if cause else day)
        causes.append(cause)
    codes = merged[column.codes]
    return DateColumn(assignment.key, np.array(days, "datetime64[D]")[codes], codes, causes)


def _completed(texts: list[str], key: str, mapping: Mapping, findings: Findings, today: date) -> list[str]:
    """Of a birth or a diagnosis long ago, often only the year or the month is known."""
    middles = {}
    for text in texts:
        if partial := re.fullmatch(r"(19[0-9]{2}|20[0-9]{2})(?:-(0[1-9]|1[0-2]))?", text):
            year, month = int(partial[1]), partial[2]
            first, middle = (
                date(year, int(month), day) if month else date(year, at, 1) for day, at in ((1, 1), (15, 7))
            )
            middles[text] = max(first, min(middle, today))
    choice = mapping.get("partial_dates", key)
    if middles and not choice:
        text, middle = next(iter(middles.items()))
        options = {"middle": f"Take the middle: {spelt_out(middle)}", "blank": "Leave such dates out"}
        findings.ask(("partial_dates", key), f"Column {key} has {quoted(text)}, which gives no day.", options)
    return [text if text not in middles else "" if choice == "blank" else middles[text].isoformat() for text in texts]


def _order(
    assignment: Assignment,
    texts: list[str],
    readings: list[dict[str, date]],
    mapping: Mapping,
    findings: Findings,
    today: date,
) -> tuple[str, str]:
    """The order of the column, and the words that say why."""
    if declared := mapping.get("date_order", assignment.key):
        return declared, f"the declared order, {declared}"
    open_readings = [
        (text, {order: day for order, day in found.items() if order != dates.YEAR_FIRST or day <= today})
        for text, found in zip(texts, readings, strict=True)
        if found and dates.ANY_ORDER not in found
    ]
    orders = dict.fromkeys(order for _, found in open_readings for order in found)
    fitted = {order: sum(order in found for _, found in open_readings) for order in orders}
    possible = [order for order in orders if fitted[order] == max(fitted.values())]
    if not possible:
        return dates.ANY_ORDER, "any order"
    header = f"{assignment.column.name} {assignment.column.label}".lower()
    possible = [order for order in possible if re.search(_HEADER_ORDERS.get(order, "(?!)"), header)] or possible
    for text, found in open_readings:
        options = {order: spelt_out(found[order]) for order in possible if order in found}
        if len(set(options.values())) > 1:
            what = (
                "a count of days" if _DAY_COUNTS & set(options) else "ambiguous: it could be day first or month first"
            )
            if dates.YEAR_FIRST in options:
                what = "ambiguous: nothing shows the order of day, month and year"
            findings.ask(
                ("date_order", assignment.key),
                f"The date {quoted(text)} in column {assignment.key} is {what}. Which date is it?",
                options,
            )
            break
    proof = next((text for text, found in open_readings if list(found) == possible[:1]), open_readings[0][0])
    return possible[0], f"the order of the column, which {quoted(proof)} shows to be {possible[0]}"
