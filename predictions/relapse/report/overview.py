"""The parts of the report that frame its results: the summary, the methods and the limits."""

import shlex

from django.utils.translation import gettext as _

from predictions.group_notices import group_notices
from predictions.predictors import FEWEST_DIFFERING
from predictions.relapse.checks import pooled
from predictions.relapse.report.wording import Report, listed, number, pooled_interval, with_interval
from predictions.relapse.settings import PROTOCOL_REPLICATES
from refits.report import Block, Facts, Include, Notice, Section, Table, Text

# Moriarty et al., BMJ Mental Health 2024, e301226.
PUBLISHED_PATIENTS, PUBLISHED_STUDIES = 1_244, 7
PUBLISHED_C, PUBLISHED_SLOPE = (0.60, 0.55, 0.65), (0.81, 0.31, 1.31)


def summary(report: Report, parameters: Report) -> Section:
    main, validation = report["main"], parameters["validation"]
    blocks: list[Block] = [
        Text(
            _(
                "Of %(n)s patients in remission, %(rate)d in 100 relapsed by their first visit after six months. "
                "Given one who relapsed and one who did not, the model gave the first the higher risk about "
                "%(c)d times in 100. Chance would give 50."
            )
            % {
                "n": f"{main['n']:,}",
                "rate": round(100 * main["events"] / main["n"]),
                "c": round(100 * validation["c"]),
            }
        )
    ]
    if (replicates := main["bootstrap"]["replicates"]) < PROTOCOL_REPLICATES:
        text = _("This fit used %(used)d bootstrap replicates, not the full %(full)d, so its validation is less exact.")
        blocks.append(Notice(text % {"used": replicates, "full": PROTOCOL_REPLICATES}, "warning"))
    if report["left_out"]:
        text = _(
            "Left out of this fit: %(names)s. A predictor is left out when it was never recorded, "
            "or when under %(fewest)d patients differ from the rest in it."
        )
        blocks.append(Notice(text % {"names": listed(report["left_out"]), "fewest": FEWEST_DIFFERING}, "warning"))
    blocks += group_notices(parameters)
    adjusted_c = with_interval(validation["c"], validation["c_low"], validation["c_high"])
    rows: list[list[str | None]] = [
        [_("Patients"), f"{main['n']:,}", f"{PUBLISHED_PATIENTS:,}"],
        [_("Sites or studies"), str(main["n_sites"]), str(PUBLISHED_STUDIES)],
        [_("C statistic, after optimism"), adjusted_c, None],
        [_("Calibration slope, after optimism"), number(validation["slope"]), None],
        [_("C statistic, at sites left out"), _pooled(main, "c"), with_interval(*PUBLISHED_C)],
        [_("Calibration slope, at sites left out"), _pooled(main, "slope"), with_interval(*PUBLISHED_SLOPE)],
    ]
    note = _(
        "Intervals are 95%. The published result is from Moriarty et al., BMJ Mental Health 2024, whose authors "
        "judged it too weak to sort patients by."
    )
    columns = [_("Measure"), _("This registry"), _("Published")]
    return Section(_("Summary"), [*blocks, Table("published", _("Beside the published model"), columns, rows, note)])


def methods(parameters: Report) -> Section:
    command = shlex.join(["moodbase", "analyse", "prognosis", "relapse_cohort.csv", *parameters["arguments"]])
    facts = [
        (_("Protocol"), _("PREDICTR (Moriarty et al., 2021). Sites take the place of its trials.")),
        (
            _("Participants"),
            _("Adults without bipolar disorder or psychosis, each at their first remission, once it is a year old."),
        ),
        (
            _("Remission"),
            _("A PHQ-9 under 10 and at least 5 lower, 56 to 365 days after a total of 10 or more began the episode."),
        ),
        (
            _("Outcome"),
            _(
                "Relapse: a PHQ-9 of 10 or more and at least 5 above the remission score, at or before the first "
                "visit 183 to 365 days after remission. Without such a visit the outcome is unknown."
            ),
        ),
        (_("Predictors"), _("Fixed in advance, and all kept. None uses anything dated after the remission.")),
        (
            _("Analysis"),
            _(
                "Imputation within sites; fractional polynomials; logistic regression with an effect for each site "
                "and arm; a bootstrap that repeats all three; uniform shrinkage; and each site left out in turn."
            ),
        ),
    ]
    return Section(_("Methods"), [Facts(facts), Include("predictions/relapse/command.html", {"command": command})])


def limitations() -> Section:
    limits = [
        _("A low risk is no reason to withhold care: many relapses come in patients whose risk was low."),
        _(
            "Treatment was not allotted at random. Its term adjusts the others, and says nothing of whether "
            "treatment prevents relapse."
        ),
        _(
            "A relapse is found only at a visit. Patients without one 6 to 12 months after remission are left out, "
            "and may differ from those who came."
        ),
        _(
            "Imputation for the fit uses the outcome, so the validation is for patients whose predictors are all "
            "recorded. On the chart, a gap is filled from the other predictors alone."
        ),
        _("The model has been tested only within this registry."),
    ]
    return Section(_("Limitations"), [*map(Text, limits)])


def _pooled(result: Report, measure: str) -> str | None:
    return with_interval(*pooled_interval(pooled(result, measure)))
