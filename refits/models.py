import json
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext

from jobs.models import Job
from refits.kinds import Check, get_kind


class OfModel(models.Model):
    """A kind of fit and one of its variants name a model, which has versions of its own."""

    kind = models.CharField(max_length=40)
    variant = models.CharField(max_length=100, blank=True)

    class Meta:
        abstract = True

    @property
    def title(self) -> str:
        return str(get_kind(self.kind).variants().get(self.variant, self.variant))


class Version(OfModel):
    """The result of a fit. It never changes, and holds no patient's data."""

    append_only = True

    number = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    is_subset = models.BooleanField(default=False)
    summary = models.TextField(blank=True)
    # Text, because PostgreSQL's JSON type would reorder the keys.
    parameters_json = models.TextField()
    report_json = models.TextField()
    checks_json = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "variant", "number"], name="versions_are_numbered")]

    def get_absolute_url(self) -> str:
        return reverse("refits:version", args=[self.pk])

    @property
    def label(self) -> str:
        return gettext("version %(number)s") % {"number": self.number}

    @cached_property
    def parameters(self) -> Any:
        return json.loads(self.parameters_json)

    @cached_property
    def report(self) -> Any:
        return json.loads(self.report_json)

    @cached_property
    def checks(self) -> list[Check]:
        return [Check(**check) for check in json.loads(self.checks_json)]

    @property
    def why_unusable(self) -> str:
        """Why this can never be the active version, if it cannot."""
        if self.is_subset:
            return gettext("It was fitted to part of the registry, so it is a report only.")
        if failed := [str(check.name) for check in self.checks if check.blocking and not check.passed]:
            return gettext("It failed a required check: %(checks)s.") % {"checks": "; ".join(failed)}
        return ""

    def as_document(self) -> dict[str, Any]:
        run = Run.objects.filter(version=self).values("as_of", "seed", "options", "settings", "code_version").first()
        return {
            "kind": self.kind,
            "variant": self.variant,
            "version": self.number,
            "created_at": self.created_at.isoformat(),
            "summary": self.summary,
            "run": run,
            "checks": json.loads(self.checks_json),
            "parameters": self.parameters,
            "report": self.report,
        }


class Pointer(OfModel):
    """Which version is in use. Locking this row orders a model's numbering and activations."""

    version = models.ForeignKey(Version, null=True, on_delete=models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "variant"], name="one_pointer_per_model")]


class Activation(OfModel):
    """A move of the pointer. No version means that the model was withdrawn; no user, that it activated itself."""

    append_only = True

    version = models.ForeignKey(Version, null=True, on_delete=models.PROTECT, related_name="activations")
    is_rollback = models.BooleanField(default=False)
    at = models.DateTimeField(default=timezone.now)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")


class Run(OfModel):
    """An attempt to fit, with all that is needed to repeat it. Its job has its state and progress."""

    job = models.OneToOneField(Job, on_delete=models.PROTECT, related_name="+")
    started_at = models.DateTimeField(default=timezone.now)
    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    is_scheduled = models.BooleanField(default=False)
    as_of = models.PositiveBigIntegerField()
    today = models.DateField()
    seed = models.PositiveIntegerField()
    options = models.JSONField()
    settings = models.JSONField()
    code_version = models.CharField(max_length=40)
    fingerprint = models.CharField(max_length=64)
    compared_with = models.ForeignKey(Version, null=True, on_delete=models.PROTECT, related_name="+")
    version = models.OneToOneField(Version, null=True, on_delete=models.PROTECT, related_name="run")

    def get_absolute_url(self) -> str:
        return reverse("refits:run", args=[self.pk])

    def labelled_options(self) -> list[tuple[Any, Any]]:
        fields = get_kind(self.kind).options_form().fields
        return [
            (field.label, dict(getattr(field, "choices", ())).get(str(value), value))
            for name, field in fields.items()
            if (value := self.options.get(name)) not in (None, "", [])
        ]


class KindSettings(models.Model):
    """What an administrator has changed from a kind's defaults."""

    kind = models.CharField(max_length=40, unique=True)
    values = models.JSONField()


class Scratch(models.Model):
    """What the steps of a run hand to each other. It is deleted when the run ends."""

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="+")
    name = models.CharField(max_length=40)
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "name"], name="scratch_names_are_unique")]
