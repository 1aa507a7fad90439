"""Fixtures for tests that use moodbase as its users do: a served registry, and a browser."""

import os
import shutil

import pytest

from tests.processes import Home
from tests.support import require

SERVED_PATIENTS = 300


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel runs, keep together the tests that share a server, and otherwise those of one file."""
    if not os.environ.get("DATABASE_URL"):
        items[:] = [item for item in items if not item.get_closest_marker("postgresql")]
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
        item.add_marker(pytest.mark.xdist_group("served" if "served" in item.fixturenames else item.path.stem))


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """`moodbase serve` on a small demo, with real workers. Tests share it, so each should add its own patients."""
    with Home(tmp_path_factory.mktemp("served")) as home:
        home.run("demo", "--patients", SERVED_PATIENTS, "--no-serve")
        home.serve()
        yield home


@pytest.fixture(scope="module")
def browser():
    # Not for the whole session: while Playwright's event loop runs, Django refuses to use the database.
    from playwright.sync_api import expect, sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    require(path, "Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def new_page(browser):
    """Open a page with cookies of its own. A script error or a breach of the content security policy fails the test."""
    contexts, faults = [], []

    def note_breach(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(home, **options):
        contexts.append(browser.new_context(base_url=home.url, locale="en-GB", **options))
        contexts[-1].on("console", note_breach)
        contexts[-1].on("weberror", lambda error: faults.append(error.error.message))
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page, served):
    return new_page(served)
