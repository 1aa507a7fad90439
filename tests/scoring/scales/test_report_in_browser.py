from playwright.sync_api import expect

from tests.browsing import sign_in


def test_every_figure_of_the_report_is_drawn(page, served):
    version = served.python("result = Version.objects.filter(kind='scales').first().pk")
    sign_in(page, served, "administrator")
    page.goto(f"/models/versions/{version}/")
    figures = page.locator(".plot-drawing")
    assert figures.count() >= 10
    for figure in figures.all():
        figure.scroll_into_view_if_needed()
        expect(figure.locator("svg")).to_be_visible()
