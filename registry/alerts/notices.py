"""Who is told of an open alert. It is worked out afresh each time, so alerts follow patients and staff who move."""

from collections import defaultdict
from functools import cache

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from jobs.models import Email
from jobs.outbox import queue_email
from jobs.work import Work
from registry import audit
from registry.models import Action, Alert, AlertNotice, Membership, Registry, Site, User
from registry.permissions import Permission

SUBJECTS = {False: "moodbase: a safety alert needs attention", True: "moodbase: a safety alert is overdue"}


def recipients(site: Site, *, escalated: bool) -> list[User]:
    """The duty clinician; failing that the deputy, then all clinical staff, then the registry's administrators."""
    staff = {user.pk: user for user in site.staff(Permission.HANDLE_ALERTS)}
    named = [staff[pk] for pk in (site.duty_clinician_id, site.deputy_id) if pk in staff]
    first = named[:1] or list(staff.values()) or list(User.objects.filter(is_administrator=True, is_active=True))
    return list(dict.fromkeys([*first, *named, *site.staff(Permission.MANAGE_SITE)])) if escalated else first


@transaction.atomic
def notify(alerts: QuerySet[Alert]) -> None:
    """Escalate those past their deadline, and send one e-mail to each person who has yet to hear of any."""
    Registry.lock()
    told = set(AlertNotice.objects.filter(alert__in=alerts).values_list("alert", "user", "escalation"))
    recipients_at, news = cache(recipients), defaultdict(list)
    for alert in alerts.select_related("patient__site"):
        if alert.is_overdue and not alert.escalated_at:
            alert.escalated_at = timezone.now()
            alert.save(update_fields=["escalated_at"])
            audit.record(Action.ALERT_ESCALATED, by=None, patient=alert.patient, alert=alert.pk)
        escalated = alert.escalated_at is not None
        for user in recipients_at(alert.patient.site, escalated=escalated):
            if (alert.pk, user.pk, escalated) not in told:
                news[user, escalated].append(alert)
    for (user, escalated), unheard in news.items():
        if user.email:
            AlertNotice.objects.bulk_create(
                AlertNotice(alert=each, user=user, escalation=escalated) for each in unheard
            )
            queue_email(to=user.email, subject=SUBJECTS[escalated], body=_body(user, unheard))


def _body(user: User, alerts: list[Alert]) -> str:
    if not user.can(Permission.HANDLE_ALERTS, alerts[0].patient.site_id):
        return (
            "A site has an open safety alert and no clinician or manager who can see it.\n"
            f"Please give someone a role at {alerts[0].patient.site} now: {settings.BASE_URL}/\n"
        )
    path = alerts[0].get_absolute_url() if len(alerts) == 1 else reverse("registry:alerts")
    return f"Please sign in, read it and record what was done: {settings.BASE_URL}{path}\n"


def notify_all(work: Work | None = None) -> None:
    if Alert.objects.open().exists():
        notify(Alert.objects.open())


def undelivered(sites: QuerySet[Site]) -> QuerySet[Email]:
    """The alert e-mails to these sites' staff that have failed so far."""
    addresses = Membership.objects.granting(Permission.HANDLE_ALERTS).filter(site__in=sites).values("user__email")
    return Email.objects.filter(subject__in=SUBJECTS.values(), failures__gt=0, to__in=addresses)
