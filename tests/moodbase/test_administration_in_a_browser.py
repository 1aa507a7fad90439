from playwright.sync_api import expect

from tests.browsing import assert_accessible, sign_in


def test_an_administrator_refits_watches_rolls_back_and_checks_on_the_workers(page, served):
    sign_in(page, served, "administrator")
    page.goto("/models/")
    assert_accessible(page)
    page.goto("/models/scales/")
    assert_accessible(page)

    page.get_by_role("button", name="Refit now").dblclick()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Active", timeout=120_000)
    assert served.count("refits_run WHERE kind = 'scales' AND started_by_id IS NOT NULL") == 1

    page.goto("/models/scales/")
    page.get_by_role("link", name="Version 1", exact=True).first.click()
    page.get_by_role("button", name="Roll back to this version").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("version 1 Active")

    page.get_by_role("link", name="Operations").click()
    expect(page.get_by_text("None running")).to_have_count(0)
    assert_accessible(page)
