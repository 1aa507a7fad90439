import json
import subprocess
import sys

import pytest

from moodbase.analyse import main
from tests.predictions.prognosis.studies import simulate, with_gaps


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    columns = with_gaps(simulate(300, 4), "history")
    columns |= {
        "everyone": [1] * 300,
        "slip": [*range(299), "12a"],
        "site": [f"0{name[1]}" for name in columns["site"]],
    }
    rows = [list(columns), *zip(*columns.values(), strict=True), ["01", *[""] * (len(columns) - 1)]]
    path = tmp_path_factory.mktemp("prognosis") / "patients.csv"
    path.write_text("\n".join(",".join(map(str, row)).replace("nan", "NA") for row in rows))
    return ["prognosis", str(path), "--outcome", "y", "--site", "site", "--predictors", "score,history"]


def test_json_keeps_sites_and_thresholds_as_typed(command, capsys):
    main([*command, "--thresholds", ".25,0.50", "--omit-sites", "03", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["n"], result["n_dropped"]) == (225, 1)
    assert list(result["site_effects"]) == ["00", "01", "02"]
    assert list(result["thresholds"]) == [".25", "0.50"]


def test_the_tables_show_every_step(command, capsys):
    options = "--arm arm --nonlinear score --explore grade --imputations 2 --bootstraps 3"
    main([*command, *options.split()])
    printed = capsys.readouterr().out
    for part in ("2 imputations", "Fractional polynomials", "grade=top", "Each site left out", "from 3 replicates"):
        assert part in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--outcome everyone", "everyone has only events"),
        ("--outcome grade", "grade must be binary"),
        ("--arm score", "score is named twice"),
        ("--arm noise", "noise must be binary"),
        ("--explore weight", "weight not found"),
        ("--explore slip", "slip, line 301: “12a” is not a number"),
        ("--omit-sites 3", "Site 3 of --omit-sites was not found"),
        ("--omit-sites 00,01,02,03", "No row is left"),
        ("--nonlinear noise", "noise of --nonlinear was not found"),
        ("--predictors grade --nonlinear grade", "grade of --nonlinear must be numeric"),
        ("--imputations 1", "--imputations must be"),
        ("--bootstraps -1", "--bootstraps must be"),
        ("--thresholds 20", "--thresholds are risks between 0 and 1"),
    ],
)
def test_bad_input_is_refused_by_name(command, options, message):
    with pytest.raises(SystemExit, match=message):
        main([*command, *options.split()])


def test_sample_size_loads_no_heavy_library():
    script = (
        "import sys; from moodbase.analyse import main;"
        "main('sample-size --parameters 8 --prevalence 0.2 --cox-snell 0.0945'.split());"
        "print({'scipy', 'pandas', 'numba', 'django'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "722 patients with 145 events" in printed
    assert printed.endswith("set()\n")
