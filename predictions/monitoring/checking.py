"""The daily check of each active version, and the e-mail when its calibration drifts."""

from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import numpy as np
from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from jobs.outbox import queue_email
from jobs.work import Work
from predictions.calibration import large_enough, members_by_label, observed_to_expected
from predictions.models import CalibrationCheck
from predictions.monitoring.outcomes import new_per_visit_outcomes, new_static_outcomes
from predictions.monitoring.report import drift_sentences
from predictions.prognosis.performance import concordance
from predictions.records import FITTING_KINDS, Records, read_records
from predictions.risk import Models
from predictions.timeline import Table, rows_of
from refits.models import Activation, Run, Version
from registry.models import User
from registry.reading import latest_change

# Stricter than the usual 5%, and shared among the sites and conditions, because the check is repeated every day.
FALSE_ALARM_CHANCE = 0.01
LOOK_BACK = timedelta(days=365)


def check_active_versions(work: Work) -> None:
    models = Models.active()
    runs = Run.objects.filter(version__in=[version for version in (models.relapse, models.trajectory) if version])
    if not runs:
        return
    now = read_records(as_of=latest_change(), kinds=FITTING_KINDS)
    for run in runs:
        assert run.version
        new_outcomes = new_static_outcomes if run.kind == "relapse" else new_per_visit_outcomes
        starts = [run, *_earlier_start(run, now.today)]
        results = []
        for start in starts:
            then = read_records(as_of=start.as_of, today=start.today, kinds=FITTING_KINDS)
            outcomes = new_outcomes(models, then, now)
            period = {"earlier": start != run, "since": start.today.isoformat()}
            results += [result | period for result in _measure(outcomes, now, FALSE_ALARM_CHANCE / len(starts))]
        _store(run.version, now, results)


def _earlier_start(run: Run, today: date) -> list[Run]:
    """The fit from which a year of outcomes is counted, if it came before this one.

    A version that is replaced every week never gathers enough outcomes of its own to show a drift.
    """
    used = Activation.objects.filter(kind=run.kind).values("version")
    runs = Run.objects.filter(version__in=used).order_by("pk")
    start = runs.filter(today__lte=today - LOOK_BACK).last() or runs.first()
    return [start] if start and start.pk < run.pk and (start.as_of, start.today) != (run.as_of, run.today) else []


def _measure(outcomes: Table, records: Records, false_alarm_chance: float) -> list[dict[str, Any]]:
    patient = outcomes["patient"]
    parts = {("all", ""): np.ones(len(patient), dtype=bool)}
    parts |= {("site", code): member for code, member in members_by_label(records.site_of(patient)).items()}
    parts |= {("condition", group): member for group, member in records.groups(patient, outcomes["day"]).items()}
    parts = large_enough(parts, patient)

    results = []
    for (scope, name), member in parts.items():
        rows = rows_of(outcomes, member)
        confidence = 1 - false_alarm_chance / len(parts)
        ratio = observed_to_expected(rows["relapsed"], rows["chance"], rows["patient"], confidence)
        ranked = rows_of(rows, ~np.isnan(rows["score"]))
        has_both_outcomes = 1 < ranked["relapsed"].sum() < len(ranked["score"]) - 1
        results.append(
            asdict(ratio)
            | {"scope": scope, "name": name, "patients": len(np.unique(rows["patient"])), "drifted": ratio.probably_off}
            | {"c": float(concordance(ranked["relapsed"], ranked["score"])[0]) if has_both_outcomes else None}
        )
    return results


@transaction.atomic
def _store(version: Version, records: Records, results: list[dict[str, Any]]) -> None:
    drifted = {f"{result['scope']}:{result['name']}" for result in results if result["drifted"]}
    # A drift that outlasts a refit has been reported already.
    last = CalibrationCheck.objects.filter(version__kind=version.kind).order_by("checked_on", "pk").last()
    found = {"checked_on": records.today, "results": results}
    inherited = {"reported": sorted(drifted.intersection(last.reported if last else ()))}
    check, _created = CalibrationCheck.objects.update_or_create(
        version=version, defaults=found, create_defaults=found | inherited
    )
    if drifted <= set(check.reported):
        return
    check.reported = sorted(drifted | set(check.reported))
    check.save()
    administrators = User.objects.filter(is_administrator=True, is_active=True).exclude(email="")
    model = {"title": version.title, "version": version.label}
    lines = [
        _("%(title)s, %(version)s, does not agree with recent outcomes.") % model,
        *drift_sentences(results),
        _("It is still in use. Read its report, then refit it or withdraw it:"),
        settings.BASE_URL + version.get_absolute_url(),
    ]
    queue_email(
        to=list(administrators.values_list("email", flat=True)),
        subject=_("Calibration has drifted: %(title)s") % model,
        body="\n\n".join(lines),
    )
