"""Settles what depends on the kind of table: the columns of long layouts, and columns that compete for a target."""

from collections import defaultdict

import numpy as np

from exchange.importing import dates
from exchange.importing.columns.headers import matches_column
from exchange.importing.columns.items import DERIVED
from exchange.importing.columns.plan import Assignment
from exchange.importing.columns.runs import find_runs
from exchange.importing.findings import Findings, listed, quoted
from exchange.importing.mapping import Mapping
from exchange.importing.targets import IGNORE, TARGETS, is_answer, is_total
from exchange.importing.words import squashed

# Microsoft Forms opens with these. Its ID counts the rows, and its e-mail is that of whoever was signed in.
_FORM_BOOKKEEPING = ["id", "starttime", "completiontime", "email"]


def settle_layout(plan: list[Assignment]) -> None:
    if [squashed(each.key) for each in plan[:4]] == _FORM_BOOKKEEPING:
        for each in (plan[0], plan[3]):
            if not each.is_mapped:
                each.drop("The survey tool adds it")
    targets = {each.target for each in plan}
    has_answers = any(map(is_answer, targets))
    is_long = (
        not has_answers and "value" in targets and bool({"item", "instrument"} & targets) and "kind" not in targets
    )
    is_events = not has_answers and not is_long
    unused = set() if is_long else {"item", "instrument"}
    unused |= set() if is_events else {"kind", "starts_on", "ends_on"}
    unused |= set() if is_long or (is_events and "kind" in targets) else {"value"}
    by_side = [each for each in plan if each.is_by_side]
    for each in by_side:
        each.reason = "For a left-handed patient, the hands are the other way round"
    unused |= set() if by_side else {"dominant_hand"}
    unused |= {"visit"} if "date" in targets else set()
    for each in plan:
        if each.target == "contact_date" and "contact" not in targets and not each.is_mapped:
            each.target, each.rank = "date", DERIVED
        if is_events and each.target == "date" and not each.is_mapped:
            # Beside answers, StartDate and EndDate time the sitting. Here they bound a period.
            each.target = next((key for key in ("starts_on", "ends_on") if matches_column(key, each.key)), "date")
        elif each.target in unused:
            each.drop("")
        elif each.target == "condition_date" and "condition" not in targets and {"ms_type", "condition.ms"} & targets:
            each.target = "condition.ms_date"


def ask_about_runs(plan: list[Assignment], mapping: Mapping, findings: Findings) -> None:
    """A questionnaire that is only listed as not kept could be overlooked, and its self-harm item with it."""
    present = {each.instrument.key for each in plan if each.instrument and not is_total(each.target)}
    for run in find_runs({each.key: each.column for each in plan if not each.target and not each.is_mapped}):
        if run.instrument.key not in present and not mapping.get("numbered", run.stem):
            label = run.instrument.label
            findings.ask(
                ("numbered", run.stem),
                f"Columns {listed(list(run.renamed), 3)} are numbered like the {label}’s items. What are they?",
                {run.instrument.key: f"The {label}, in its printed order", IGNORE: "Something else: do not keep them"},
            )


def settle_rivals(plan: list[Assignment], mapping: Mapping, findings: Findings) -> None:
    """Leave one column for each target. Where the choice could change what is stored, ask."""
    claims = defaultdict(list)
    for each in plan:
        if each.target:
            claims[f"{each.target}@{each.visit}" if each.visit else each.target].append(each)
    for claim, rivals in claims.items():
        rivals.sort(key=_precedence)
        chosen = next((each for each in rivals if each.key == mapping.get("column_for", claim)), None)
        if chosen is None:
            chosen = rivals[0]
            contenders = [each for each in rivals[1:] if _contends(each, chosen)]
            differences = [row for each in contenders if (row := _first_difference(chosen, each)) is not None]
            if differences:
                names = [chosen, *contenders]
                findings.ask(
                    ("column_for", claim),
                    f"{TARGETS[chosen.target].label} could be column {listed([each.key for each in names])}, "
                    "and they differ. Which is it?",
                    {each.key: f"{each.key}, which has {quoted(each.column[differences[0]])}" for each in names},
                )
        for each in rivals:
            if each is not chosen:
                each.drop(f"Column {listed([chosen.key])} is used instead")


def _precedence(each: Assignment) -> tuple[bool, int, bool]:
    """An empty column gives way, except that an item is not replaced by something worked out from it."""
    is_empty = not any(each.column.values)
    return is_empty and not each.is_mapped and not each.instrument, each.rank, is_empty


def _contends(rival: Assignment, best: Assignment) -> bool:
    if not any(rival.column.values) or (best.is_mapped and not rival.is_mapped):
        return False
    # REDCap fills a hospital number on the enrolment row alone, and its own record id on every row.
    has_more = best.target == "patient_id" and rival.column.filled().sum() > best.column.filled().sum()
    return rival.rank == best.rank or bool(has_more)


def _first_difference(first: Assignment, second: Assignment) -> int | None:
    def cells(each: Assignment) -> np.ndarray:
        values = each.column.values
        return np.array(list(map(dates.without_time, values)) if each.target.endswith("date") else values, object)[
            each.column.codes
        ]

    differing = np.flatnonzero(cells(first) != cells(second))
    return int(differing[0]) if len(differing) else None
