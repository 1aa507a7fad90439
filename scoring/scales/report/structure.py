"""How many things a questionnaire measures: exploratory factors, confirmatory models and item selection."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from refits.report import Block, Notice, Table, Text
from scoring.scales import hads
from scoring.scales.report import plots
from scoring.scales.report.names import Result, in_order, item_label, item_list, strength
from scoring.scree import scree_plot


def factors(instrument: str, structure: Result) -> Iterator[Block]:
    found, like_paper = structure["factors"], _is_like_paper(instrument, structure)
    if "problem" in found:
        yield _failed(_("Factor analysis"), found)
        return
    text = _("Eigenvalues above 1: {kaiser}. Eigenvalues above those of random data: {parallel}.").format(**found)
    if like_paper:
        text += " " + _(
            "The paper kept three factors. Both counts tend to miss a small factor that correlates with others."
        )
    yield Text(text)
    yield scree_plot(found, _("Components above the dashed line are more than noise."))
    pattern = found["pattern"]
    if "problem" in pattern:
        yield _failed(_("The factor pattern"), pattern)
        return
    if not pattern["admissible"]:
        yield Notice(_("A communality is above 1, which is impossible: this is a factor too many."), "warning")
    names = [_("Factor {number}").format(number=number + 1) for number in range(len(pattern["shares"]))]
    rows = [
        [
            item_label(instrument, item),
            structure["items"][item]["mean"],
            *pattern["loadings"][item].values(),
            pattern["communalities"][item],
        ]
        for item in in_order(pattern["loadings"])
    ]
    if len(names) > 1:
        yield plots.pattern(instrument, pattern, names)
        rows += [
            [_("Correlation with {factor}").format(factor=name.lower()), None, *line.values(), None]
            for name, line in zip(names, pattern["factor_correlations"].values(), strict=True)
        ]
    note = _("Share of the variance before rotation: {shares}.").format(shares=_percentages(pattern["shares"]))
    if like_paper:
        note += " " + _("In the paper: {shares}.").format(shares=_percentages(hads.PAPER_FACTOR_SHARES))
    columns = [_("Item"), _("Mean"), *names, _("Communality")]
    yield Table(f"{instrument}-pattern", _("Principal-axis pattern, after oblimin rotation"), columns, rows, note)


def models(instrument: str, structure: Result) -> Iterator[Block]:
    fitted, with_paper = structure["models"], instrument == "hads"
    note = _(
        "By maximum likelihood. A CFI above 0.95 and an RMSEA below 0.05 are good; below 0.90 or above 0.10, poor."
    )
    if with_paper:
        note += " " + _("The best model is the admissible one with the lowest BIC, among those with all the items.")
        note += " " + _("An inadmissible one has a negative variance, or factors that correlate impossibly highly.")
    yield _table(
        f"{instrument}-cfa",
        _("Confirmatory factor analysis"),
        [_("Model"), _("Factors"), "χ²", "df", "CFI", "RMSEA", "SRMR", "BIC", _("Remark"), _("Fit in the paper")],
        [
            [
                model["name"],
                len(model["scales"]),
                *(model["cfa"].get(key) for key in ("chisq", "df", "cfi", "rmsea", "srmr")),
                model["cfa"].get("bic") if model["ranked"] else None,
                _remark(model, structure),
                model["paper_fit"] or None,
            ]
            for model in fitted
        ],
        note,
        [0, 0, 1, 0, 3, 3, 3, 0, 0, 0],
    )
    shown = [model for model in fitted if model["name"] != hads.CACI_WITHOUT_D5.name]
    note = _("H from 0.3 is a weak scale, from 0.4 a medium and from 0.5 a strong one.")
    if _is_like_paper(instrument, structure):
        note += " " + _("For Friedman’s depression scale the paper seems to have left out D7.")
    yield _scales_table(
        f"{instrument}-mokken",
        _("Confirmatory Mokken analysis"),
        instrument,
        [(f"{model['name']}: {scale['name']}", scale) for model in shown for scale in model["scales"]],
        note,
    )
    yield _table(
        f"{instrument}-item-h",
        _("Each item’s H in its scale, under each model"),
        [_("Item"), *(model["name"] for model in shown)],
        [
            [item_label(instrument, item), *(_item_h(model, item) for model in shown)]
            for item in in_order(structure["items"])
        ],
        _("Below 0.3 an item adds little. An item that is in two scales is shown with its higher H."),
    )
    if with_paper:
        columns = [_("Figure"), _("Here"), _("In the paper")]
        yield Table("hads-paper", _("The paper’s other figures"), columns, list(_beside_paper(structure)))


def selection(instrument: str, structure: Result) -> Iterator[Block]:
    text = _(
        "Items are gathered into scales in which each reaches the lower bound c. As c rises, one trait sheds items "
        "one by one, while several traits split apart. The verdict is read at c = {bound:g}."
    )
    yield Text(text.format(bound=structure["supported"]["lower_bound"]))
    yield plots.selection(instrument, structure["aisp"])
    paper = hads.PAPER_SELECTIONS if _is_like_paper(instrument, structure) else {}
    rows = []
    for each in structure["aisp"]:
        members = [
            [item for item, got in each["scale_of"].items() if got == number] for number in range(len(each["h"]) + 1)
        ]
        scales = [
            f"{item_list(instrument, items)} (H = {h:.2f})" for items, h in zip(members[1:], each["h"], strict=True)
        ]
        in_paper = [item_list(instrument, items) for items in paper.get(each["lower_bound"], [])]
        rows.append([each["lower_bound"], " | ".join(scales), item_list(instrument, members[0]), " | ".join(in_paper)])
    columns = ["c", _("Scales"), _("Unscalable"), _("Scales in the paper")]
    yield _table(f"{instrument}-selection", _("Scales at each lower bound"), columns, rows)
    if structure["selected"]:
        named = [(f"c = {scale['lower_bound']:g}", scale) for scale in structure["selected"]]
        yield _scales_table(
            f"{instrument}-selected", _("The selected scales of three items or more"), instrument, named
        )


def _is_like_paper(instrument: str, structure: Result) -> bool:
    return instrument == "hads" and not structure["is_short_form"]


def _failed(what: str, result: Result) -> Notice:
    return Notice(_("{what} could not be done.").format(what=what) + " " + result["problem"], "warning")


def _percentages(shares: Any) -> str:
    return ", ".join(f"{share:.1%}" for share in shares)


def _remark(model: Result, structure: Result) -> str | None:
    if "problem" in model["cfa"]:
        return str(model["cfa"]["problem"])
    if not model["cfa"]["admissible"]:
        return _("Inadmissible")
    if not model["ranked"]:
        return _("Fewer items")
    return _("Best") if model["name"] == structure["best_model"] and len(structure["models"]) > 1 else None


def _item_h(model: Result, item: str) -> float | None:
    return max((scale["item_h"][item] for scale in model["scales"] if item in scale["item_h"]), default=None)


def _scales_table(slug: str, title: str, instrument: str, scales: list[tuple[str, Result]], note: str = "") -> Table:
    columns = [
        _("Scale"),
        _("Items"),
        "H",
        "SE",
        _("H in the paper"),
        _("Strength"),
        _("Highest Crit"),
        _("Pairs out of order"),
        "HT",
        "λ₂",
    ]
    rows = [
        [
            name,
            item_list(instrument, scale["item_h"]),
            scale["h"],
            scale["se"],
            scale.get("paper_h"),
            strength(scale["h"]),
            scale["crit"],
            scale["conflicts"],
            scale["ht"],
            scale["reliability"]["lambda2"],
        ]
        for name, scale in scales
    ]
    return _table(slug, title, columns, rows, note)


def _table(
    slug: str, title: str, columns: list[Any], rows: list[list[Any]], note: str = "", digits: list[int] | None = None
) -> Table:
    """Leaves out empty columns, such as the paper's for a questionnaire that it did not study."""
    kept = [index for index in range(len(columns)) if any(row[index] not in (None, "") for row in rows)]
    places = [digits[index] for index in kept] if digits else 2
    return Table(slug, title, [columns[i] for i in kept], [[row[i] for i in kept] for row in rows], note, places)


