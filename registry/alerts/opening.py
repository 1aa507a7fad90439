"""Which reports of self-harm open an alert."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import cast

from django.db.models import Q, QuerySet
from django.utils import timezone

from registry import audit
from registry.alerts.notices import notify
from registry.history import revisions
from registry.instruments import INSTRUMENTS
from registry.models import Action, Alert, ChangeSet, Response, Source

# Imported history older than this flags the chart, and pages nobody.
RECENT = timedelta(days=30)
HISTORICAL = (Source.IMPORT, Source.SIMULATION, Source.UNDO)
ASKING = [key for key, instrument in INSTRUMENTS.items() if instrument.self_harm_column is not None]


def open_alerts(change: ChangeSet, patient_ids: Collection[int]) -> None:
    """Open the alerts that a change calls for, inside the transaction that publishes it."""
    # Two days spare, for the sites' time zones.
    relevant = Q(taken_on__gte=timezone.localdate() - RECENT - timedelta(days=2))
    if _is_first_hand(change):
        relevant |= Q(change=change)
    responses = Response.objects.current().filter(relevant, patient__among=patient_ids, instrument__in=ASKING)
    by_patient = defaultdict(list)
    for response in responses.select_related("patient__site", "replaces"):
        by_patient[response.patient_id].append(response)
    opened = [
        Alert.objects.create(patient=response.patient, response=response)
        for history in by_patient.values()
        for response in history
        if _answer(response) > 0 and _needs_alert(response, history, change)
    ]
    for alert in opened:
        audit.record(Action.ALERT_OPENED, by=change.author, patient=alert.patient, change=change, alert=alert.pk)
    if opened:
        notify(Alert.objects.filter(pk__among=[alert.pk for alert in opened]))


def _is_first_hand(change: ChangeSet) -> bool:
    return change.source not in (*HISTORICAL, Source.MOVE)


def _needs_alert(response: Response, history: list[Response], change: ChangeSet) -> bool:
    pressing = _is_recent_and_latest(response, history)
    arrives = response.change_id == change.pk and change.source != Source.MOVE
    if arrives and (pressing or _is_first_hand(change)) and not _was_known(response):
        return True
    # An imported report becomes the latest when the answer that overtook it is voided, corrected or moved away.
    return pressing and not _is_covered(response, Alert.objects.all())


def _answer(response: Response) -> float:
    return float(response.answers[0, response.declaration.self_harm_column])


def _was_known(response: Response) -> bool:
    """Correcting another item of a form does not raise its alarm a second time."""
    before = cast(Response | None, response.replaces)
    if before is None:
        return False
    if not before.voided and before.taken_on == response.taken_on and _answer(before) >= _answer(response):
        return True
    return _is_covered(response, Alert.objects.open())


def _is_covered(response: Response, alerts: QuerySet[Alert]) -> bool:
    """Another form's alert never stands in: that form may be voided, and its alert closed as an error."""
    own = alerts.filter(response__in=revisions(response)).select_related("response")
    return any(_answer(alert.response) >= _answer(response) for alert in own)


def _is_recent_and_latest(response: Response, history: list[Response]) -> bool:
    # A later form that leaves the question blank does not take the answer back.
    overtaken = any(other.taken_on > response.taken_on and _answer(other) >= 0 for other in history)
    return not overtaken and response.taken_on >= response.patient.site.today() - RECENT
