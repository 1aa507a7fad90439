import json

import numpy as np
import pytest

from moodbase.analyse import main


@pytest.fixture
def scores(tmp_path):
    random = np.random.default_rng(0)
    table = np.digitize(random.normal(size=(200, 1)) * 2 + random.normal(size=(200, 4)), [-1, 0, 1])
    table[:, 3] = 3 - table[:, 3]
    rows = [";".join(map(str, row)) + ";text" for row in table]
    rows[4] = ";3;3;0;text"
    path = tmp_path / "scores.csv"
    path.write_text("\n".join(["a;b;c;d;note", *rows]))
    return str(path)


def test_the_tables_point_out_a_reversed_item(scores, capsys):
    main(["mokken", scores, "--items", "a,b,c,d"])
    printed = capsys.readouterr().out
    assert "199 rows analysed, 1 left out" in printed
    assert "negatively with the rest): d." in printed


def test_json_lists_what_was_imputed(scores, capsys):
    main(["mokken", scores, "--items", "a, b, c, d", "--reverse", "d", "--missing", "two-way", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["imputed"] == [{"row": 5, "item": "a", "value": 3}]
    assert result["probably_reversed"] == []


@pytest.mark.parametrize(
    ("items", "message"), [("a,z", "Unknown item.* z not found"), ("a,note", "note.*integer"), ("a,a", "repeated")]
)
def test_wrong_items_are_refused(scores, items, message):
    with pytest.raises(SystemExit, match=message):
        main(["mokken", scores, "--items", items])
