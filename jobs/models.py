from datetime import timedelta

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class State(models.TextChoices):
    QUEUED = "queued", _("Queued")
    RUNNING = "running", _("Running")
    WAITING = "waiting", _("Running in chunks")
    DONE = "done", _("Done")
    FAILED = "failed", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


UNFINISHED = (State.QUEUED, State.RUNNING, State.WAITING)


class JobQuerySet(models.QuerySet["Job"]):
    def unfinished(self) -> "JobQuerySet":
        return self.filter(state__in=UNFINISHED)

    def runnable(self) -> "JobQuerySet":
        """Those whose turn has come, and those whose worker has let its lease run out."""
        return self.filter(state__in=(State.QUEUED, State.RUNNING), available_at__lte=timezone.now())


class Job(models.Model):
    """The truth about a piece of background work. The broker only wakes workers, who then look here."""

    handler = models.CharField(max_length=200)
    arguments = models.JSONField(default=dict)
    queue = models.CharField(max_length=20)
    key = models.CharField(max_length=200, blank=True)
    parent = models.ForeignKey("self", null=True, on_delete=models.CASCADE, related_name="chunks")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    # While queued, when it may start; while running, when its lease ends.
    available_at = models.DateTimeField(default=timezone.now)
    # Every write by a worker is conditional on this, so one that lost its lease can change nothing.
    attempt = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)
    checkpoint = models.JSONField(null=True)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state", "queue", "available_at"])]
        constraints = [
            models.UniqueConstraint(
                fields=["key"], condition=Q(state__in=UNFINISHED) & ~Q(key=""), name="one_unfinished_job_per_key"
            )
        ]

    @property
    def is_finished(self) -> bool:
        return self.state not in UNFINISHED


class Schedule(models.Model):
    """When a periodic task is next due."""

    handler = models.CharField(max_length=200, unique=True)
    due_at = models.DateTimeField()


class Heartbeat(models.Model):
    """The last sign of life from a worker, the scheduler or a backup."""

    role = models.CharField(max_length=20)
    name = models.CharField(max_length=200, blank=True)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "name"], name="one_heartbeat_per_process")]

    @staticmethod
    def record(role: str, name: str = "") -> None:
        beat = Heartbeat(role=role, name=name, at=timezone.now())
        Heartbeat.objects.bulk_create(
            [beat], update_conflicts=True, unique_fields=["role", "name"], update_fields=["at"]
        )

    @classmethod
    def recent(cls) -> models.QuerySet["Heartbeat"]:
        return cls.objects.filter(at__gte=timezone.now() - timedelta(seconds=settings.JOB_LEASE_SECONDS))

    @classmethod
    def is_alive(cls, role: str) -> bool:
        return cls.recent().filter(role=role).exists()


class Email(models.Model):
    """A message that has not been delivered yet. It is deleted once it has: it may hold a private link."""

    to = models.CharField(max_length=254)
    subject = models.TextField()
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    error = models.CharField(max_length=200, blank=True)
    given_up = models.BooleanField(default=False)
