"""The adjusted scores in the cohort, the short form's accuracy, and the change from the active version."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from refits.report import Block, Facts, Plot, Table, Text
from scoring.adjustment.report.common import Part, Report, Writer, label
from scoring.adjustment.report.plots import roc_curve, series_bars


def scores(report: Report, found: Part) -> list[Block]:
    parameters = report.parameters
    titles = {
        "total": _("Raw total"),
        "factor_transformed": _("Adjusted score"),
        "factor": _("Factor score"),
        "weighted": _("Weighted score"),
        "weighted_transformed": _("Weighted, on the scale of the total"),
        "downweighted": _("Down-weighted score"),
        "overlap": _("Overlap"),
    }
    series = {"total": titles["total"], "factor": titles["factor_transformed"], "weighted": _("Weighted, transformed")}
    columns = {"series": _("Series"), "score": _("Score"), "patients": _("Patients")}
    counts = [
        {"series": name, "score": score, "patients": patients}
        for key, name in series.items()
        for score, patients in enumerate(found["histograms"][key])
    ]
    weights = [
        [
            label(name),
            parameters["item_weights"].get(name),
            parameters["downweights"].get(name),
            unit,
            *parameters["limits"].get(name, [None, None]),
        ]
        for name, unit in found["per_unit"].items()
    ]
    return [
        Plot(
            _("Raw and transformed scores"),
            series_bars(columns, list(series.values())),
            counts,
            columns,
            _(
                "The transform gives the adjusted scores the distribution of the raw "
                "total. It changes who has which score."
            ),
        ),
        Table(
            "scores",
            _("The scores in the cohort"),
            [
                _("Score"),
                _("Mean"),
                _("SD"),
                _("Lowest"),
                _("Lower quartile"),
                _("Median"),
                _("Upper quartile"),
                _("Highest"),
            ],
            [[title, *found["summaries"][name].values()] for name, title in titles.items()],
            _(
                "The adjusted score is the factor score on the scale of the total. These are the model’s own values. "
                "Charts and exports also keep scores within the scale, show an "
                "all-zero form as 0, and limit timed tests."
            ),
        ),
        *_reclassification(report, found, series),
        Table(
            "weights",
            _("What each answer and measure counts for"),
            [
                _("Item or measure"),
                _("Weight"),
                _("Down-weight"),
                _("Factor score per unit"),
                _("Kept from"),
                _("Kept to"),
            ],
            weights,
            _("A timed test is kept between the cohort’s 1st and 99th percentiles when a visit is scored."),
            [0, 2, 2, 4, 1, 1],
        ),
    ]


def _crossings(moved: Part, n: int, cutoff: int, before: str) -> list[list[str | int]]:
    stayed_positive = moved["positive"] - moved["rose"]
    words = {"score": before, "cutoff": cutoff}
    return [
        [_("%(score)s below %(cutoff)s") % words, n - moved["positive"] - moved["fell"], moved["rose"]],
        [_("%(score)s %(cutoff)s or more") % words, moved["fell"], stayed_positive],
    ]


def _crossing_columns(cutoff: int, after: str) -> list[str]:
    words = {"score": after, "cutoff": cutoff}
    return [_("Patients"), _("%(score)s below %(cutoff)s") % words, _("%(score)s %(cutoff)s or more") % words]


def _reclassification(report: Report, found: Part, series: dict[str, str]) -> list[Block]:
    n, cutoff, movement = report.parameters["n"], report.cutoff, found["movement"]
    kinds = {
        "unchanged": _("Same as the raw total"),
        "moved_2_or_more": _("Two or more points from it"),
        "fell": _("Fell below %(cutoff)s") % {"cutoff": cutoff},
        "rose": _("Rose to %(cutoff)s or more") % {"cutoff": cutoff},
        "all_zero_above_zero": _("All-zero forms that the model puts above 0"),
    }
    return [
        Table(
            "reclassification",
            _("Reclassification at %(cutoff)s") % {"cutoff": cutoff},
            _crossing_columns(cutoff, series["factor"]),
            _crossings(movement["factor"], n, cutoff, series["total"]),
        ),
        Table(
            "movement",
            _("Rounded scores against the raw total"),
            [_("Patients"), series["factor"], "%", series["weighted"], "%"],
            [
                [words, *(cell for m in movement.values() for cell in (m[key], 100 * m[key] / n))]
                for key, words in kinds.items()
            ],
            digits=1,
        ),
    ]


def short_scale(report: Report, found: Part) -> list[Block]:
    scale = report.declaration.short_scale
    assert scale
    measures = {
        "sensitivity": _("Sensitivity"),
        "specificity": _("Specificity"),
        "ppv": _("Positive predictive value"),
        "npv": _("Negative predictive value"),
        "auc": _("Area under the ROC curve"),
        "correlation": _("Correlation with the raw total"),
        "true_positive": _("Both positive"),
        "false_negative": _("Only the raw total positive"),
        "false_positive": _("Only the %(short)s positive") % {"short": scale.label},
        "true_negative": _("Neither positive"),
    }
    words = {"short": scale.label, "at": scale.positive_from, "cutoff": report.cutoff}
    blocks: list[Block] = [
        Table(
            "short-form",
            _("The %(short)s at %(at)g as a test for a raw total of %(cutoff)s or more") % words,
            [_("Measure"), _("Value")],
            [[title, found[key]] for key, title in measures.items()],
            _("The standard here is the raw total, not a diagnosis."),
            3,
        )
    ]
    if found["auc"] is None:
        return blocks
    rows = [point | {"false_positives": 1 - point["specificity"]} for point in found["roc"]]
    columns = {"cutoff": _("Cut-off"), "sensitivity": _("Sensitivity"), "false_positives": _("1 − specificity")}
    description = _("Each point is a cut-off of the %(short)s.") % words
    return [*blocks, Plot(_("ROC curve"), roc_curve(columns), rows, columns, description)]


def change(report: Report, found: Part | None) -> list[Block]:
    if found is None:
        return [Text(_("No fitted version was active when this one was made, so there is nothing to compare."))]
    before = _("Version %(number)s") % {"number": found["version"]}

    def counted(count: int) -> str:
        return f"{count:,} ({count / found['n']:.1%})"

    def compared(key: str, item: str) -> list[float]:
        return [found[key][item], report.parameters[key][item], report.parameters[key][item] - found[key][item]]

    intro = _("Against version %(version)s, which was then active, at the latest scored visit of %(n)s patients.")
    return [
        Text(intro % {"version": found["version"], "n": f"{found['n']:,}"}),
        Facts(
            [
                (_("Adjusted score changes"), counted(found["n"] - found["unchanged"])),
                (_("Changes by 2 or more"), counted(found["moved_2_or_more"])),
                (_("Largest change"), found["largest"]),
                (_("Screening result changes"), counted(found["fell"] + found["rose"])),
            ]
        ),
        Table(
            "change-screening",
            _("Screening results under each version"),
            _crossing_columns(report.cutoff, _("Now")),
            _crossings(found, found["n"], report.cutoff, f"{before}:"),
        ),
        Table(
            "change-loadings",
            _("Loadings and down-weights under each version"),
            [_("Item"), _("Loading before"), _("Now"), _("Change"), _("Down-weight before"), _("Now"), _("Change")],
            [
                [label(item), *compared("item_weights", item), *compared("downweights", item)]
                for item in report.declaration.items
            ],
            digits=3,
        ),
    ]


SECTIONS: list[Writer] = [
    ("scores", gettext_lazy("Scores"), scores),
    ("short_scale", gettext_lazy("The short form as a screen"), short_scale),
    ("change", gettext_lazy("Change from the active version"), change),
]
