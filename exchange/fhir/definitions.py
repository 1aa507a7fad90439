"""The instruments as FHIR R4 Questionnaires, and a code system for all that LOINC lacks. Imports no Django."""

from typing import Any

from registry.instruments import INSTRUMENTS, NOT_DONE, UNABLE, Instrument, Item, Option, Scale

Resource = dict[str, Any]

LOINC = "http://loinc.org"
LOINC_NOTICE = (
    "This material contains content from LOINC (http://loinc.org). LOINC is copyright © Regenstrief Institute, Inc. "
    "and the Logical Observation Identifiers Names and Codes (LOINC) Committee and is available at no cost under the "
    "license at http://loinc.org/license. LOINC® is a registered United States trademark of Regenstrief Institute, Inc."
)
STATUSES = {UNABLE: ("unable", "Unable because of MS"), NOT_DONE: ("not_done", "Not done")}
SCHEDULED = {"linkId": "scheduled", "text": "The visit was scheduled"}
_EXTENSIONS = "http://hl7.org/fhir/StructureDefinition"


def local_coding(base: str, code: str, display: str, system: str = "moodbase") -> Resource:
    return {"system": f"{base}/CodeSystem/{system}", "code": code, "display": display}


def codings(base: str, declared: Instrument | Item | Scale) -> list[Resource]:
    # LOINC's own names are not shipped, and a display that differs from them is an error.
    standard = [{"system": LOINC, "code": declared.loinc}] if declared.loinc else []
    return [*standard, local_coding(base, _code(declared), declared.label)]


def option_coding(base: str, item: Item, option: Option) -> Resource:
    if option.loinc:
        return {"system": LOINC, "code": option.loinc, "display": option.label}
    return local_coding(base, f"{option.value:g}", option.label, system=_answer_system(item))


def is_choice(item: Item) -> bool:
    return any(option.label for option in item.options)


def question(item: Item) -> Resource:
    return {"linkId": item.loinc or item.key, "text": item.wording or item.label}


def reason_question(item: Item) -> Resource:
    """A numeric item cannot hold a code, so "unable" and "not done" are answers to a question of their own."""
    return {"linkId": f"{item.key}_missing", "text": f"{item.label}: why there is no value"}


def questionnaire(base: str, instrument: Instrument) -> Resource:
    notices = [notice for notice in (instrument.credit, instrument.loinc and LOINC_NOTICE) if notice]
    optional = {"description": instrument.instructions, "copyright": " ".join(notices)}
    return {
        "resourceType": "Questionnaire",
        "id": instrument.key,
        "url": f"{base}/Questionnaire/{instrument.key}",
        "name": instrument.key.capitalize(),
        "title": instrument.title,
        "status": "active",
        "subjectType": ["Patient"],
        "code": codings(base, instrument),
        **{key: text for key, text in optional.items() if text},
        "item": [*(each for item in instrument.items for each in _items(base, item)), SCHEDULED | {"type": "boolean"}],
    }


def code_systems(base: str) -> list[Resource]:
    own = dict(STATUSES.values())
    answers = []
    for instrument in INSTRUMENTS.values():
        coded: list[Instrument | Item | Scale] = [instrument, *instrument.items, *instrument.scales.values()]
        own |= {_code(each): each.label for each in coded}
        for item in instrument.items:
            if labels := {f"{each.value:g}": each.label for each in item.options if each.label and not each.loinc}:
                answers.append(_code_system(base, _answer_system(item), labels))
    return [_code_system(base, "moodbase", own), *answers]


def _code(declared: Instrument | Item | Scale) -> str:
    return f"{declared.key}_panel" if isinstance(declared, Instrument) else declared.key


def _answer_system(item: Item) -> str:
    return item.key.replace("_", "-")


def _code_system(base: str, name: str, concepts: dict[str, str]) -> Resource:
    return {
        "resourceType": "CodeSystem",
        "id": name,
        "url": f"{base}/CodeSystem/{name}",
        "status": "active",
        "caseSensitive": True,
        "content": "complete",
        "concept": [{"code": code, "display": display} for code, display in concepts.items()],
    }


def _items(base: str, item: Item) -> list[Resource]:
    asked = question(item) | {"code": codings(base, item)}
    if is_choice(item):
        options = [{"valueCoding": option_coding(base, item, option)} for option in item.options]
        asked |= {"type": "choice", "answerOption": options}
    else:
        kind, number = ("decimal", float) if item.decimals else ("integer", int)
        limits = {"minValue": item.minimum, "maxValue": item.maximum}
        extensions = [{"url": f"{_EXTENSIONS}/{key}", f"value{kind.title()}": number(at)} for key, at in limits.items()]
        asked |= {"type": kind, "extension": extensions}
    allowed = {UNABLE: item.can_be_unable, NOT_DONE: item.can_be_not_done}
    reasons = [{"valueCoding": local_coding(base, *STATUSES[status])} for status in STATUSES if allowed[status]]
    return [asked, reason_question(item) | {"type": "choice", "answerOption": reasons}] if reasons else [asked]
