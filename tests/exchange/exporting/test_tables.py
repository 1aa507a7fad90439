import hashlib
import json
from datetime import date

import pytest
from django.core.management import CommandError

from clinic.chart.record import Record
from exchange.exporting.measures import SCORING_VERSION
from exchange.exporting.tables import catalogue
from registry.instruments import INSTRUMENTS, NOT_DONE
from registry.models import Source
from registry.writing import ResponseBatch, change
from tests.exchange.researching import Study, awkward_registry, consenting, export, rows_of
from tests.factories import add_detail, add_response, make_site

pytestmark = pytest.mark.django_db


def pick(row, *names):
    return tuple(row[name] for name in names)


def test_a_visit_tells_zero_blank_unable_and_not_done_apart(tmp_path):
    awkward_registry()
    visits = {
        pick(row, "site", "patient_id", "date"): row for row in rows_of(export(tmp_path, "visits", "--identified"))
    }

    january, may = visits["NORTH", "0007", "2024-01-15"], visits["NORTH", "0007", "2024-05-28"]
    assert pick(january, "phq9_total", "phq9_total_prorated", "phq9_total_band", "self_harm") == (
        "23",
        "1",
        "severe",
        "1",
    )
    assert pick(january, "gad7_total", "gad7_total_missing", "walk", "walk_partial") == ("0", "", "6.2", "0")
    assert pick(january, "peg_dominant", "peg_dominant_partial", "peg_dominant2_missing") == ("20.125", "1", "not_done")
    assert pick(january, "peg_other", "peg_other_missing", "edss_missing") == ("", "unable", "not_recorded")
    assert pick(may, "phq9_total", "phq9_total_missing", "self_harm", "walk2_missing") == (
        "",
        "too_few_items",
        "",
        "blank",
    )
    short_form = visits["SOUTH", "0007", "2024-03-04"]
    assert pick(short_form, "hads_anxiety", "hads_anxiety5", "hads_reduced_positive_affect") == ("", "5", "8")
    assert pick(visits["SOUTH", "'-5", "2024-06-17"], "phq9_total", "phq9_total_stated") == ("12", "1")
    assert pick(visits["SOUTH", "7", "2024-11-29"], "phq9_total", "phq9_adjusted_missing") == ("0", "not_applicable")
    assert len(visits) == 7


def test_before_any_fit_the_published_weights_are_named_as_version_0():
    patient = consenting(make_site(), visits=[("2024-01-15", 12)])
    add_detail(patient, "condition", "ms")
    study = Study()

    [visit] = study.rows("visits")
    assert pick(visit, "phq9_adjusted", "phq9_adjusted_missing", "phq9_adjusted_version") == (None, "no_model", 0)
    assert visit["phq9_downweighted"] == pytest.approx(3 * (0.82 / 0.81 * 2 + 0.49 / 0.62 + 0.35 / 0.67), abs=0.1)
    assert ("adjustment", 0, 1) in [pick(row, "model", "version", "in_use") for row in study.rows("model_versions")]
    assert ("phq4.final", 0.35) in [pick(row, "parameter", "number") for row in study.rows("model_parameters")]


def add_second_response(patient, key, day, answers):
    instrument = INSTRUMENTS[key]
    row = instrument.row(dict(zip(instrument.columns, answers, strict=False)))
    with change(by=None, source=Source.IMPORT) as draft:
        draft.add_responses(
            ResponseBatch(instrument, patient=patient.pk, taken_on=day, answers=row), beside_others=True
        )


def short_hads(anxiety, depression):
    answers = dict(zip(INSTRUMENTS["hads"].columns, [anxiety, depression] * 7, strict=False))
    return list((answers | dict.fromkeys(INSTRUMENTS["hads"].short_form_omits, NOT_DONE)).values())


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("key", "forms", "expected"),
    [
        ("hads", [[3, 0] * 7, [1, 2] * 7], {"hads_anxiety": 21, "hads_depression": 14, "hads_depression5": 10}),
        ("hads", [short_hads(3, 0), short_hads(1, 2)], {"hads_anxiety5": 15, "hads_depression5": 10}),
        ("pegs", [[30, 30, 20, 20], [25, 25, 40, 40]], {"peg_dominant": 30, "peg_other": 40}),
    ],
)
def test_two_forms_of_one_day_give_the_scores_that_the_chart_shows(key, forms, expected, order):
    patient, (first, second) = consenting(make_site()), forms[::order]
    add_response(patient, key, "2024-01-15", first)
    add_second_response(patient, key, "2024-01-15", second)

    [visit], chart = Study().rows("visits"), Record(patient).scores
    assert {name: visit[name] for name in expected} == expected == {name: chart[name][0].value for name in expected}