def _beside_paper(structure: Result) -> Iterator[list[Any]]:
    by_name = {model["name"]: model for model in structure["models"]}
    correlation = structure["short_scales_correlation"]
    yield [_("Correlation of the two 5-item scores"), correlation, hads.PAPER_SHORT_SCALES_CORRELATION]
    (ten_items,) = by_name[hads.SHORT_FORM_MODELS[0].name]["scales"]
    yield [_("Alpha of the ten items"), ten_items["reliability"]["alpha"], hads.PAPER_TEN_ITEM_ALPHA]
    if not (caci := by_name.get("Caci")):
        return
    for code, h in hads.PAPER_ITEM_H.items():
        yield [_("Caci: H of {item}").format(item=code), _item_h(caci, *hads.items(code)), h]
    for one, other, value in caci["cfa"].get("correlations", []):
        names = {"one": caci["scales"][one]["name"], "other": caci["scales"][other]["name"]}
        yield [_("Caci: {one} with {other}").format(**names), value, hads.PAPER_CORRELATIONS[one, other]]
    for loadings in caci["cfa"].get("loadings", []):
        for item, value in loadings.items():
            if printed := hads.PAPER_LOADINGS.get(hads.CODES[item]):
                yield [_("Caci: loading of {item}").format(item=hads.LABELS[item]), value, printed]
