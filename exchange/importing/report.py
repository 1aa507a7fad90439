"""What is said about an import, as plain data that the command line, the pages and the API all present."""

import csv
from collections.abc import Iterable
from dataclasses import asdict
from itertools import islice
from typing import Any, TextIO

import numpy as np

from exchange.importing.checking import Checked
from exchange.importing.comparing.responses import Compared
from exchange.importing.findings import Fault, Findings, Outcome
from exchange.importing.layout import Sheet
from exchange.importing.targets import TARGETS, totals_of
from registry.instruments import Instrument, Scale, describe
from registry.reading import visit_keys
from registry.spreadsheets import escaped

Report = dict[str, Any]

LISTED_FAULTS = 200
PREVIEW_VISITS = 10


def summarise(checked: Checked) -> Report:
    """Counts alone. This is all that is kept of a finished import, so it must never name a patient."""
    people, rows = checked.people, checked.findings.rows.counts()
    rows[Outcome.LEFT_OUT] += checked.contents.rows_of_other_sites
    return {
        "rows": {"read": sum(rows.values())} | {outcome.name.lower(): count for outcome, count in rows.items()},
        "sites": [
            {
                "code": code,
                "is_new": checked.sites.by_code[code].pk is None,
                "new_patients": len(people.new[code]),
                "known_patients": people.known[code],
            }
            for code in sorted(people.new)
        ],
        "instruments": [_instrument_counts(compared) for compared in checked.responses if len(compared.responses)],
        "details": len(checked.details),
        "identities": len(people.revised),
    }


def _instrument_counts(compared: Compared) -> Report:
    instrument, revised = compared.instrument, int(np.count_nonzero(compared.replaces))
    return {
        "key": instrument.key,
        "label": instrument.label,
        "added": int((~compared.is_known).sum()) - revised,
        "revised": revised,
        "known": int(compared.is_known.sum()),
        "self_harm": int((instrument.reports_self_harm(compared.responses.answers) & ~compared.is_known).sum()),
    }


def build_report(checked: Checked, most_faults: int | None = LISTED_FAULTS) -> Report:
    findings, sheets = checked.findings, checked.contents.sheets
    return {
        "summary": summarise(checked),
        "problem": "",
        "columns": [column for sheet in sheets for column in _columns(sheet, len(sheets) > 1)],
        "preview": _preview(checked),
        "notes": findings.notes,
        "questions": [asdict(question) for question in findings.questions.values()],
        "fault_count": len(findings.faults),
        "faults": _listed(findings.faults, most_faults),
        "conflict_count": len(findings.conflicts),
        "conflicts": _listed(findings.conflicts, most_faults),
    }


def unreadable_report(cause: str) -> Report:
    fault = Fault("", None, "", "", cause)
    empty: Report = {name: [] for name in ("columns", "notes", "questions", "conflicts")}
    return empty | {
        "summary": None,
        "problem": "",
        "preview": None,
        "fault_count": 1,
        "faults": _listed([fault], 1),
        "conflict_count": 0,
    }


def _listed(faults: Iterable[Fault], most: int | None) -> list[Report]:
    return [vars(fault) | {"text": str(fault)} for fault in islice(faults, most)]


def _columns(sheet: Sheet, is_one_of_several: bool) -> Iterable[Report]:
    for each in sheet.plan:
        yield {
            "key": f"{sheet.name}!{each.key}" if is_one_of_several else each.key,
            "sheet": sheet.name if is_one_of_several else "",
            "name": each.key,
            "label": each.column.label,
            "target": each.target,
            "target_label": TARGETS[each.target].label if each.target else "",
            "visit": each.visit,
            "is_used": bool(each.target) and not sheet.skipped,
            "is_sheet_skipped": bool(sheet.skipped),
            "reason": each.reason,
            "examples": [text[:40] for text in each.column.values[:4] if text][:3],
        }


def _headline_scales(instrument: Instrument) -> list[Scale]:
    if instrument.kind == "ms":
        return list(instrument.scales.values())
    return [instrument.scales[item.key] for item in totals_of(instrument)]


def _preview(checked: Checked) -> Report | None:
    """The file's first visits, as they will be scored."""
    compared = [each for each in checked.responses if len(each.responses)]
    opening = [
        (each.instrument, each.responses.take(np.argsort(each.responses.rows, kind="stable")[:50])) for each in compared
    ]
    visits: dict[int, tuple[int, int, str]] = {}
    for _, responses in opening:
        keys = visit_keys(responses.patients, responses.days).tolist()
        for key, *visit in zip(
            keys, responses.rows.tolist(), responses.patients.tolist(), responses.days.astype(str).tolist(), strict=True
        ):
            visits.setdefault(key, (visit[0], visit[1], visit[2]))
    if not visits:
        return None
    patients = list(checked.contents.roster.numbers)
    rows: dict[int, Report] = {
        key: {
            "place": checked.findings.rows.place(row),
            "site": patients[patient][0],
            "patient_id": patients[patient][1],
            "date": day,
            "scores": [],
            "self_harm": False,
        }
        for key, (row, patient, day) in sorted(visits.items(), key=lambda visit: visit[1])[:PREVIEW_VISITS]
    }
    scales = []
    for each in compared:
        instrument, keys = each.instrument, visit_keys(each.responses.patients, each.responses.days)
        scales += [scale.label for scale in _headline_scales(instrument)]
        for key, row in rows.items():
            answers = each.responses.answers[keys.searchsorted(key) : keys.searchsorted(key, side="right")]
            row["scores"] += [_score(instrument, answers, scale) for scale in _headline_scales(instrument)]
            row["self_harm"] |= bool(instrument.reports_self_harm(answers).any())
    return {"scales": scales, "rows": list(rows.values())}


def _score(instrument: Instrument, answers: np.ndarray, scale: Scale) -> str:
    if not len(answers):
        return ""
    score = instrument.score(answers, scale.key)
    partial = " (prorated)" if scale.method == "sum" else " (one trial)"
    remark = " (total only)" if score.stated[0] else partial if score.partial[0] else ""
    return (describe(score.values[0]) or "no score") + remark


def write_faults(findings: Findings, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(["kind", "sheet", "row", "column", "cause"])
    for kind, faults in (("fault", findings.faults), ("conflict", findings.conflicts)):
        writer.writerows(
            [kind, escaped(each.sheet), each.line, escaped(each.column), escaped(each.cause)] for each in faults
        )
