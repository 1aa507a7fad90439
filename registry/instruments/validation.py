"""What makes answers valid, for one response or a million."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from registry.instruments.instrument import NOT_DONE, STATUS_WORDS, UNABLE, Floats, Instrument, Item, describe

WORDS = {word: value for value, word in STATUS_WORDS.items()} | {"u": UNABLE, "n": NOT_DONE, "not_done": NOT_DONE}
# A mean time may have been rounded to whole seconds.
ROUNDING = 0.5


@dataclass(frozen=True)
class Fault:
    """`row` counts from 0 in the batch; `field` is an item's key, the name of another field, or empty."""

    row: int
    field: str
    message: str


def read_answer(text: str) -> float:
    """An answer as typed: a number with a point or a comma, "unable", "not done" or nothing. Else a ValueError."""
    text = text.strip().lower()
    if not text:
        return np.nan
    if text in WORDS:
        return WORDS[text]
    number = float(text.replace(",", "."))
    if not np.isfinite(number):
        raise ValueError(text)
    return number


def refusal(item: Item, written: str) -> str:
    return f"{item.label} must be {item.allowed}, not {written}."


def answer_faults(instrument: Instrument, answers: Floats) -> Iterator[Fault]:
    valid = np.ones(len(answers), dtype=bool)
    for item, values in zip(instrument.items, answers.T, strict=True):
        accepted = item.accepts(values)
        valid &= accepted
        for row in np.flatnonzero(~accepted).tolist():
            yield Fault(row, item.key, refusal(item, describe(values[row])))
    for item, stated, computed, plain, itemised in _stated_totals(instrument, answers):
        # Other systems add up whatever was answered, so their plain sum is no contradiction.
        agrees = np.isclose(stated, computed, rtol=0, atol=ROUNDING) | np.isclose(stated, plain, rtol=0, atol=ROUNDING)
        contradicted = valid & itemised & np.isfinite(stated) & ~agrees
        for row in np.flatnonzero(contradicted).tolist():
            from_items = plain[row] if np.isnan(computed[row]) else computed[row]
            message = f"{item.label} is given as {stated[row]:g}, but the items give {describe(from_items)}."
            yield Fault(row, item.key, message)


def without_redundant_totals(instrument: Instrument, answers: Floats) -> Floats:
    """Valid answers as they are stored: where there are items, they alone decide the total."""
    answers = answers.copy()
    for item, _, _, _, itemised in _stated_totals(instrument, answers):
        answers[itemised, instrument.columns[item.key]] = np.nan
    return answers


def _stated_totals(
    instrument: Instrument, answers: Floats
) -> Iterator[tuple[Item, Floats, Floats, Floats, np.ndarray]]:
    for item, stated in zip(instrument.items, answers.T, strict=True):
        if item.role != "total" or np.isnan(stated).all():
            continue
        scale = instrument.scales[item.key]
        items = instrument.select(answers, scale.items)
        answered = np.isfinite(items)
        plain = np.where(answered, items, 0).sum(axis=1)
        if scale.method == "mean":
            plain /= np.maximum(answered.sum(axis=1), 1)
        # Many sites keep just the total and the self-harm item; that total stands unless the item exceeds it.
        others = [not instrument.item(key).flags_self_harm for key in scale.items]
        itemised = ~np.isnan(items[:, others]).all(axis=1) | (plain > np.abs(stated))
        yield item, stated, instrument.score_items(answers, scale)[0], plain, itemised
