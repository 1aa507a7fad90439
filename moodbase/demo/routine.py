"""What the simulated staff have already done, so that the worklists hold a day's work and not four years'."""

from datetime import datetime, time, timedelta

import numpy as np
from django.db import transaction
from django.utils import timezone

from clinic.screening import MOOD_INSTRUMENTS, mark_reviewed, unreviewed_findings
from registry.alerts.views import acknowledge
from registry.models import Alert, Patient
from registry.reading import read_responses

ALERTS_LEFT_OPEN = timedelta(days=2)
SCREENS_LEFT_UNREVIEWED = timedelta(days=10)
_OUTCOMES = [Alert.Outcome.ASSESSED, Alert.Outcome.SAFETY_PLAN, Alert.Outcome.KNOWN, Alert.Outcome.REFERRED]


@transaction.atomic
def catch_up() -> None:
    _acknowledge_alerts()
    _review_screens()


def _acknowledge_alerts() -> None:
    rng = np.random.default_rng(0)
    older = Alert.objects.open().filter(response__taken_on__lt=timezone.localdate() - ALERTS_LEFT_OPEN)
    for alert in older.select_related("response", "patient__site__duty_clinician").order_by("pk"):
        site = alert.patient.site
        assert site.duty_clinician
        outcome = _OUTCOMES[rng.choice(len(_OUTCOMES), p=[0.5, 0.25, 0.2, 0.05])]
        acknowledge(alert, outcome=outcome, note="Simulated.", by=site.duty_clinician)

        morning = timezone.make_aware(datetime.combine(alert.response.taken_on, time(9)))
        opened = morning + timedelta(hours=rng.uniform(0, 7))
        acknowledged = opened + timedelta(hours=min(rng.lognormal(), 24))
        deadline = opened + timedelta(hours=site.alert_deadline_hours)
        Alert.objects.filter(pk=alert.pk).update(
            opened_at=opened, acknowledged_at=acknowledged, escalated_at=deadline if acknowledged > deadline else None
        )
        alert.notices.update(at=opened)


def _review_screens() -> None:
    patients = Patient.objects.select_related("site__duty_clinician").in_bulk()
    recent = timezone.localdate() - SCREENS_LEFT_UNREVIEWED
    for pk, findings in unreviewed_findings(read_responses(MOOD_INSTRUMENTS), list(patients)).items():
        reviewer = patients[pk].site.duty_clinician
        assert reviewer
        if older := {finding.response for finding in findings if finding.on < recent}:
            mark_reviewed(patients[pk], older, by=reviewer)
