"""The model as developed, and the equation that is put to use."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from predictions.labels import LABELS
from predictions.prognosis.equation import Equation, Predictor
from predictions.relapse.report.wording import (
    MODELS,
    Report,
    number,
    odds_ratio,
    site_name,
    term_label,
    with_interval,
)
from refits.report import Block, Facts, Notice, Section, Table, Text

PUBLISHED_ODDS_RATIOS = {"phq9_remission": 1.13, "phq9_baseline": 1.07}
FORMS = {"linear": gettext_lazy("Linear"), "fp1": gettext_lazy("One power"), "fp2": gettext_lazy("Two powers")}
SITE_VARIATION = {
    "sd": gettext_lazy("SD of the site effects"),
    "sd_control": gettext_lazy("SD of the site effects, not treated"),
    "sd_treated": gettext_lazy("SD of the site effects, treated"),
    "correlation": gettext_lazy("Correlation of the two"),
}


def development(report: Report) -> Section:
    main = report["main"]
    facts = [(_("Model"), MODELS[main["model"]])]
    facts += [
        (SITE_VARIATION[key], number(value)) for key, value in main.get("random", {}).items() if value is not None
    ]
    # Borrowed imputations are reported under missing data, with the sites' names.
    notices = [Notice(text) for text in main["warnings"] if "imputed" not in text]
    rows = [
        [
            term_label(term),
            with_interval(*odds_ratio(alone)),
            with_interval(*odds_ratio(adjusted)) if (adjusted := main["coefficients"].get(term)) else _("A curve"),
            adjusted["p"] if adjusted else None,
            PUBLISHED_ODDS_RATIOS.get(term),
        ]
        for term, alone in report["unadjusted"].items()
    ]
    columns = [_("Predictor"), _("Unadjusted"), _("Adjusted"), _("p, adjusted"), _("Published")]
    note = _("For each point of a score, with 95% intervals, before shrinkage.")
    blocks: list[Block] = [
        Facts(facts),
        *notices,
        Table("odds-ratios", _("Odds ratios"), columns, rows, note, digits=[0, 0, 0, 3, 2]),
    ]
    if main["nonlinear"]:
        forms = [
            [LABELS[name], FORMS[choice["form"]], choice["p_nonlinear"], choice["p_second_degree"]]
            for name, choice in main["nonlinear"].items()
        ]
        columns = [_("Predictor"), _("Form chosen"), _("p, curve against line"), _("p, two powers against one")]
        blocks.append(Table("forms", _("Fractional polynomials"), columns, forms, digits=3))
    if effects := main.get("site_effects"):
        arms = [_("Effect")] if "sd" in main["random"] else [_("Not treated"), _("Treated")]
        rows = [[site_name(report, code), *effect.values()] for code, effect in effects.items()]
        note = _("In log-odds. They are no part of a patient’s risk, which is the same at every site.")
        blocks.append(Table("site-effects", _("Site effects"), [_("Site"), *arms], rows, note))
    return Section(_("Model development"), blocks)


def equation(report: Report, parameters: Report) -> Section:
    main, stored = report["main"], Equation.from_json(parameters["equation"])
    formulas = ["1", *(formula for predictor in stored.predictors for formula in _formulas(predictor))]
    rows = [
        [term_label(term), formula, fitted["estimate"], fitted["se"], final]
        for (term, fitted), formula, final in zip(
            main["coefficients"].items(), formulas, stored.coefficients, strict=True
        )
    ]
    intercept, *slopes = stored.coefficients
    addends = (
        f" {'−' if slope < 0 else '+'} {abs(slope):.5g} × {formula}"
        for slope, formula in zip(slopes, formulas[1:], strict=True)
    )
    text = _(
        "Each coefficient is shrunk by a factor of %(shrinkage).3f, and the intercept is then set so that the mean "
        "risk equals the rate of relapse."
    )
    columns = [_("Term"), _("Value"), _("As fitted"), _("SE"), _("Final")]
    note = _("Yes is 1 and no is 0. A curved predictor is held within the range that it had in these data.")
    return Section(
        _("Final equation"),
        [
            Text(text % main["bootstrap"]),
            Facts([(_("Risk"), "1 / (1 + exp(−L))"), ("L", number(intercept, 4) + "".join(addends))]),
            Table("equation", _("Coefficients"), columns, rows, note, digits=4),
        ],
    )


def _formulas(predictor: Predictor) -> list[str]:
    form = predictor.form
    if form.kind == "linear":
        return [predictor.name]
    shifted = f"({predictor.name} + {form.shift:g})" if form.shift else predictor.name
    z = f"({shifted} / {form.scale:g})"
    terms = [f"ln{z}" if power == 0 else z if power == 1 else f"{z}^{power:g}" for power in form.powers]
    return [terms[0], f"{terms[0]} × ln{z}"] if len(set(form.powers)) < len(terms) else terms
