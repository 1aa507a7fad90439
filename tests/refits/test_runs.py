import json
from datetime import UTC, datetime

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from jobs.models import Job
from jobs.queue import cancel
from jobs.work import work_off, work_on_next
from refits import scratch
from refits.apps import WEEKLY
from refits.kinds import RefitError
from refits.models import Activation, Run, Scratch, Version
from refits.runs import refit_changed, refit_now, start_run
from refits.versions import activate, activation_history, active_version, save_kind_settings, withdraw
from registry.models import Action, AuditEvent
from tests.factories import make_user


def test_a_version_that_passes_its_checks_activates_itself_and_is_audited(enter):
    enter(1, 2)
    run = refit_now("mean")
    assert active_version("mean") == run.version
    assert list(active_version("mean").parameters.items()) == [("mean", 12), ("gap", None)]
    assert AuditEvent.objects.get(action=Action.VERSION_ACTIVATED).detail["version"] == 1
    assert not Scratch.objects.exists()


def test_the_seed_alone_decides_the_result(enter):
    enter(0, 1, 2, 3)
    first, again, other = (refit_now("mean", seed=seed).version.report for seed in (1, 1, 2))
    assert first == again != other


def test_a_run_sees_the_data_as_it_stood_when_asked_for(enter):
    enter(1, 2)
    start_run("mean")
    enter(3)
    work_off()
    assert active_version("mean").parameters["mean"] == 12


def test_a_run_to_the_end_does_not_settle_for_one_on_older_data(enter):
    enter(1, 2)
    start_run("mean")
    enter(3)
    assert refit_now("mean").version.parameters["mean"] == 16


def test_a_refusal_is_the_reason_shown():
    run = refit_now("mean")
    assert (run.version, run.job.error) == (None, "Enter a PHQ-9 first.")


def test_a_failed_required_check_keeps_the_old_version_and_cannot_be_overruled(enter):
    enter(1, 2)
    old = refit_now("mean").version
    save_kind_settings("mean", {"fewest": 3}, by=None)
    with pytest.raises(RefitError, match="required check: enough"):
        activate(refit_now("mean").version, by=make_user())
    assert active_version("mean") == old


def test_a_version_that_moves_scores_waits_for_an_administrator(enter):
    enter(0, 0)
    old = refit_now("mean").version
    enter(3, 3)
    new = refit_now("mean").version
    assert active_version("mean") == old
    activate(new, by=make_user())
    assert active_version("mean") == new


def test_only_the_first_version_needs_approval(enter):
    enter(1, 2)
    refit_now("cautious")
    second = refit_now("cautious").version
    assert active_version("cautious") is None
    activate(second, by=make_user())
    assert refit_now("cautious").version == active_version("cautious")


def test_a_subset_is_never_active(enter):
    enter(1, 2)
    with pytest.raises(RefitError, match="part of the registry"):
        activate(refit_now("mean", options={"part": True}).version, by=make_user())
    assert active_version("mean") is None


def test_the_next_fit_does_not_undo_a_rollback(enter):
    enter(1, 2)
    first = refit_now("mean").version
    refit_now("mean")
    activate(first, by=make_user())
    refit_now("mean")
    assert active_version("mean") == first


def test_a_fit_that_was_compared_with_another_version_waits(enter):
    enter(1, 2)
    first = refit_now("cautious").version
    start_run("cautious")
    activate(first, by=make_user())
    work_off()
    assert Version.objects.count() == 2 and active_version("cautious") == first


def test_a_cancelled_run_leaves_nothing(enter):
    enter(1, 2)
    run = start_run("mean")
    for _ in range(2):
        work_on_next(Job.objects.filter(handler__startswith="refits"))
    assert Scratch.objects.count() == 2
    cancel(run.job)
    work_off()
    scratch.sweep(None)
    assert not Version.objects.exists() and not Scratch.objects.exists()


def test_working_data_that_was_altered_is_not_loaded(enter):
    enter(1, 2)
    run = start_run("mean")
    work_on_next(Job.objects.filter(pk=run.job_id))
    Scratch.objects.update(content=bytes(32) + scratch.pack(([1], [0, 1, 2]))[32:])
    work_off()
    assert "working data is gone" in Job.objects.get(pk=run.job_id).error


def test_the_weekly_refit_skips_unchanged_data(enter):
    counts = []
    for answers in [(), (1, 2), (), (2,)]:
        enter(*answers)
        refit_changed(None)
        work_off()
        counts.append(Run.objects.filter(kind="mean").count())
    assert counts == [0, 1, 1, 2]


def test_the_weekly_refit_keeps_its_local_hour_when_the_clocks_change():
    with timezone.override("Europe/London"):
        assert WEEKLY.next_due(datetime(2026, 3, 22, 2, tzinfo=UTC)) == datetime(2026, 3, 29, 1, tzinfo=UTC)


def test_the_history_gives_the_version_at_the_end_of_each_day(enter):
    enter(1, 2)
    one, two = refit_now("cautious").version, refit_now("cautious").version
    for day, version in [(10, one), (20, two), (20, one), (25, two), (28, None)]:
        Activation.objects.create(kind="cautious", version=version, at=datetime(2025, 1, day, 12, tzinfo=UTC))
    history = activation_history("cautious")
    days = np.datetime64("2024-12-31") + np.array([9, 10, 20, 24, 25, 28])
    assert history.versions == [one, two]
    assert history.index_on(days).tolist() == [-1, 0, 0, 0, 1, -1]
    assert activation_history("mean").index_on(days).tolist() == [-1] * 6


def test_withdrawing_leaves_no_version(enter):
    enter(1, 2)
    refit_now("mean")
    withdraw("mean", by=make_user())
    assert active_version("mean") is None


def test_the_command_prints_the_version(enter, capsys):
    enter(1, 2)
    call_command("refit", "mean", "--json", "--set", "replicates=5")
    document = json.loads(capsys.readouterr().out)
    assert (document["active"], document["parameters"]["mean"], len(document["report"]["means"])) == (True, 12, 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Enter a PHQ-9 first"),
        (["--set", "replicates=many"], "replicates: Enter a whole number"),
        (["--set", "colour=red"], "no option 'colour'"),
        (["--workers", "0"], "--workers must be from 1"),
        (["--variant", "other"], "no variant 'other'"),
    ],
)
def test_the_command_names_the_cause_of_a_refusal(arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("refit", "mean", *arguments)
