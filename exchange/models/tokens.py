"""API tokens, and the receipts that make writing with one safe to repeat."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from exchange.models.projects import Project
from registry.models import Site, User


class Token(models.Model):
    """For a project, for some sites, or for refits. The secret itself is never stored."""

    class Scope(models.TextChoices):
        PROJECT = "project"
        SITE = "site"
        ADMINISTRATOR = "administrator"

    owner = models.ForeignKey(User, models.CASCADE, "tokens")
    name = models.CharField(_("name"), max_length=80)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=16, choices=Scope)
    project = models.ForeignKey(Project, models.CASCADE, "tokens", null=True)
    sites = models.ManyToManyField(Site, "+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    # The latest minute in which it was used, and how much.
    used_at = models.DateTimeField(null=True)
    use = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-pk"]

    @property
    def scope_label(self) -> str:
        if self.project:
            return gettext("Project %(name)s") % {"name": self.project.name}
        return ", ".join(site.name for site in self.sites.all()) or gettext("Refits")

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()


class Receipt(models.Model):
    """What a write answered. The key and the request may name a patient, so only keyed digests of them are kept."""

    site = models.ForeignKey(Site, models.CASCADE, "+", db_index=False)
    key = models.CharField(max_length=64)
    request = models.CharField(max_length=64)
    answer = models.JSONField()
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "key"], name="one_receipt_per_key")]