def test_a_second_response_at_a_visit_never_hides_self_harm():
    patient = consenting(make_site(), visits=[("2024-01-15", 20)])
    add_second_response(patient, "phq9", "2024-01-15", [0] * 8 + [1])
    study = Study()

    assert [pick(row, "phq9_total", "self_harm") for row in study.rows("visits")] == [(20, 1)]
    assert [row["phq9_total"] for row in study.rows("phq9")] == [20, 1]


def test_episodes_and_predictions_keep_their_intervals():
    consenting(make_site(), visits=[("2022-01-10", 18), ("2022-04-10", 4), ("2022-07-01", 6), ("2022-11-10", 15)])
    study = Study()

    first = study.rows("episodes")[0]
    start, remission, relapse = map(date.fromisoformat, pick(first, "index_on", "remission_on", "relapse_on"))
    assert ((remission - start).days, (relapse - remission).days) == (90, 214)
    assert pick(first, "baseline", "phq9_remission", "outcome", "risk_missing") == (18, 4, "relapsed", "no_model")
    assert [row["date"] for row in study.rows("predictions")] == [row["date"] for row in study.rows("visits")[1:3]]


def test_every_table_has_its_columns_with_no_rows_and_the_codebook_describes_them():
    make_site()
    study = Study()
    codebook = {table["name"]: table["columns"] for table in study.json("codebook/")["tables"]}

    assert list(codebook) == list(catalogue(identified=False))
    for name, columns in codebook.items():
        assert study.file(name).decode().splitlines()[0].split(",") == [column["name"] for column in columns]
    restlessness = next(column for column in codebook["hads"] if column["name"] == "hads_restlessness")
    assert "groups only" in restlessness["note"]


@pytest.mark.parametrize("identified", [True, False])
def test_column_names_are_distinct_even_in_stata(identified):
    for table in catalogue(identified=identified).values():
        assert len({column.stata_name for column in table.columns}) == len(table.columns)
        assert max(len(column.stata_name) for column in table.columns) <= 32


def test_an_operators_adjustment_gets_columns_of_its_own(settings, tmp_path):
    settings.HOME = tmp_path
    (tmp_path / "config" / "adjustments").mkdir(parents=True)
    (tmp_path / "config" / "adjustments" / "gad7-ms.toml").write_text(
        'title = "GAD-7 in MS"\nscale = "gad7_total"\ncondition = "ms"\ncovariates = ["fatigue"]\n'
        '[paths]\nA = { item = "gad4", covariates = ["fatigue"] }\n'
    )
    awkward_registry()

    assert rows_of(export(tmp_path, "visits", "--identified"))[0]["gad7_ms_adjusted_missing"] == "no_model"


def test_the_scoring_version_is_raised_when_a_rule_changes():
    first_release = ("phq9", "gad7", "hads", "performance", "walk", "pegs", "edss", "sdmt", "pasat")
    rules = [
        [scale.key, scale.method, scale.groups, scale.min_answered, [band.lowest for band in scale.bands]]
        for key in first_release
        for scale in INSTRUMENTS[key].scales.values()
    ]

    assert (SCORING_VERSION, hashlib.sha256(json.dumps(rules).encode()).hexdigest()[:8]) == (1, "f65dffb0")


def test_the_command_gives_what_the_api_gives(tmp_path):
    awkward_registry()
    study = Study()

    assert export(tmp_path, "visits", "--project", "study", "--site", "south") == study.file("visits", site="SOUTH")
    assert export(tmp_path, "walk", "--project", "study", name="walk.parquet").startswith(b"PAR1")
    assert json.loads(export(tmp_path, "manifest", "--project", "study", name="m.json"))["excluded"]["no_consent"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["visit", "--identified"], "must be one of patients, visits"),
        (["details", "--project", "study"], "must be one of patients, visits"),
        (["visits", "--project", "other"], "The projects are: study"),
        (["visits", "--identified", "--site", "WEST"], "must be one of NORTH"),
        (["visits", "--project", "study", "--snapshot", "x"], "no snapshot of that name"),
        (["fhir", "--project", "study"], "needs --identified"),
    ],
)
def test_the_command_names_what_is_wrong_and_leaves_an_earlier_file_alone(tmp_path, arguments, cause):
    make_site("NORTH")
    Study()
    (tmp_path / "earlier").write_text("kept")

    with pytest.raises(CommandError, match=cause):
        export(tmp_path, *arguments, name="earlier")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
