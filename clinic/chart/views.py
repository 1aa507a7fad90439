from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from clinic.chart.grid import grids
from clinic.chart.note import note_lines
from clinic.chart.plots import timeline
from clinic.chart.record import Record
from clinic.chart.summary import Summary
from clinic.screening import unreviewed_findings
from registry import audit
from registry.access import patient_or_404, user_of
from registry.models import Action, Registry
from registry.permissions import Permission


@require_safe
def chart(request: HttpRequest, pk: int) -> HttpResponse:
    """Nothing on a chart comes from a status row, so a new answer or a new version shows at once."""
    patient = patient_or_404(request, pk, Permission.VIEW_CHARTS)
    audit.record(Action.CHART_READ, by=user_of(request), patient=patient)
    record, registry = Record(patient), Registry.get()
    summary = Summary(record)
    every_alert = list(patient.alerts.select_related("response", "acknowledged_by").order_by("pk"))
    alerts = [alert for alert in every_alert if alert.acknowledged_at is None]
    of_latest_answer = [alert for alert in every_alert if alert.response.taken_on == summary.self_harm.answered_on]
    context = {
        "registry": registry,
        "patient": patient,
        "record": record,
        "summary": summary,
        "alerts": alerts,
        "acknowledged": of_latest_answer[-1] if of_latest_answer and not alerts else None,
        "findings": unreviewed_findings(record.responses, [pk]).get(pk, []),
        "timeline": timeline(record),
        "grids": grids(record, show_all=request.GET.get("answers") == "all"),
        "note": "\n".join(note_lines(summary, open_alerts=len(alerts), is_demo=registry.is_demo)),
    }
    return render(request, "clinic/chart/chart.html", context)
