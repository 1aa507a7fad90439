from datetime import date

import pytest
from django.urls import reverse

from registry.models import Alert, Patient, Source
from registry.patients.moving import merge, transfer, unmerge
from registry.permissions import Role
from registry.reading import changed_patients, latest_change, read_details, read_responses
from registry.rights.erasure import erase
from registry.search import identify, search
from registry.writing import ConflictError, IdentityRow, InvalidDataError, change
from tests.factories import add_detail, add_response, make_patient, make_site, make_user

NAMED = {"family_name": "O’Tëst-Søndag", "given_name": "Émile Two", "birth_date": date(1980, 3, 4)}


@pytest.mark.parametrize(
    "query",
    [
        *["ms-0017", "MS00", "ms 0017", "otest", "O'Test", "sondag", "EMILE", "two, tes"],
        *["1980-03-04", "4.3.1980", "04/03/19", "4 Mar 1980", "emile 4 march 19"],
    ],
)
def test_search_ignores_case_accents_and_punctuation_and_stays_at_the_users_sites(site, clerk, query):
    ours = make_patient(site, "MS-0017", **NAMED)
    make_patient(site, "other"), make_patient(make_site(), "MS-0017", **NAMED)
    assert search(clerk, query) == [ours]


@pytest.mark.parametrize("query", ["", "%", "emile zzz", "3.4.1980", "4 May 1980", "4 Zzz 1980", "\x00"])
def test_search_finds_nobody_else(site, clerk, query):
    make_patient(site, "MS-0017", **NAMED)
    assert search(clerk, query) == []


def test_enrolment_warns_of_a_likely_duplicate_until_told_otherwise(client, site, clerk):
    make_patient(site, "first", **NAMED)
    fields = {"site": site.pk, "identifier": "second", "family_name": "Sondag", "birth_date": "1980-03-04"}
    assert "Is this the same person?" in client.post(reverse("registry:enrol"), fields).text
    assert Patient.objects.count() == 1
    client.post(reverse("registry:enrol"), fields | {"not_a_duplicate": "on"})
    assert Patient.objects.count() == 2


def test_correcting_an_identity_keeps_the_old_one_and_notices_a_colleagues_edit(client, patient, clerk):
    url, fields = (
        reverse("registry:identity", args=[patient.pk]),
        {"identifier": "0007", "reason": "Why", "revision": 0},
    )
    client.post(url, fields | {"family_name": "Newname"})
    assert "A colleague has just corrected" in client.post(url, fields | {"family_name": "Stale"}).text
    assert (search(clerk, "newname"), search(clerk, "familyname")) == ([patient], [])
    assert "Familyname" in client.get(url).text


def test_a_merge_moves_history_and_alerts_and_can_be_undone(client, site, patient, manager):
    duplicate = make_patient(site, "dup")
    add_response(patient, "phq9", "2024-01-15", [0] * 9)
    add_response(duplicate, "phq9", "2024-02-15", [1] * 9)
    add_detail(patient, "sex", "female"), add_detail(duplicate, "sex", "male")
    add_detail(duplicate, "research", "no", "2024-01-01"), add_detail(patient, "research", "yes", "2024-01-01")
    before, url = latest_change(), reverse("registry:merge", args=[patient.pk])

    assert "Are these one person?" in client.post(url, {"duplicate": "dup", "reason": "Same"}).text
    client.post(url, {"duplicate": "dup", "reason": "Same", "confirmed": duplicate.pk})
    assert read_responses()["phq9"].patient.tolist() == [patient.pk] * 2
    assert [read_details().state(kind, [patient.pk])[0] for kind in ("sex", "research")] == ["female", "no"]
    assert Alert.objects.open().get().patient == patient
    assert (identify(site, ["dup"]).patients, search(manager, "dup")) == ({"dup": patient.pk}, [patient])
    assert changed_patients(before).tolist() == [patient.pk, duplicate.pk]

    moved = patient.responses.current().get(taken_on="2024-02-15")
    add_response(patient, "phq9", "2024-02-15", [2] * 8 + [1], replaces=moved)
    unmerge(duplicate, reason="Twins", by=manager)
    responses = read_responses()["phq9"]
    assert responses.patient.tolist() == [patient.pk, duplicate.pk]
    assert responses.score("phq9_total").values.tolist() == [0, 17]
    assert read_details().state("research", [patient.pk, duplicate.pk]).tolist() == ["yes", "no"]
    assert Alert.objects.open().get().patient == duplicate


