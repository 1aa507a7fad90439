"""The operations page: is the background work being done, and is the registry backed up?"""

from datetime import timedelta
from shutil import disk_usage
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db import connection
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods

from jobs.models import Email, Heartbeat, Job, State
from jobs.outbox import retry_given_up
from jobs.queue import BULK, URGENT
from refits.models import Run
from registry.access import requires

BACKUP_DUE_AFTER = timedelta(days=2)
LOW_DISK_BYTES = 2**30


@require_http_methods(["GET", "HEAD", "POST"])
@requires("administer")
def operations(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        messages.success(request, _("E-mails queued again: %(count)s.") % {"count": retry_given_up()})
        return redirect("operations")
    backup = Heartbeat.objects.filter(role="backup").first()
    free_bytes = disk_usage(settings.HOME).free
    failed_emails = Email.objects.filter(failures__gt=0)
    context = {
        "queues": [_queue(URGENT, _("Alerts and e-mail")), _queue(BULK, _("Fits, imports and exports"))],
        "scheduler": Heartbeat.objects.filter(role="scheduler").first(),
        "scheduler_is_alive": Heartbeat.is_alive("scheduler"),
        "run": Run.objects.select_related("job").order_by("pk").last(),
        "backup": backup,
        "backup_is_due": backup is None or timezone.now() - backup.at > BACKUP_DUE_AFTER,
        "free_bytes": free_bytes,
        "disk_is_low": free_bytes < LOW_DISK_BYTES,
        # Grouped, and without addresses: some are patients', whom an administrator may not see.
        "failed_emails": failed_emails.values("error", "given_up").annotate(count=Count("pk"), since=Min("created_at")),
        "can_retry": failed_emails.filter(given_up=True).exists(),
        "sends_email": not settings.OUTBOX_DELIVERY_BACKEND.endswith("filebased.EmailBackend"),
        "failed_jobs": Job.objects.filter(
            state=State.FAILED, parent=None, finished_at__gte=timezone.now() - timedelta(7)
        )
        .values("handler")
        .annotate(count=Count("pk"), since=Min("finished_at")),
        "version": settings.VERSION,
        "database": connection.display_name,
        "broker": "Redis" if settings.REDIS_URL else _("Embedded"),
    }
    return render(request, "moodbase/operations.html", context)


def _queue(name: str, title: str) -> dict[str, Any]:
    waiting = Q(state=State.QUEUED, available_at__lte=timezone.now())
    jobs = Job.objects.unfinished().filter(queue=name)
    return {"title": title, "workers": Heartbeat.recent().filter(role=name)} | jobs.aggregate(
        running=Count("pk", filter=Q(state=State.RUNNING)),
        waiting=Count("pk", filter=waiting),
        waiting_since=Min("available_at", filter=waiting),
    )
