"""A version's report, in the order of the study that it repeats."""

from refits.models import Version
from refits.report import Section
from scoring.adjustment.declarations import get_declaration
from scoring.adjustment.report import cohort, models, robustness, scores
from scoring.adjustment.report.common import Report, failure
from scoring.adjustment.report.summary import summary


def sections(version: Version) -> list[Section]:
    report = Report(
        get_declaration(version.variant, version.parameters["declaration"]), version.parameters, version.report
    )
    writers = [*cohort.SECTIONS, *models.SECTIONS, *robustness.SECTIONS, *scores.SECTIONS]
    return [summary(report)] + [
        Section(title, failure(report.parts[name]) or write(report, report.parts[name]))
        for name, title, write in writers
        if name in report.parts
    ]
