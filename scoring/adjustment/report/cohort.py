"""Who was fitted: the cohort's flow, and Table 1."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from refits.report import Block, Table, Text, p_value
from registry.details import DETAIL_KINDS
from scoring.adjustment.measures import condition_in_a_sentence
from scoring.adjustment.report.common import Part, Report, Writer, label


def flow(report: Report, counts: Part) -> list[Block]:
    declaration = report.declaration
    words = {
        "condition": condition_in_a_sentence(declaration.condition),
        "instrument": declaration.instrument.label,
        "covariates": "; ".join(map(label, declaration.covariates)),
        "days": report.parameters["window_days"],
    }
    steps = {
        "with_condition": _("Not recorded as having %(condition)s"),
        "permitted": _("Opted out of the registry’s models"),
        "with_form": _("No %(instrument)s since the diagnosis"),
        "with_every_item": _("No %(instrument)s with every item answered"),
        "fitted": _("No such visit with all of: %(covariates)s"),
    }
    rows: list[list[Any]] = [[_("Patients in the registry"), None, counts["registered"]]]
    for step, reason in steps.items():
        rows.append([reason % words, rows[-1][2] - counts[step], counts[step]])
    note = _("Each patient counts once, at their first complete visit.")
    if counts["carried"]:
        note += " " + _("For %(carried)s who had none, a measure came from the %(days)s days before.")
    if counts["unable"]:
        note += " " + _("For %(unable)s who were unable to do a test, it counts as the worst end of its usual range.")
    return [
        Table(
            "flow",
            _("Who was left out, and why"),
            [_("Step"), _("Left out"), _("Remaining")],
            rows,
            note % (counts | words),
        )
    ]


def characteristics(report: Report, found: Part) -> list[Block]:
    below, above = (text % {"cutoff": report.cutoff} for text in (_("Below %(cutoff)s"), _("%(cutoff)s or more")))
    means = [
        [label(name), row["means"][0], row["sds"][0], row["means"][1], row["sds"][1], row["missing"], p_value(row["p"])]
        for name, row in found["means"].items()
    ]
    shares: list[list[Any]] = []
    for name, row in found["shares"].items():
        totals = [sum(sides[side] for sides in row["counts"].values()) for side in (0, 1)]
        test = [row["missing"], p_value(row["p"])]
        for level, sides in row["counts"].items():
            cells = [
                cell for n, total in zip(sides, totals, strict=True) for cell in (n, 100 * n / total if total else None)
            ]
            words = _("Progressive") if level == "progressive" else DETAIL_KINDS[name].values[level]
            shares.append([f"{label(name)}: {words}", *cells, *test])
            test = [None, None]
    sizes = _("%(below)s patients had a raw total below %(cutoff)s, and %(above)s had %(cutoff)s or more.")
    return [
        Text(sizes % {"below": f"{found['counts'][0]:,}", "above": f"{found['counts'][1]:,}", "cutoff": report.cutoff}),
        Table(
            "table-1-measures",
            _("Table 1. Measures, by raw total"),
            [_("Measure"), _("%s: mean") % below, _("SD"), _("%s: mean") % above, _("SD"), _("Unknown"), "p"],
            means,
            _("Welch’s t-test. Age and time since diagnosis are in whole years; an age above 90 counts as 90."),
            [0, 2, 2, 2, 2, 0, 3],
        ),
        Table(
            "table-1-groups",
            _("Table 1, continued. Groups, by raw total"),
            [_("Group"), below, "%", above, "%", _("Unknown"), "p"],
            shares,
            _("Pearson’s χ² test."),
            [0, 0, 0, 0, 0, 0, 3],
        ),
    ]


SECTIONS: list[Writer] = [
    ("flow", gettext_lazy("Cohort"), flow),
    ("characteristics", gettext_lazy("Patients"), characteristics),
]
