import pytest

from tests.exchange.importing.support import PHQ_ITEMS, targets

HADS_ITEMS = [f"hads{n}" for n in range(1, 15)]


@pytest.mark.parametrize(
    "pattern",
    [
        "PHQ{n}",
        "phq_0{n}",
        "phq9_{n}",
        "PHQ-9 Q{n}",
        "PHQ9 item {n}",
        "phq9q{n}",
        "phq9{n}",
        "PHQ90{n}",
        "phq9_{letter}",
        "phq_1{letter}",
        "phq.{n}",
        "PHQ9[SQ00{n}]",
        "phq9_{n}_score",
        "mood_phq{n}",
        "DPQ0{n}0",
        "Patient Health Questionnaire-9 question {n}",
    ],
)
def test_numbered_items(pattern):
    assert targets(*(pattern.format(n=n, letter="abcdefghi"[n - 1]) for n in range(1, 10))) == PHQ_ITEMS


def test_items_named_by_meaning_or_reworded():
    meanings = ("interest", "mood", "sleep", "energy", "appetite", "failure", "concentration", "moving", "self_harm")
    assert targets(*(f"phq9_{meaning}" for meaning in meanings)) == PHQ_ITEMS
    reworded = [
        "1. Little interest or pleasure in doing things?",
        "2. Feeling down, depressed or hopeless",
        "3. Trouble falling asleep, staying asleep, or sleeping too much",
        "4. Feeling tired / little energy",
        "5. Poor appetite or over-eating",
        "6. Feeling bad about yourself - or that you're a failure",
        "7. Trouble concentrating on things like reading the paper",
        "8. Moving or speaking so slowly that others have noticed, or being fidgety",
        "9. Thoughts that you would be better off dead, or of hurting yourself",
    ]
    assert targets(*reworded) == PHQ_ITEMS


@pytest.mark.parametrize(
    "header",
    [
        "phq9_complete",
        "phq3_comment",
        "phq15_1",
        "phq9_severity",
        "phq9_adjusted",
        "phq0",
        "trouble_sleeping",
        "pain",
        "phq2_total",
        "phq8_total",
        "hads_total",
        "hads_anxiety5",
        "walk_distance",
        "edss_pyramidal",
        "ip_address",
    ],
)
def test_lookalikes_are_left_alone(header):
    assert targets(header) == [""]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (["phq9", "gad7"], ["phq9_total", "gad7_total"]),
        (
            ["PHQ-9 Score", "GAD7_sum", "HADS-A", "hads_dep"],
            ["phq9_total", "gad7_total", "hads_anxiety", "hads_depression"],
        ),
        (["phq9", "phq9_item9"], ["phq9_total", "phq9"]),
        (["phq9_total", "phq9"], ["phq9_total", "phq9"]),
        (["phq2", "phq9"], ["", "phq9_total"]),
        ([*PHQ_ITEMS, "PHQ-9"], [*PHQ_ITEMS, "phq9_total"]),
        (["last_phq9", "phq9"], ["", "phq9_total"]),
        ([*PHQ_ITEMS, "last_phq9", "Thoughts of hurting yourself"], [*PHQ_ITEMS, "", "phq9"]),
        ([*(f"phq9_{n}" for n in range(1, 10)), "phq9"], [*PHQ_ITEMS, "phq9_total"]),
    ],
)
def test_a_bare_instrument_name_is_its_total(headers, expected):
    assert targets(*headers) == expected


