"""The factor structure and the overlap paths: Tables 2, 3 and 4."""

import math
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from refits.report import Block, Facts, Include, Notice, Table, Text
from scoring.adjustment.declaration import PUBLISHED_MODELS, Declaration
from scoring.adjustment.report.common import Part, Report, Writer, failure, fit_table, label, path_rows, standardised
from scoring.adjustment.report.diagram import path_diagram
from scoring.scree import scree_plot


def dimensions(report: Report, found: Part) -> list[Block]:
    models = found["models"]
    titles = {
        "one_factor": _("One factor"),
        "exploratory": _("Two factors, exploratory"),
        "baseline": _("One factor, correlated items"),
        "subscales": _("Factors: %(names)s") % {"names": ", ".join(report.declaration.subscales)},
    }
    summary = _(
        "Factors by parallel analysis: %(factors)s. Eigenvalues of 1 or more: %(kaiser)s. The first is %(first).2f."
    ) % {
        "factors": found["factors"],
        "kaiser": sum(value >= 1 for value in found["eigenvalues"]),
        "first": found["eigenvalues"][0],
    }
    blocks: list[Block] = [
        scree_plot(found, summary),
        *fit_table(
            "table-2",
            _("Table 2. Fit of the factor models"),
            {titles[name]: fit for name, fit in models.items()},
            note=_("Robust maximum likelihood: χ² and the indices made from it are scaled."),
        ),
    ]
    if (correlation := models.get("subscales", {}).get("correlation")) is not None:
        words = dict(zip(("one", "other"), report.declaration.subscales, strict=False)) | {"r": correlation}
        blocks.append(Text(_("The %(one)s and %(other)s factors correlate %(r).2f.") % words))
    if loadings := models["exploratory"].get("loadings"):
        blocks.append(
            Table(
                "exploratory-loadings",
                _("Loadings on two exploratory factors"),
                [_("Item"), _("Factor 1"), _("Factor 2")],
                [[label(item), *row] for item, row in zip(report.declaration.items, loadings, strict=True)],
                _("Geomin rotation. The factors correlate %(r).2f.") % {"r": models["exploratory"]["correlation"]},
            )
        )
    if "pairs" in models["one_factor"]:
        blocks.append(_pairs(report.declaration, models["one_factor"]["pairs"]))
    return blocks


def _pairs(declaration: Declaration, changes: dict[str, float]) -> Block:
    if not changes:
        return Text(_("With one factor, no pair of items has an expected change in covariance of 0.10 or more."))
    declared = [set(pair) for pair in declaration.residual_pairs]
    rows = [
        [*map(label, name.split(" ~~ ")), change, set(name.split(" ~~ ")) in declared]
        for name, change in changes.items()
    ]
    return Table(
        "item-pairs",
        _("Pairs of items that share more than the factor"),
        [_("Item"), _("Item"), _("Expected change"), _("In the model")],
        rows,
        _("The study’s rule flags an expected change in covariance of 0.10 or more in the one-factor model."),
        3,
    )


def overlap_table(slug: str, title: Any, declaration: Declaration, found: Part) -> list[Block]:
    models = found["models"]
    fits = {_("Constrained: no paths"): models["constrained"], _("Full: every path"): models["full"]}
    fits |= {f"{name} = 0": fit for name, fit in found["singles"].items()}
    # Listed only when it is not one of the rows above.
    for dropped, fit in ((found["dropped"], models["chosen"]), (declaration.dropped, models["final"])):
        if 1 < len(dropped) < len(declaration.paths):
            fits[f"{', '.join(dropped)} = 0"] = fit
    note = _(
        "Δχ² and p compare each model with the full one by the scaled difference test. The indices are the scaled "
        "modification indices of the path set to zero, one for each of its covariates."
    )
    return fit_table(slug, title, fits, note=note, tested=True)


def verdict(declaration: Declaration, dropped: list[str]) -> Notice:
    words = {"chosen": ", ".join(dropped) or _("none"), "declared": ", ".join(declaration.dropped) or _("none")}
    if dropped == declaration.dropped:
        return Notice(
            _("Paths that the study’s rule drops here: %(chosen)s. The scores use that model.") % words, "success"
        )
    sentence = _(
        "Paths that the study’s rule drops here: %(chosen)s. The scores still use the declared model, which drops: "
        "%(declared)s. That keeps their meaning the same from one version to the next."
    )
    return Notice(sentence % words)


def overlap(report: Report, found: Part) -> list[Block]:
    declaration = report.declaration
    paths = [
        (name, f"{' + '.join(map(label, path.covariates))} → {label(path.item)}")
        for name, path in declaration.paths.items()
    ]
    rule = _(
        "A path is a direct effect of a physical symptom on one item. The study’s rule drops a path when "
        "setting it to zero does not worsen the fit (p ≥ 0.05) and no modification index exceeds 5."
    )
    return [
        Text(rule),
        Facts(paths),
        *overlap_table("table-3", _("Table 3. Fit with and without each path"), declaration, found),
        verdict(declaration, found["dropped"]),
    ]


def estimates(report: Report, found: Part) -> list[Block]:
    declaration, published = report.declaration, report.declaration.published
    titles = dict(zip(PUBLISHED_MODELS, [_("Baseline"), _("Constrained"), _("Full"), _("Final")], strict=True))
    columns = [_("Loading or path")]
    for title in titles.values():
        columns += [title, _("%s, published") % title] if published else [title]
    rows = []
    for name, words in ({item: label(item) for item in declaration.items} | path_rows(declaration)).items():
        row: list[Any] = [words]
        for model, printed in zip(titles, published.get(name, [math.nan] * len(titles)), strict=True):
            row += [standardised(found[model], name), *([float(printed)] if published else [])]
        z = found["full"].get(name, {}).get("z")
        rows.append([*row, z])
    note = _("Standardised. The baseline has no covariates. z is the robust test of the estimate in the full model.")
    blocks: list[Block] = [
        Table("table-4", _("Table 4. Loadings and paths"), [*columns, "z"], rows, note, [2] * len(columns) + [1])
    ]
    blocks += [notice for model, title in titles.items() for notice in failure(found[model], title)]
    return [*blocks, Include("scoring/adjustment/diagram.html", {"diagram": path_diagram(declaration, found["final"])})]


SECTIONS: list[Writer] = [
    ("dimensions", gettext_lazy("Factors"), dimensions),
    ("overlap", gettext_lazy("Overlap paths"), overlap),
    ("estimates", gettext_lazy("Estimates"), estimates),
]
