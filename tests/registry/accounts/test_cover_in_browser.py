from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in


def test_a_page_is_hidden_once_its_sign_in_ends_and_comes_back_whole_for_the_same_person(page, served):
    def a_minute_passes():
        with page.expect_request("**/session/") as check:
            page.clock.fast_forward("01:00")
        check.value.response()
        return check.value

    sign_in(page, served, "data-entry")
    page.clock.install()
    page.goto("/patients/enrol/")
    typed, cover = page.locator("[name=identifier]"), page.get_by_role("dialog")
    typed.press_sequentially("Covered-1")
    assert ["hx-request" in a_minute_passes().headers for _ in range(2)] == [False, True]

    page.context.clear_cookies()
    a_minute_passes()
    expect(cover).to_be_visible()
    page.keyboard.press("Escape")
    expect(cover).to_be_visible()
    expect(typed).to_be_hidden()
    expect(page).to_have_title("Your sign-in has ended")
    assert_accessible(page)

    other_tab = page.context.new_page()
    sign_in(other_tab, served, "clinician")
    a_minute_passes()
    expect(typed).to_be_hidden()

    sign_in(other_tab, served, "data-entry")
    a_minute_passes()
    expect(typed).to_be_focused()
    expect(typed).to_have_value("Covered-1")

    page.goto("/patients/")
    page.context.clear_cookies(name="sessionid")
    page.get_by_label("Find a patient").fill("sim")
    expect(cover).to_be_visible()
    expect(page.locator("#found-patients")).to_be_empty()
