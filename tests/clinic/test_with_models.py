"""What activating, rolling back and withdrawing a version does to the chart and the worklists."""

import re
import time

from django.urls import reverse

from clinic.models import Status
from clinic.worklists.upkeep import rebuild
from jobs.work import work_off
from moodbase.demo.fill import fill_registry
from refits.kinds import Outcome
from refits.versions import activate, add_version, save_kind_settings, withdraw
from tests.clinic.histories import add_totals, ago, words
from tests.factories import add_detail, add_response, make_patient, make_user
from tests.predictions.test_risk import add_per_visit_model


def at_risk(client):
    work_off()
    return [(row.patient, row.status.risk_version) for row in client.get("/lists/risk/").context["rows"]]


def test_the_chart_shows_a_new_version_at_once_and_the_list_after_its_rebuild(clinician, site, patient):
    higher, out_of_date, discharged = (make_patient(site) for _ in range(3))
    add_totals(patient, {200: 16, 50: 2})
    add_totals(higher, {200: 16, 50: 8})
    add_detail(higher, "depression_treatment", "therapy", ago(190))
    add_totals(out_of_date, {400: 16, 300: 9})
    add_totals(discharged, {200: 16, 50: 9})
    add_detail(discharged, "follow_up", "discharged", ago(1))
    chart = reverse("clinic:chart", args=[higher.pk])
    assert at_risk(clinician) == []
    assert "in 100" not in words(clinician.get(chart))

    first = add_per_visit_model()
    assert "Within six months of each visit (version 1)" in words(clinician.get(chart))
    assert "Too weak to sort patients by, from version 1" in words(clinician.get(chart))
    assert at_risk(clinician) == [(higher, 1), (patient, 1)]
    shown = clinician.get(chart).context["record"].risk.current.frequency
    assert shown.capitalize() in words(clinician.get("/"))

    save_kind_settings("relapse", {"thresholds": [10]}, by=None)
    assert words(clinician.get("/lists/risk/")).count("Threshold of 10 reached") == 1

    add_per_visit_model()
    assert at_risk(clinician) == [(higher, 2), (patient, 2)]
    activate(first, by=None)
    assert at_risk(clinician) == [(higher, 1), (patient, 1)]
    withdraw("trajectory", by=make_user(is_administrator=True))
    assert at_risk(clinician) == []


def test_a_change_on_the_hads_is_judged_by_the_registrys_own_errors(clinician, patient):
    add_response(patient, "hads", ago(30), [0] * 14)
    add_response(patient, "hads", ago(0), [1] * 12 + [0, 0])
    chart = reverse("clinic:chart", args=[patient.pk])
    assert "reliabl" not in clinician.get(chart).context["note"]

    # 1.96 × √2 × 2.0 is 5.5 points, and with 2.2 it is 6.1.
    scores = {
        "hads_anxiety": {"errors": [2.0] * 22},
        "hads_depression": {"errors": [2.2] * 22},
        "hads_anxiety5": {"percentiles": list(range(10, 90, 5))},
    }
    add_version("scales", Outcome({"scores": scores}, report={}))
    work_off()

    anxiety, depression, short = clinician.get(chart).context["note"].splitlines()[1:4]
    assert anxiety.endswith(": reliably worse (version 1).")
    assert depression.endswith(": not a reliable change (version 1).")
    assert "5 items: 4 (registry percentile 30 by version 1)" in short
    assert re.findall(r"Standard error (\S+), by version 1", clinician.get(chart).text) == ["2.0", "2.2"]
    assert [row.rises for row in clinician.get("/lists/worsened/").context["rows"]] == [[("HADS anxiety", 0, 6)]]


def test_an_administrators_home_shows_a_version_that_awaits_approval(client, site):
    version = add_per_visit_model(active=False)
    client.force_login(make_user(is_administrator=True))
    home = client.get("/")
    assert "Version 1 Awaiting approval" in words(home)
    assert version.get_absolute_url() in home.text


def test_an_activation_reworks_only_those_it_can_affect_and_misses_none(patient):
    fill_registry(patients=150, sites=2, seed=3)
    add_response(patient, "hads", ago(30), [0] * 14)
    add_response(patient, "hads", ago(0), [1] * 14)
    rebuild()
    columns = [field.name for field in Status._meta.fields if field.name not in ("as_of", "read_at")]
    scales = Outcome({"scores": {"hads_anxiety": {"errors": [0.5] * 22}}}, report={})

    for activation in (add_per_visit_model, lambda: add_version("scales", scales)):
        before, started = set(Status.objects.values_list(*columns)), time.time()
        activation()
        work_off()
        after = set(Status.objects.values_list(*columns))
        assert 0 < len(after - before) <= Status.objects.filter(read_at__gte=started).count() < len(after)
        rebuild()
        assert set(Status.objects.values_list(*columns)) == after
