"""Who was analysed: the flow of patients, their description, their gaps, and whether they are enough."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from predictions.labels import LABELS
from predictions.predictors import EXPLORATORY, PROTOCOL
from predictions.relapse.cohort import ARM, CONTINUOUS, NEEDED
from predictions.relapse.description import FEWEST_TO_DESCRIBE
from predictions.relapse.report.wording import Report, percent, site_name, unbroken
from refits.report import Block, Notice, Section, Table, Text

LOSSES = {
    "opted_out": gettext_lazy("Opted out of model fitting"),
    "never_depressed": gettext_lazy("No PHQ-9 of 10 or more"),
    "never_remitted": gettext_lazy("No remission yet"),
    "under_18": gettext_lazy("Under 18 at remission"),
    "bipolar_or_psychosis": gettext_lazy("Bipolar disorder or psychosis"),
    "too_recent": gettext_lazy("Remission under a year old"),
    "outcome_unknown": gettext_lazy("Outcome unknown: no PHQ-9 from 183 to 365 days after remission"),
}
MEASURED = (*CONTINUOUS, "age")


def flow(report: Report) -> Section:
    remaining = report["flow"]["registered"]
    steps = [[_("In the registry"), None, remaining]]
    for key, label in LOSSES.items():
        remaining -= report["flow"][key]
        steps.append([label, report["flow"][key], remaining])
    by_site = []
    for name, place in _places(report):
        known, unknown = place["analysed"]["n"], place["unknown"]["n"]
        by_site.append([name, known + unknown, unknown, percent(unknown, known + unknown), known])
    columns = [_("Site"), _("First remissions"), _("Outcome unknown"), _("Unknown, %"), _("Analysed")]
    return Section(
        _("Cohort flow"),
        [
            Table("flow", _("Patients at each step"), [_("Step"), _("Left out"), _("Remaining")], steps),
            Table("unknown-outcomes", _("Outcomes known and unknown, by site"), columns, by_site, digits=1),
        ],
    )


def description(report: Report) -> Section:
    everyone = report["cohort"]["all"]
    groups = {
        "analysed": _("Analysed"),
        "untreated": _("Not treated"),
        "treated": _("Treated"),
        "unknown": _("Outcome unknown"),
    }
    overall: list[list[Any]] = [
        [_("Patients"), *(f"{everyone[key]['n']:,}" for key in groups)],
        *([LABELS[name], *(_typical(everyone[key], name) for key in groups)] for name in (*PROTOCOL, *EXPLORATORY)),
    ]
    note = _("Mean (SD), or the percentage, of those with a value. Blank with under %(fewest)d values.") % {
        "fewest": FEWEST_TO_DESCRIBE
    }
    shown = [*(name for name in PROTOCOL if name != ARM), "age", "female"]
    by_site, rates = [], []
    for name, place in _places(report):
        arms = [key for key in ("untreated", "treated") if place[key]["n"]]
        by_site += [
            [name, unbroken(groups[key]), place[key]["n"], *(_typical(place[key], of) for of in shown)] for key in arms
        ]
        rates.append([name, *(cell for key in ("analysed", "untreated", "treated") for cell in _rate(place[key]))])
    rate_columns = [
        *(_("Site"), _("Patients"), _("Relapsed"), _("Relapsed, %")),
        *(_("Not treated"), _("Not treated, relapsed"), _("Not treated, relapsed, %")),
        *(_("Treated"), _("Treated, relapsed"), _("Treated, relapsed, %")),
    ]
    caution = _("Treatment was not allotted at random, so a difference between the arms is not its effect.")
    site_columns = [_("Site"), _("Arm"), _("Patients"), *(LABELS[name] for name in shown)]
    return Section(
        _("Participants"),
        [
            Table("participants", _("At remission"), [_("Characteristic"), *groups.values()], overall, note),
            Table("participants-by-site", _("At remission, by site and arm"), site_columns, by_site, note),
            Table("relapse-rates", _("Relapse by site and arm"), rate_columns, rates, caution, digits=1),
        ],
    )


def missing_data(report: Report) -> Section:
    everyone, imputation = report["cohort"]["all"]["analysed"], report["main"]["imputation"]
    blocks: list[Block] = [Text(_("No predictor in the model has a gap, so nothing was imputed."))]
    if imputation:
        text = _(
            "%(percent_incomplete).1f%% of patients lack a predictor. Gaps were imputed %(m)d times, by chained "
            "equations within each site, on the assumption that they are missing at random."
        )
        blocks = [Text(text % imputation)]
        for name, codes in imputation["borrowed"].items():
            text = _(
                "%(predictor)s was seldom or never recorded at %(sites)s, so it was imputed there from all sites. "
                "This assumes that those sites resemble the others."
            )
            sites = ", ".join(site_name(report, code) for code in codes)
            blocks.append(Notice(text % {"predictor": LABELS[name], "sites": sites}, "warning"))
    if gapped := [name for name in (*PROTOCOL, *EXPLORATORY) if everyone["predictors"][name]["missing"]]:
        rows = [
            [site, *(percent(of["predictors"][name]["missing"], of["n"]) for name in gapped)]
            for site, of in ((site, place["analysed"]) for site, place in _places(report))
        ]
        columns = [_("Site"), *(LABELS[name] for name in gapped)]
        blocks.append(Table("missing", _("Percentage missing, by site"), columns, rows, digits=1))
    return Section(_("Missing data"), blocks)


def sample_size(report: Report) -> Section:
    counts = {_("Episodes"): (report["main"]["n"], NEEDED.n), _("Relapses"): (report["main"]["events"], NEEDED.events)}
    rows = [[label, have, need, max(need - have, 0)] for label, (have, need) in counts.items()]
    note = _(
        "By the method of Riley et al. (2019), with the protocol’s assumptions: 8 parameters, "
        "20 relapses in 100, a Cox-Snell R² of 0.0945 and a shrinkage of 0.9."
    )
    columns = [_("Count"), _("Analysed"), _("Needed"), _("Still to go")]
    return Section(_("Sample size"), [Table("sample-size", _("Sample against need"), columns, rows, note)])


def _places(report: Report) -> list[tuple[str, Report]]:
    sites = [(site_name(report, code), place) for code, place in report["cohort"]["sites"].items()]
    return [*sites, (_("All sites"), report["cohort"]["all"])]


def _typical(group: Report, name: str) -> str | None:
    moments = group["predictors"][name]
    if moments["mean"] is None:
        return None
    return unbroken(f"{moments['mean']:.1f} ({moments['sd']:.1f})") if name in MEASURED else f"{moments['mean']:.0%}"


def _rate(group: Report) -> list[float | None]:
    return [group["n"], group["events"], percent(group["events"], group["n"])]
