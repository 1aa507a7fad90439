import re

from playwright.sync_api import expect

from tests.browsing import assert_accessible
from tests.processes import Home
from tests.signing_in import PASSWORD, code_for, link_in


def choose_password_and_second_factor(page, button):
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password, again").fill(PASSWORD)
    page.get_by_role("button", name=button).click()
    expect(page.locator(".authenticator-picture svg")).to_be_visible()
    page.get_by_label("Code", exact=True).fill(code_for(page.locator("#key").inner_text()))
    page.get_by_role("button", name="Turn on").click()
    page.get_by_role("link", name="Continue").click()


def name_person(page, email):
    page.get_by_label("Given name").fill("Test")
    page.get_by_label("Family name").fill(email.partition("@")[0])
    page.get_by_label("E-mail address").fill(email)


def test_an_empty_registry_leads_to_a_site_a_colleague_and_a_patient(new_page, tmp_path):
    with Home(tmp_path) as home:
        home.serve()
        page = new_page(home)
        page.goto(re.search(r"/setup/\S+", home.log.read_text())[0])
        assert_accessible(page)
        name_person(page, "administrator@example.org")
        choose_password_and_second_factor(page, "Make my account")

        page.get_by_role("link", name="Add a site").click()
        page.get_by_label("Name", exact=True).fill("North clinic")
        page.get_by_label("Code").fill("north")
        page.get_by_role("button", name="Save").click()

        page.get_by_role("link", name="Invite a colleague").click()
        name_person(page, "colleague@example.org")
        page.get_by_label("Site manager").check()
        page.get_by_role("button", name="Invite").click()
        assert_accessible(page)
        page.get_by_role("link", name="Invitation").click()
        page.get_by_role("button", name="Show the invitation link").click()
        colleague = new_page(home)
        colleague.goto(link_in(page.locator("#link").inner_text()))
        choose_password_and_second_factor(colleague, "Continue")

        page.get_by_role("link", name="Getting started").click()
        page.get_by_role("button", name="Make me a manager of North clinic").click()
        page.get_by_role("link", name="Enrol a patient").click()
        page.locator("[name=identifier]").fill("0001")
        page.locator("[name=identifier]").press("Enter")
        expect(page.get_by_role("heading", level=1)).to_contain_text("0001")

        colleague.goto("/staff/")
        expect(colleague.get_by_text("gave themselves a role")).to_be_visible()
