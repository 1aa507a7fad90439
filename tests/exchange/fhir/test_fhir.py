import json
import re
import subprocess
from pathlib import Path

import pytest

from registry.models import Action, AuditEvent, Site
from registry.permissions import Role
from tests.exchange.researching import Api, awkward_registry, export, phq9
from tests.factories import add_response, make_user
from tests.support import require

pytestmark = pytest.mark.django_db

VALIDATOR = Path(__file__).parent / "validator"


@pytest.fixture
def patient():
    return awkward_registry()


@pytest.fixture
def north(patient):
    return Api(make_user(Role.SITE_MANAGER, patient.site), sites=[patient.site])


def resources(bundle):
    return [entry["resource"] for entry in bundle.get("entry", [])]


def find(api, identifier):
    form = "application/x-www-form-urlencoded"
    return api.client.post("/api/v1/fhir/Patient/_search", f"identifier={identifier}", content_type=form).json()


def test_all_output_is_valid_r4(patient, north, tmp_path):
    require(
        (VALIDATOR / "node_modules").exists(),
        "the FHIR validators (npm install --prefix tests/exchange/fhir/validator)",
    )
    bundle = json.loads(export(tmp_path, "fhir", "--identified", name="bundle.json"))
    answers = [north.json(f"fhir/{path}") for path in ("metadata", "Patient", f"Patient/{patient.pk}/$everything")]
    ours = [bundle, *resources(bundle), *answers, find(north, "nobody")]
    observation = next(each for each in resources(bundle) if "valueQuantity" in each)
    spoiled = [
        observation | change
        for change in ({"status": "nonsense"}, {"dataAbsentReason": {"text": "x"}}, {"effectiveDateTime": "2024-13-01"})
    ]

    checked = subprocess.run(
        ["node", VALIDATOR / "validate.cjs"],
        input=json.dumps([*ours, *spoiled]),
        capture_output=True,
        text=True,
        check=True,
    )
    errors = json.loads(checked.stdout)
    assert [each for each in errors[: len(ours)] if each] == []
    assert all(errors[len(ours) :])
    assert all(re.fullmatch(r"[A-Za-z0-9.-]{1,64}", each["id"]) for each in resources(bundle))


def test_every_answer_is_one_that_its_questionnaire_allows(patient, tmp_path):
    every = resources(json.loads(export(tmp_path, "fhir", "--identified", name="bundle.json")))
    asked = {each["url"]: each["item"] for each in every if each["resourceType"] == "Questionnaire"}
    responses = [each for each in every if each["resourceType"] == "QuestionnaireResponse"]

    assert len({each["questionnaire"] for each in responses}) == len(asked)
    for response in responses:
        questions = iter(asked[response["questionnaire"]])
        for item in response["item"]:
            question = next(each for each in questions if each["linkId"] == item["linkId"])
            [answer] = item["answer"]
            assert answer in question.get("answerOption", []) or list(answer) == [f"value{question['type'].title()}"]


def test_the_phq9_carries_its_loinc_codes(patient, north):
    first = resources(north.json("fhir/QuestionnaireResponse", patient=patient.pk))[0]
    [total] = resources(
        north.json("fhir/Observation", patient=f"Patient/{patient.pk}", code="http://loinc.org|44261-6")
    )
    [self_harm] = resources(north.json("fhir/Observation", patient=patient.pk, code="44260-8"))

    answers = {item["linkId"]: item["answer"][0].get("valueCoding", {}).get("code") for item in first["item"]}
    assert (answers["44250-9"], answers["69722-7"], "44251-7" in answers) == ("LA6571-9", "LA6575-0", False)
    assert (total["valueQuantity"]["value"], total["effectiveDateTime"], total["note"]) == (
        23,
        "2024-01-15",
        [{"text": "Prorated."}],
    )
    assert self_harm["valueCodeableConcept"]["coding"][0]["code"] == "LA6569-3"
    assert north.json(f"fhir/{total['derivedFrom'][0]['reference']}") == first
    assert "Regenstrief" in north.json("fhir/Questionnaire/phq9")["copyright"]


def test_a_correction_keeps_the_resources_id(patient, north):
    [before] = resources(north.json("fhir/Observation", patient=patient.pk, code="44261-6"))
    add_response(patient, "phq9", "2024-01-15", phq9(2), replaces=patient.responses.order_by("pk").first())

    assert north.json(f"fhir/Observation/{before['id']}")["valueQuantity"]["value"] == 2


def test_a_site_reads_only_its_own_patients_and_each_reading_is_audited(patient, north):
    site = Site.objects.get(code="SOUTH")
    south = Api(make_user(Role.SITE_MANAGER, site), sites=[site])
    response = resources(north.json("fhir/QuestionnaireResponse", patient=patient.pk))[0]
    paths = [f"Patient/{patient.pk}", f"Patient/{patient.pk}/$everything", f"Observation?patient={patient.pk}"]
    paths += [f"QuestionnaireResponse/{response['id']}", f"Organization/{patient.site_id}"]

    assert {(north.get(f"fhir/{path}").status_code, south.get(f"fhir/{path}").status_code) for path in paths} == {
        (200, 404)
    }
    assert AuditEvent.objects.filter(action=Action.RECORD_READ, patient=patient, user=north.owner).count() == 5
    assert [each["id"] for each in resources(find(north, "0007"))] == [str(patient.pk)]
    first = south.json("fhir/Patient", _count=3)
    listed = [*resources(first), *resources(south.json(first["link"][1]["url"]))]
    assert [each["identifier"][0]["value"] for each in listed] == ["0007", "=1+1", "-5", "7"]
    assert AuditEvent.objects.filter(action=Action.EXPORTED, site=site).earliest("pk").detail["patients"] == 3
    assert len(resources(south.json("fhir/QuestionnaireResponse"))) == 4
