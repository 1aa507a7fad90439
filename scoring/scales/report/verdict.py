"""What the analysis comes to, in plain words."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from refits.report import Block, Facts, Notice, Text
from registry.instruments import INSTRUMENTS
from scoring.psychometrics.strength import WEAK
from scoring.scales.report.names import (
    Result,
    analysed_scores,
    in_order,
    item_label,
    item_list,
    main_scores,
    score_label,
    strength,
)

# The paper accepts 0.84 for decisions about one patient, and 0.63 for comparing groups only.
FOR_INDIVIDUALS, FOR_GROUPS = 0.8, 0.6
SERIOUS_CRIT = 80


def use_of(reliability: float) -> str:
    # Judged as it is printed, so that a 0.80 on the page never falls short of 0.80.
    if round(reliability, 2) >= FOR_INDIVIDUALS:
        return _("Individual decisions")
    return _("Groups only") if round(reliability, 2) >= FOR_GROUPS else _("Not even groups")


def probably_reversed(study: Result) -> list[str]:
    parts = [study["structure"], *main_scores(study).values()]
    return in_order(dict.fromkeys(item for part in parts for item in part.get("probably_reversed", [])))


def headline(instrument: str, study: Result) -> str:
    structure, label = study["structure"], INSTRUMENTS[instrument].label
    if "problem" in structure:
        return _("{instrument}: not analysed.").format(instrument=label)
    count, best = len(structure["supported"]["scales"]), _best_model(structure)
    scales = ngettext("{count} scale", "{count} scales", count).format(count=count)
    if best and len(best["scales"]) > 1:
        text = _("{instrument}: {factors} factors ({model}), with {scales} to score.")
        return text.format(instrument=label, factors=len(best["scales"]), model=best["name"], scales=scales)
    return f"{label}: {scales}."


def verdict(instrument: str, study: Result) -> Iterator[Block]:
    structure, label = study["structure"], INSTRUMENTS[instrument].label
    if "problem" in structure:
        yield Notice(
            _("The {instrument} was not analysed as a whole.").format(instrument=label) + " " + structure["problem"]
        )
        facts = []
    else:
        facts = [(_("Scales"), _scales(instrument, structure)), (_("Weak items"), _weak_items(instrument, study))]
        count = len(structure["supported"]["scales"])
        text = ngettext(
            "The data support {count} scale in the {label}.", "The data support {count} scales in the {label}.", count
        )
        yield Notice(f"{text.format(count=count, label=label)} {_sample(structure)}")
    if reversed_items := probably_reversed(study):
        text = _(
            "Probably reversed: {instrument} {items}. Each correlates negatively with the rest. Check whether a file "
            "held the positions of ticked boxes in place of scores: if so, patients’ totals are wrong too."
        )
        yield Notice(text.format(instrument=label, items=item_list(instrument, reversed_items)), "warning")
    for use, heading in (
        (FOR_INDIVIDUALS, _("Reliable enough for one patient")),
        (FOR_GROUPS, _("Only for comparing groups")),
        (0, _("Too unreliable even for groups")),
    ):
        if scores := [
            f"{score_label(instrument, key)}: {score['reliability']['lambda2']:.2f}"
            for key, score in analysed_scores(study).items()
            if use_of(score["reliability"]["lambda2"]) == use_of(use)
        ]:
            facts.append((heading, scores))
    if facts:
        yield Facts(facts)


def key_to_verdicts() -> Text:
    text = _(
        "H says how well a scale orders patients, from 0 to 1. The figure after a score is its reliability (λ₂): "
        "decisions about one patient need {individuals}, and comparing groups {groups}."
    )
    return Text(text.format(individuals=f"{FOR_INDIVIDUALS:.2f}", groups=f"{FOR_GROUPS:.2f}"))


def _sample(structure: Result) -> str:
    text = _("This rests on {n:,} patients.").format(n=structure["n"])
    if imputed := structure["n_imputed"]:
        text += " " + ngettext("{n:,} answer was imputed.", "{n:,} answers were imputed.", imputed).format(n=imputed)
    if structure["is_short_form"]:
        text += " " + _("Too few have answered all 14 items, so this is of the 10-item form.")
    return text


def _best_model(structure: Result) -> Result | None:
    return next((model for model in structure["models"] if model["name"] == structure["best_model"]), None)


def _scales(instrument: str, structure: Result) -> list[str]:
    sentences = [
        _("Items {items} form a {strength} scale (H = {h:.2f}).").format(
            items=item_list(instrument, scale["items"]), strength=strength(scale["h"]), h=scale["h"]
        )
        for scale in structure["supported"]["scales"]
    ] or [_("No three items form even a weak scale.")]
    best = _best_model(structure)
    if best and instrument == "hads":
        text = _(
            "The model that fits best is “{model}” (CFI {cfi:.3f}, RMSEA {rmsea:.3f}), whose factors are {factors}."
        )
        factors = ", ".join(scale["name"] for scale in best["scales"])
        sentences.append(text.format(model=best["name"], factors=factors, **best["cfa"]))
    return sentences


def _weak_items(instrument: str, study: Result) -> list[str]:
    structure, found = study["structure"], []
    scaled = {item for scale in structure["supported"]["scales"] for item in scale["items"]}
    home = {item: score for score in main_scores(study).values() for item in score["items"]}
    for item in in_order(structure["items"]):
        reasons = [] if item in scaled else [_("in none of these scales")]
        if item in home and (h := home[item]["items"][item]["h"]) < WEAK:
            reasons.append(_("H = {h:.3f} in its usual score").format(h=h))
        if item in home and home[item]["monotonicity"][item]["crit"] >= SERIOUS_CRIT:
            reasons.append(_("does not rise steadily with the other items"))
        if reasons:
            found.append(f"{item_label(instrument, item)}: {'; '.join(reasons)}")
    return found or [_("None")]
