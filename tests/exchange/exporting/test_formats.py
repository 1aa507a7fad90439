import hashlib
import io
import json
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from exchange.exporting import frames, people
from exchange.exporting.formats import workbook
from exchange.exporting.formats.delimited import write_csv
from exchange.exporting.formats.statistical import write_dta, write_sav
from exchange.exporting.rows import to_rows
from exchange.exporting.schema import Column, Table
from registry.models import Action, AuditEvent
from tests.exchange.researching import Study, awkward_registry, export

TABLE = Table(
    "example",
    "",
    (
        Column("id", "Identifier", "text"),
        Column("day", "Day", "date"),
        Column("score", "Score", "integer", {"0": "Not at all"}),
        Column("time", "Time", "number"),
        Column("why", "Why missing", "category", {"blank": "Blank", "unable": "Unable"}),
    ),
)
ROWS = to_rows(
    TABLE,
    {
        "id": ["0007", '=HYPERLINK("x")', "'+1", "Zoë, Jr", ""],
        "day": [date(2024, 2, 29), None, date(1900, 1, 1), date(1931, 12, 31), date(1970, 1, 1)],
        "score": [0, np.nan, 27, -1, np.inf],
        "time": [6.0, 0.1 + 0.2, -np.inf, -0.000001, 1e-7],
        "why": np.array([-1, 0, 1, -1, -1]),
    },
)


def test_csv_is_written_exactly_so_because_snapshots_must_never_change():
    assert b"".join(write_csv(TABLE, [ROWS[:0], pa.concat_tables([ROWS[:0], ROWS[:2]]), ROWS[2:]])).decode() == (
        "id,day,score,time,why\n"
        '"0007",2024-02-29,0,6,\n'
        '"\'=HYPERLINK(""x"")",,,0.30000000000000004,"blank"\n'
        '"\'\'+1",1900-01-01,27,,"unable"\n'
        '"Zoë, Jr",1931-12-31,-1,-0.000001,\n'
        ",1970-01-01,,1e-7,\n"
    )


@pytest.mark.parametrize(("write", "read"), [(write_sav, pyreadstat.read_sav), (write_dta, pyreadstat.read_dta)])
def test_statistical_files_keep_values_dates_and_labels(tmp_path, write, read):
    (tmp_path / "file").write_bytes(b"".join(write(TABLE, [ROWS[:2], ROWS[2:]])))
    frame, meta = read(tmp_path / "file")

    assert frame["id"].tolist()[:4] == ROWS["id"].to_pylist()[:4]
    assert frame["day"].dropna().tolist() == ROWS["day"].drop_null().to_pylist()
    np.testing.assert_array_equal(frame["time"], ROWS["time"].to_numpy())
    assert frame["why"].map(meta.variable_value_labels["why"]).dropna().tolist() == ["blank", "unable"]
    assert meta.variable_value_labels["score"] == {0: "Not at all"}
    assert meta.column_labels[-1] == "Why missing"


def test_a_workbook_has_no_formula_and_goes_on_to_another_sheet(monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 3)
    book = openpyxl.load_workbook(io.BytesIO(b"".join(workbook.write_xlsx(TABLE, [ROWS]))))

    assert book.sheetnames[:3] == ["example", "example 2", "codebook"]
    assert [(cell.value, cell.data_type) for cell in book["example"]["A"][1:3]] == [
        ("0007", "s"),
        ('=HYPERLINK("x")', "s"),
    ]
    days = [cell.value and cell.value.date() for name in book.sheetnames[:2] for cell in book[name]["B"][1:]]
    assert days == ROWS["day"].to_pylist()


def test_parquet_holds_the_rows_of_the_json_pages_with_labels(db):
    awkward_registry()
    study = Study()
    table = pq.read_table(io.BytesIO(study.file("visits", "parquet")))

    assert json.loads(json.dumps(table.to_pylist(), default=str)) == study.rows("visits")
    assert table.schema.field("phq9_total").metadata[b"label"] == b"PHQ-9 total"


def test_the_manifest_gives_each_tables_count_and_checksum(db):
    awkward_registry()
    study = Study()
    archive = zipfile.ZipFile(io.BytesIO(study.file("all")))
    manifest = json.loads(archive.read("manifest.json"))

    for table in manifest["tables"]:
        content = archive.read(f"{table['name']}.csv")
        assert hashlib.sha256(content).hexdigest() == table["csv_sha256"]
        assert len(pd.read_csv(io.BytesIO(content))) == table["rows"]
    assert (manifest["patients"], manifest["excluded"]) == (4, {"no_consent": 1, "withdrawn_since": 0})
    assert study.json("manifest/", table="visits")["tables"] == [manifest["tables"][1]]


@pytest.fixture
def failing_second_group(db, monkeypatch):
    awkward_registry()
    monkeypatch.setattr(people, "PATIENTS_PER_GROUP", 2)
    calls, build = [], frames.visits_frame

    def visits_frame(group):
        calls.append(group)
        if len(calls) > 1:
            raise RuntimeError
        return build(group)

    monkeypatch.setattr(frames, "visits_frame", visits_frame)


@pytest.mark.parametrize(("format", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_a_broken_stream_cannot_be_read_and_is_logged_as_broken(failing_second_group, format, read):
    received = io.BytesIO()
    with pytest.raises(RuntimeError):
        received.writelines(Study().get("visits/", format=format).streaming_content)

    assert received.tell() > 1000
    with pytest.raises(ValueError, match=r"EOF inside string|magic bytes"):
        read(io.BytesIO(received.getvalue()))
    started, ended = AuditEvent.objects.filter(action=Action.EXPORTED).order_by("pk")
    assert (started.detail["outcome"], ended.detail["outcome"]) == ("started", "broken")
    assert ended.detail["rows"] > 0


def test_a_broken_command_leaves_no_file(failing_second_group, tmp_path):
    with pytest.raises(RuntimeError):
        export(tmp_path, "visits", "--identified")

    assert list(tmp_path.iterdir()) == []
