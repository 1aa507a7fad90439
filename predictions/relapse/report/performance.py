"""How well the model predicts: in resamples, at thresholds, at sites left out, and in each condition."""

from django.utils.translation import gettext as _

from predictions.labels import GROUP_LABELS
from predictions.relapse.checks import pooled
from predictions.relapse.report import plots
from predictions.relapse.report.wording import (
    MEASURES,
    Report,
    interval_of,
    pooled_interval,
    site_name,
    with_interval,
)
from refits.report import Block, Notice, Section, Table, Text

EXAMPLE_THRESHOLDS = (0.1, 0.2, 0.3)
# Chance for C, and perfection for the others.
REFERENCE_LINES = {"c": 0.5, "slope": 1, "citl": 0, "oe": 1}


def internal_validation(report: Report) -> Section:
    main, correction = report["main"], report["main"]["bootstrap"]
    labels = {key: MEASURES[key] for key in ("c", "slope", "citl")} | {"brier": _("Brier score")}
    rows = [
        [
            label,
            *(interval_of(main["apparent"], key) if key in MEASURES else (main["apparent"][key], None, None)),
            correction["optimism"][key],
            correction["adjusted"][key],
        ]
        for key, label in labels.items()
    ]
    columns = [_("Measure"), _("Apparent"), _("95% from"), _("To"), _("Optimism"), _("After optimism")]
    note = _(
        "From %(replicates)d resamples within sites, of which %(failed)d could not be fitted. Each repeated the "
        "imputation, the choice of forms and the fit. Risks use the fixed effects alone, as a new site’s would."
    )
    return Section(
        _("Model performance"),
        [
            Table("performance", _("Internal validation"), columns, rows, note % correction, digits=3),
            plots.calibration_plot(main["calibration"]),
            plots.roc_plot(report["roc"]),
        ],
    )


def clinical_use(report: Report, thresholds: list[float]) -> Section:
    n = report["main"]["n"]
    rows = []
    for threshold in thresholds or EXAMPLE_THRESHOLDS:
        cut = round(100 * threshold)
        at = report["accuracy"][cut - 1]
        keys = "sensitivity", "specificity", "ppv", "npv", "net_benefit", "net_benefit_all"
        rows.append([f"{cut}%", 100 * at["flagged"] / n, *(None if at[key] is None else 100 * at[key] for key in keys)])
    columns = [
        *(_("Threshold"), _("Flagged"), _("Sensitivity"), _("Specificity")),
        *(_("Positive predictive value"), _("Negative predictive value"), _("Net benefit"), _("If all were flagged")),
    ]
    unset = _("No administrator has set risk thresholds, so these are examples, and no patient is flagged by them.")
    note = _("In 100, for the final equation on the patients that it was fitted to.")
    return Section(
        _("Clinical usefulness"),
        [
            Text(_("These are the thresholds that an administrator has set.")) if thresholds else Notice(unset),
            Table("thresholds", _("Flagging at each threshold"), columns, rows, note, digits=1),
            plots.decision_plot(report["accuracy"], report["main"]["events"] / n, thresholds),
        ],
    )


def by_site(report: Report) -> Section:
    title, validation = _("Validation by site"), report["main"]["iecv"]
    if validation is None:
        return Section(title, [Notice(_("Leaving each site out in turn needs three sites with analysed patients."))])
    blocks: list[Block] = [Text(_("Each site is scored by a model that was developed, forms and all, without it."))]
    if validation["skipped"]:
        text = _("Not validated, for want of 5 patients with each outcome or of a fit without them: %(sites)s.")
        blocks.append(Notice(text % {"sites": ", ".join(site_name(report, code) for code in validation["skipped"])}))
    sites = [(site_name(report, code), measures) for code, measures in validation["sites"].items()]
    if not sites:
        return Section(title, blocks)
    summaries = {key: pooled(report["main"], key) for key in MEASURES}
    rows = [
        [name, at["n"], at["events"], *(with_interval(*interval_of(at, key)) for key in MEASURES)] for name, at in sites
    ]
    columns = [_("Site"), _("Patients"), _("Relapsed"), *MEASURES.values()]
    blocks.append(Table("sites-left-out", _("Each site left out"), columns, rows))
    if validation["pooled"]:
        keys = "estimate", "ci_low", "ci_high", "pi_low", "pi_high", "tau2", "i2"
        rows = [[MEASURES[key], *((summary or {}).get(part) for part in keys)] for key, summary in summaries.items()]
        columns = [_("Measure"), _("Pooled"), _("95% from"), _("To"), _("New site, from"), _("To"), "τ²", "I², %"]
        note = _("Random-effects pooling by REML, with Hartung-Knapp intervals. C is pooled as a logit, O/E as a log.")
        blocks.append(Table("pooled", _("Pooled over sites"), columns, rows, note, digits=[*[2] * 6, 3, 0]))
    for key, summary in summaries.items():
        own = [(name, interval_of(at, key)) for name, at in sites]
        # From three sites, the interval for a new one is so wide that it would squash the rest of the plot.
        intervals = pooled_interval(summary), pooled_interval(summary if len(sites) > 3 else None, "pi")
        blocks.append(plots.forest_plot(MEASURES[key], own, *intervals, REFERENCE_LINES[key]))
    return Section(title, blocks)


def by_condition(report: Report) -> Section:
    rows = []
    for key, group in report["groups"].items():
        ratio, measures = group["ratio"], group["measures"]
        verdict = _("Shown") if measures else _("Shown; too few to judge")
        if group["doubtful"]:
            verdict = _("Shown with a warning")
        rows.append(
            [
                *(GROUP_LABELS[key], ratio["rows"], ratio["observed"], ratio["expected"]),
                with_interval(ratio["estimate"], ratio["low"], ratio["high"]),
                *(with_interval(*interval_of(measures, name)) for name in ("slope", "c")),
                _("Withheld") if group["withheld"] else verdict,
            ]
        )
    columns = [
        *(_("Group"), _("Patients"), _("Relapsed"), _("Expected")),
        *(MEASURES["oe"], MEASURES["slope"], MEASURES["c"], _("Risk on the chart")),
    ]
    text = _(
        "The protocol left out patients with major physical illness, so the final equation is tested in each "
        "condition. Its risk is withheld from a group if the whole interval of observed over expected is outside "
        "0.8 to 1.25, or that of the slope is outside 0.7 to 1.3. It carries a warning if observed over expected is "
        "outside that range, with an interval that excludes 1."
    )
    note = _("Conditions are those held at remission. A patient may be in several groups.")
    table = Table("conditions", _("The final equation in each group"), columns, rows, note, digits=1)
    return Section(_("Validation by condition"), [Text(text), table])
