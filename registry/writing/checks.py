"""What the write path refuses. These only read their arguments, so an importer can list faults before writing."""

import unicodedata
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _

from registry.details import DETAIL_KINDS
from registry.instruments.validation import Fault, answer_faults
from registry.models import Identity
from registry.reading import Days
from registry.writing.rows import DetailRow, IdentityRow, ResponseBatch

EARLIEST = np.datetime64("1900-01-01")
TEXT_FIELDS = ("identifier", "family_name", "given_name", "email")


def date_faults(days: Days, field: str, *, today: Days | np.datetime64, born: Days | None = None) -> Iterator[Fault]:
    """`today` is the date at each patient's site."""
    checks = [(days > today, _("{day} is in the future.")), (days < EARLIEST, _("{day} is too long ago to be right."))]
    if born is not None:
        checks.append(((days < born) & (days >= EARLIEST), _("{day} is before the patient was born.")))
    for failed, message in checks:
        for row in np.flatnonzero(failed).tolist():
            yield Fault(row, field, message.format(day=days[row]))


def identity_faults(identities: Sequence[IdentityRow], *, today: date) -> Iterator[Fault]:
    limits = {name: getattr(Identity._meta.get_field(name), "max_length", 0) for name in TEXT_FIELDS}
    for row, identity in enumerate(identities):
        if not identity.identifier or identity.identifier != identity.identifier.strip():
            yield Fault(row, "identifier", _("A patient needs an identifier, with no space at either end."))
        for name, limit in limits.items():
            text = getattr(identity, name)
            if len(text) > limit:
                yield Fault(row, name, _("This may have at most {limit} characters.").format(limit=limit))
            elif not text.isprintable() and any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
                yield Fault(row, name, _("This holds a line break or another control character."))
        if identity.email:
            try:
                validate_email(identity.email)
            except ValidationError:
                yield Fault(row, "email", _("This is not an e-mail address."))
    born = np.array([identity.birth_date for identity in identities], dtype="datetime64[D]")
    yield from date_faults(born, "birth_date", today=np.datetime64(today))


def response_faults(batch: ResponseBatch, *, today: Days, born: Days) -> Iterator[Fault]:
    for row in np.flatnonzero(np.isnat(batch.taken_on)).tolist():
        yield Fault(row, "taken_on", _("A response needs a date."))
    yield from date_faults(batch.taken_on, "taken_on", today=today, born=born)
    yield from answer_faults(batch.instrument, batch.answers)
    for row in np.flatnonzero(~batch.instrument.is_response(batch.answers)).tolist():
        yield Fault(row, "", _("The {instrument} has no answers.").format(instrument=batch.instrument.label))


def detail_faults(details: Sequence[DetailRow], *, today: Days, born: Days) -> Iterator[Fault]:
    for row, detail in enumerate(details):
        if problem := _detail_problem(detail):
            yield Fault(row, *problem)
    starts = np.array([detail.starts_on for detail in details], dtype="datetime64[D]")
    yield from date_faults(starts, "starts_on", today=today, born=born)
    # An end may be planned, but one with no start has nothing else to keep it from the distant past.
    ends = np.array([None if detail.starts_on else detail.ends_on for detail in details], dtype="datetime64[D]")
    yield from date_faults(ends, "ends_on", today=np.datetime64(date.max), born=born)


def _detail_problem(detail: DetailRow) -> tuple[str, str] | None:
    kind = DETAIL_KINDS.get(detail.kind)
    if kind is None:
        return "kind", _("The kind must be one of {kinds}.").format(kinds=", ".join(DETAIL_KINDS))
    if detail.value not in kind.values:
        return "value", _("{kind} must be one of {values}.").format(kind=kind.label, values=", ".join(kind.values))
    if kind.dated == "required" and not detail.starts_on:
        return "starts_on", _("“{kind}” needs a date.").format(kind=kind.label)
    if kind.dated == "never" and detail.starts_on:
        return "starts_on", _("“{kind}” takes no date.").format(kind=kind.label)
    if detail.ends_on and kind.shape != "period":
        return "ends_on", _("“{kind}” has no end: record the new value instead.").format(kind=kind.label)
    if detail.ends_on and detail.starts_on and detail.ends_on < detail.starts_on:
        return "ends_on", _("The end is before the start.")
    return None
