import re
from io import StringIO

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from clinic.models import Review, Status
from exchange.models import Project
from moodbase.demo.fill import fill_registry
from moodbase.demo.simulator import simulate
from refits.models import Run
from registry.models import Action, AuditEvent, ChangeSet, Patient, Registry, Site, User
from registry.reading import read_details, read_responses
from registry.writing import Draft
from tests.factories import make_patient, make_user

pytestmark = pytest.mark.django_db


def demo(*arguments):
    printed = StringIO()
    call_command("demo", "--no-serve", *arguments, stdout=printed)
    return printed.getvalue()


def sign_ins(printed):
    return dict(re.findall(r"^([a-z-]+) +(\S{16})  ", printed.split("---\n")[1], re.MULTILINE))


def test_the_registry_holds_exactly_what_was_simulated(monkeypatch):
    monkeypatch.setattr("moodbase.demo.fill.PATIENTS_PER_CHUNK", 7)
    simulation = simulate(patients=40, sites=3, seed=5, ends_on=timezone.localdate())

    sites = fill_registry(patients=40, sites=3, seed=5)

    ids = np.array(Patient.objects.enrolled().order_by("pk").values_list("pk", flat=True))
    assert [site.patients.count() for site in sites] == np.bincount(simulation.patients["site"]).tolist()
    assert len(read_details()) == len(simulation.details["patient"])
    for key, stored in read_responses().items():
        np.testing.assert_array_equal(stored.patient, ids[simulation.responses[key]["patient"]])
        np.testing.assert_array_equal(stored.day, simulation.responses[key]["taken_on"])
        np.testing.assert_array_equal(stored.answers, simulation.responses[key]["answers"])


def test_a_second_start_reuses_the_registry_and_prints_the_same_working_sign_ins(client):
    first = demo("--patients", "30")
    runs = Run.objects.count()
    second = demo()

    assert Patient.objects.count() == 30
    assert Run.objects.count() == runs > 0
    assert "20 bootstrap replicates" in first
    assert "Reusing the 30 simulated patients" in second
    assert list(sign_ins(first)) == ["clinician", "data-entry", "site-manager", "administrator", "researcher"]
    assert sign_ins(second) == sign_ins(first)
    assert len(set(sign_ins(first).values())) == 5
    for username, password in sign_ins(second).items():
        assert User.objects.get(username=username).check_password(password)
    assert [str(member.username) for member in Project.objects.get(name="demo").members.all()] == ["researcher"]
    assert Status.objects.count() == 30
    audited = AuditEvent.objects.filter(action=Action.SCREEN_REVIEWED)
    reviews = set(Review.objects.values_list("response", "by"))
    assert reviews and reviews == {(pk, event.user_id) for event in audited for pk in event.detail["responses"]}
    assert Registry.get().is_demo
    assert "simulated" in client.get("/accounts/login/").text.lower()
    assert all(site.duty_clinician and site.deputy and site.crisis_advice for site in Site.objects.all())


def test_an_interrupted_start_is_finished_by_the_next(monkeypatch):
    def interrupt(draft):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Draft, "publish", interrupt)
        demo("--patients", "10")
    demo("--patients", "12")

    assert Patient.objects.count() == Patient.objects.enrolled().count() == 12
    assert not ChangeSet.objects.hidden().exists()


@pytest.mark.parametrize("make_real", [make_patient, lambda: make_user(is_administrator=True)])
def test_a_real_registry_is_refused_and_left_alone(make_real):
    make_real()
    before = Patient.objects.count(), User.objects.count()

    with pytest.raises(CommandError, match="holds a real registry"):
        demo()

    assert (Patient.objects.count(), User.objects.count()) == before
    assert not Registry.get().is_demo


def test_a_number_of_patients_out_of_range_is_refused():
    with pytest.raises(CommandError, match="--patients must be from 1"):
        demo("--patients", "0")
