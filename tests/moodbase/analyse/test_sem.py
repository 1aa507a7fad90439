import json

import pytest
from pytest import approx

from moodbase.analyse import main
from tests.scoring.cohort import FILE, ITEMS

BASELINE = f"dep =~ {' + '.join(ITEMS)}\nphq3 ~~ phq4\n"
MIMIC = BASELINE + "dep ~ fatigue\nphq4 ~ fatigue\n"


@pytest.fixture
def analyse(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lines = FILE.read_text().splitlines()[:401]
    files = {"data.csv": "\n".join(lines), "twice.csv": "\n".join([*lines, lines[7]])}
    for name, text in (files | {"base.txt": BASELINE, "mimic.txt": MIMIC, "typo.txt": BASELINE + "dep = x"}).items():
        (tmp_path / name).write_text(text)

    def run(command):
        main(command.split())
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in command else printed

    return run


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sem data.csv --model mimic.txt --estimator mlr", ["400 rows", "Scaling factor", "phq2 ~~ phq6"]),
        ("sem data.csv --model mimic.txt --estimator WLSMV", ["Shift", "phq1 | t1"]),
        ("sem data.csv --model base.txt --group sex --equal loadings --against base.txt", ["Group male", "on 8 df"]),
        (f"efa data.csv --items {','.join(ITEMS)} --factors 2", ["suggests 1 factor", "Communality", "RMSEA"]),
        ("adjust data.csv --model mimic.txt --baseline base.txt --id id", ["Down-weight", "Fell below 10"]),
    ],
)
def test_each_analysis_prints_tables_or_json(analyse, command, words):
    printed = analyse(command)
    assert [word for word in words if word not in printed] == []
    assert analyse(f"{command} --json")["n"] == 400


def test_adjust_scores_each_patient_by_the_weights_that_it_prints(analyse):
    result = analyse("adjust data.csv --model mimic.txt --baseline base.txt --id id --json")
    answers = dict(zip(ITEMS, map(int, FILE.read_text().splitlines()[2].split(",")[1:10]), strict=True))
    patient = result["patients"]["2"]
    assert patient["total"] == sum(answers.values())
    assert patient["downweighted"] == approx(sum(result["downweights"][item] * answers[item] for item in ITEMS))
    assert min(result["downweights"], key=result["downweights"].get) == "phq4"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sem data.csv --model typo.txt", "typo.txt: Line 3"),
        ("sem data.csv --model absent.txt", "absent.txt cannot be read"),
        ("sem data.csv --model base.txt --equal loadings", "needs --group"),
        ("sem data.csv --model base.txt --group sex --equal slopes", "not slopes"),
        ("sem data.csv --model base.txt --group id", "2 to 50"),
        ("sem data.csv --model base.txt --against mimic.txt", "only one has fatigue"),
        ("sem data.csv --model base.txt --estimator WLSMV --missing fiml", "complete rows"),
        ("efa data.csv --items phq1,phq2,sex --factors 1", "not a number"),
        ("efa data.csv --items phq1,phq2,phq2 --factors 1", "phq2 is named twice"),
        ("efa data.csv --items , --factors 1", "No columns"),
        ("adjust twice.csv --model mimic.txt --baseline base.txt --id id", "id 7 is on 2 rows"),
        ("adjust data.csv --model base.txt --baseline mimic.txt --id id", "differ in fatigue"),
    ],
)
def test_bad_input_gets_a_sentence(analyse, command, words):
    with pytest.raises(SystemExit, match=words):
        analyse(command)
