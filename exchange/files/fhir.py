"""FHIR R4 JSON as tables: one of patients, one for each questionnaire, and one of observations."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.files.table import Column, Table, cell_text

Resource = dict[str, Any]

_RETRACTED = {"entered-in-error", "cancelled"}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SPACE = re.compile(r"\s*")


@dataclass
class _Rows:
    """A table that is gathered a resource at a time."""

    cells: list[dict[str, str]] = field(default_factory=list)
    entries: list[int] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    def add(self, entry: int, cells: dict[str, str]) -> None:
        self.entries.append(entry)
        self.cells.append(cells)

    def table(self, name: str) -> Table:
        names = dict.fromkeys(name for row in self.cells for name in row)
        limits.check_shape(len(self.cells), len(names))
        columns = [
            replace(
                Column.of(name, (row.get(name, "") for row in self.cells)),
                label=self.labels.get(name, ""),
                value_labels=self.value_labels[name],
            )
            for name in names
        ]
        return Table([column for column in columns if any(column.values)], np.array(self.entries), name, "entry")


def read_fhir(path: Path) -> list[Table]:
    limits.check_size(path.stat().st_size, limits.MAX_JSON_BYTES, "The FHIR file")
    try:
        entries = [entry for document in _documents(path.read_text("utf_8_sig")) for entry in _entries(document)]
        return _tables(entries)
    except json.JSONDecodeError as error:
        raise UnreadableFileError(f"The file is not valid JSON at line {error.lineno}: {error.msg}.") from error
    except UnicodeError as error:
        raise UnreadableFileError("A FHIR file must be valid UTF-8 text.") from error
    except RecursionError as error:
        raise UnreadableFileError("The FHIR file is nested too deeply.") from error
    except UnreadableFileError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableFileError(f"The file does not have the structure of FHIR R4 ({error}).") from error


def _documents(text: str) -> Iterator[Resource]:
    """One resource, an array of them, or one a line as bulk exports have them."""
    decoder = json.JSONDecoder()
    at = 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        document, end = decoder.raw_decode(text, at)
        if _SURROGATE.search(text, at, end):
            # Half of an escaped pair is valid JSON but is not text, and fails here.
            json.dumps(document, ensure_ascii=False).encode()
        at = end
        yield from document if isinstance(document, list) else [document]


def _entries(resource: Resource, url: str = "") -> Iterator[tuple[str, Resource]]:
    if "resourceType" not in resource:
        raise UnreadableFileError("The file is JSON but not FHIR: it has no resourceType.")
    if resource["resourceType"] != "Bundle":
        yield url, resource
        return
    for entry in resource.get("entry", []):
        if "resource" in entry:
            yield from _entries(entry["resource"], entry.get("fullUrl", ""))


def _tables(entries: list[tuple[str, Resource]]) -> list[Table]:
    references = _References(entries)
    tables: dict[str, _Rows] = defaultdict(_Rows)
    left_out: Counter[str] = Counter()
    for entry, (_, resource) in enumerate(entries, start=1):
        kind = resource["resourceType"]
        if resource.get("status") in _RETRACTED:
            left_out[f"{kind} marked {resource['status']}"] += 1
        elif kind == "Patient":
            tables[kind].add(entry, references.patient_key(resource) | _demographics(resource))
        elif kind == "QuestionnaireResponse":
            rows = tables[cell_text(resource.get("questionnaire", kind))]
            rows.add(entry, references.visit(resource) | _answers(resource.get("item", []), rows))
        elif kind == "Observation" and any(map(references.has, resource.get("derivedFrom", []))):
            left_out["Observation derived from another resource of the file"] += 1
        elif kind == "Observation":
            code = _coding(resource.get("code", {})).get("code", "")
            value = _value(resource, tables[kind].value_labels["value"])
            tables[kind].add(entry, references.visit(resource) | {"item": code, "value": value})
        elif kind not in ("Organization", "Questionnaire", "CodeSystem", "ValueSet"):
            left_out[kind] += 1
    if not tables:
        raise UnreadableFileError("The FHIR file has no QuestionnaireResponse, Observation or Patient.")
    first, *others = limits.gathered(rows.table(name) for name, rows in tables.items())
    notes = tuple(f"FHIR resources that are not read: {count} {kind}." for kind, count in left_out.items())
    return [replace(first, notes=notes), *others]


class _References:
    def __init__(self, entries: list[tuple[str, Resource]]) -> None:
        self._by_url = {url: resource for url, resource in entries if url}
        self._by_id = {f"{resource['resourceType']}/{resource.get('id')}": resource for _, resource in entries}

    def visit(self, resource: Resource) -> dict[str, str]:
        patient = self._follow(resource.get("subject", {}), resource)
        # The day is the one written, in the place where the patient answered.
        when = resource.get("authored") or resource.get("effectiveDateTime") or resource.get("effectiveInstant")
        return self.patient_key(patient) | {"date": when or resource.get("effectivePeriod", {}).get("start", "")}

    def has(self, reference: Resource) -> bool:
        return "resourceType" in self._follow(reference, {})

    def patient_key(self, patient: Resource) -> dict[str, str]:
        site = self._follow(patient.get("managingOrganization", {}), patient)
        return {
            "site": _identifier(site) or site.get("name") or site.get("id", ""),
            "patient_id": _identifier(patient) or patient.get("id", ""),
        }

    def _follow(self, reference: Resource, owner: Resource) -> Resource:
        """The resource referred to or, when the file lacks it, as much of it as the reference tells."""
        target = reference.get("reference", "").partition("/_history/")[0]
        contained = {f"#{resource.get('id')}": resource for resource in owner.get("contained", [])}
        found = contained.get(target) or self._by_url.get(target) or self._by_id.get("/".join(target.split("/")[-2:]))
        identifiers = [reference["identifier"]] if "identifier" in reference else []
        return found or {"identifier": identifiers, "id": target.rpartition("/")[2], "name": reference.get("display")}


def _identifier(resource: Resource) -> str:
    """The medical record number if one is marked, else the usual identifier, else the first."""

    def rank(identifier: Resource) -> tuple[bool, bool, bool]:
        use = identifier.get("use")
        return use == "old", _coding(identifier.get("type", {})).get("code") != "MR", use != "usual"

    identifiers: list[Resource] = resource.get("identifier") or [{}]
    return cell_text(min(identifiers, key=rank).get("value"))


def _demographics(patient: Resource) -> dict[str, str]:
    name: Resource = min(patient.get("name", []), key=lambda name: name.get("use") != "official", default={})
    emails = [point.get("value", "") for point in patient.get("telecom", []) if point.get("system") == "email"]
    return {
        "given_name": " ".join(name.get("given", [])),
        "family_name": name.get("family", ""),
        "birth_date": patient.get("birthDate", ""),
        "sex": patient.get("gender", ""),
        "email": emails[0] if emails else "",
    }


def _answers(items: list[Resource], rows: _Rows) -> dict[str, str]:
    cells: dict[str, str] = {}
    for item in _flattened(items):
        name = cell_text(item.get("linkId"))
        for answer in item.get("answer", []):
            rows.labels.setdefault(name, cell_text(item.get("text")))
            value = _value(answer, rows.value_labels[name])
            # Several answers stay side by side, so that a scored item which has them is refused.
            cells[name] = f"{cells[name]} + {value}" if name in cells else value
    return cells


def _flattened(items: list[Resource]) -> Iterator[Resource]:
    for item in items:
        yield item
        for parent in (item, *item.get("answer", [])):
            yield from _flattened(parent.get("item", []))


def _coding(concept: Resource) -> Resource:
    return min(concept.get("coding", []), key=lambda coding: coding.get("system") != "http://loinc.org", default={})


def _value(holder: Resource, labels: dict[str, str]) -> str:
    key = next((key for key in holder if key.startswith("value")), "")
    value: Any = holder.get(key)
    if key == "valueQuantity":
        unit = value.get("code") or value.get("unit") or ""
        # Times are in seconds. Another unit of time, or a comparator, stays in the text and so is refused.
        suffix = f" {unit}" if unit in ("ms", "min", "h") else ""
        return f"{value.get('comparator', '')}{cell_text(value.get('value'))}{suffix}"
    if key in ("valueCoding", "valueCodeableConcept"):
        coding = value if key == "valueCoding" else _coding(value)
        code = cell_text(coding.get("code") or coding.get("display") or value.get("text"))
        if "display" in coding:
            labels[code] = cell_text(coding["display"])
        return code
    return cell_text(value)
