"""A report as text for a terminal."""

import shlex
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from exchange.importing import sentences
from exchange.importing.findings import counted, listed
from exchange.importing.report import Report


def understanding(report: Report, in_full: bool) -> Iterator[str]:
    """What was made of the file. A dry run shows every column and the first visits; a real one only what is lost."""
    used = [column for column in report["columns"] if column["is_used"]]
    if in_full and used:
        rows = [(listed([each["key"]]), "@".join(filter(None, [each["target"], each["visit"]]))) for each in used]
        yield _table(rows, ["Column", "Read as"])
    unused = [column for column in report["columns"] if not column["is_used"] and not column["is_sheet_skipped"]]
    if unused:
        yield f"Columns that are not kept: {listed([column['key'] for column in unused], 60)}."
        yield from (f"  {listed([each['key']])}: {each['reason']}." for each in unused[:60] if each["reason"])
    if in_full and (preview := report["preview"]):
        rows = [
            (row["site"], row["patient_id"], row["date"], *row["scores"], "self-harm item" * row["self_harm"])
            for row in preview["rows"]
        ]
        yield _table(rows, ["Site", "Patient", "Date", *preview["scales"], ""])
    yield from report["notes"]


def counts(summary: Report) -> Iterator[str]:
    for site in summary["sites"]:
        name = site["code"] + " (new site)" * site["is_new"]
        yield f"{name}: {counted(site['new_patients'], 'new patient')}, {site['known_patients']:,} known."
    for each in summary["instruments"]:
        flagged = f"; {each['self_harm']:,} with the self-harm item above zero" * bool(each["self_harm"])
        yield f"{each['label']}: {each['added']:,} new, {each['revised']:,} revised, {each['known']:,} known{flagged}."
    yield sentences.row_counts(summary)


def obstacles(report: Report) -> Iterator[str]:
    for question in report["questions"]:
        yield f"\n{question['text']}"
        for answer, reading in (question["options"] or {"YYYY-MM-DD": ""}).items():
            yield f"  {_option(question['path'], answer)}   {reading}".rstrip()
    for name, noun in (("faults", "fault"), ("conflicts", "conflict")):
        if count := report[f"{noun}_count"]:
            yield f"\n{counted(count, noun)}:"
            yield from (f"  {each['text']}" for each in report[name])
            if count > len(report[name]):
                yield f"  … and {count - len(report[name]):,} more. --faults FILE lists them all."
    if report["conflict_count"]:
        yield '\nTo store the file’s values as revisions, confirm with --revise "the reason".'


def _option(path: tuple[str, ...], answer: str) -> str:
    if path in (("date",), ("site",)):
        return f"--{path[0]} {shlex.quote(answer)}"
    return f"--set {shlex.quote('.'.join(path) + '=' + answer)}"


def _table(rows: Sequence[tuple[str, ...]], headers: list[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True) + "\n"


def printable(text: str) -> str:
    """A cell of the file must not be able to send commands to the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)
