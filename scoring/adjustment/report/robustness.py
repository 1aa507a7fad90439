"""Whether the model holds in other groups, under another estimator and with other measures."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from refits.report import Block, Notice, Table, Text, p_value
from scoring.adjustment.report.common import Part, Report, Writer, failure, fit_table, label, path_rows, standardised
from scoring.adjustment.report.models import overlap_table
from scoring.adjustment.study import ALPHA, LONG_STANDING_YEARS


def _comparison(found: Part) -> list[Any]:
    if "failed" in found:
        return [None] * 7
    fits = [found[model][index] for index in ("cfi", "rmsea") for model in ("free", "equal")]
    return [*fits, found["test"]["chisq"], found["test"]["df"], p_value(found["test"]["p"])]


def _comparison_columns() -> list[str]:
    return [_("CFI, free"), _("CFI, equal"), _("RMSEA, free"), _("RMSEA, equal"), _("Δχ²"), _("df"), "p"]


def differing_splits(found: Part) -> list[str]:
    return [label(name) for name, test in found["tests"].items() if test.get("corrected_p", 1) < ALPHA]


def invariance(report: Report, found: Part) -> list[Block]:
    tests = found["tests"]
    groups = {
        "younger": _("up to %(years)s") % {"years": found["median_age"]},
        "older": _("older"),
        "shorter": _("up to %(years)s") % {"years": LONG_STANDING_YEARS},
        "longer": _("longer"),
    }
    rows = []
    for name, test in tests.items():
        sizes = ", ".join(f"{groups.get(group, group)} ({n:,})" for group, n in test.get("sizes", {}).items())
        rows.append([label(name), sizes or None, *_comparison(test), p_value(test.get("corrected_p"))])
    done = {name: test for name, test in tests.items() if "failed" not in test}
    note = _(
        "The final model with loadings and item intercepts held equal across groups, against the same with all of them "
        "free. The Bonferroni correction multiplies p by %(count)s, the number of tests that could be done."
    )
    blocks: list[Block] = [
        Table(
            "invariance",
            _("Does the model measure alike in each group?"),
            [_("Split"), _("Groups"), *_comparison_columns(), _("Corrected p")],
            rows,
            note % {"count": len(done)},
            [0, 0, 3, 3, 3, 3, 1, 0, 3, 3],
        )
    ]
    if rejected := differing_splits(found):
        sentence = _(
            "The groups differ by: %(splits)s. In a large cohort the test finds small differences; "
            "a fall in CFI of under 0.01 is usually taken as one that does not matter."
        )
        blocks.append(Notice(sentence % {"splits": ", ".join(rejected)}, "warning"))
    elif done:
        blocks.append(Notice(_("No test finds a difference between its groups."), "success"))
    return blocks + [notice for name, test in tests.items() for notice in failure(test, label(name))]


def site_invariance(report: Report, found: Part) -> list[Block]:
    sizes = ", ".join(f"{site} ({n:,})" for site, n in found["sizes"].items())
    table = Table(
        "site-invariance",
        _("Does the model measure alike at each site?"),
        [_("Sites"), *_comparison_columns()],
        [[sizes, *_comparison(found)]],
        _("The same comparison across sites. The study had one site, so this test stands alone and is not corrected."),
        [0, 3, 3, 3, 3, 1, 0, 3],
    )
    return [
        table,
        *(Text(_("Left out: %(site)s. %(why)s") % {"site": s, "why": why}) for s, why in found["left_out"].items()),
    ]


def ordinal(report: Report, found: Part) -> list[Block]:
    declaration, final = report.declaration, report.parts["estimates"]["final"]
    names = {item: label(item) for item in declaration.items} | path_rows(declaration)
    rows = [
        [words, standardised(final, name), standardised(found["estimates"], name), found["estimates"][name]["z"]]
        for name, words in names.items()
    ]
    return [
        Text(_("The scores treat answers as numbers. This check fits the final model to them as ordered categories.")),
        *fit_table(
            "wlsmv-fit",
            _("Fit under each estimator"),
            {"MLR": report.parts["overlap"]["models"]["final"], "WLSMV": found},
        ),
        Table(
            "wlsmv-estimates",
            _("Standardised estimates under each estimator"),
            [_("Loading or path"), "MLR", "WLSMV", _("z, WLSMV")],
            rows,
            _(
                "WLSMV loadings are of the continuous response behind an answer, so "
                "they run higher. Compare the pattern."
            ),
            [0, 2, 2, 1],
        ),
    ]


def substituted(report: Report, found: Part) -> list[Block]:
    declaration, other = report.declaration, report.declaration.substituted()
    full = report.parts["estimates"]["full"]
    rows = [
        [words, standardised(found["estimates"], name), found["estimates"][name]["z"], standardised(full, original)]
        for (name, words), original in zip(path_rows(other).items(), path_rows(declaration), strict=True)
    ]
    swaps = "; ".join(
        _("%(new)s for %(old)s") % {"new": label(new), "old": label(old)}
        for old, new in declaration.substitutes.items()
    )
    words = {"swaps": swaps, "dropped": ", ".join(found["dropped"]) or _("none")}
    return [
        Text(_("The models again, with %(swaps)s. Paths that the study’s rule then drops: %(dropped)s.") % words),
        Table(
            "substituted-paths",
            _("Standardised paths in the full model"),
            [_("Path"), _("Estimate"), "z", _("With the original measures")],
            rows,
            _("In the %(n)s patients who have these measures.") % {"n": f"{found['n']:,}"},
            [0, 2, 1, 2],
        ),
        *overlap_table("substituted-fit", _("Fit with and without each path"), other, found),
    ]


SECTIONS: list[Writer] = [
    ("invariance", gettext_lazy("Invariance by group"), invariance),
    ("site_invariance", gettext_lazy("Invariance by site"), site_invariance),
    ("ordinal", gettext_lazy("Ordinal check"), ordinal),
    ("substituted", gettext_lazy("Check with other measures"), substituted),
]
