from registry.models.alerts import Alert, AlertNotice
from registry.models.audit import Action, AuditEvent
from registry.models.changes import ChangeSet, Registry, Source
from registry.models.facts import Detail, Fact, Response
from registry.models.follow_up import ReportLink, Schedule
from registry.models.patients import FormerIdentity, Identity, Note, Patient, PatientEvent, SearchTerm
from registry.models.sites import Membership, Site, User, Wording

__all__ = [
    "Action",
    "Alert",
    "AlertNotice",
    "AuditEvent",
    "ChangeSet",
    "Detail",
    "Fact",
    "FormerIdentity",
    "Identity",
    "Membership",
    "Note",
    "Patient",
    "PatientEvent",
    "Registry",
    "ReportLink",
    "Response",
    "Schedule",
    "SearchTerm",
    "Site",
    "Source",
    "User",
    "Wording",
]
