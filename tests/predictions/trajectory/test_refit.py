import json
from datetime import timedelta

import numpy as np
import pytest
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from jobs.queue import cancel, enqueue
from jobs.work import work_off
from moodbase.demo.fill import fill_registry
from predictions.models import CalibrationCheck
from predictions.monitoring.report import drift_warnings, monitoring_section
from refits.kinds import RefitError
from refits.models import Run
from refits.runs import refit_now, start_run
from refits.versions import activate, active_version
from registry.instruments import INSTRUMENTS
from registry.models import Source
from registry.writing import DetailRow, IdentityRow, ResponseBatch, change
from tests.factories import make_site, make_user
from tests.predictions.histories import assess, patient_with
from tests.predictions.test_risk import add_static_model

pytestmark = pytest.mark.django_db
MOOD = ["phq9", "gad7"]


def add_remissions(site, *, patients, relapses, prefix="N"):
    """Patients who remitted with a 4 over a year ago, and were seen again at three and at six and a half months."""
    phq9 = INSTRUMENTS["phq9"]
    with change(by=None, source=Source.IMPORT) as draft:
        ids = draft.enrol(site, [IdentityRow(f"{prefix}{number}") for number in range(patients)])
        for days_ago, total in [(600, 15), (500, 4), (410, 4), (305, np.where(np.arange(patients) < relapses, 15, 4))]:
            answers = np.repeat(phq9.row({}), patients, axis=0)
            answers[:, phq9.columns["phq9_total"]] = total
            taken_on = timezone.localdate() - timedelta(days_ago)
            draft.add_responses(ResponseBatch(phq9, patient=ids, taken_on=taken_on, answers=answers))
    return ids


def monitor(earlier=False):
    enqueue("predictions.monitoring.checking.check_active_versions")
    work_off()
    return {
        check.version.kind: {result["name"]: result for result in check.results if result["earlier"] == earlier}
        for check in CalibrationCheck.objects.order_by("pk")
    }


def test_a_model_earns_its_place_is_approved_and_is_then_watched(client, mailoutbox):
    fill_registry(instruments=MOOD)
    administrator = make_user(is_administrator=True)
    client.force_login(administrator)

    version = refit_now("trajectory").version
    assert all(check.passed for check in version.checks)
    assert 0.65 < version.parameters["validation"]["c"] < 0.73
    assert 0.13 < version.parameters["average_risk"] < 0.21
    assert np.isnan(assess().landmarks["risk"]).all()
    activate(version, by=administrator)
    assert np.nanmean(assess().landmarks["risk"]) == pytest.approx(version.parameters["average_risk"], abs=0.02)

    again = refit_now("trajectory").version
    assert active_version("trajectory") == again
    assert (again.parameters, again.report) == (version.parameters, version.report)
    page = client.get(again.get_absolute_url()).text
    for words in ["Each site left out in turn", "Multiple sclerosis", "Without the unscheduled", "Too few new"]:
        assert words in page

    activate(refit_now("relapse", options={"replicates": 5}).version, by=administrator)
    assert monitor() == {"relapse": {}, "trajectory": {}}

    add_remissions(make_site("USUAL"), patients=100, relapses=16)
    results = monitor()
    assert [results[kind]["USUAL"]["patients"] for kind in results] == [100, 100]
    assert not any(result["drifted"] for each in results.values() for result in each.values())
    mailoutbox.clear()

    opted_out = add_remissions(make_site("ODD"), patients=100, relapses=90)[-10:]
    with change(by=None, source=Source.FORM) as draft:
        draft.add_details([DetailRow(pk, "fitting", "no", timezone.localdate()) for pk in opted_out])
    monitor()
    for results_of_kind in monitor().values():
        assert (results_of_kind["ODD"]["drifted"], results_of_kind["USUAL"]["drifted"]) == (True, False)
        assert results_of_kind["ODD"]["patients"] == 90
    drift_mail = [mail for mail in mailoutbox if "drifted" in mail.subject]
    assert [mail.to for mail in drift_mail] == [[administrator.email]] * 2
    assert all("Site ODD" in mail.body and "USUAL" not in mail.body for mail in drift_mail)
    assert client.get(reverse("refits:index")).text.count("Calibration has drifted. Site ODD") == 2
    assert "New outcomes by" in client.get(again.get_absolute_url()).text


def test_a_drift_that_no_one_week_shows_is_found_across_versions_and_reported_once(mailoutbox):
    def refit():
        """A run as of now, whose model expects about 15 in 100 of these patients to relapse."""
        run = start_run("relapse")
        cancel(run.job)
        run.version = add_static_model()
        run.save()
        return run.version

    make_user(is_administrator=True)
    site = make_site("ODD")
    refit()
    for week in range(4):
        add_remissions(site, patients=9, relapses=8, prefix=f"W{week}-")
        assert monitor()["relapse"] == {}
        version = refit()

    found = monitor(earlier=True)["relapse"]["ODD"]
    assert (found["patients"], found["observed"], found["drifted"]) == (36, 32, True)
    assert sum("Site ODD" in mail.body for mail in mailoutbox) == 1
    assert sum("Site ODD" in warning for warning in drift_warnings(version)) == 1
    assert monitoring_section(version).blocks[-1].slug == "recent-outcomes"

    # The period starts at the last fit that is a year old, so old outcomes do not dilute new ones for ever.
    year_ago = timezone.localdate() - timedelta(365)
    Run.objects.filter(version__number__lte=2).update(today=year_ago)
    assert monitor(earlier=True)["relapse"]["ODD"]["since"] == year_ago.isoformat()
    Run.objects.update(today=year_ago)
    assert monitor(earlier=True)["relapse"] == {}


def test_a_small_registry_at_one_site_sees_how_far_there_is_to_go(client, capsys):
    fill_registry(patients=400, sites=1, instruments=["phq9"])
    client.force_login(make_user(is_administrator=True))

    call_command("refit", "trajectory", "--json")
    version = refit_now("trajectory").version

    assert not json.loads(capsys.readouterr().out)["active"]
    with pytest.raises(RefitError, match="Enough patients and relapses"):
        activate(version, by=None)
    page = client.get(version.get_absolute_url()).text
    assert f"{version.report['data']['patients']} of 992 patients and" in page
    assert "of 199 relapses" in page
    assert "too few patients apart: GAD-7 at the start of the episode; Latest GAD-7." in page
    assert "No site could be left out" in page


@pytest.mark.parametrize(("visits", "patients"), [({}, 0), ({0: 16, 100: 4, 200: 3}, 1)])
def test_without_a_relapse_the_refit_fails_with_what_to_do(visits, patients):
    patient_with(visits)

    run = refit_now("trajectory")

    assert run.version is None
    assert "no events" in run.job.error
    assert f"{patients} of 992 patients and 0 of 199 relapses. Refit when" in run.job.error
