"""Steps that many browser tests take."""

from axe_playwright_python.sync_playwright import Axe


def sign_in(page, home, username):
    """Sign in to a demo as clinician, data-entry, site-manager, administrator or researcher."""
    page.context.clear_cookies()
    page.goto("/accounts/login/")
    page.locator("[name=login]").fill(username)
    page.locator("[name=password]").fill(home.password_of(username))
    page.locator("[name=password]").press("Enter")
    page.wait_for_url(lambda url: "/accounts/login/" not in url)


def assert_accessible(page):
    """Fail on anything that axe finds against WCAG 2.2 AA."""
    standards = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
    results = Axe().run(page, options={"runOnly": standards, "resultTypes": ["violations"], "preload": False})
    assert results.violations_count == 0, results.generate_report()
