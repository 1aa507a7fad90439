"""What the report calls items and scales."""

from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext as _

from registry.instruments import INSTRUMENTS
from scoring.psychometrics.strength import strength as mokken_strength
from scoring.scales import hads

Result = dict[str, Any]


def item_label(instrument: str, item: str) -> str:
    """Such as "A1 tension" or "3 sleep"."""
    declared = INSTRUMENTS[instrument].item(item).label
    return hads.LABELS.get(item) or declared.removeprefix("Item ").replace("(", "").replace(")", "")


def item_list(instrument: str, items: Iterable[str]) -> str:
    return ", ".join(sorted(item_label(instrument, item).split()[0] for item in items))


def in_order(items: Iterable[str]) -> list[str]:
    """The HADS's anxiety items before its depression items; any other instrument's as they are."""
    return sorted(items, key=lambda item: hads.CODES.get(item, ""))


def score_label(instrument: str, score: str) -> str:
    return INSTRUMENTS[instrument].scales[score].label


def analysed_scores(study: Result) -> dict[str, Result]:
    return {key: score for key, score in study["scores"].items() if "problem" not in score}


def main_scores(study: Result) -> dict[str, Result]:
    """The scores that are no part of a longer one. Between them they hold each item once."""
    scores = analysed_scores(study)
    return {
        key: score
        for key, score in scores.items()
        if key != "hads_restlessness"
        and not any(set(score["items"]) < set(other["items"]) for other in scores.values())
    }


def strength(h: float) -> str:
    words = {"strong": _("strong"), "medium": _("medium"), "weak": _("weak"), "unscalable": _("unscalable")}
    return words[mokken_strength(h)]
