from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.models.facts import Response
from registry.models.patients import Note, Patient
from registry.models.sites import User
from registry.permissions import Permission


class AlertQuerySet(models.QuerySet["Alert"]):
    def open(self) -> "AlertQuerySet":
        return self.filter(acknowledged_at__isnull=True)

    def visible_to(self, user: User) -> "AlertQuerySet":
        return self.at(user.memberships.granting(Permission.HANDLE_ALERTS).values("site"))

    def at(self, sites: Any) -> "AlertQuerySet":
        # Given a join, SQLite starts from the sites' many patients and not from the few alerts.
        return self.filter(Exists(Patient.objects.filter(pk=OuterRef("patient"), site__in=sites)))


class Alert(models.Model):
    """A report of thoughts of self-harm. It has no owner of its own: it belongs to the patient's present site."""

    class Outcome(models.TextChoices):
        ASSESSED = "assessed", _("Spoke with the patient and assessed the risk")
        SAFETY_PLAN = "safety_plan", _("Agreed a safety plan")
        REFERRED = "referred", _("Referred for urgent care")
        KNOWN = "known", _("Already known and being managed")
        ERROR = "error", _("The answer was recorded in error")
        OTHER = "other", _("Other")

    patient = models.ForeignKey(Patient, models.PROTECT, "alerts")
    response = models.ForeignKey(Response, models.PROTECT, "alerts")
    opened_at = models.DateTimeField(default=timezone.now)
    escalated_at = models.DateTimeField(null=True)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.ForeignKey(User, models.PROTECT, "+", null=True)
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    note = models.OneToOneField(Note, models.SET_NULL, related_name="+", null=True)

    objects = AlertQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["acknowledged_at", "id"], name="alerts_in_order")]

    def get_absolute_url(self) -> str:
        return reverse("registry:alert", args=[self.pk])

    @property
    def due_at(self) -> datetime:
        return self.opened_at + timedelta(hours=self.patient.site.alert_deadline_hours)

    @property
    def is_overdue(self) -> bool:
        return self.acknowledged_at is None and self.due_at <= timezone.now()

    @property
    def answer(self) -> str:
        """The answer that opened the alert, in the questionnaire's words."""
        instrument = self.response.declaration
        item = next(item for item in instrument.items if item.flags_self_harm)
        return item.options[int(self.response.answers[0, instrument.columns[item.key]])].label


class AlertNotice(models.Model):
    """That someone has been told of an alert."""

    alert = models.ForeignKey(Alert, models.CASCADE, "notices")
    user = models.ForeignKey(User, models.PROTECT, "+")
    escalation = models.BooleanField()
    at = models.DateTimeField(default=timezone.now)
