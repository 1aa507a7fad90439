"""A clinician's and a site manager's use of a served registry."""

import re

import pytest
from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in

A_PATIENT_WHO_RELAPSED = """
from registry.models import User
from tests.clinic.histories import add_totals, ago
from tests.factories import add_detail, add_response, make_patient
patient = make_patient(User.objects.get(username="clinician").memberships.first().site, "Story-1")
add_detail(patient, "condition", "ms")
add_detail(patient, "depression_treatment", "therapy", ago(290), ago(190))
add_totals(patient, {300: 16, 200: 4, 0: 19})
for days_ago, edss in {300: 2, 200: 3.5, 0: 3.5}.items():
    add_response(patient, "edss", ago(days_ago), [edss])
"""


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_clinician_goes_from_a_positive_screen_to_the_chart_and_reviews_it(new_page, served):
    served.python(A_PATIENT_WHO_RELAPSED)
    page = new_page(served, permissions=["clipboard-read", "clipboard-write"], timezone_id="America/Los_Angeles")
    sign_in(page, served, "clinician")
    assert_accessible(page)
    page.locator("#screens").get_by_role("link", name="See all").click()
    page.get_by_label("Condition").select_option(label="Multiple sclerosis")
    page.get_by_role("button", name="Filter").click()
    assert_accessible(page)
    screens = page.url
    page.get_by_role("link", name="Story-1", exact=True).click()

    expect(page.locator("#latest-phq9_total")).to_contain_text(re.compile("19 moderately severe.*Reliably worse", re.S))
    expect(page.locator("#summary")).to_contain_text("Relapsed")
    expect(page.get_by_role("row", name="EDSS")).to_contain_text("Confirmed")
    expect(page.locator(".timeline").get_by_role("img")).to_have_count(3)

    # The same three dates fall at the same places in both plots, 100 and 200 days apart.
    centres = "points => points.map(point => point.getBoundingClientRect()).map(box => box.x + box.width / 2)"
    dots = ".mark-symbol path[fill='#0d6470']"
    phq9, edss = (page.get_by_role("img", name=name).locator(dots).evaluate_all(centres) for name in ("PHQ-9", "EDSS"))
    assert phq9 == pytest.approx(edss, abs=0.5)
    assert phq9[2] - phq9[1] == pytest.approx(2 * (phq9[1] - phq9[0]), abs=1)
    assert phq9[1] - phq9[0] > 100

    # West of Greenwich too, a point keeps its date.
    box = page.get_by_role("img", name="PHQ-9").bounding_box()
    page.mouse.move(phq9[2], box["y"] + 40)
    expect(page.locator("#vg-tooltip-element")).to_contain_text(page.locator("#latest-phq9_total time").inner_text())

    page.get_by_text("Show as a table: PHQ-9").press("Enter")
    expect(page.get_by_role("cell", name="Remission")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Copy summary").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "PHQ-9: 19 (moderately severe)" in page.evaluate("navigator.clipboard.readText()")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 2

    page.set_viewport_size({"width": 320, "height": 640})
    assert fits_the_screen(page)
    page.get_by_role("button", name="Mark reviewed").click()
    expect(page.get_by_text("Marked as reviewed: Story-1")).to_be_visible()
    page.goto(screens)
    expect(page.get_by_role("link", name="Story-1", exact=True)).to_have_count(0)
    assert fits_the_screen(page)
    assert_accessible(page)


def test_a_site_manager_reads_the_sites_figures_and_finds_who_is_overdue(page, served):
    sign_in(page, served, "site-manager")
    page.get_by_role("link", name="Dashboard").click()
    expect(page.get_by_role("img", name="Remission within a year")).to_be_visible()
    expect(page.get_by_role("row", name="PHQ-9: item 9")).to_contain_text(re.compile(r"\d+ of \d+"))
    assert_accessible(page)

    page.get_by_role("link", name="See who").click()
    expect(page.get_by_role("heading", name="Due or overdue")).to_be_visible()
    expect(page.get_by_label("Site", exact=True)).not_to_have_value("")
    assert_accessible(page)
