"""The model as developed, and the equation that is put to use."""

from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from predictions.labels import LABELS
from predictions.prognosis.arrays import NORMAL_95
from predictions.prognosis.equation import Equation, Predictor
from predictions.relapse.report.plots import odds_ratio_plot
from predictions.relapse.report.wording import (
    MODELS,
    Report,
    number,
    odds_ratio,
    site_name,
    term_label,
    with_interval,
)
from refits.report import Block, Facts, Notice, Plot, Section, Table, Text, p_value

PUBLISHED_ODDS_RATIOS = {"phq9_remission": 1.13, "phq9_baseline": 1.07}
FORMS = {"linear": gettext_lazy("Linear"), "fp1": gettext_lazy("One power"), "fp2": gettext_lazy("Two powers")}
SITE_VARIATION = {
    "sd": gettext_lazy("SD of the site effects"),
    "sd_control": gettext_lazy("SD of the site effects, not treated"),
    "sd_treated": gettext_lazy("SD of the site effects, treated"),
    "correlation": gettext_lazy("Correlation of the two"),
}


def development(report: Report, parameters: Report) -> Section:
    main = report["main"]
    facts: list[tuple[Any, Any]] = [(_("Model"), MODELS[main["model"]])]
    facts += [
        (SITE_VARIATION[key], number(value)) for key, value in main.get("random", {}).items() if value is not None
    ]
    # Borrowed imputations are reported under missing data, with the sites' names.
    notices = [Notice(text) for text in main["warnings"] if "imputed" not in text]
    rows = [
        [
            term_label(term),
            with_interval(*odds_ratio(alone)),
            with_interval(*odds_ratio(adjusted))
            if (adjusted := main["coefficients"].get(term))
            else _("A curve, plotted below"),
            p_value(adjusted["p"]) if adjusted else None,
            PUBLISHED_ODDS_RATIOS.get(term),
        ]
        for term, alone in report["unadjusted"].items()
    ]
    columns = [_("Predictor"), _("Unadjusted"), _("Adjusted"), _("p, adjusted"), _("Published")]
    note = _("For each point of a score, with 95% intervals, before shrinkage.")
    blocks: list[Block] = [
        Facts(facts),
        *notices,
        Table("odds-ratios", _("Odds ratios"), columns, rows, note),
    ]
    if main["nonlinear"]:
        forms = [
            [LABELS[name], FORMS[choice["form"]], p_value(choice["p_nonlinear"]), p_value(choice["p_second_degree"])]
            for name, choice in main["nonlinear"].items()
        ]
        columns = [_("Predictor"), _("Form chosen"), _("p, curve against line"), _("p, two powers against one")]
        blocks.append(Table("forms", _("Fractional polynomials"), columns, forms))
    stored = Equation.from_json(parameters["equation"])
    blocks += [_curve(report, stored, predictor) for predictor in stored.predictors if predictor.form.kind != "linear"]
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


def _curve(report: Report, stored: Equation, predictor: Predictor) -> Plot:
    """Adjusted odds ratios at each score against the typical one, since a curve has no single odds ratio."""
    fitted = report["main"]["coefficients"]
    places = [list(fitted).index(term) for term in predictor.form.term_names(predictor.name)]
    typical = round(report["cohort"]["all"]["analysed"]["predictors"][predictor.name]["mean"])
    scores = np.arange(np.ceil(predictor.lowest), np.floor(predictor.highest) + 1)
    contrasts = np.array(predictor.terms(scores)) - predictor.terms(np.array([typical], dtype=float))
    log_ratio = np.array([coefficient["estimate"] for coefficient in fitted.values()])[places] @ contrasts
    variance = (np.array(stored.covariance)[np.ix_(places, places)] @ contrasts * contrasts).sum(axis=0)
    ratios = np.exp(log_ratio + np.outer([0, -NORMAL_95, NORMAL_95], np.sqrt(variance)))
    return odds_ratio_plot(LABELS[predictor.name], typical, np.vstack([scores, ratios]).T.tolist())


def _formulas(predictor: Predictor) -> list[str]:
    form = predictor.form
    if form.kind == "linear":
        return [predictor.name]
    shifted = f"({predictor.name} + {form.shift:g})" if form.shift else predictor.name
    z = f"({shifted} / {form.scale:g})"
    terms = [f"ln{z}" if power == 0 else z if power == 1 else f"{z}^{power:g}" for power in form.powers]
    return [terms[0], f"{terms[0]} × ln{z}"] if len(set(form.powers)) < len(terms) else terms
