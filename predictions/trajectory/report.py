"""The report on one version of the per-visit model."""

import math
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _

from predictions.group_notices import group_notices
from predictions.labels import GROUP_LABELS, LABELS
from predictions.monitoring.report import monitoring_section
from predictions.prognosis.arrays import NORMAL_95
from predictions.trajectory.development import GAP_LIMITS_MONTHS
from predictions.trajectory.model import TERMS
from refits.models import Version
from refits.report import Block, Facts, Notice, Plot, Section, Table, Text

Json = dict[str, Any]


def report_sections(version: Version) -> list[Section]:
    report, parameters = version.report, version.parameters
    return [
        _summary(report, parameters),
        _data(report),
        _model(parameters),
        _discrimination(report["discrimination"]),
        _calibration(report),
        _groups(report["groups"]),
        _other_sites_and_dates(report["left_out_sites"], report["split"]),
        _scheduled(report["scheduled"], parameters),
        monitoring_section(version),
    ]


def _summary(report: Json, parameters: Json) -> Section:
    introduction = _(
        "The PREDICTR protocol predicts once, at remission. This model is moodbase’s addition to it: at each "
        "relapse-free visit in the next two years, a landmark, it uses what was known by then."
    )
    finding = _(
        "Its average six-month risk is %(risk).0f in 100. Given one patient who had relapsed by the next visit and one "
        "who had not, it gave the first the higher risk about %(model).0f times in 100. The latest PHQ-9 alone did so "
        "%(latest_phq9).0f times, and chance would give 50."
    )
    shares = {key: report["discrimination"][key]["estimate"] for key in ("model", "latest_phq9")}
    figures = {key: 100 * share for key, share in (shares | {"risk": parameters["average_risk"]}).items() if share}
    findings = [Text(finding % figures)] if len(figures) == 3 else []
    return Section(_("Summary"), [Text(introduction), *findings, *group_notices(parameters)])


def _data(report: Json) -> Section:
    data, needed = report["data"], report["needed"]
    of_needed = _("%(have)s (%(need)s are needed)")
    facts = [
        (
            _("Patients seen after a remission"),
            of_needed % {"have": f"{data['patients']:,}", "need": needed["patients"]},
        ),
        (_("Relapses"), of_needed % {"have": f"{data['relapses']:,}", "need": needed["relapses"]}),
        (_("Landmark visits"), f"{data['landmarks']:,}"),
        (_("Rows (a landmark and a later interval)"), f"{data['rows']:,}"),
        (_("Median months to the next visit"), f"{data['median_gap_months']:.1f}"),
        (_("Died in remission (counted up to their last visit)"), f"{data['died_in_remission']:,}"),
    ]
    blocks: list[Block] = [Facts(facts)]
    if missing := [[LABELS[name], n, 100 * n / data["landmarks"]] for name, n in data["missing"].items() if n]:
        columns = [_("Feature"), _("Landmarks without it"), _("Per cent")]
        blocks.append(Table("missing", _("Missing data"), columns, missing, _("A missing value takes the mean."), 1))
    return Section(_("Data"), blocks)


def _model(parameters: Json) -> Section:
    rows = []
    for place, term in enumerate(TERMS):
        if term in parameters["not_estimated"]:
            continue
        estimate, error = parameters["coefficients"][term], math.sqrt(parameters["covariance"][place][place])
        ratios = [math.exp(min(estimate + z * error, 700)) for z in (0, -NORMAL_95, NORMAL_95)]
        rows.append([LABELS[term], estimate, error, *(ratios if place > 1 and term != "treated" else [None] * 3)])
    columns = [_("Term"), _("Coefficient"), _("Standard error"), _("Hazard ratio"), _("95% from"), _("95% to")]
    note = _(
        "Errors are clustered by patient. The PHQ-9 terms overlap, so read them together. Treatment was not given at "
        "random: its term is no treatment effect, and is given no hazard ratio."
    )
    formula = _(
        "The chance that a visit finds a relapse is 1 − exp(−exp(α + γ log(months since the last visit) + z′β)). The "
        "chart shows the risk within h months with a PHQ-9 every three: 1 − exp(−(h / 3) exp(α + γ log 3 + z′β))."
    )
    blocks: list[Block] = [Text(formula), Table("coefficients", _("Coefficients"), columns, rows, note, 3)]
    if "log_gap" in parameters["not_estimated"]:
        text = _("The gaps between visits barely vary, so γ is fixed at 1. Risks for other gaps may be wrong.")
        blocks.append(Notice(text, "warning"))
    if left_out := [str(LABELS[term]) for term in parameters["not_estimated"] if term != "log_gap"]:
        text = _("Left out, for being unrecorded or setting too few patients apart: %s.")
        blocks.append(Notice(text % "; ".join(left_out)))
    return Section(_("Model"), blocks)


def _discrimination(found: Json) -> Section:
    names = {"model": _("This model"), "latest_phq9": _("The latest PHQ-9 alone"), "gain": _("Difference")}
    rows = [[label, *_interval(found[key])] for key, label in names.items()]
    text = _(
        "Each patient was predicted by a model fitted without them, in ten folds. The AUC is how often a landmark "
        "followed by a relapse at the next visit has a higher risk than one that is not; chance gives 0.5."
    )
    columns = [_("Predictor"), _("AUC"), _("95% from"), _("95% to")]
    table = Table("auc", _("AUC"), columns, rows, _("Intervals are from resampling patients."), 3)
    return Section(_("Discrimination"), [Text(text), table])


