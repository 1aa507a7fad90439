"""Headers that a site means one way and that could be read another."""

from dataclasses import replace

import pytest

from exchange.files.table import Column
from exchange.importing.columns.plan import assign
from exchange.importing.mapping import Mapping
from registry.instruments import INSTRUMENTS
from tests.exchange.importing.support import PHQ, PHQ_ITEMS, answers, run_import, scores, targets, values
from tests.exchange.researching import consenting, export
from tests.factories import make_site

NUMBERED = [f"phq9_{n}" for n in range(1, 10)]
GERMAN = [
    "Wenig Interesse oder Freude an Ihren Tätigkeiten",
    "Niedergeschlagenheit, Schwermut oder Hoffnungslosigkeit",
    "Schwierigkeiten ein- oder durchzuschlafen oder vermehrter Schlaf",
    "Müdigkeit oder Gefühl, keine Energie zu haben",
    "Verminderter Appetit oder übermäßiges Bedürfnis zu essen",
    "Schlechte Meinung von sich selbst",
    "Schwierigkeiten, sich auf etwas zu konzentrieren",
    "Waren Ihre Bewegungen oder Ihre Sprache so verlangsamt",
    "Gedanken, dass Sie lieber tot wären oder sich Leid zufügen möchten",
]


@pytest.mark.parametrize(
    "pattern", ["{} (0-21)", "{} score (out of 21)", "Total {}", "Anxiety ({})", "{} Anxiety", "{} Summenscore"]
)
def test_a_described_total_is_not_an_item(pattern):
    assert targets(pattern.format("GAD-7")) == ["gad7_total"]


@pytest.mark.parametrize(
    "header",
    [
        "SDMT T-score",
        "sdmt_t",
        "SDMT (z-score)",
        "PASAT %",
        "PASAT (2 s)",
        "edss_time",
        "T25FW (m/s)",
        "GAD-7 (change)",
    ],
)
def test_a_transformed_result_is_not_the_result(header):
    assert targets(header) == [""]


@pytest.mark.parametrize("header", ["phq9_suicide", "phq9_si", "PHQ-9 Item 9 (suicidality)", "phq_suicidal_ideation"])
def test_the_self_harm_item_beside_a_total(header):
    assert targets("PHQ-9", header) == ["phq9_total", "phq9"]


@pytest.mark.parametrize("header", ["Q9", "Item 9", "suicidal_ideation", "selfharm", "self_harm"])
def test_a_column_that_may_be_the_self_harm_item_is_not_passed_over(load, header):
    text = f"patient_id,date,phq9_total,{header}\na,2024-01-15,12,2"
    asked = load(text)
    assert not asked.ok
    assert f"Column {header} may be the self-harm item" in asked.text
    assert load(text, "--set", f"columns.{header}=phq9").ok
    assert answers("phq9")[0][8] == 2


@pytest.mark.parametrize(
    "headers",
    [
        GERMAN,
        [f"PHQ{n}: pytanie {'abcdefghi'[n - 1]}" for n in range(1, 10)],
        *(
            [pattern.format(n) for n in range(1, 10)]
            for pattern in ("phq{}_score", "Q{}_PHQ9", "depression_phq{}", "PHQ-9 Pregunta {}")
        ),
    ],
)
def test_a_run_of_items(headers):
    assert targets(*headers) == PHQ_ITEMS


@pytest.mark.parametrize(("pattern", "count"), [("phq{}", 15), ("PHQ_{}", 4), ("phq{}_comment", 9)])
def test_other_runs_are_left_alone(pattern, count):
    assert targets(*(pattern.format(n) for n in range(1, count + 1))) == [""] * count


def test_the_totals_of_short_forms_are_not_items():
    assert targets(*PHQ_ITEMS, "phq2_score", "phq8_score") == [*PHQ_ITEMS, "", ""]
    assert targets(*NUMBERED, "phq2", "phq8", "phq9") == [*PHQ_ITEMS, "", "", "phq9_total"]
    assert targets("phq2_score", "phq9_score", "gad2_score", "gad7_score") == ["", "phq9_total", "", "gad7_total"]
    assert targets("phq1", "phq2") == ["phq1", "phq2"]


def test_a_visit_between_instrument_and_item():
    headers = [name for v in "12" for name in (f"date_v{v}", *(f"phq9_v{v}_{n}" for n in range(1, 10)))]
    assert targets(*headers) == [f"{target}@{v}" for v in "12" for target in ("date", *PHQ_ITEMS)]


def test_a_heading_may_name_the_hand():
    columns = [replace(Column.of("Trial 2", []), group=f"9HPT {hand}") for hand in ("dominant", "non-dominant")]
    assert [each.target for each in assign(columns, Mapping())] == ["peg_dominant2", "peg_other2"]


def test_the_row_counter_of_a_survey_tool_is_not_the_patient(load):
    text = "ID,Start time,Completion time,Email,{},phq9\n1,1/15/24 10:00,1/15/24 10:05,nurse@example.org,0007,12"
    assert "No column gives the patient" in load(text.format("Code word")).text
    assert load(text.format("What is your patient number?")).ok
    assert scores("phq9_total") == {("A", "0007", "2024-01-15"): "12"}


def test_a_short_survey_export_without_a_zero_is_questioned(load):
    text = f"StartDate,id,{PHQ}\nStart Date,id,{PHQ}\n2024-01-15,a,1,2,1,3,1,1,2,1,1"
    assert "suggests 1-4 coding" in load(text).text
    assert load(text, "--coding", "1-4").ok
    assert values("phq9_total") == ["4"]


