"""A clinician's reviews, and two caches that can be rebuilt from the registry at any time."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from registry.models import Patient, Response, Site, User


class Review(models.Model):
    """A clinician has seen this revision of a response. A correction is a new revision, and needs its own."""

    append_only = True

    response = models.OneToOneField(Response, models.PROTECT, related_name="review", primary_key=True)
    by = models.ForeignKey(User, models.PROTECT, "+")
    at = models.DateTimeField(default=timezone.now)


def _worklist_index(order: str, *tested: str) -> models.Index:
    """Only the patients on a list, in its usual order, so that its first page costs the same at any size."""
    on_the_list = Q(**{f"{order}__isnull": False})
    filtered = ("conditions", "last_visit", "phq9", *tested)
    return models.Index(fields=["site", order, "patient", *filtered], condition=on_the_list, name=f"status_{order}")


class Status(models.Model):
    """Where a patient stands, for the worklists. Dates say when each part stops holding."""

    patient = models.OneToOneField(Patient, models.CASCADE, related_name="status", primary_key=True)
    site = models.ForeignKey(Site, models.CASCADE, "+", db_index=False)
    # What the row was worked out from: the last change number, and then the time in seconds.
    as_of = models.PositiveBigIntegerField()
    read_at = models.FloatField()

    conditions = models.TextField()  # keys, each with a space on both sides
    last_visit = models.DateField(null=True)
    phq9 = models.SmallIntegerField(null=True)
    remission_on = models.DateField(null=True)
    due_on = models.DateField(null=True)

    findings = models.TextField()  # JSON rows of screening.Finding
    screen_on = models.DateField(null=True)
    unanswered_on = models.DateField(null=True)

    rises = models.TextField()  # JSON rows of scale, score before and score now
    relapsed_on = models.DateField(null=True)
    worsened_on = models.DateField(null=True)

    risk = models.FloatField(null=True)
    risk_until = models.DateField(null=True)
    risk_model = models.CharField(max_length=16)
    risk_version = models.PositiveIntegerField(null=True)

    class Meta:
        verbose_name_plural = "statuses"
        indexes = [
            _worklist_index("screen_on"),
            _worklist_index("unanswered_on"),
            _worklist_index("due_on"),
            _worklist_index("worsened_on"),
            _worklist_index("risk", "risk_until"),
        ]


class Backlog(models.Model):
    """A patient whose status is out of date. The row is written in the same transaction as the change."""

    patient = models.ForeignKey(Patient, models.CASCADE, "+", db_index=False)
    in_bulk = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["in_bulk", "id"])]


class Aggregate(models.Model):
    key = models.CharField(max_length=32, primary_key=True)
    as_of = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    figures = models.JSONField()
