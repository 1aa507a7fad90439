from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.models.sites import User


class Registry(models.Model):
    """The one row that describes this registry. Locking it puts writers in a line."""

    is_demo = models.BooleanField(default=False)
    latest_change = models.PositiveBigIntegerField(default=0)

    @classmethod
    def get(cls) -> "Registry":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def lock(cls) -> "Registry":
        """Hold off every other publisher until the surrounding transaction ends."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]


class Source(models.TextChoices):
    FORM = "form", _("Entered by staff")
    SELF_REPORT = "self_report", _("Reported by the patient")
    API = "api", _("Sent by the site’s system")
    IMPORT = "import", _("Imported")
    SIMULATION = "simulation", _("Simulated")
    MOVE = "move", _("Merge or transfer")
    UNDO = "undo", _("Undone")


class ChangeSetQuerySet(models.QuerySet["ChangeSet"]):
    def hidden(self, as_of: int | None = None) -> "ChangeSetQuerySet":
        unpublished = Q(number__isnull=True)
        return self.filter(unpublished if as_of is None else unpublished | Q(number__gt=as_of))


class ChangeSet(models.Model):
    """What one save or one import wrote. It is invisible until it has a number, and numbers follow commit order."""

    number = models.PositiveBigIntegerField(null=True, unique=True)
    author = models.ForeignKey(User, models.PROTECT, "+", null=True)
    source = models.CharField(max_length=16, choices=Source)
    at = models.DateTimeField(default=timezone.now)
    # Sent with a form, so that sending it twice saves once.
    token = models.UUIDField(null=True, unique=True)

    objects = ChangeSetQuerySet.as_manager()
