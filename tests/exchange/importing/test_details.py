from datetime import date

from registry.models import Identity, Site
from tests.exchange.importing.support import details


def test_details_beside_answers_are_stored_once(load):
    text = """
        id,first name,surname,dob,gender,ethnicity,ms_type,diagnosis_date,diabetes,employment,date,phq9
        1,Ana,Null,1980-02-01,F,White British,RRMS,2010-05-01,yes,Full-time,2024-01-15,5
        1,Ana,Null,1980-02-01,F,White British,RRMS,2010-05-01,yes,Full-time,2024-03-15,5
        1,ANA,Null,1980-02-01,F,White British,RRMS,2010-05-01,yes,Unemployed,2024-06-15,5
        2,,,,male,,SPMS,,no,,2024-01-15,5
    """
    assert load(text).ok
    assert details() == [
        "1 condition diabetes",
        "1 condition ms 2010-05-01",
        "1 employment employed 2024-01-15",
        "1 employment unemployed 2024-06-15",
        "1 ms_type relapsing",
        "1 race white",
        "1 sex female",
        "2 condition ms",
        "2 ms_type secondary_progressive",
        "2 sex male",
    ]
    identity = Identity.objects.get(identifier="1")
    assert (identity.name, identity.birth_date) == ("Ana Null", date(1980, 2, 1))
    assert "Nothing was added" in load(text).text


def test_a_file_of_treatments(load):
    text = """
        patient_id,treatment,start_date,end_date
        1,Sertraline,2023-01-01,2023-09-01
        1,CBT,2023-02-01,
        1,Tysabri,2020-01-01,
        1,MS relapse,2022-03-01,2022-04-01
        1,Aspirin,2022-03-01,
    """
    assert "What does “Aspirin” mean" in load(text).text
    assert load(text, "--set", "values.treatment.Aspirin=").ok
    assert details() == [
        "1 depression_treatment antidepressant 2023-01-01 2023-09-01",
        "1 depression_treatment therapy 2023-02-01",
        "1 dmt natalizumab 2020-01-01",
        "1 ms_relapse relapse 2022-03-01 2022-04-01",
    ]


def test_ending_a_period_is_a_conflict_and_then_a_revision(load):
    assert load("id,dmt,start\n1,fingolimod,2020-01-01").ok
    ended = "id,dmt,start,stop\n1,fingolimod,2020-01-01,2021-01-01"
    assert "1 conflict" in load(ended).text
    assert load(ended, "--revise", "Stopped").ok
    assert details() == ["1 dmt s1p 2020-01-01 2021-01-01"]


def test_an_undated_permission_never_overrides_a_withdrawal_in_silence(load):
    assert load("id,kind,value,starts_on\n1,research,yes,2020-01-01\n1,research,no,2023-01-01").ok
    assert "yes here and no from 2023-01-01 in the registry" in load("id,research_consent\n1,yes").text
    assert "Nothing was added" in load("id,research_consent\n1,no").text
    assert load("id,research_consent,contact_consent\n2,1,0").ok
    today = Site.objects.get().today()
    assert details()[2:] == [f"2 contact no {today}", f"2 research yes {today}"]


def test_a_column_that_only_shares_a_name_is_left_out_and_said_to_be(load):
    text = "id,date,phq9,condition,sex\n1,2024-01-15,5,control,1\n2,2024-01-15,5,placebo,2"
    assert "condition: Its values are not those of Condition" in load(text).text
    assert details() == []
    assert "What does “2” mean in column sex?" in load(text, "--set", "columns.sex=sex").text
    assert load(text, "--set", "values.sex.1=male", "--set", "values.sex.2=female").ok
    assert details() == ["1 sex male", "2 sex female"]


def test_contradictions_and_bad_values_are_all_listed(load):
    ran = load("""
        id,sex,dob,email,dmt,dmt_start,dmt_end
        1,F,1980-01-01,,,,
        1,M,1981-01-01,,,,
        2,,,not an address,,,
        3,,,,copaxone,2021-01-01,2020-01-01
        4,,,,copaxone,,
    """)
    phrases = ["male here and female at line 2", "another birth date at line 2", "Line 4, column email"]
    phrases += ["The end is before the start", "needs a date", "5 faults"]
    assert [phrase for phrase in phrases if phrase not in ran.text] == []


def test_a_gap_in_an_identity_is_filled_and_a_change_is_a_conflict(load):
    assert load("id,date,phq9\n1,2024-01-15,5").ok
    assert "visit in the registry before" in load("id,dob\n1,2024-06-01").text
    assert load("id,dob\n1,1980-01-01").ok
    assert "“1981-01-01” here and “1980-01-01” in the registry" in load("id,dob\n1,1981-01-01").text
    assert Identity.objects.get().birth_date == date(1980, 1, 1)


def test_a_year_alone_is_asked_about(load):
    text = "id,ms_type,diagnosis_date\n1,RRMS,2010"
    assert "1 July 2010" in load(text).text
    assert load(text, "--set", "partial_dates=middle").ok
    assert details() == ["1 condition ms 2010-07-01", "1 ms_type relapsing"]


def test_neither_a_date_of_contact_nor_a_typist_s_address_is_taken_for_the_patient_s(load):
    rows = "\n".join(f"{at},2024-01-15,nurse@example.org,5" for at in range(3))
    assert load(f"id,contact_date,Email Address,phq9\n{rows}").ok
    assert details() == []
    assert not Identity.objects.exclude(email="").exists()


def test_a_file_whose_columns_all_fall_away_enrols_nobody(load):
    assert not load("id,steroids\n1,IV").ok
