"""The manual's examples and the researcher's pages, against a served demo."""

import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
import requests
from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in
from tests.support import ROOT, require


def examples(page, language, served):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [block.replace("https://registry.example.org", served.url) for block in blocks]


@pytest.fixture(scope="module")
def tokens(served):
    return served.python(
        "from exchange.exporting.tokens import issue_token\n"
        "researcher, manager = (User.objects.get(username=name) for name in ('researcher', 'site-manager'))\n"
        "site = manager.memberships.first().site\n"
        "demo = Project.objects.get(name='demo')\n"
        "result = {'project': issue_token(owner=researcher, name='Manual', project=demo)[1],"
        " 'site': issue_token(owner=manager, name='Manual', sites=[site])[1]}"
    )


@pytest.fixture
def python_example(served, tokens, monkeypatch):
    monkeypatch.setenv("MOODBASE_TOKEN", tokens["project"])
    [example], names = examples("research.md", "python", served), {}
    exec(example, names)
    return names


def test_the_pandas_example_runs(python_example):
    visits, ms = python_example["visits"], python_example["ms"]

    assert pd.api.types.is_datetime64_dtype(visits["date"])
    assert 500 < len(ms) < len(visits)
    assert 0 < ms["phq9_downweighted"].mean() < ms["phq9_total"].mean()


def test_the_r_example_gives_the_same_means(served, python_example):
    require(shutil.which("Rscript"), "R")
    [example] = examples("research.md", "r", served)
    printed = subprocess.run(
        ["Rscript", "-"], input=example, env=os.environ, capture_output=True, text=True, check=True
    )

    means = python_example["ms"].groupby("sex")["phq9_total"].mean().tolist()
    assert [float(mean) for mean in printed.stdout.splitlines()[1].split()] == pytest.approx(means, abs=1e-5)


def test_a_csv_export_does_not_wait_for_pandas(served, tmp_path):
    arguments = ["visits", "--identified", "--output", str(tmp_path / "visits.csv")]
    script = f"import sys; from django.core.management import call_command; call_command('export', *{arguments})"

    assert served.python(f"{script}; result = [name in sys.modules for name in ('pyarrow', 'pandas')]") == [True, False]


def test_the_manuals_bodies_are_accepted(served, tokens):
    _error, patient, responses = map(json.loads, examples("api.md", "json", served))
    headers = {"Authorization": f"Bearer {tokens['site']}"}
    patient["details"].pop()  # Without consent, the patient changes no other test's export.

    assert requests.post(f"{served.url}/api/v1/site/patients/", json=patient, headers=headers).json()["enrolled"]
    saved = requests.post(f"{served.url}/api/v1/site/responses/", json=responses, headers=headers).json()["responses"]
    assert [saved[0]["scores"]["phq9_total"], saved[1]["scores"]["walk"]] == [15, 6.4]


def test_a_worker_makes_a_snapshot_and_a_researcher_downloads_it(served, page):
    outside = []
    page.on("request", lambda request: request.url.startswith(served.url) or outside.append(request.url))
    sign_in(page, served, "administrator")
    page.get_by_role("link", name="Research", exact=True).click()
    page.get_by_role("link", name="Demonstration").click()
    page.get_by_label("Name of a new snapshot").fill("for-the-paper")
    page.get_by_role("button", name="Make a snapshot").click()
    expect(page.get_by_role("row", name="for-the-paper")).to_contain_text("scoring")
    project = page.url

    sign_in(page, served, "researcher")
    page.goto(project)
    assert_accessible(page)
    page.get_by_label("Data", exact=True).select_option("for-the-paper")
    page.get_by_label("Table", exact=True).select_option("visits")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    assert started.value.suggested_filename == "demo-for-the-paper-visits.csv"
    assert pd.read_csv(started.value.path())["phq9_total"].max() > 15

    page.goto("/api/v1/docs/")
    page.get_by_text("GET /api/v1/visits/").click()
    expect(page.get_by_role("rowheader", name="results[].phq9_adjusted", exact=True)).to_be_visible()
    assert outside == []
