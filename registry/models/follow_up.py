from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS
from registry.models.patients import Patient
from registry.models.sites import Site, User


class Schedule(models.Model):
    """How often a site asks some of its patients for an instrument."""

    site = models.ForeignKey(Site, models.CASCADE, "schedules")
    instrument = models.CharField(_("questionnaire or test"), max_length=32)
    condition = models.CharField(_("patients with"), max_length=32, blank=True)
    in_remission_only = models.BooleanField(
        _("only in remission from depression"),
        default=False,
        help_text=_("Counted from remission, with a visit just after month six, which the relapse models need."),
    )
    every_months = models.PositiveSmallIntegerField(
        _("every how many months"), default=3, validators=[MinValueValidator(1), MaxValueValidator(36)]
    )
    by_email = models.BooleanField(
        _("e-mail a link when it is due"), default=False, help_text=_("Only to patients who have agreed to that.")
    )

    class Meta:
        ordering = ["pk"]

    @property
    def instrument_label(self) -> str:
        return INSTRUMENTS[self.instrument].label

    @property
    def condition_label(self) -> str:
        return CONDITIONS.get(self.condition, "")


class ReportLink(models.Model):
    """A single-use invitation to answer questionnaires. Only the hash of its secret is kept."""

    patient = models.ForeignKey(Patient, models.CASCADE, "report_links")
    digest = models.CharField(max_length=64, unique=True)
    instruments = models.JSONField()
    created_by = models.ForeignKey(User, models.PROTECT, "+", null=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
    scheduled = models.BooleanField(null=True)
