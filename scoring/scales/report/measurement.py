"""How well each score measures: monotonicity, item ordering, reliability and error."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from refits.report import Block, Notice, Table, Text
from registry.instruments import INSTRUMENTS
from scoring.scales import hads
from scoring.scales.report import plots
from scoring.scales.report.names import Result, analysed_scores, item_label, item_list, main_scores, score_label
from scoring.scales.report.verdict import use_of

COUNTS = ("active", "violations", "max_violation", "significant", "crit")


def monotonicity(instrument: str, study: Result) -> Iterator[Block]:
    yield Text(
        _(
            "A patient who scores higher on the other items should be no less likely to reach each answer on this one. "
            "A Crit under 40 is sampling error, from 40 a mild violation, and from 80 a serious one."
        )
    )
    rows = [
        [
            score_label(instrument, key),
            item_label(instrument, item),
            score["items"][item]["h"],
            score["items"][item]["se"],
            *(check[name] for name in COUNTS),
        ]
        for key, score in _charted(instrument, study).items()
        for item, check in score["monotonicity"].items()
    ]
    columns = [_("Score"), _("Item"), "H", "SE", *_count_headings()]
    yield Table(f"{instrument}-monotonicity", _("Monotonicity"), columns, rows)
    for key, score in main_scores(study).items():
        yield plots.item_steps(instrument, key, score)
        yield plots.item_curves(instrument, key, score)


def ordering(instrument: str, study: Result) -> Iterator[Block]:
    yield Text(
        _(
            "Whether the items keep one order, from most to least often endorsed, at every level of severity. "
            "If they do, HT says how closely patients follow it: from 0.3 loosely, and from 0.5 closely."
        )
    )
    scores = {key: score["iio"] for key, score in _charted(instrument, study).items() if score["iio"]}
    yield Table(
        f"{instrument}-ordering",
        _("Invariant item ordering"),
        [_("Score"), _("Order holds"), "HT", _("Items to remove for it to hold"), _("HT without them")],
        [
            [
                score_label(instrument, key),
                not check["removed"],
                check["ht"],
                item_list(instrument, check["removed"]) or None,
                check["ht_selected"],
            ]
            for key, check in scores.items()
        ],
        _(
            "In the paper the order held for one 5-item scale, with HT = 0.35. Its tests were unpaired, so its counts "
            "cannot be compared with these."
        )
        if instrument == "hads"
        else "",
    )
    yield Table(
        f"{instrument}-item-ordering",
        _("Items, highest mean first"),
        [_("Score"), _("Item"), _("Mean"), *_count_headings()],
        [
            [
                score_label(instrument, key),
                item_label(instrument, item),
                study["scores"][key]["items"][item]["mean"],
                *(check["items"][item][name] for name in COUNTS),
            ]
            for key, check in scores.items()
            for item in check["order"]
        ],
    )


def precision(instrument: str, study: Result) -> Iterator[Block]:
    scores, paper = analysed_scores(study), instrument == "hads"
    yield Table(
        f"{instrument}-reliability",
        _("Reliability"),
        [
            _("Score"),
            _("Patients"),
            _("Mean"),
            "SD",
            "H",
            _("Alpha"),
            "λ₂",
            "GLB",
            "MS",
            *([_("MS in the paper")] * paper),
            _("Error"),
            _("Reliable for"),
        ],
        [
            [
                score_label(instrument, key),
                score["n"],
                score["mean"],
                score["sd"],
                score["scale"]["h"],
                *(score["reliability"][name] for name in ("alpha", "lambda2", "glb", "ms")),
                *([hads.PAPER_RELIABILITY.get(key)] * paper),
                score["error"],
                use_of(score["reliability"]["lambda2"]),
            ]
            for key, score in scores.items()
        ],
        _(
            "GLB is the greatest lower bound, which runs high in small samples. MS is the Molenaar-Sijtsma estimate. "
            "The error is the standard error of measurement, in points, from λ₂."
        ),
    )
    for key, score in study["scores"].items():
        if "problem" in score:
            yield Notice(
                _("{score} was not analysed.").format(score=score_label(instrument, key)) + " " + score["problem"]
            )
    drawn = {
        key: score for key, score in scores.items() if key in {*_charted(instrument, study), *hads.PAPER_RELIABILITY}
    }
    yield plots.errors(instrument, drawn)


def _charted(instrument: str, study: Result) -> dict[str, Result]:
    """The scores that clinicians see, or failing those whichever could be analysed."""
    scales, scores = INSTRUMENTS[instrument].scales, analysed_scores(study)
    return {key: score for key, score in scores.items() if not scales[key].export_only} or scores


def _count_headings() -> list[str]:
    return [_("Comparisons"), _("Violations"), _("Largest"), _("Significant"), "Crit"]