def test_hads_items_by_subscale_or_printed_number():
    assert targets(*(f"HADS_{'DA'[n % 2]}{(n + 1) // 2}" for n in range(1, 15))) == HADS_ITEMS
    assert targets(*(f"HADS_{'DA'[n % 2]}{n}" for n in range(1, 15))) == HADS_ITEMS
    assert targets(*(f"hads{n}{'da'[n % 2]}" for n in range(1, 15))) == HADS_ITEMS


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ("T25FW Trial 1 (s)", "walk1"),
        ("t25fw_t2", "walk2"),
        ("T25FW", "walk1"),
        ("9HPT dominant hand trial 2", "peg_dominant2"),
        ("nhpt_nondom_1", "peg_other1"),
        ("EDSS score", "edss"),
        ("SDMT total correct", "sdmt"),
        ("PASAT-3", "pasat"),
        ("ps_fatigue", "fatigue"),
        ("Visit date (dd/mm/yyyy)", "date"),
        ("DateOfVisit", "date"),
        ("phq9_date", "phq9_date"),
        ("MRN", "patient_id"),
        ("Study Centre", "site"),
        ("D.O.B.", "birth_date"),
        ("Surname", "family_name"),
        ("MS diagnosis date", "condition.ms_date"),
        ("date_of_death", "follow_up.died_date"),
        ("DMT start date", "dmt_date"),
        ("dmt_stop", "dmt_end"),
        ("research_consent_date", "research_date"),
    ],
)
def test_other_headers(header, target):
    assert targets(header) == [target]


@pytest.mark.parametrize(
    ("pattern", "visits"),
    [
        ("{name}_{visit}", {"1": "1", "2": "2"}),
        ("{name}.{visit}", {"t0": "0", "t1": "1"}),
        ("{visit}_{name}", {"v1": "1", "v2": "2"}),
        ("{name} {visit}", {"BL": "baseline", "6m": "month 6"}),
        ("{name}_{visit}", {"spring": "spring", "autumn": "autumn"}),
    ],
)
@pytest.mark.parametrize("item", ["phq{}", "phq9_{}"])
def test_wide_layouts(pattern, visits, item):
    names = ["date", *(item.format(n) for n in range(1, 10))]
    headers = [pattern.format(name=name, visit=visit) for visit in visits for name in names]
    assert targets(*headers) == [f"{target}@{visit}" for visit in visits.values() for target in ["date", *PHQ_ITEMS]]


def test_numbered_totals_are_visits_only_beside_their_dates():
    assert targets("date_1", "phq9_1", "date_2", "phq9_2") == ["date@1", "phq9_total@1", "date@2", "phq9_total@2"]
    assert targets("date", "phq9_1", "phq9_2") == ["date", "phq1", "phq2"]
    assert targets("date", "walk_t1", "walk_t2") == ["date", "walk1", "walk2"]
    assert targets("date", "phq9", "date", "phq9") == ["date", "phq9_total", "date@2", "phq9_total@2"]


def test_a_first_visit_may_have_no_suffix():
    names = ["date", *PHQ_ITEMS, "walk1", "walk2"]
    assert targets(*names, *(f"{name}_2" for name in names)) == [*names, *(f"{name}@2" for name in names)]


def test_a_mean_is_not_taken_for_a_trial_beside_another():
    assert targets("walk", "walk2", "peg_other") == ["", "walk2", "peg_other1"]


@pytest.mark.parametrize("pattern", ["{event}_{name}", "{name}.{event}"])
def test_a_redcap_event_names_a_visit(pattern):
    events = {"baseline_arm_1": "baseline", "6_months_arm_1": "month 6", "annual_review_arm_2": "annual review arm 2"}
    names = ["date", *PHQ_ITEMS]

    found = targets(*(pattern.format(event=event, name=name) for event in events for name in names))
    assert found == [f"{name}@{visit}" for visit in events.values() for name in names]


@pytest.mark.parametrize("mark", "._")
def test_the_suffixes_of_a_merge_are_visits_unless_they_share_a_date(mark):
    def suffixed(names, mark):
        return [f"{name}{mark}{side}" for side in "xy" for name in names]

    assert targets(*suffixed(["date", *PHQ_ITEMS], mark)) == suffixed(["date", *PHQ_ITEMS], "@")
    assert targets(*suffixed(PHQ_ITEMS, mark)) == suffixed(PHQ_ITEMS, "@")
    assert targets("date", *suffixed(["site", *PHQ_ITEMS], mark)) == ["date", *["site", *PHQ_ITEMS] * 2]


def test_a_shortened_name_is_enough_for_a_whole_questionnaire():
    assert targets(*(f"HAD{n}" for n in range(1, 15))) == HADS_ITEMS
    assert targets("had1", "had2", "had_depression_before") == ["", "", ""]