def _calibration(report: Json) -> Section:
    overall = report["overall"]
    limits = GAP_LIMITS_MONTHS
    bands = [
        _("Under %g") % limits[0],
        *(_("%(low)g to %(high)g") % {"low": low, "high": high} for low, high in pairwise(limits)),
        _("%g or more") % limits[-1],
    ]
    summary = [
        [_("Relapses found over expected"), *_interval(overall["ratio"])],
        [_("Calibration slope"), *_interval(overall["slope"])],
    ]
    columns = [_("Measure"), _("Estimate"), _("95% from"), _("95% to")]
    tenths = {str(place): ratio for place, ratio in enumerate(report["tenths"], start=1)}
    return Section(
        _("Calibration"),
        [
            Table("calibration", _("In ten folds of patients"), columns, summary, _("Both are 1 in a perfect model.")),
            _calibration_plot(report["tenths"]),
            _ratio_table("by-tenth", _("By tenth of risk"), _("Tenth"), tenths),
            _ratio_table("by-gap", _("By gap between visits"), _("Months"), {bands[b]: r for b, r in report["gaps"]}),
            _ratio_table("by-site", _("By site"), _("Site"), report["sites"]),
        ],
    )


def _calibration_plot(tenths: list[Json]) -> Plot:
    rows = []
    for tenth in tenths:
        predicted = 100 * tenth["expected"] / tenth["rows"]
        found, low, high = (min(predicted * (ratio or 0), 100) for ratio in _interval(tenth))
        rows.append({"predicted": predicted, "found": found, "low": low, "high": high})
    top = max(max(row["high"], row["predicted"]) for row in rows)
    x = {"field": "predicted", "type": "quantitative", "title": _("Predicted, in 100")}
    y = {"field": "found", "type": "quantitative", "title": _("Found, in 100")}
    diagonal = {"values": [{"predicted": 0, "found": 0}, {"predicted": top, "found": top}]}
    layers = [
        {"data": diagonal, "mark": {"type": "line", "strokeDash": [4, 4], "color": "#53636d", "strokeWidth": 1}},
        {"mark": "rule", "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}}},
        {"mark": {"type": "point", "tooltip": True}},
    ]
    return Plot(
        title=_("Predicted against found"),
        spec={"layer": layers, "encoding": {"x": x, "y": y}, "height": 320},
        rows=rows,
        columns={"predicted": x["title"], "found": y["title"], "low": _("95% from"), "high": _("95% to")},
        description=_("Visits that found a relapse, by tenth of risk. A perfect model lies on the dashed line."),
    )


def _groups(groups: Json) -> Section:
    text = _(
        "The protocol left out patients with major physical illness, so the model is tested in each condition. "
        "Where it is clearly miscalibrated, with an interval wholly outside 0.8 to 1.25 (or 0.7 to 1.3 for the "
        "slope), the chart gives those patients no number."
    )
    rows = {GROUP_LABELS[group]: performance for group, performance in groups.items()}
    table = _performance_table("by-condition", _("By condition"), _("Condition"), rows)
    return Section(_("Conditions"), [Text(text), table])


def _other_sites_and_dates(left_out: Json | None, split: Json) -> Section:
    blocks: list[Block] = []
    if left_out:
        rows = {**left_out["sites"], _("All sites together"): left_out["overall"]}
        blocks.append(_performance_table("left-out-sites", _("Each site left out in turn"), _("Site"), rows))
    else:
        blocks.append(Notice(_("No site could be left out: that needs enough relapses at the other sites.")))
    if split["performance"]:
        title = _("Fitted on what was known by %(day)s") % split
        blocks.append(_performance_table("by-date", title, _("Tested on"), {_("Later visits"): split["performance"]}))
    else:
        blocks.append(Notice(_("There were too few relapses by %(day)s to test on later visits.") % split))
    return Section(_("Other sites and later dates"), blocks)


def _scheduled(scheduled: Json, parameters: Json) -> Section:
    text = _(
        "The model assumes that the timing of a visit says nothing more about the patient. Those who come early "
        "because they feel worse break that, so it is fitted again without the unscheduled visits (%(count)s)."
    ) % {"count": f"{scheduled['unscheduled']:,}"}
    block: Block
    if not scheduled["unscheduled"]:
        block = Notice(_("No visit is recorded as unscheduled, so this check could not be made."))
    elif "failure" in scheduled:
        block = Notice(_("The scheduled visits could not be fitted. %(failure)s") % scheduled, "warning")
    else:
        rows = [[_("Average six-month risk"), parameters["average_risk"], scheduled["average_risk"]]]
        rows += [[LABELS[term], parameters["coefficients"][term], scheduled["coefficients"][term]] for term in TERMS]
        columns = [_("Term"), _("All visits"), _("Without the unscheduled")]
        block = Table("scheduled", _("The two fits"), columns, rows, digits=3)
    return Section(_("Unscheduled visits"), [Text(text), block])


def _interval(figure: Json) -> list[float | None]:
    return [figure["estimate"], figure["low"], figure["high"]]


def _ratio_table(slug: str, title: str, first_column: str, ratios: Json) -> Table:
    columns = [first_column, _("Rows"), _("Found"), _("Expected"), _("Found over expected"), _("95% from"), _("95% to")]
    rows = [[name, r["rows"], r["observed"], r["expected"], *_interval(r)] for name, r in ratios.items()]
    return Table(slug, title, columns, rows, digits=[0, 0, 0, 1, 2, 2, 2])


def _performance_table(slug: str, title: str, first_column: str, performances: dict[Any, Json]) -> Table:
    columns = [first_column, _("Patients"), _("Relapses"), _("AUC"), _("Slope"), _("95% from"), _("95% to")]
    columns += [_("Found over expected"), _("95% from"), _("95% to")]
    rows = [
        [name, each["patients"], each["relapses"], each["auc"], *_interval(each["slope"]), *_interval(each["ratio"])]
        for name, each in performances.items()
    ]
    return Table(slug, title, columns, rows)
