import csv
import io
import json
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from exchange.files import delimited, limits
from exchange.files.errors import UnreadableFileError
from exchange.files.reading import read_tables
from moodbase.analyse.reading import read_data
from tests.exchange.importing.support import SAMPLES

CLEAN = {"id": ["007", "8"], "name": ["Zoë", "Müller"], "walk": ["5", "6"]}
QUICK = settings(
    max_examples=80, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def cells(path):
    [table] = read_tables(path)
    return {column.name: [column[row] for row in range(len(table))] for column in table.columns}


@pytest.mark.parametrize(
    "content",
    [
        "id,name,walk\r\n007,Zoë,5\r\n8,Müller,6".encode("utf-8-sig"),
        "id\tname\twalk\n007\tZoë\t5\n8\tMüller\t6\n".encode("utf-16"),
        "sep=;\rid;name;walk;\r007;Zoë;5;\r8;Müller;6;\r".encode("cp1252"),
        'Visits, 2024\n\n id , name , walk\n007, "Zoe\u0308", 5\n,,\n\n8, Müller ,6\n'.encode(),
        "Exported:|today\nid|name|walk\n---|---|---\n007|Zoë|5\nid|name|walk\n8|Müller|6\nTotal||11\n".encode(),
    ],
)
def test_text_however_it_was_saved(path, content):
    path.write_bytes(content)
    assert cells(path) == CLEAN


@QUICK
@given(
    st.lists(st.lists(st.from_regex(r"\Aa[ab1,;\" \n|]{0,4}b\Z"), min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_quoted_cells_come_back_as_written(path, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([["x", "y", "z"], *rows])
    path.write_bytes(text.getvalue().encode())
    assert cells(path) == dict(zip("xyz", map(list, zip(*rows, strict=True)), strict=True))


@QUICK
@given(
    st.sampled_from(["workbook.xlsx", "fhir-bundle.json", "clean.csv"]),
    st.integers(0, 6000),
    st.binary(max_size=3),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(path, name, at, junk):
    whole = (SAMPLES / name).read_bytes()
    path.write_bytes(whole[:at] + junk + whole[at + 3 :] * bool(junk))
    try:
        assert read_tables(path)[0].columns
    except UnreadableFileError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "empty"),
        (b"id,walk\n1,5\n2,5,4\n3,6", "Line 3 has more cells"),
        (b'id,walk\n1,5\n"2,5\n3,6', "stray quote"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "old .xls"),
        (b'{"a": 1}', "not FHIR"),
        (b'{"resourceType": "Patient", "id": "\\ud800"}', "valid UTF-8"),
        (b'{"resourceType": "Bundle", "entry": [3]}', "structure of FHIR"),
        (b'{"a":' + b"[" * 100_000, "nested too deeply"),
        (b"," * 6000 + b"a,b", "5,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(path, content, phrase):
    path.write_bytes(content)
    with pytest.raises(UnreadableFileError, match=phrase):
        read_tables(path)


@pytest.mark.parametrize(
    ("limit", "name", "phrase"),
    [
        ("MAX_FILE_BYTES", "clean.csv", "The file is"),
        ("MAX_ROWS", "clean.csv", "5 rows"),
        ("MAX_UNPACKED_BYTES", "workbook.xlsx", "Unpacked"),
        ("MAX_JSON_BYTES", "fhir-bundle.json", "The FHIR file is"),
    ],
)
def test_limits(monkeypatch, limit, name, phrase):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(UnreadableFileError, match=phrase):
        read_tables(SAMPLES / name)


def test_a_workbook_is_read_as_it_is_displayed(path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["C3"], sheet["D3"], sheet["E3"] = "id", "walk", "date"
    sheet["C4"], sheet["D4"], sheet["D5"], sheet["E5"] = 12, "#REF!", 5.4, date(2024, 1, 2)
    sheet["C4"].number_format = '"P-"0000'
    sheet.merge_cells("C4:C5")
    book.save(path)
    assert cells(path) == {"id": ["P-0012"] * 2, "walk": ["#REF!", "5.4"], "date": ["", "2024-01-02"]}
    assert read_tables(path)[0].lines.tolist() == [4, 5]

    sheet["ZZ1000000"] = 1
    book.save(path)
    with pytest.raises(UnreadableFileError, match="cells"):
        read_tables(path)


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav, pyreadstat.write_xport])
def test_statistical_files_keep_zeros_decimals_and_dates(path, write):
    write(pd.DataFrame({"walk": [0.0, 5.4, np.nan], "id": [100000.0, 2, 3], "day": [date(2024, 1, 2)] * 3}), str(path))
    assert cells(path) == {"walk": ["0", "5.4", ""], "id": ["100000", "2", "3"], "day": ["2024-01-02"] * 3}


def test_a_damaged_spss_file_does_not_end_the_process(path):
    content = bytearray((SAMPLES / "spss.sav").read_bytes())
    path.write_bytes(content[:-100])
    with pytest.raises(UnreadableFileError, match="SPSS file is damaged"):
        read_tables(path)
    # These bytes crash the C library.
    for at, byte in [(180, 77), (3898, 228), (5017, 225)]:
        content[at] = byte
    path.write_bytes(content)
    with pytest.raises(UnreadableFileError, match="SPSS file is damaged"):
        read_tables(path)


def test_an_spss_file_over_the_limit_is_refused_by_its_header(path):
    content = bytearray((SAMPLES / "spss.sav").read_bytes())
    content[80:84] = (6_000_000).to_bytes(4, "little")
    path.write_bytes(content)
    with pytest.raises(UnreadableFileError, match="5,000,000 rows"):
        read_tables(path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_come_late(path, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    path.write_bytes(("id,name\n" + "1,Smith\n" * 50 + "2,Müller\n" * 50).encode(encoding))
    assert set(cells(path)["name"]) == {"Smith", "Müller"}


def test_a_zip_of_files_is_read_like_a_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(SAMPLES / "hads.csv", "export/hads.csv")
        archive.write(SAMPLES / "spss.sav", "mood.sav")
        archive.writestr("README.md", "Not a table")
    assert [(table.name, len(table)) for table in read_tables(path)] == [("hads", 6), ("mood", 8)]


def test_fhir_by_lines_with_nested_items_and_a_retracted_response(path):
    answer = {"linkId": "walk1", "answer": [{"valueQuantity": {"value": 5.4, "code": "s"}}]}
    response = {
        "resourceType": "QuestionnaireResponse",
        "subject": {"identifier": {"value": "007"}},
        "authored": "2024-01-15",
        "item": [{"linkId": "group", "item": [answer]}],
    }
    path.write_text("\n".join(map(json.dumps, [response, response | {"status": "entered-in-error"}])))
    assert cells(path) == {"patient_id": ["007"], "date": ["2024-01-15"], "walk1": ["5.4"]}
    assert "entered-in-error" in read_tables(path)[0].notes[0]


def test_the_reader_of_analyses(path):
    path.write_text("Title\nSite;Walk time;age;episodes\n01;5,4;40;1\n1;NA;forty;3+\nNA;;41;3+\n")
    data = read_data(path)
    assert data.text("site").tolist() == ["01", "1", ""]
    np.testing.assert_array_equal(data.matrix(["walk_time"]), [[5.4], [np.nan], [np.nan]])
    assert [data.is_numeric(name) for name in ("walk_time", "age", "episodes")] == [True, False, False]
    with pytest.raises(UnreadableFileError, match="Column age, line 4: “forty” is not a number"):
        data.numbers("age")
    with pytest.raises(UnreadableFileError, match="Columns ages, sex not found"):
        data.require(["ages", "site", "sex"])
