import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from exchange.exporting.tokens import issue_token
from exchange.files import limits
from exchange.importing import uploads
from jobs.work import work_off
from registry.models import Membership, Patient, Response
from registry.permissions import Role
from tests.exchange.importing.support import LAYOUTS, SAMPLES, expected_totals, scores, values
from tests.factories import make_site, make_user


@pytest.fixture
def sites(db):
    return [make_site("NORTH"), make_site("SOUTH")]


@pytest.fixture
def owner(sites):
    owner = make_user(Role.SITE_MANAGER, sites[0])
    Membership.objects.create(user=owner, site=sites[1], role=Role.SITE_MANAGER)
    return owner


def use_token(client, owner, sites):
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {issue_token(owner=owner, name='feed', sites=sites)[1]}"


@pytest.fixture
def post(client, owner, sites):
    use_token(client, owner, sites)

    def post(content, **fields):
        content = (SAMPLES / content).read_bytes() if "\n" not in content else content.encode()
        return client.post("/api/v1/imports/", {"file": SimpleUploadedFile("f", content), **fields})

    return post


def leftovers(scratch):
    return sorted(path.name for path in scratch.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout(post, scratch, name):
    answer = post(name)
    assert (answer.status_code, answer.json()["state"]) == (201, "stored")
    assert (scores("phq9_total"), scores("gad7_total")) == expected_totals()
    assert leftovers(scratch) == []


def test_a_refusal_lists_every_fault_and_keeps_nothing(post, scratch):
    answer = post("out-of-range.csv")
    assert answer.status_code == 400
    places = [(each["row"], each["field"]) for each in answer.json()["error"]["fields"]]
    assert places == [(3, "phq3"), (4, "gad2"), (5, "phq4"), (6, "phq9")]
    assert leftovers(scratch) == []
    assert not Patient.objects.exists()


def test_a_question_names_the_entry_of_the_mapping_that_answers_it(post):
    error = post("ambiguous-dates.csv").json()["error"]
    assert (error["code"], error["fields"][0]["field"]) == ("question", "mapping.date_order.date")
    assert post("ambiguous-dates.csv", mapping="{").json()["error"]["fields"][0]["field"] == "mapping"
    mapping = json.dumps({"date_order": "day-first"})
    preview = post("ambiguous-dates.csv", mapping=mapping, dry_run="true").json()
    assert (preview["state"], preview["report"]["preview"]["rows"][0]["date"]) == ("checked", "2024-02-03")
    assert not Response.objects.exists()
    assert post("ambiguous-dates.csv", mapping=mapping).status_code == 201


def test_a_conflict_needs_a_reason_and_the_revision_can_be_undone(client, post):
    assert post("id,edss\n1,2", site="north", date="2024-01-15").status_code == 201
    assert post("id,edss\n1,3", site="north", date="2024-01-15").status_code == 409
    revised = post("id,edss\n1,3", site="north", date="2024-01-15", revise="Re-examined").json()
    assert values("edss") == ["3"]
    assert client.delete(revised["url"]).json()["state"] == "undone"
    assert values("edss") == ["2"]


def test_a_token_reaches_only_its_own_sites_and_their_imports(client, post, owner, sites):
    both = post("site,id,date,edss\nSOUTH,1,2024-01-15,2").json()["url"]
    use_token(client, owner, sites[:1])
    assert "“SOUTH” is not a site that you can import into" in post("clean.csv").json()["error"]["message"]
    assert (client.get(both).status_code, client.delete(both).status_code) == (404, 404)
    assert post("clean.csv", other_sites="skip").json()["summary"]["rows"]["left_out"] == 3
    del client.defaults["HTTP_AUTHORIZATION"]
    assert post("clean.csv").status_code == 401


def test_a_large_file_goes_to_a_worker(client, post, monkeypatch, scratch):
    monkeypatch.setattr(uploads, "INLINE_BYTES", 0)
    good, bad = post("clean.csv"), post("out-of-range.csv")
    assert (good.status_code, good.json()["state"]) == (202, "running")
    work_off()
    assert client.get(good["Location"]).json()["message"] == "Stored 4 new patients, 16 responses."
    assert client.get(bad["Location"]).json()["state"] == "refused"
    assert b"phq3" in client.get(f"{bad['Location']}faults/").getvalue()
    assert "upload" not in leftovers(scratch)
    client.delete(bad["Location"])
    assert leftovers(scratch) == []


def test_a_file_over_the_limit_is_refused(post, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    assert post("clean.csv").status_code == 413
