"""Research projects, the disguise that each gives its patients, and their snapshots."""

import json
from functools import cached_property
from typing import Any

from django.core.validators import RegexValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from jobs.models import Job
from registry.models import Patient, Site, User

fit_for_addresses = RegexValidator(r"^[a-z0-9][a-z0-9_-]*\Z", _("Use small letters, digits, hyphens and underscores."))


class ProjectQuerySet(models.QuerySet["Project"]):
    def running(self) -> "ProjectQuerySet":
        return self.filter(ends_on__gte=timezone.localdate(), is_closed=False)

    def open_to(self, user: User) -> "ProjectQuerySet":
        return self.running().filter(members=user) if user.is_active and user.is_researcher else self.none()


class Project(models.Model):
    class Schedule(models.IntegerChoices):
        # Nothing more frequent: comparing two snapshots dates a visit to the time between them.
        NEVER = 0, _("Only when an administrator asks")
        MONTHLY = 1, _("Every month")
        QUARTERLY = 3, _("Every three months")
        YEARLY = 12, _("Every year")

    name = models.CharField(
        _("short name"),
        max_length=40,
        unique=True,
        validators=[fit_for_addresses],
        help_text=_("For file names and the command line, such as ms-fatigue."),
    )
    title = models.CharField(_("title"), max_length=200)
    members = models.ManyToManyField(User, "projects", verbose_name=_("members"), blank=True)
    sites = models.ManyToManyField(Site, "+", verbose_name=_("sites"))
    tables = models.JSONField(_("tables"))
    ends_on = models.DateField(_("last day of access"))
    is_live = models.BooleanField(
        _("live access"),
        default=False,
        help_text=_("Members can then watch rows arrive, and so work out true dates. Otherwise they read snapshots."),
    )
    months_between_snapshots = models.PositiveSmallIntegerField(_("make a snapshot"), choices=Schedule, default=0)
    is_closed = models.BooleanField(_("closed"), default=False, help_text=_("Ends all access at once."))
    # Counts changes of approval, after which the change feed cannot know what a reader already holds.
    revision = models.PositiveIntegerField(default=0)
    # Every patient who had consented by this change is a participant.
    admitted_through = models.PositiveBigIntegerField(null=True)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("research:project", args=[self.pk])

    @property
    def is_running(self) -> bool:
        return not self.is_closed and self.ends_on >= timezone.localdate()


class Participant(models.Model):
    """A patient's disguise in one project. Both numbers are random, so nothing can be worked back from them."""

    project = models.ForeignKey(Project, models.CASCADE, "participants", db_index=False)
    patient = models.ForeignKey(Patient, models.PROTECT, "+", db_index=False)
    pseudonym = models.BigIntegerField()
    shift_days = models.SmallIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["patient", "project"], name="one_disguise_per_project"),
            models.UniqueConstraint(fields=["project", "pseudonym"], name="one_patient_per_pseudonym"),
        ]


class SnapshotQuerySet(models.QuerySet["Snapshot"]):
    def ready(self) -> "SnapshotQuerySet":
        return self.filter(made_at__isnull=False)


class Snapshot(models.Model):
    """A project's tables as they stood at one moment. It holds its own codebook, so later releases cannot alter it."""

    project = models.ForeignKey(Project, models.CASCADE, "snapshots")
    name = models.CharField(_("name"), max_length=40, validators=[fit_for_addresses])
    requested_at = models.DateTimeField(default=timezone.now)
    made_at = models.DateTimeField(null=True)
    job = models.ForeignKey(Job, models.PROTECT, "+", null=True)
    # Text, because PostgreSQL's JSON type would reorder the keys, and so the codes of a category.
    contents_json = models.TextField(default="{}")

    objects = SnapshotQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_snapshot_per_name")]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def contents(self) -> dict[str, Any]:
        """`pin`, `codebook`, and the `manifest` as it was when the snapshot was made."""
        return dict(json.loads(self.contents_json))


class SnapshotPart(models.Model):
    """One table's rows, as Parquet, for the patients whose pseudonyms run from `first` to `last`."""

    snapshot = models.ForeignKey(Snapshot, models.CASCADE, "parts", db_index=False)
    table = models.CharField(max_length=60)
    first = models.BigIntegerField()
    last = models.BigIntegerField()
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["snapshot", "table", "last"], name="one_part_per_range")]
