"""Rows that describe the same response: harmless where they agree, and a fault where they do not."""

from dataclasses import replace

import numpy as np

from exchange.importing.cells.responses import Responses, check_totals
from exchange.importing.findings import Findings, Outcome
from registry.instruments import Instrument, describe
from registry.instruments.instrument import Floats
from registry.instruments.validation import without_redundant_totals
from registry.reading import visit_keys


def differ(first: Floats, second: Floats) -> np.ndarray:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))


def differences(instrument: Instrument, first: Floats, second: Floats, which: np.ndarray, joiner: str) -> str:
    """The answers in which two responses differ, as "phq2 is 3 here and 2 there"."""
    pairs = zip(instrument.items, first.tolist(), second.tolist(), which.tolist(), strict=True)
    return "; ".join(
        f"{item.key} is {describe(own) or 'blank'} here and {describe(other) or 'blank'} {joiner}"
        for item, own, other, is_different in pairs
        if is_different
    )


def without_repeats(
    instrument: Instrument, responses: Responses, keeps_different: bool, findings: Findings
) -> Responses:
    """One response for each visit, or with `keeps_different` one of each that differs, by patient and day."""
    keys = visit_keys(responses.patients, responses.days)
    order = np.lexsort((responses.rows, keys))
    responses, keys = responses.take(order), keys[order]
    is_first = np.r_[True, keys[1:] != keys[:-1]][: len(keys)]
    if is_first.all():
        return responses
    if keeps_different:
        contents = np.column_stack([np.cumsum(is_first), np.nan_to_num(responses.answers, nan=-1)])
        findings.rows.mark(responses.rows, Outcome.REPEATED)
        return responses.take(np.sort(np.unique(contents, axis=0, return_index=True)[1]))
    starts, groups = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    # For each answer of a visit, the first of its rows that speaks of it.
    speakers = np.where(responses.spoken, np.arange(len(keys), dtype=np.int32)[:, None], len(keys))
    speakers = np.minimum.reduceat(speakers, starts)
    spoken = speakers < len(keys)
    speakers = np.where(spoken, speakers, starts[:, None])
    merged = np.take_along_axis(responses.answers, speakers, axis=0)
    later = np.flatnonzero(~is_first)
    clashes = responses.spoken[later] & differ(responses.answers[later], merged[groups[later]])
    faulty = np.flatnonzero(clashes.any(axis=1))

    def cause(at: int) -> str:
        own, which = later[faulty[at]], clashes[faulty[at]]
        other = findings.rows.place(responses.rows[speakers[groups[own], which.argmax()]])
        detail = differences(instrument, responses.answers[own], merged[groups[own]], which, "there")
        return f"The same patient and date have another {instrument.label} at {other}: {detail}."

    findings.rows.mark(responses.rows[later], Outcome.REPEATED)
    findings.faults.add(responses.rows[later[faulty]], "", cause)
    is_joined = np.bincount(groups) > 1
    is_joined[groups[later[faulty]]] = False
    if not findings.questions:
        check_totals(instrument, merged, responses.rows[starts], is_joined, findings, {})
    answers = without_redundant_totals(instrument, merged)
    spoken &= ~differ(answers, merged)
    scheduled = np.fmin.reduceat(responses.scheduled, starts)
    return replace(responses.take(starts), answers=answers, spoken=spoken, scheduled=scheduled)
