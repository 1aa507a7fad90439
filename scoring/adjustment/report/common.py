"""Labels and table pieces that several sections of the report use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from refits.report import Block, Notice, Table, p_value
from scoring.adjustment.declaration import Declaration
from scoring.adjustment.measures import MEASURES

Part = dict[str, Any]
LABELS = {
    "age": gettext_lazy("Age"),
    "years_since_diagnosis": gettext_lazy("Years since diagnosis"),
    "sex": gettext_lazy("Sex"),
    "race": gettext_lazy("Race"),
    "ms_type": gettext_lazy("MS type"),
}


@dataclass(frozen=True)
class Report:
    declaration: Declaration
    parameters: Part
    parts: Part

    @property
    def cutoff(self) -> int:
        return int(self.declaration.scale.positive_from or 0)


Writer = tuple[str, Any, Callable[[Report, Any], list[Block]]]


def label(name: str) -> str:
    return str(LABELS[name]) if name in LABELS else MEASURES[name].label


def path_rows(declaration: Declaration) -> dict[str, str]:
    """A label for each direct effect, by its parameter's name."""
    return {
        parameter: f"{name}: {label(covariate)} → {label(path.item)}"
        for name, path in declaration.paths.items()
        for parameter, covariate in zip(path.parameters, path.covariates, strict=True)
    }


def standardised(estimates: Part, name: str) -> float | None:
    return estimates.get(name, {}).get("std")


def failure(part: Part | None, subject: Any = "") -> list[Block]:
    if not part or "failed" not in part:
        return []
    sentence = _("This could not be done. %(reason)s") % {"reason": part["failed"]}
    return [Notice(f"{subject}: {sentence}" if subject else sentence, "warning")]


def fit_table(slug: str, title: Any, fits: Mapping[str, Part], *, note: str = "", tested: bool = False) -> list[Block]:
    """A row for each model, followed by a notice for any that failed or is improper."""
    columns = [_("Model"), "χ²", _("df"), "CFI", "TLI", "RMSEA", _("90% from"), _("90% to"), "SRMR"]
    keys = ("chisq", "df", "cfi", "tli", "rmsea", "rmsea_low", "rmsea_high", "srmr")
    rows, notices = [], []
    for name, fit in fits.items():
        test = fit.get("test", {})
        rows.append([name, *(fit.get(key) for key in keys)])
        if tested:
            indices = ", ".join(f"{index:.1f}" for index in fit.get("indices", []))
            rows[-1] += [test.get("chisq"), p_value(test.get("p")), indices or None]
        notices += failure(fit, name) + failure(test, name)
        if not fit.get("admissible", True):
            improper = _("%(model)s: the solution implies a negative variance or a correlation beyond 1.")
            notices.append(Notice(improper % {"model": name}, "warning"))
    digits = [0, 1, 0, 3, 3, 3, 3, 3, 3]
    if tested:
        columns, digits = [*columns, _("Δχ²"), "p", _("Indices")], [*digits, 1, 3, 1]
    return [Table(slug, title, columns, rows, note, digits), *notices]
