"""The columns that follow from an instrument's declaration, each with the way its values are found."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from exchange.exporting.schema import Column, flag
from registry.instruments import INSTRUMENTS, NOT_DONE, UNABLE, Instrument, Item, Scale
from registry.instruments.instrument import Floats

# Raised whenever a rule for totals, prorating or bands changes.
SCORING_VERSION = 1

REASONS = {
    "not_recorded": "The instrument was not recorded at this visit",
    "blank": "Left blank",
    "too_few_items": "Too few items were answered",
    "unable": "Unable because of MS",
    "not_done": "Not done, for another reason",
}
NOT_RECORDED, _BLANK, _TOO_FEW, _UNABLE, _NOT_DONE = range(len(REASONS))


def reason_column(name: str, label: str, reasons: dict[str, str] = REASONS) -> Column:
    return Column(f"{name}_missing", f"{label}: why it is missing", "category", reasons)


@cache
def measure_columns(key: str, *, every_item: bool) -> tuple[Column, ...]:
    instrument = INSTRUMENTS[key]
    return tuple(column for column, _ in _measures(instrument, np.empty((0, len(instrument.items))), every_item))


def measure_values(instrument: Instrument, answers: Floats, *, every_item: bool) -> dict[str, np.ndarray]:
    """Categories come as positions in their list of codes."""
    return {column.name: values for column, values in _measures(instrument, answers, every_item)}


def _measures(instrument: Instrument, answers: Floats, every_item: bool) -> Iterator[tuple[Column, np.ndarray]]:
    for item, values in zip(instrument.items, answers.T, strict=True):
        # Each Performance Scale is a measure in its own right, so the short form of a table keeps them.
        is_rating = instrument.kind == "ms" and item.role == "answer" and bool(item.options)
        if item.key not in instrument.scales and (every_item or is_rating):
            yield _item_column(instrument, item), values
            if item.can_be_unable or item.can_be_not_done:
                yield reason_column(item.key, item.label), _reasons(values, _BLANK)
    for scale in instrument.scales.values():
        scores = instrument.score(answers, scale.key)
        scored = np.isfinite(scores.values)
        yield _scale_column(instrument, scale), scores.values
        yield (
            reason_column(scale.key, scale.label),
            _reasons(scores.values, _TOO_FEW if scale.method == "sum" else _BLANK),
        )
        if scale.method == "sum" and scale.min_answered < len(scale.items):
            yield flag(f"{scale.key}_prorated", f"{scale.label} is prorated"), np.where(scored, scores.partial, np.nan)
        if scale.method == "mean" and len(scale.items) > 1:
            yield flag(f"{scale.key}_partial", f"{scale.label} lacks a trial"), np.where(scored, scores.partial, np.nan)
        if scale.key in instrument.columns and instrument.item(scale.key).role == "total":
            stated = flag(f"{scale.key}_stated", f"{scale.label} came without its items")
            yield stated, np.where(scored, scores.stated, np.nan)
        if scale.bands:
            bands = {band.label: f"From {band.lowest:g}" for band in scale.bands}
            reached = np.searchsorted([band.lowest for band in scale.bands], scores.values, side="right") - 1
            yield Column(f"{scale.key}_band", f"{scale.label}: band", "category", bands), np.where(scored, reached, -1)


def _reasons(values: Floats, when_empty: int) -> np.ndarray:
    return np.select([np.isnan(values), values == UNABLE, values == NOT_DONE], [when_empty, _UNABLE, _NOT_DONE], -1)


def _item_column(instrument: Instrument, item: Item) -> Column:
    has_reason = item.can_be_unable or item.can_be_not_done
    return Column(
        item.key,
        f"{instrument.label}: {item.label}",
        "number" if item.decimals else "integer",
        values={f"{option.value:g}": option.label for option in item.options if option.label},
        unit=item.unit,
        minimum=item.minimum,
        maximum=item.maximum,
        loinc=item.loinc,
        note=" ".join(
            filter(None, [item.wording and f"“{item.wording}”", "" if has_reason else "Null if left blank."])
        ),
    )


def _scale_column(instrument: Instrument, scale: Scale) -> Column:
    items = [instrument.item(key) for key in scale.items]
    is_whole = not any(item.decimals for item in items) and (scale.method == "sum" or len(items) == 1)
    notes = [f"The {scale.method} of {', '.join(scale.items)}." if len(items) > 1 else ""]
    if scale.method == "sum" and scale.min_answered < len(items):
        notes.append(f"Prorated, rounding half up, when at least {scale.min_answered} are answered.")
    return Column(
        scale.key,
        scale.label,
        "integer" if is_whole else "number",
        unit=scale.unit,
        minimum=scale.minimum,
        maximum=scale.maximum,
        loinc=scale.loinc,
        note=" ".join(filter(None, [*notes, scale.note])),
    )
