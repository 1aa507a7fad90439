"""What a version's report says of the outcomes since it was fitted."""

from datetime import date
from typing import Any

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from predictions.labels import GROUP_LABELS
from predictions.models import CalibrationCheck
from refits.models import Version
from refits.report import Block, Notice, Section, Table, Text


def monitoring_section(version: Version) -> Section:
    check = CalibrationCheck.objects.filter(version=version).first()
    blocks: list[Block] = [
        Text(
            _(
                "While this version is active it is scored every day on outcomes that were not known when it was "
                "fitted. Administrators are told by e-mail if it drifts, overall, at a site or in a condition."
            )
        )
    ]
    results = check.results if check else []
    blocks += [Notice(sentence, "warning") for sentence in drift_sentences(results)]
    note = _("The intervals are 99%, widened for the number of comparisons.")
    if check and (own := [result for result in results if not result["earlier"]]):
        title = _("New outcomes by %(day)s") % {"day": date_format(check.checked_on)}
        blocks.append(_table("since-fitted", title, own, note))
    else:
        blocks.append(Notice(_("Too few new outcomes are known yet.")))
    if recent := [result for result in results if result["earlier"]]:
        title = _("Outcomes known since %(day)s") % {"day": date_format(date.fromisoformat(recent[0]["since"]))}
        caveat = _("This version was fitted on some of them, so a drift here is if anything understated.")
        blocks.append(_table("recent-outcomes", title, recent, f"{note} {caveat}"))
    return Section(_("Since it was fitted"), blocks)


def _table(slug: str, title: str, results: list[dict[str, Any]], note: str) -> Table:
    figures = ("patients", "observed", "expected", "estimate", "low", "high", "c", "drifted")
    columns = [_("Where"), _("Patients"), _("Found"), _("Expected"), _("Found over expected"), _("From"), _("To")]
    rows = [[_where(result), *(result[figure] for figure in figures)] for result in results]
    return Table(slug, title, [*columns, _("C"), _("Drifted")], rows, note, digits=[0, 0, 0, 1, 2, 2, 2, 2, 0])


def drift_warnings(version: Version) -> list[str]:
    results = CalibrationCheck.objects.filter(version=version).values_list("results", flat=True).first()
    return drift_sentences(results or [])


def drift_sentences(results: list[dict[str, Any]]) -> list[str]:
    sentence = _("Calibration has drifted. %(where)s: %(estimate).2f times as many relapses as the model expected.")
    # One sentence for each place, from the longer period where both show it.
    drifted = {_where(result): result for result in results if result["drifted"]}
    return [sentence % (result | {"where": where}) for where, result in drifted.items()]


def _where(result: dict[str, Any]) -> str:
    if result["scope"] == "all":
        return _("All sites")
    return _("Site %(name)s") % result if result["scope"] == "site" else str(GROUP_LABELS[result["name"]])
