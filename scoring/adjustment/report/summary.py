"""What the study comes to, in plain words."""

from django.utils.translation import gettext as _

from refits.report import Block, Facts, Notice, Section, Text
from scoring.adjustment.report.common import Part, Report, label
from scoring.adjustment.report.robustness import differing_splits


def summary(report: Report) -> Section:
    declaration, n = report.declaration, report.parameters["n"]
    done: Part = {name: part for name, part in report.parts.items() if part and "failed" not in part}
    overlapping = {path.item for name, path in declaration.paths.items() if name not in declaration.dropped}
    weights = [
        f"{label(item)}: {weight:.0%}"
        for item, weight in report.parameters["downweights"].items()
        if item in overlapping
    ]
    facts: list[tuple[str, str | list[str]]] = [(_("Loading that an overlapping item keeps"), weights or _("None"))]
    if "scores" in done:
        moved = done["scores"]["movement"]["factor"]
        words = {key: f"{moved[key]:,} ({moved[key] / n:.1%})" for key in ("fell", "rose", "moved_2_or_more")}
        facts += [
            (_("Two or more points from the raw total"), words["moved_2_or_more"]),
            (_("Fell below %s") % report.cutoff, words["fell"]),
            (_("Rose to %s or more") % report.cutoff, words["rose"]),
        ]
    if "invariance" in done and any("failed" not in test for test in done["invariance"]["tests"].values()):
        facts.append((_("Invariance is rejected by"), ", ".join(differing_splits(done["invariance"])) or _("None")))
    text = _(
        "The adjusted score gives less weight to the items that physical symptoms also raise. In these %(n)s patients "
        "it keeps the distribution of the raw total, and changes who has which score."
    )
    blocks: list[Block] = [
        Text(text % {"n": f"{n:,}"}),
        Facts(facts),
        Notice(_("No adjusted score has been validated against a diagnostic interview.")),
    ]
    return Section(_("Summary"), blocks)
