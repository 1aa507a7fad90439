import pandas as pd
import pyreadstat
import pytest

from registry.models import Patient
from registry.reading import read_responses
from tests.exchange.importing.support import PHQ, answers, is_empty, run_import, scores, values

DAY = ("--date", "2024-01-15")
HADS = ",".join(f"hads{n}" for n in range(1, 15))


def test_identifiers_are_text(load):
    assert load('id,date,phq9\n001017,2024-01-01,1\n1017,2024-01-01,2\n100000,2024-01-01,3\n"1017 ",2024-02-01,4').ok
    assert sorted(Patient.objects.values_list("identity__identifier", flat=True)) == ["001017", "100000", "1017"]


def test_a_shortened_or_missing_identifier_is_a_fault(load):
    text = load("id,phq9\n1.23457E+11,5\n,5", *DAY).text
    assert "a spreadsheet has shortened" in text
    assert "Line 3, column id: The patient’s identifier is missing" in text


def test_lost_leading_zeros_are_pointed_out(load):
    assert load("id,phq9\n0007,5", *DAY).ok
    assert "such as 0007" in load("id,phq9\n7,5", *DAY, "--dry-run").text


def test_decimal_commas_and_statuses(load):
    assert load("id;walk1;walk2;edss\n1;5,4;;2,5\n2;Unable;not done;\n3;6.1 s;;", *DAY).ok
    assert values("walk") == ["5.4", "unable", "6.1"]


def test_an_absent_item_is_named_with_the_unused_column(load):
    text = "id,anxious,gad2,gad3,gad4,gad5,gad6,gad7\n1,0,3,3,3,3,3,3"
    ran = load(text, *DAY)
    assert "item gad1" in ran.text
    assert "Not used: anxious" in ran.text
    assert is_empty()
    assert load(text, *DAY, "--set", "columns.anxious=gad1").ok
    assert values("gad7_total") == ["18"]


def test_a_phq8_is_asked_about(load):
    text = f"id,{PHQ.removesuffix(',phq9')}\n1,2,2,2,2,2,2,2,2"
    assert "PHQ-8" in load(text, *DAY).text
    assert load(text, *DAY, "--set", "absent_items.phq9=blank").ok
    assert values("phq9_total") == ["18"]


def test_difficulty_stays_out_of_the_total_and_one_item_gives_none(load):
    assert load(f"id,{PHQ},difficulty\n1,3,3,3,3,3,3,3,3,3,3\n2,0,0,0,0,0,0,0,0,0,\n3,2,,,,,,,,,", *DAY).ok
    assert values("phq9_total") == ["27", "0", ""]


def test_totals_without_items(load):
    assert load("id,phq9\n1,14\n2,0\n3,2", *DAY).ok
    assert values("phq9_total") == ["14", "0", "2"]
    responses = read_responses(["phq9"])["phq9"]
    assert responses.score("phq9_total").stated.all()
    assert not responses.instrument.reports_self_harm(responses.answers).any()


def test_a_sum_of_empty_cells_is_not_taken_for_recovery(load):
    text = f"id,{PHQ},phq9_total\n1,1,1,1,1,1,1,1,1,0,8\n2,,,,,,,,,,0"
    assert "where no item is answered" in load(text, *DAY).text
    assert load(text, *DAY, "--set", "zero_totals=blank").ok
    assert values("phq9_total") == ["8"]


def test_words_outrank_numbers(load):
    cells = (
        "1 - Not at all,Several days (2),MORE THAN HALF THE DAYS,LA6571-9,Beinahe jeden Tag,0,Prefer not to say,0,-99"
    )
    ran = load(f"id,{PHQ}\n1,{cells}", *DAY)
    assert answers("phq9")[0][:9] == [0, 1, 2, 3, 3, 0, None, 0, None]
    assert "-99 in 1 cell" in ran.text


def test_other_words_can_be_declared(load):
    assert "Line 3, column phq1: Item 1 (interest) must be" in load("id,phq1,phq2\n1,1,0\n2,often,0", *DAY).text
    text = "id,phq1,phq2\n1,often,often"
    assert load(text, *DAY).text.count("Which answer is “often”") == 1
    assert load(text, *DAY, "--set", "values.phq9 items.often=2").ok
    assert values("phq2_total") == ["4"]


def test_a_code_is_no_score_where_labels_show_another_coding(db, tmp_path):
    labels = {1: "Not at all", 2: "Several days", 3: "Mostly", 4: "Nearly every day"}
    frame, path = pd.DataFrame({"id": ["1"], "phq1": [3], "phq2": [4]}), tmp_path / "file.sav"
    pyreadstat.write_sav(frame, str(path), variable_value_labels={"phq1": labels, "phq2": labels})
    options = ("--site", "A", "--create-sites", *DAY)
    assert "Which answer is “Mostly”" in run_import(path, *options).text
    assert run_import(path, *options, "--set", "values.phq1.3=2").ok
    assert values("phq2_total") == ["5"]


def test_a_missing_code_never_blanks_a_value_that_is_in_range(load):
    text = "id,phq1,phq2,gad7_total,sdmt\n1,9,1,9,99"
    assert "Is 9 a code for missing?" in load(text, *DAY).text
    declared = (*DAY, "--set", "missing_codes.9=blank", "--set", "missing_codes.99=blank")
    assert "What does “99” mean in column sdmt?" in load(text, *declared).text
    assert load(text, *declared, "--set", "values.sdmt.99=99").ok
    assert (answers("phq9")[0][:2], values("gad7_total"), values("sdmt")) == ([None, 1], ["9"], ["99"])