def test_an_answer_may_explain_itself_in_brackets(load):
    assert load(f"id,date,{PHQ}\na,2024-01-15{',Several days (2-6 days)' * 9}").ok
    assert values("phq9_total") == ["9"]


def test_the_difficulty_question_after_the_gad7_is_not_the_phq9s():
    wording, gad = INSTRUMENTS["phq9"].item("phq_difficulty").wording, [f"gad{n}" for n in range(1, 8)]
    assert targets(*gad, wording) == [*gad, ""]
    assert targets(*PHQ_ITEMS, wording, *gad, wording) == [*PHQ_ITEMS, "phq_difficulty", *gad, ""]
    assert targets(*PHQ_ITEMS, *gad, wording) == [*PHQ_ITEMS, *gad, "phq_difficulty"]


def test_a_diagnosis_of_gad_is_not_a_total(load):
    assert "may be a diagnosis" in load("id,date,phq9,GAD\na,2024-01-15,12,1\nb,2024-01-15,3,0").text
    assert values("gad7_total") == []


def test_a_lost_separator_does_not_shift_the_answers(load):
    full, short = "{},2024-01-15,0,1,2,3,0,1,2,3,1", "{},2024-01-15,0,1,2,3,0,1,2,3"
    assert "Line 3 has 10 cells" in load("\n".join([f"id,date,{PHQ}", full.format("a"), short.format("b")])).text
    trimmed = [f"id,date,{PHQ}", full.format("a"), *map(short.format, "bcd"), "Exported today"]
    assert "Line 3 has 10 cells" in load("\n".join([*trimmed, short.format("e") + ","])).text
    assert load("\n".join(trimmed)).ok


@pytest.mark.parametrize("order", [1, -1])
def test_names_and_labels_in_two_rows(load, order):
    rows = [f"patient_id,date,{PHQ}", "Patient,Visit date," + ",".join(f'"{text}"' for text in GERMAN)][::order]
    assert load("\n".join([*rows, "a,2024-01-15,0,1,2,3,0,1,2,3,1"])).ok
    assert values("phq9_total") == ["13"]


def numbered(pattern, count):
    return ",".join(pattern.format(n) for n in range(1, count + 1))


@pytest.mark.parametrize("beside", [("", ""), (",edss", ",2")])
def test_columns_numbered_like_a_questionnaire_are_asked_about(load, beside):
    text = f"id,date,{numbered('dep{}', 9)}{beside[0]}\n1,2024-01-15,3,2,1,0,0,1,2,3,1{beside[1]}"

    asked = load(text)
    assert not asked.ok
    assert "--set numbered.dep=phq9" in asked.text
    assert load(text, "--set", "numbered.dep=ignore", "--dry-run").ok == bool(beside[0])
    assert load(text, "--set", "numbered.dep=phq9").ok
    assert values("phq9_total") == ["13"]


def test_one_answer_names_the_columns_of_every_visit(load):
    header = f"id,date_v1,{numbered('anx{}_v1', 7)},date_v2,{numbered('anx{}_v2', 7)}"

    assert load(f"{header}\n1,2024-01-15,3,2,1,0,0,1,2,2024-06-15,1,0,0,0,0,1,0", "--set", "numbered.anx=gad7").ok
    assert values("gad7_total") == ["9", "2"]


@pytest.mark.parametrize("cells", ["1,0,0,1,1,0,0,0,1", "1,5,6,2,3,4,1,7,2", "0,4,1,2,3,0,0,1,2"])
def test_ticks_and_longer_scales_are_not_asked_about(load, cells):
    assert load(f"id,date,edss,{numbered('fss{}', 9)}\n1,2024-01-15,2,{cells}").ok


BY_SIDE = """id,date,handedness,9HPT right hand trial 1,peg_r2,nhpt_left_1,peg_l2
1,2024-01-15,R,20,22,30,32
2,2024-01-15,Left-handed,20,22,30,32
2,2024-06-15,,24,26,34,36
"""


def test_right_and_left_peg_times_follow_each_patients_dominant_hand(load):
    assert load(BY_SIDE).ok
    assert (values("peg_dominant"), values("peg_other")) == (["21", "31", "35"], ["31", "21", "25"])


def test_an_unknown_dominant_hand_is_asked_for(load):
    text = f"{BY_SIDE}3,2024-01-15,,40,42,50,52"

    assert "not known for 1 patient, as at line 5" in load(text).text
    assert load(text, "--set", "dominant_hand=left").ok
    assert values("peg_dominant") == ["21", "31", "35", "51"]


def test_under_a_heading_the_dominant_hand_is_a_time():
    [found] = assign([replace(Column.of("Dominant hand", ["21.5"]), group="9HPT")], Mapping())

    assert found.target == "peg_dominant1"


@pytest.mark.parametrize("name", ["all.xlsx", "visits.csv", "visits.sav"])
def test_an_apostrophe_that_belongs_to_an_identifier_survives_every_format(db, tmp_path, name):
    site = make_site("A")
    for identifier in ("'-5", "-5"):
        consenting(site, identifier, visits=[("2024-01-15", len(identifier))])
    export(tmp_path, name.partition(".")[0], "--identified", name=name)

    assert "A: 0 new patients, 2 known" in run_import(tmp_path / name).text


def test_two_dominant_hands_are_a_fault_only_of_one_patient(load):
    assert "two dominant hands" in load(f"{BY_SIDE}1,2024-06-15,L,40,42,50,52").text
    assert "two dominant hands" not in load(BY_SIDE.replace("\n1,", "\n,").replace("\n2,", "\n,")).text
