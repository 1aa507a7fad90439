"""The analyses beside the main one, and the judgements that some of them rest on."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from predictions.predictors import EXPLORATORY
from predictions.relapse.checks import pooled
from predictions.relapse.report.wording import (
    Report,
    interval_of,
    listed,
    odds_ratio,
    pooled_interval,
    site_name,
    term_label,
    with_interval,
)
from predictions.relapse.settings import BIAS_DOMAINS, JUDGEMENTS
from refits.report import Block, Notice, Section, Table, Text, p_value


def analyses(report: Report) -> Section:
    blocks: list[Block] = [Text(_("Each develops the model again from the start, without the bootstrap."))]
    blocks += _compared(
        report, "complete_cases", _("Complete cases against imputed"), _("Imputed"), [_("Complete cases")]
    ) or [Text(_("Nothing was imputed, so the complete cases are the main analysis."))]
    blocks += _compared(
        report,
        "strict_window",
        _("The protocol’s window against the registry’s"),
        _("Any relapse by the first visit after six months"),
        [_("Only the score at 6 to 8 months, as in the trials")],
    )
    headings = [
        _("Without %(sites)s") % {"sites": ", ".join(site_name(report, code) for code in variation["omitted"])}
        for variation in _of_kind(report, "without_sites")
    ]
    blocks += _compared(report, "without_sites", _("Without chosen sites"), _("All sites"), headings) or [
        Text(_("No analysis leaves out chosen sites. An administrator can choose some in this model’s settings."))
    ]
    return Section(_("Sensitivity analyses"), blocks)


def risk_of_bias(report: Report) -> Section:
    judged = {code: report["sites"][code]["bias"] for code in report["cohort"]["sites"]}
    title = _("Risk of bias")
    if not any(bias["overall"] for bias in judged.values()):
        text = _("No site had been judged when this was fitted. An administrator does so in this model’s settings.")
        return Section(title, [Notice(text)])
    rows = [[site_name(report, code), *(JUDGEMENTS[value] for value in bias.values())] for code, bias in judged.items()]
    columns = [_("Site"), *BIAS_DOMAINS.values(), _("Overall")]
    note = _("An administrator’s judgements in PROBAST’s domains, as they stood at the fit. The worst counts overall.")
    needless = _("Every site with analysed patients is at low risk, so the main analysis omits none.")
    if not any(
        judged[code]["overall"] == "low" for code, at in report["cohort"]["sites"].items() if at["analysed"]["n"]
    ):
        needless = _("No site with analysed patients is at low risk in all three domains, so none is analysed apart.")
    compared = _compared(report, "low_bias", _("Only the sites at low risk"), _("All sites"), [_("Sites at low risk")])
    return Section(
        title, [Table("bias", _("Judgement of each site"), columns, rows, note), *(compared or [Text(needless)])]
    )


def exploratory(report: Report) -> Section:
    title = _("Exploratory model")
    variation = next(iter(_of_kind(report, "exploratory")), None)
    candidates = variation["candidates"] if variation else []
    blocks: list[Block] = [
        Text(
            _(
                "Less established predictors are added to the main model, and the weakest is removed in turn until "
                "all have a p of 0.157 or less. This model is not validated, and gives no patient a risk."
            )
        )
    ]
    if absent := [name for name in EXPLORATORY if name not in candidates]:
        text = _("Not explored, being recorded for under half of the patients or hardly varying: %(names)s.")
        blocks.append(Notice(text % {"names": listed(absent)}))
    if variation and variation["refusal"]:
        blocks.append(_refusal(title, variation))
    elif variation:
        found = variation["result"]["explore"]
        steps = {step["name"]: (place, step["p"]) for place, step in enumerate(found["removed"], start=1)}
        rows = []
        for term, alone in found["unadjusted"].items():
            kept = found["coefficients"].get(term)
            if term in steps:
                fate, p = _("Removed at step %(step)d") % {"step": steps[term][0]}, steps[term][1]
            else:
                fate, p = _("Kept") if term in candidates else _("In the main model"), kept and kept["p"]
            last = with_interval(*odds_ratio(kept)) if kept or term in steps else _("A curve")
            rows.append([term_label(term), with_interval(*odds_ratio(alone)), last, p_value(p), fate])
        columns = [_("Predictor"), _("Unadjusted"), _("In the last model"), _("p"), _("Result")]
        blocks.append(Table("exploratory", _("Odds ratios"), columns, rows))
    return Section(title, blocks)


def _of_kind(report: Report, kind: str) -> list[Report]:
    return [variation for variation in report["variations"] if variation["kind"] == kind]


def _compared(report: Report, kind: str, title: str, main_heading: str, headings: Sequence[str]) -> list[Block]:
    """The main analysis and each variation of one kind, side by side. Nothing if there was no such variation."""
    pairs = list(zip(headings, _of_kind(report, kind), strict=False))
    blocks: list[Block] = [_refusal(heading, variation) for heading, variation in pairs if variation["refusal"]]
    done = [(heading, variation["result"]) for heading, variation in pairs if variation["result"]]
    if done:
        columns = [_column(result, list(report["unadjusted"])) for result in (report["main"], *dict(done).values())]
        rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
        blocks.append(Table(kind.replace("_", "-"), title, [_("Measure"), main_heading, *dict(done)], rows))
    return blocks


def _column(result: Report, predictors: list[str]) -> dict[str, str | None]:
    cells = {
        _("Patients"): f"{result['n']:,}",
        _("Relapsed"): f"{result['events']:,} ({result['events'] / result['n']:.1%})",
        _("C statistic, apparent"): with_interval(*interval_of(result["apparent"], "c")),
        _("C statistic, at sites left out"): with_interval(*pooled_interval(pooled(result, "c"))),
        _("Calibration slope, at sites left out"): with_interval(*pooled_interval(pooled(result, "slope"))),
        _("Calibration in the large, at sites left out"): with_interval(*pooled_interval(pooled(result, "citl"))),
    }
    for name in predictors:
        linear = result["coefficients"].get(name)
        label = _("Odds ratio: %(predictor)s") % {"predictor": term_label(name)}
        cells[label] = with_interval(*odds_ratio(linear)) if linear else _("A curve")
    return cells


def _refusal(heading: str, variation: Report) -> Notice:
    text = _("“%(analysis)s” could not be fitted. %(reason)s")
    return Notice(text % {"analysis": heading, "reason": variation["refusal"]}, "warning")
