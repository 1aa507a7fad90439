from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import cast

from registry import audit
from registry.alerts.notices import notify
from registry.history import revisions
from registry.instruments import INSTRUMENTS
from registry.models import Action, Alert, ChangeSet, Response

# Imported history older than this flags the chart, and pages nobody.
RECENT_DAYS = 30


def open_alerts(change: ChangeSet, patient_ids: Collection[int], *, historical: bool) -> None:
    """Open an alert for each report of self-harm in a change, inside the transaction that publishes it."""
    asking = [key for key, instrument in INSTRUMENTS.items() if instrument.self_harm_column is not None]
    responses = Response.objects.current().filter(patient__among=patient_ids, instrument__in=asking)
    by_patient = defaultdict(list)
    for response in responses.select_related("patient__site", "replaces"):
        by_patient[response.patient_id].append(response)
    opened = [
        Alert.objects.create(patient=response.patient, response=response)
        for history in by_patient.values()
        for response in history
        if response.change_id == change.pk
        and _answer(response) > 0
        and (not historical or _is_recent_and_latest(response, history))
        and not _was_known(response)
    ]
    for alert in opened:
        audit.record(Action.ALERT_OPENED, by=change.author, patient=alert.patient, change=change, alert=alert.pk)
    if opened:
        notify(Alert.objects.filter(pk__among=[alert.pk for alert in opened]))


def _answer(response: Response) -> float:
    return float(response.answers[0, response.declaration.self_harm_column])


def _was_known(response: Response) -> bool:
    """Correcting another item of a form does not raise its alarm a second time.

    Another form's alert never stands in for this one's: that form may be voided, and its alert closed as an error.
    """
    before = cast(Response | None, response.replaces)
    if before is None:
        return False
    if not before.voided and before.taken_on == response.taken_on and _answer(before) >= _answer(response):
        return True
    alerts = Alert.objects.open().filter(response__in=revisions(response)).select_related("response")
    return any(_answer(alert.response) >= _answer(response) for alert in alerts)


def _is_recent_and_latest(response: Response, history: list[Response]) -> bool:
    # A later form that leaves the question blank does not take the answer back.
    overtaken = any(other.taken_on > response.taken_on and _answer(other) >= 0 for other in history)
    return not overtaken and response.taken_on >= response.patient.site.today() - timedelta(days=RECENT_DAYS)
