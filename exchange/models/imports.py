"""The record of imports. Whatever could name a patient, a file's name included, is in `Import.folder` instead."""

from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.models import ChangeSet, Site, User
from registry.permissions import Permission


def uploads_folder() -> Path:
    return settings.SCRATCH_DIR / "imports"


class ImportQuerySet(models.QuerySet["Import"]):
    def open(self) -> "ImportQuerySet":
        return self.filter(state__in=(Import.State.CHECKING, Import.State.REVIEW, Import.State.STORING))

    def visible_to(self, user: User) -> "ImportQuerySet":
        """An upload is its author's alone. A stored import is shown to those who work at all of its sites."""
        written = Import.sites.through.objects.filter(**{"import": OuterRef("pk")})
        elsewhere = written.exclude(site__in=Site.objects.open_to(user))
        return self.filter((Q(author=user) | Exists(written)) & ~Exists(elsewhere))


class Import(models.Model):
    class State(models.TextChoices):
        CHECKING = "checking", _("Being checked")
        REVIEW = "review", _("Not stored yet")
        STORING = "storing", _("Being stored")
        DONE = "done", _("Stored")
        DISCARDED = "discarded", _("Discarded")
        UNDOING = "undoing", _("Being undone")
        UNDONE = "undone", _("Undone")

    class Route(models.TextChoices):
        PAGE = "page", _("Upload")
        API = "api", _("API")
        COMMAND = "command", _("Command line")

    author = models.ForeignKey(User, models.PROTECT, "+", null=True)
    route = models.CharField(max_length=10, choices=Route)
    state = models.CharField(max_length=10, choices=State, default=State.CHECKING)
    # The ids of the sites that a token may write to, which may be fewer than its owner's.
    limited_to = models.JSONField(null=True)
    sites = models.ManyToManyField(Site, related_name="+")
    # Until the import is stored these are its draft and the sites made for it, which go if it is abandoned.
    change = models.ForeignKey(ChangeSet, models.SET_NULL, "+", null=True)
    created_sites = models.JSONField(default=list)
    # Publishing is conditional on this, so a run that was given up for dead can publish nothing.
    attempt = models.PositiveIntegerField(default=0)
    job = models.ForeignKey("jobs.Job", models.SET_NULL, "+", null=True)
    summary = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    touched_at = models.DateTimeField(default=timezone.now)

    objects = ImportQuerySet.as_manager()

    class Meta:
        ordering = ["-pk"]

    def get_absolute_url(self) -> str:
        return reverse("imports:import", args=[self.pk])

    @property
    def folder(self) -> Path:
        return uploads_folder() / str(self.pk)

    @property
    def is_busy(self) -> bool:
        return self.state in (self.State.CHECKING, self.State.STORING, self.State.UNDOING)

    def may_be_undone_by(self, user: User) -> bool:
        needed = Permission.ENTER_DATA if user.pk == self.author_id else Permission.MANAGE_SITE
        is_entitled = not self.sites.exclude(pk__in=Site.objects.open_to(user, needed)).exists()
        return self.state == self.State.DONE and self.change_id is not None and is_entitled


class SavedMapping(models.Model):
    """How a site reads one layout. `layout` is a digest of the headers, by which the next such file is recognised."""

    site = models.ForeignKey(Site, models.CASCADE, "+")
    name = models.CharField(_("name"), max_length=100)
    layout = models.CharField(max_length=64)
    mapping = models.JSONField()
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["site", "name"], name="one_mapping_per_name")]

    def __str__(self) -> str:
        return self.name
