"""A receptionist's and a patient's use of a served registry."""

import re

from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in


def enrol(page, identifier):
    page.goto("/patients/enrol/")
    page.get_by_label("Site", exact=True).select_option(index=1 if page.locator("#id_site option").count() > 1 else 0)
    page.get_by_label("Identifier at the site").fill(identifier)
    assert_accessible(page)
    page.get_by_role("button", name="Enrol").click()
    expect(page.get_by_role("heading", name=identifier)).to_be_visible()


def test_a_receptionist_keys_in_a_paper_form_and_loses_nothing_when_the_sign_in_expires(page, served):
    sign_in(page, served, "data-entry")
    enrol(page, "Paper-1")
    page.goto("/patients/")
    expect(page.locator("#patient-query")).to_be_focused()
    page.keyboard.type("paper")
    page.locator("#found-patients").get_by_role("link", name="New visit").click()
    expect(page.locator("#id_phq9-phq1")).to_be_focused()
    assert_accessible(page)
    page.keyboard.type("3343 3321\n")
    expect(page.locator("#phq9 output")).to_contain_text("4 is not an answer")
    page.keyboard.press("Backspace")
    page.keyboard.type("33 3321")
    expect(page.locator("#phq9 output")).to_have_text("Sum 21 · 8 of 9 answered")
    expect(page.get_by_text("saving opens an alert")).to_be_visible()

    page.context.clear_cookies()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Everything that you typed is still here")).to_be_visible()
    sign_in(page.context.new_page(), served, "data-entry")
    page.get_by_role("button", name="Save the visit").dblclick()

    expect(page.get_by_text("An alert is open for the duty clinician")).to_be_visible()
    expect(page.get_by_role("cell", name="PHQ-9 total: 24 (severe, prorated)")).to_have_count(1)
    assert_accessible(page)

    expect(page.get_by_label("Whose form is next?")).to_be_focused()
    page.keyboard.type("Paper-1\n")
    expect(page.locator("#id_phq9-phq1")).to_be_focused()
    page.get_by_label("Date of the visit").fill("2024-03-04")
    expect(page.locator(".save-bar")).to_contain_text("Paper-1 · 4 Mar 2024")
    page.locator("#id_phq9-phq1").focus()
    page.keyboard.type("111111110+2222222\n")
    expect(page.get_by_text("Saved for 4 Mar 2024: PHQ-9 total: 8 (mild); GAD-7 total: 14")).to_be_visible()


def test_a_patient_answers_on_a_phone_without_javascript_and_a_clinician_acts_on_it(page, new_page, served):
    sign_in(page, served, "clinician")
    enrol(page, "Phone-1")
    record = page.url
    page.get_by_role("link", name="Self-report").click()
    page.get_by_role("button", name="Make a link").click()
    address = page.locator("#report-link").inner_text()
    assert_accessible(page)

    phone = new_page(served, java_script_enabled=False, viewport={"width": 360, "height": 740})
    phone.goto(address)
    phone.get_by_role("group", name="better off dead").get_by_label("Several days").check()
    expect(phone.get_by_text("Please get help now")).to_be_visible()
    expect(phone.locator(".if-skipped:visible")).to_have_count(2)
    for answer in phone.locator("section").last.get_by_label("Not at all").all():
        answer.check()
    expect(phone.locator(".if-skipped:visible")).to_have_count(1)
    phone.get_by_role("button", name="Send my answers").click()
    expect(phone.get_by_role("alert")).to_contain_text("Please get help now")

    page.goto(record)
    page.get_by_role("link", name="Chart", exact=True).click()
    page.locator("main a[href^='/alerts/']").first.click()
    assert_accessible(page)
    page.get_by_label("Agreed a safety plan").check()
    page.get_by_label("Details").fill("Phoned the same day.")
    page.get_by_role("button", name="Acknowledge the alert").click()
    expect(page).to_have_url(re.compile("/alerts/$"))
    page.get_by_role("link", name="Acknowledged").click()
    expect(page.get_by_role("row", name="Phone-1")).to_contain_text("Agreed a safety plan")