def test_many_forms_without_a_zero_are_asked_about(load):
    rows = "\n".join(f"{at},1,2,1,3,1,2,1,1,1" for at in range(40))
    assert "1-4 coding" in load(f"id,{PHQ}\n{rows}", *DAY).text


def test_box_positions_are_asked_about_and_reversed(load):
    text = f"id,{HADS}\n1,3,0,3,0,3,3,0,3,0,3,3,0,3,0\n2,2,1,2,0,3,2,1,3,0,2,2,1,3,0"
    assert "Box positions: line 2 has HADS anxiety 0 and HADS depression 0" in load(text, *DAY).text
    assert load(text, *DAY, "--set", "hads=positions").ok
    assert values("hads_anxiety") == ["0", "4"]


def test_the_ten_item_hads_gives_no_seven_item_score(load):
    kept = ",".join(f"hads{n}" for n in (1, 2, 3, 4, 5, 6, 8, 9, 12, 13))
    assert load(f"id,{kept}\n1{',2' * 10}", *DAY).ok
    assert (values("hads_anxiety"), values("hads_anxiety5")) == ([""], ["10"])


def test_wide_layout(load):
    ran = load("""
        id,sex,date_v1,phq9_v1,edss_v1,date_v2,phq9_v2,edss_v2
        1,F,2024-01-15,15,2,2024-04-15,6,2.5
        2,M,2024-02-15,9,,,,
    """)
    assert "2 rows read: 2 new" in ran.text
    expected = {("A", "1", "2024-01-15"): "15", ("A", "1", "2024-04-15"): "6", ("A", "2", "2024-02-15"): "9"}
    assert scores("phq9_total") == expected


def test_wide_layout_without_dates_asks_for_each(load):
    text = "id,phq9_pre,phq9_post\n1,15,6"
    assert "date of visit “post”" in load(text, *DAY).text
    assert load(text, "--set", "visit_dates.pre=2024-01-01", "--set", "visit_dates.post=2024-03-01").ok
    assert values("phq9_total") == ["15", "6"]


@pytest.mark.parametrize(
    ("header", "name"), [("item", "phq{n}"), ("questionnaire,question", "PHQ-9,{n}"), ("variable", "PHQ9_{n}")]
)
def test_long_layout(load, header, name):
    rows = [f"{who},2024-01-15 10:0{n},{name.format(n=n)},{(n + who) % 3}" for who in (1, 2) for n in range(1, 10)]
    other = f"1,2024-01-15,{'Vitals,' * (',' in header)}weight,70"
    ran = load("\n".join([f"id,date,{header},value", *rows, rows[0], other]))
    assert values("phq9_total") == ["9", "9"]
    assert "20 rows read: 19 new, 1 left out" in ran.text


def test_long_layout_names_both_lines_of_a_contradiction(load):
    ran = load("id,date,item,value\n1,2024-01-15,edss,2\n1,2024-01-15,EDSS,3\n2,2024-01-15,edss,0.5")
    assert "Line 2, column edss: The same visit has 2 here and 3 at line 3" in ran.text
    assert "Line 4" in ran.text


def test_each_instrument_may_have_its_own_date(load):
    assert load("id,date,phq9,edss,edss_date\n1,2024-01-15,5,2,2023-12-01\n2,2024-01-15,5,3,").ok
    assert sorted(day for _, _, day in scores("edss")) == ["2023-12-01", "2024-01-15"]


def test_a_site_given_on_the_enrolment_row_holds_for_the_others(load):
    assert load("record_id,site,date,phq9\n1,North,,\n1,,2024-01-15,5").ok
    assert list(scores("phq9_total")) == [("NORTH", "1", "2024-01-15")]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("id,date,q1,q2\n1,2024-01-15,1,1", "No column is recognised"),
        ("who,date,phq9\n1,2024-01-15,1", "patient’s identifier"),
        ("id,date,phq9", "no rows"),
        ("id,date,phq9\n1,2024-01-15,", "No row of the file holds"),
        ("id,referred,phq9\n1,2024-01-15,1", "If column referred holds it"),
    ],
)
def test_a_file_that_gives_nothing_says_why(load, text, phrase):
    ran = load(text)
    assert not ran.ok
    assert phrase in ran.text


def test_a_faulty_mapping_is_named(load):
    assert "Did you mean" in load("id,x\n1,1", "--set", "columns.x=gad_1").text
    assert "no setting “order”" in load("id,x\n1,1", "--set", "order=1").text


@pytest.mark.parametrize(
    "header",
    [
        ",,PHQ-9,,,,,,,,,GAD-7\nDate,ID,1,2,3,4,5,6,7,8,9,Total",
        "Date,ID,PHQ-9,,,,,,,,,GAD-7\n,,Q1,Q2,Q3,Q4,Q5,Q6,Q7,Q8,Q9,Score",
        f"Start Date,Patient ID,How often?,,,,,,,,,GAD-7\n,Open-Ended Response,{PHQ},Response",
    ],
)
def test_headers_in_two_rows(load, header):
    ran = load(f"{header}\n2024-01-15,1,1,1,1,1,1,1,1,1,0,12\n2024-01-15,2,2,1,1,1,1,1,1,1,0,3")
    assert (values("phq9_total"), values("gad7_total")) == (["8", "9"], ["12", "3"]), ran.text


def test_a_peg_time_without_hands_is_kept_beside_other_ms_measures_only(load):
    assert load("id,date,walk,peg\n1,2024-01-15,5.2,23.7").ok
    assert load("id,date,phq9_total,peg\n2,2024-01-15,4,6").ok
    assert read_responses()["pegs"].score("peg").values.tolist() == [23.7]
