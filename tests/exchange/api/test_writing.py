import pytest
from django.utils import timezone

from exchange.models import Receipt
from jobs.work import work_off
from registry.models import Action, Alert, AuditEvent, Detail, Identity, Membership, Patient, Response
from registry.permissions import Role
from tests.exchange.researching import Api, SiteSystem, phq9
from tests.factories import make_patient, make_site, make_user

pytestmark = pytest.mark.django_db


def response(total=5, **changes):
    answers = {f"phq{item}": value for item, value in enumerate(phq9(total), start=1)}
    return {"patient_id": "0007", "instrument": "phq9", "date": "2024-01-15", "answers": answers} | changes


@pytest.fixture
def system():
    system = SiteSystem()
    make_patient(system.site, "0007")
    return system


def send(system, *responses, key=None, **more):
    return system.post("site/responses/", {"responses": responses, **more}, **({"Idempotency-Key": key} if key else {}))


def faults(answer):
    assert answer.status_code == 400
    return [(fault["field"], fault["row"]) for fault in answer.json()["error"]["fields"]]


def test_responses_are_scored_audited_and_raise_alerts(system):
    walk = response(instrument="walk", answers={"walk1": 6.4, "walk2": "unable", "walk_aid": None})
    answer = send(system, walk, response(answers={"phq9": 1}, date=str(timezone.localdate())))

    assert answer.status_code == 201
    assert answer.json()["responses"] == [
        {"outcome": "stored", "scores": {"walk": 6.4}, "self_harm": False},
        {"outcome": "stored", "scores": {"phq9_total": None, "phq2_total": None}, "self_harm": True},
    ]
    assert Alert.objects.open().count() == 1
    assert AuditEvent.objects.get(action=Action.DATA_WRITTEN, user=system.owner).detail["source"] == "api"


def test_a_repeated_key_saves_once_and_cannot_serve_another_request(system):
    first, again = send(system, response(), key="visit 0007"), send(system, response(), key="visit 0007")

    assert (again.status_code, again.json(), again["Idempotent-Replayed"]) == (201, first.json(), "true")
    assert send(system, response(6), key="visit 0007").status_code == 409
    assert Response.objects.count() == 1
    assert "'visit" not in str(list(Receipt.objects.values()))


def test_a_late_repeat_does_not_undo_a_correction(system):
    send(system, response(5))
    send(system, response(6), reason="Mistyped", key="one")
    send(system, response(7), reason="Mistyped again", key="two")
    send(system, response(6), reason="Mistyped", key="one")

    assert Response.objects.current().get().answers[0, :9].sum() == 7


def test_other_answers_for_a_visit_are_kept_beside_it_unless_a_reason_makes_them_a_correction(system):
    sent = [
        send(system, response(5)),
        send(system, response(5)),
        send(system, response(9)),
        send(system, response(8), reason="Typo"),
    ]

    outcomes = [answer.json()["responses"][0]["outcome"] for answer in sent]
    assert outcomes == ["stored", "unchanged", "stored_beside", "corrected"]
    assert sorted(each.answers[0, :9].sum() for each in Response.objects.current()) == [5, 8]


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (response(answers={"phq3": 5}), "responses.phq3"),
        (response(answers={"phq3": True}), "responses.answers"),
        (response(answers={"phq10": 1}), "responses.answers"),
        (response(answers={}), "responses"),
        (response(date="2999-01-01"), "responses.date"),
        (response(date="03/04/2024"), "responses.date"),
        (response(patient_id=7), "responses.patient_id"),
        (response(patient_id="7"), "responses.patient_id"),
        (response(score=3), "responses.score"),
        (response(instrument="gad7", answers={"gad1": 2}), "responses"),
    ],
)
def test_one_bad_response_is_named_and_nothing_is_stored(system, bad, field):
    answer = send(system, response(instrument="gad7", answers={"gad1": 1}), bad, key="key")

    assert faults(answer) == [(field, 1)]
    assert not Response.objects.exists()
    assert not Receipt.objects.exists()


def test_a_token_writes_only_to_its_own_sites_though_its_owner_has_more(system):
    south = make_site("SOUTH")
    Membership.objects.create(user=system.owner, site=south, role=Role.SITE_MANAGER)
    theirs = make_patient(south, "0103")
    both = Api(system.owner, sites=[system.site, south])

    assert faults(send(system, response(patient_id="0103"))) == [("responses.patient_id", 0)]
    assert faults(send(system, response(patient_id="0103"), site="SOUTH")) == [("site", None)]
    assert faults(send(both, response(patient_id="0103"))) == [("site", None)]
    assert send(both, response(patient_id="0103"), site="south").status_code == 201
    assert Response.objects.get().patient == theirs


def test_a_patient_is_enrolled_once_and_changed_only_with_a_reason():
    system = SiteSystem()
    therapy = {"kind": "dmt", "value": "fumarate", "starts_on": "2022-01-05"}
    body = {"patient_id": "0012", "family_name": "Ames", "details": [{"kind": "sex", "value": "male"}, therapy]}

    def save(**changes):
        return system.post("site/patients/", body | changes)

    assert save().json() == {"id": Patient.objects.get().pk, "enrolled": True, "details_saved": 2}
    assert save().json() == {"id": Patient.objects.get().pk, "enrolled": False, "details_saved": 0}
    ended = [therapy | {"ends_on": "2023-01-05"}]
    assert [faults(save(family_name="Amis"))[0][0], faults(save(details=ended))[0][0]] == ["reason", "reason"]
    assert faults(save(details=[therapy, {"kind": "race", "value": "x"}])) == [("details.value", 1)]
    assert faults(save(details=[therapy, *ended], reason="Both")) == [("details", 1)]
    assert save(family_name="Amis", details=ended, reason="From the record").status_code == 201
    assert Identity.objects.get().family_name == "Amis"
    assert str(Detail.objects.current().get(kind="dmt").ends_on) == "2023-01-05"


def test_an_administrator_starts_one_refit_and_reads_why_it_failed():
    administrator = Api(make_user(is_administrator=True))
    first, second = (administrator.post("refits/", {"kind": "adjustment"}) for _ in range(2))
    assert (first.status_code, first.json()["state"], second["Location"]) == (202, "queued", first["Location"])

    work_off()
    run = administrator.json(first["Location"])
    assert (run["state"], run["finished"], run["version"]) == ("failed", True, None)
    assert "Too few patients" in run["failure"]
    assert administrator.json("refits/") == [run]
    assert faults(administrator.post("refits/", {"kind": "relapse", "options": {"replicates": -1}})) == [
        ("options.replicates", None)
    ]