def test_a_merge_fills_blanks_of_the_identity_and_undoing_it_spares_later_corrections(site, manager):
    def identity():
        return IdentityRow.of(Patient.objects.get(pk=kept.pk).identity)

    kept, duplicate = make_patient(site, "1", family_name="Own"), make_patient(site, "2", **NAMED)
    merge(duplicate, into=kept, reason="Same", by=manager)
    assert identity() == IdentityRow("1", "Own", NAMED["given_name"], NAMED["birth_date"])
    assert search(manager, "own emile") == [kept]

    with change(by=manager, source=Source.FORM, reason="Asked them") as draft:
        draft.revise_identity(kept, IdentityRow("1", "Own", "Told", NAMED["birth_date"]))
    unmerge(duplicate, reason="Twins", by=manager)
    assert identity() == IdentityRow("1", "Own", "Told")


def test_undoing_one_merge_leaves_what_another_merged_record_gives(site, manager):
    kept, stranger = make_patient(site, "1"), make_patient(site, "2", **NAMED)
    own = make_patient(site, "3", family_name="Own", birth_date=NAMED["birth_date"])
    for duplicate in (stranger, own):
        merge(duplicate, into=kept, reason="Same", by=manager)
    unmerge(stranger, reason="Twins", by=manager)
    assert IdentityRow.of(Patient.objects.get(pk=kept.pk).identity) == IdentityRow("1", "Own", "", NAMED["birth_date"])


def test_a_merge_that_would_put_a_visit_before_birth_is_refused_whole(site, patient, manager):
    add_response(patient, "phq9", "1979-01-01", [0] * 9)
    with pytest.raises(InvalidDataError, match="before this date of birth"):
        merge(make_patient(site, "2", **NAMED), into=patient, reason="Same", by=manager)
    assert not patient.merged.exists()


def test_a_transfer_hands_over_the_history_and_the_open_alert(client, site, patient, manager):
    other = make_site()
    receiver = make_user(Role.CLINICIAN, other)
    stored = add_response(patient, "phq9", "2024-01-15", [1] * 9)
    merge(make_patient(site, "dup"), into=patient, reason="Same", by=manager)
    make_patient(other, "taken")
    with pytest.raises(InvalidDataError, match="Another patient"):
        transfer(patient, to=other, identifier="taken", reason="Moved", by=manager)

    client.post(
        reverse("registry:transfer", args=[patient.pk]), {"site": other.pk, "identifier": "B1", "reason": "Moved"}
    )

    assert client.get(reverse("registry:response", args=[stored.pk])).status_code == 404
    assert (search(manager, "familyname"), search(manager, "dup"), search(receiver, "familyname")) == (
        [],
        [],
        [patient],
    )
    assert Alert.objects.visible_to(receiver).open().get().notices.filter(user=receiver).exists()
    assert not Alert.objects.visible_to(manager).exists()
    assert identify(site, ["0007", "dup"]).transferred == {"0007", "dup"}
    client.force_login(make_user(Role.SITE_MANAGER, other))
    assert "Undo the merge" not in client.get(patient.get_absolute_url()).text


def test_a_transfer_reserves_only_the_identifier_that_the_patient_left_with(site, manager):
    other = make_site()
    receiver, patient = make_user(Role.SITE_MANAGER, other), make_patient(site, "mistyped")
    with change(by=manager, source=Source.FORM, reason="Slip") as draft:
        draft.revise_identity(patient, IdentityRow("1"))
    transfer(patient, to=other, identifier="B1", reason="Moved", by=manager)
    assert identify(site, ["mistyped", "1"]).transferred == {"1"}

    with pytest.raises(InvalidDataError, match="was transferred"):
        transfer(make_patient(other, "1"), to=site, identifier="1", reason="Moved", by=receiver)
    transfer(patient, to=site, identifier="1", reason="Came back", by=receiver)


def test_an_erased_record_is_neither_merged_nor_transferred(site, patient, manager):
    erase(patient, by=manager)
    named, other = make_patient(site), make_site()
    make_user(Role.CLINICIAN, other)
    for duplicate, kept in ((patient, named), (named, patient)):
        with pytest.raises(ConflictError, match="erased"):
            merge(duplicate, into=kept, reason="Same", by=manager)
    with pytest.raises(ConflictError, match="erased"):
        transfer(patient, to=other, identifier="B1", reason="Moved", by=manager)


def test_the_list_of_patients_takes_any_page_key(client, patient, clerk):
    assert "Familyname" in client.get(reverse("registry:patients"), {"before": "9" * 5000}).text
