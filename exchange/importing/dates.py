"""Dates in the spellings that files have. The day is the one written, whatever time and zone follow it."""

import re
from contextlib import suppress
from datetime import date, timedelta

from exchange.importing.words import words

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
EXCEL_DAYS, STATA_DAYS = "excel-days", "stata-days"
ANY_ORDER = ""

_MONTHS = (
    "january januar janner janvier enero gennaio januari",
    "february februar fevrier febrero febbraio februari",
    "march marz mrz mars marzo maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august aout agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember decembre diciembre dicembre",
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+", re.IGNORECASE)
_TIME = re.compile(r"(?<=[0-9])(?:T[0-9]{2}|(?:,?\s+(?:at\s+)?|:)[0-9]{1,2}(?::[0-9]{2}|\s*[AaPp][Mm])).*")
_NUMERIC = re.compile(r"([0-9]{1,4})([-/. ]) ?([0-9]{1,2})\2 ?([0-9]{1,4})\.?")
_DAY_COUNT = re.compile(r"([0-9]{5})(?:[.,][0-9]+)?")
_EPOCHS = {EXCEL_DAYS: date(1899, 12, 30), STATA_DAYS: date(1960, 1, 1)}
_FILLERS = {"st", "nd", "rd", "th", "of", "de", "er"}


def without_time(text: str) -> str:
    return _TIME.sub("", text[:80])


def readings(text: str, latest_year: int) -> dict[str, date]:
    """Each way to read a day, by the order that it assumes. A two-digit year is `latest_year` at most."""
    text = _WEEKDAY.sub("", text)
    if count := _DAY_COUNT.fullmatch(text):
        return {order: epoch + timedelta(int(count[1])) for order, epoch in _EPOCHS.items()}
    found = {}
    for order, (year, month, day) in _orders(text).items():
        full_year = int(year) if len(year) == 4 else latest_year - (latest_year - int(year)) % 100
        with suppress(ValueError, OverflowError):
            if len(year) in (2, 4):
                found[order] = date(full_year, int(month), int(day))
    return found


def _orders(text: str) -> dict[str, tuple[str, str, str]]:
    if re.fullmatch(r"(?:19|2[0-9])[0-9]{2}[01][0-9]{3}", text):
        return {ANY_ORDER: (text[:4], text[4:6], text[6:])}
    if parts := _NUMERIC.fullmatch(text):
        first, _, middle, last = parts.groups()
        if len(first) == 4:
            return {ANY_ORDER: (first, middle, last)}
        orders = {DAY_FIRST: (last, middle, first), MONTH_FIRST: (last, first, middle)}
        return orders | {YEAR_FIRST: (first, middle, last)} if len(last) == len(middle) == 2 else orders
    numbers = re.findall(r"[0-9]+", text)
    names = [word for word in words(text) if not word.isdigit() and word not in _FILLERS]
    if len(numbers) != 2 or len(names) != 1 or len(names[0]) < 3:
        return {}
    months = [at for at, known in enumerate(_MONTHS, 1) if any(name.startswith(names[0]) for name in known.split())]
    if len(months) != 1:
        return {}
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return {ANY_ORDER: (year, str(months[0]), day)}
