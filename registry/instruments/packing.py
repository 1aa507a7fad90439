"""Answers as stored: fixed-width digits per item, so that a million rows become a matrix in one step.

A PHQ-9 is "222312210" then the difficulty, then two places for a total that came without items. Times are in
thousandths of a second. A blank is dots, unable is U and not done is N.
The order is the declaration's, so changing the items of an instrument in use needs a data migration.
"""

from collections.abc import Sequence

import numpy as np

from registry.instruments.instrument import NOT_DONE, UNABLE, Floats, Instrument, Item

ZERO, BLANK_MARK, UNABLE_MARK, NOT_DONE_MARK = b"0.UN"


def _width(item: Item) -> int:
    return len(str(round(item.maximum * 10**item.decimals)))


def pack(instrument: Instrument, answers: Floats) -> list[str]:
    """Pack answers that have passed validation."""
    places = []
    for item, values in zip(instrument.items, answers.T, strict=True):
        numeric = np.isfinite(values)
        steps = np.rint(np.where(numeric, values, 0) * 10**item.decimals).astype(np.int64)
        marks = np.where(values == UNABLE, UNABLE_MARK, np.where(values == NOT_DONE, NOT_DONE_MARK, BLANK_MARK))
        for power in reversed(range(_width(item))):
            places.append(np.where(numeric, steps // 10**power % 10 + ZERO, marks).astype(np.uint8))
    return np.column_stack(places).view(f"S{len(places)}").ravel().astype(str).tolist()


def unpack(instrument: Instrument, packed: Sequence[str] | np.ndarray) -> Floats:
    widths = np.array([_width(item) for item in instrument.items])
    starts, length = np.cumsum(widths) - widths, int(widths.sum())
    characters = np.array(packed, dtype=f"S{length}").view(np.uint8).reshape(len(packed), length)
    place_values = 10.0 ** (np.repeat(starts + widths, widths) - 1 - np.arange(length))
    steps = np.add.reduceat((characters - float(ZERO)) * place_values, starts, axis=1)
    first = characters[:, starts]
    answers = steps / [10**item.decimals for item in instrument.items]
    answers[(first < ZERO) | (first > ZERO + 9)] = np.nan
    answers[first == UNABLE_MARK] = UNABLE
    answers[first == NOT_DONE_MARK] = NOT_DONE
    return answers
