from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from clinic.aggregates.rates import Rate
from jobs.work import work_off
from registry.models import Alert
from registry.permissions import Role
from tests.clinic.histories import add_phq9, add_totals, ago, words
from tests.factories import add_detail, add_response, make_patient, make_site, make_user

RELAPSES = {800: 16, 700: 4, 500: 15}
STAYS_WELL = {800: 16, 700: 4, 500: 3}


@pytest.fixture
def dashboard(client, site):
    client.force_login(make_user(Role.SITE_MANAGER, site))

    def update_and_open():
        address = reverse("clinic:dashboard", args=[site.pk])
        client.post(address)
        work_off()
        return client.get(address)

    return update_and_open


def test_only_a_sites_manager_sees_its_dashboard(client, site, dashboard):
    assert "No figures yet" in words(dashboard())
    assert client.get("/dashboard/").url == f"/dashboard/{site.pk}/"
    assert client.get(f"/dashboard/{make_site().pk}/").status_code == 404
    client.force_login(make_user(Role.CLINICIAN, site))
    assert client.get(f"/dashboard/{site.pk}/").status_code == 404
    assert client.get("/dashboard/").status_code == 403


def test_outcomes_count_those_whose_outcome_had_time_and_is_known(site, dashboard):
    never_remits, never_returns, too_recent = {800: 16, 700: 14}, {800: 16}, {200: 16, 100: 2}
    for totals in (RELAPSES, STAYS_WELL, {800: 16, 700: 4}, never_remits, never_returns, too_recent):
        add_totals(make_patient(site), totals)
    add_totals(opted_out := make_patient(site), RELAPSES)
    add_detail(opted_out, "fitting", "no", ago(0))

    figures = dashboard().context["figures"]

    assert [each.own for each in figures.comparisons] == [Rate(3, 4), Rate(1, 2)]
    assert [rate for _, rate in figures.follow_up] == [Rate(1, 7), Rate(4, 5), Rate(2, 3)]


def test_the_pooled_rate_waits_for_two_other_sites(site, dashboard, monkeypatch):
    monkeypatch.setattr("clinic.aggregates.rates.FEWEST_IN_A_CELL", 1)
    monkeypatch.setattr("clinic.aggregates.rates.OTHERS_ROUNDED_TO", 1)
    add_totals(make_patient(site), RELAPSES)
    for totals, expected in ((RELAPSES, None), (STAYS_WELL, Rate(2, 3))):
        add_totals(make_patient(make_site()), totals)
        page = dashboard()
        assert page.context["figures"].comparisons[1].pooled == expected
    assert "Whole registry 67% (21 to 94)" in words(page)


def test_completeness_covers_the_last_year(patient, dashboard):
    add_phq9(patient, 1, 4)
    add_response(patient, "phq9", ago(2), [0] * 8)
    add_response(patient, "phq9", ago(3), {"phq9": 0})
    add_response(patient, "phq9", ago(400), [0])
    assert dashboard().context["figures"].completeness == [
        ("PHQ-9: item 9", Rate(2, 3)),
        ("PHQ-9: every item", Rate(1, 3)),
    ]


def test_an_alert_left_open_past_its_deadline_counts_as_late(site, dashboard):
    opened = timezone.now() - timedelta(days=1)
    for minutes in (10, 30, 300, None):
        add_phq9(patient := make_patient(site), 1, 4, item_9=1)
        patient.alerts.update(opened_at=opened, acknowledged_at=minutes and opened + timedelta(minutes=minutes))
    add_phq9(make_patient(site), 0, 4, item_9=1)

    alerts = dashboard().context["figures"].alerts

    assert Alert.objects.count() == 5
    assert (alerts.open, alerts.median, alerts.in_time) == (2, "30 min", Rate(2, 4))
