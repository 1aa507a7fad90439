"""The report of a version: a verdict, then each questionnaire in the order of the paper."""

from django.utils.translation import gettext as _

from refits.report import Section, Text
from registry.instruments import INSTRUMENTS
from scoring.scales.report import measurement, structure
from scoring.scales.report.names import Result, analysed_scores
from scoring.scales.report.verdict import headline, key_to_verdicts, probably_reversed, verdict

__all__ = ["probably_reversed", "sections", "summary"]


def summary(report: Result) -> str:
    scope = [_("Only {scope}.").format(scope=", ".join(report["scope"]))] if report["scope"] else []
    return " ".join(scope + [headline(key, study) for key, study in report["studies"].items()])


def sections(report: Result) -> list[Section]:
    studies = report["studies"]
    opening = [block for key, study in studies.items() for block in verdict(key, study)]
    method = _(
        "Each patient counts once, with their first response that has enough answers. Patients who have opted out of "
        "model fitting are left out. “The paper” is Emons, Sijtsma and Pedersen (2012), on 534 cardiac patients."
    )
    found = [Section(_("Verdict"), [*opening, key_to_verdicts(), Text(method)])]
    for key, study in studies.items():
        parts = []
        if "problem" not in study["structure"]:
            parts += [
                (_("factors"), structure.factors(key, study["structure"])),
                (
                    _("models compared") if key == "hads" else _("one-factor model"),
                    structure.models(key, study["structure"]),
                ),
                (_("item selection"), structure.selection(key, study["structure"])),
            ]
        if analysed_scores(study):
            parts += [
                (_("monotonicity and item curves"), measurement.monotonicity(key, study)),
                (_("item ordering"), measurement.ordering(key, study)),
                (_("reliability and error"), measurement.precision(key, study)),
            ]
        found += [Section(f"{INSTRUMENTS[key].label}: {title}", list(blocks)) for title, blocks in parts]
    return found
