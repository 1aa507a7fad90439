"""The main job, from a paper form to a researcher's table, on the default demo with real workers."""

import csv
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in
from tests.processes import Home

# Pseudonymous rows carry no identifier, but no simulated walk has three decimals.
WALK_SECONDS = "7.311"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("demo")) as home:
        home.printed = home.run("demo", "--no-serve").stdout
        home.serve("serve", "--workers", 1)
        yield home


def enrol_with_ms(page):
    page.get_by_role("link", name="Enrol a patient").click()
    page.get_by_label("Site", exact=True).select_option(label="Simulated MS clinic 1")
    page.get_by_label("Identifier at the site").fill("Story-1")
    page.get_by_label("Date of birth").fill("1980-05-17")
    page.get_by_label("Multiple sclerosis").check()
    page.get_by_label("Earlier depression").select_option("yes")
    page.get_by_label("Data may be used for research").select_option("yes")
    page.get_by_role("button", name="Enrol").click()
    expect(page.get_by_role("heading", name="Story-1")).to_be_visible()


def enter_visit(page, days_ago, phq9, *, with_ms_measures=False):
    page.get_by_role("link", name="New visit").click()
    expect(page.locator("#id_phq9-phq1")).to_be_focused()
    page.keyboard.type(phq9)
    page.get_by_label("Date of the visit").fill(str(date.today() - timedelta(days_ago)))  # noqa: DTZ011
    if with_ms_measures:
        measures = {
            "performance": {"fatigue": "4", "cognitive": "3", "mobility": "1", "hand": "1"},
            "walk": {"walk1": WALK_SECONDS, "walk2": WALK_SECONDS},
            "pegs": dict.fromkeys(["peg_dominant1", "peg_dominant2", "peg_other1", "peg_other2"], "24"),
        }
        for instrument, answers in measures.items():
            if page.locator(f"#{instrument}").get_attribute("open") is None:
                page.locator(f"#{instrument} > summary").click()
            for item, answer in answers.items():
                page.locator(f"#id_{instrument}-{item}").press_sequentially(answer)
    page.get_by_role("button", name="Save the visit").click()
    expect(page.get_by_role("button", name="Save the visit")).to_be_hidden()


def refit(page, kind):
    page.goto(f"/models/{kind}/")
    page.get_by_role("button", name="Refit now").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("version 2 Active", timeout=120_000)


def test_a_visit_is_entered_scored_by_a_new_version_and_read_from_the_api(new_page, demo):
    assert demo.printed.count(": active.") == 4
    clinician, administrator, researcher = (new_page(demo) for _ in range(3))

    sign_in(clinician, demo, "clinician")
    enrol_with_ms(clinician)
    enter_visit(clinician, 200, "222222220")
    enter_visit(clinician, 100, "101100100")
    enter_visit(clinician, 1, "102300210", with_ms_measures=True)
    clinician.get_by_role("link", name="Chart", exact=True).click()
    expect(clinician.locator("#adjustment")).to_contain_text("Adjustment version 1")

    sign_in(administrator, demo, "administrator")
    refit(administrator, "adjustment")
    refit(administrator, "trajectory")
    assert_accessible(administrator)

    clinician.reload()
    expect(clinician.locator("#adjustment")).to_contain_text("Adjustment version 2")
    adjusted = int(clinician.locator("[data-adjusted]").inner_text())
    assert adjusted < 9, "these symptoms are mostly fatigue and poor concentration"
    panel = clinician.locator("#risk")
    expect(panel).to_contain_text("In remission since")
    expect(panel).to_contain_text("Per-visit model, version 2")
    expect(panel.get_by_role("img", name="The months ahead").locator("svg")).to_be_visible()
    panel.get_by_text("The risk at each visit").click()
    per_visit = [row.split("\t") for row in panel.get_by_role("row", name="Per-visit").all_inner_texts()]
    latest, at_remission = (int(row[2]) for row in per_visit)
    assert latest > at_remission
    expect(panel).to_contain_text(f"About {latest} in 100")
    assert_accessible(clinician)

    sign_in(researcher, demo, "researcher")
    researcher.goto("/tokens/")
    researcher.get_by_label("Name", exact=True).fill("Notebook")
    researcher.get_by_role("button", name="Make the token").click()
    headers = {"Authorization": f"Bearer {researcher.locator('#secret').inner_text()}"}

    def table(name):
        answer = researcher.request.get(f"/api/v1/{name}/?site=MS1&format=csv", headers=headers)
        assert answer.ok, answer.text()
        assert "Story-1" not in answer.text()
        return list(csv.DictReader(answer.text().splitlines()))

    [visit] = [row for row in table("visits") if row["walk"] == WALK_SECONDS]
    assert (visit["phq9_total"], visit["phq9_adjusted_version"]) == ("9", "2")
    assert float(visit["phq9_adjusted"]) == pytest.approx(adjusted, abs=0.5)
    risks = [float(row["risk"]) for row in table("predictions") if row["patient"] == visit["patient"]]
    assert [round(100 * risk) for risk in risks] == [at_remission, latest]
