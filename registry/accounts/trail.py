"""Reading the audit trail. An administrator reads all of it, and a site manager what concerns their sites.

A patient appears as a record number, with an identifier only for a reader who manages that patient's site.
"""

from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from registry import audit
from registry.models import Action, AuditEvent, Membership, Patient, Site, User
from registry.paging import newest
from registry.permissions import Permission

SESSION_ACTIONS = (Action.SIGNED_IN, Action.SIGN_IN_FAILED, Action.SIGNED_OUT)
STAFFING_ACTIONS = (Action.ROLE_GRANTED, Action.ROLE_SELF_GRANTED, Action.ROLE_REMOVED, Action.SITE_CHANGED)
ACTION_LABELS = dict(Action.choices)


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    at: datetime
    user: str
    email: str
    action: str
    site: str
    patient: int | None
    identifier: str
    detail: str

    @property
    def label(self) -> Any:
        return ACTION_LABELS.get(self.action, self.action)

    @property
    def flagged(self) -> bool:
        return self.action == Action.ROLE_SELF_GRANTED


def _readable_by(reader: User) -> list[Q]:
    if reader.is_administrator:
        return [Q()]
    sites = _managed_by(reader)
    staff = Membership.objects.filter(site__among=sites).values("user")
    return [*(Q(site=site) for site in sites), *(Q(action=action, user__in=staff) for action in SESSION_ACTIONS)]


def _managed_by(reader: User) -> list[int]:
    return list(reader.memberships.granting(Permission.MANAGE_SITE).values_list("site", flat=True))


def known_users(reader: User) -> QuerySet[User]:
    """Those whom the reader may look for: their staff, past and present, and whoever has administered their sites."""
    users = User.objects.order_by("last_name", "first_name")
    if reader.is_administrator:
        return users
    sites = _managed_by(reader)
    events = AuditEvent.objects.filter(site__among=sites, action__in=STAFFING_ACTIONS).values_list("user", "detail")
    involved = {pk for user, detail in events for pk in (user, detail.get("account")) if pk}
    return users.filter(Q(pk__in=Membership.objects.filter(site__among=sites).values("user")) | Q(pk__among=involved))


def search(
    reader: User,
    count: int,
    *,
    patient: int | None = None,
    user: User | None = None,
    action: str = "",
    site: Site | None = None,
    since: date | None = None,
    until: date | None = None,
    before: int | None = None,
) -> list[Entry]:
    """The newest `count` that match."""
    events = AuditEvent.objects.all()
    if patient:
        records = Patient.objects.published().filter(Q(pk=patient) | Q(merged_into=patient))
        theirs = [pk for record in records for pk in audit.events_of(record).values_list("pk", flat=True)]
        events = events.filter(pk__among=theirs)
    zone = timezone.get_current_timezone()
    conditions = {
        "user": user,
        "action": action,
        "site": site,
        "at__gte": since and datetime.combine(max(since, date(1970, 1, 1)), time.min, zone),
        "at__lte": until and datetime.combine(min(max(until, date(1970, 1, 1)), date(9000, 1, 1)), time.max, zone),
        "pk__lt": before,
    }
    events = events.filter(**{name: value for name, value in conditions.items() if value})
    shown = AuditEvent.objects.filter(pk__among=newest(events, _readable_by(reader), count))
    return _entries(shown.order_by("-pk"), reader)


def _entries(events: QuerySet[AuditEvent], reader: User) -> list[Entry]:
    rows = list(events.values_list("pk", "at", "user", "action", "site__name", "patient", "detail"))
    users = User.objects.in_bulk({pk for row in rows for pk in (row[2], row[6].get("account")) if pk})
    names, emails = {pk: str(user) for pk, user in users.items()}, {pk: user.email for pk, user in users.items()}
    managed = Patient.objects.visible_to(reader, Permission.MANAGE_SITE)
    mentioned = managed.filter(pk__among={row[5] for row in rows if row[5]})
    identifiers = dict(mentioned.values_list("pk", "identity__identifier"))
    return [
        Entry(
            number=pk,
            at=at,
            user=names.get(user, ""),
            email=emails.get(user, ""),
            action=action,
            site=site or "",
            patient=patient,
            identifier=identifiers.get(patient, ""),
            detail="; ".join(_phrase(key, value, names) for key, value in detail.items() if value not in ("", None)),
        )
        for pk, at, user, action, site, patient, detail in rows
    ]


def _phrase(key: str, value: Any, names: dict[int, str]) -> str:
    if key == "account":
        value = names.get(value, value)
    elif key in ("role", "source") and isinstance(value, str):
        value = value.replace("_", " ")
    elif isinstance(value, dict):
        value = ", ".join(f"{name} {part}" for name, part in value.items()) or "none"
    elif isinstance(value, list):
        value = ", ".join(map(str, value)) or "none"
    return str(value) if key == "what" else f"{key.replace('_', ' ')}: {value}"
