"""Patients, and the erasable tables that hold whatever can name one."""

from datetime import date

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from registry.models.changes import ChangeSet
from registry.models.sites import Site, User
from registry.permissions import Permission


class PatientQuerySet(models.QuerySet["Patient"]):
    def published(self, as_of: int | None = None) -> "PatientQuerySet":
        return self.exclude(enrolment__in=ChangeSet.objects.hidden(as_of))

    def enrolled(self, as_of: int | None = None) -> "PatientQuerySet":
        """Everyone in the registry: not still being imported, not merged into another record, not undone."""
        return self.published(as_of).filter(merged_into__isnull=True, removed=False)

    def visible_to(self, user: User, permission: Permission = Permission.ENTER_DATA) -> "PatientQuerySet":
        # A subquery, because a join would repeat patients for a user with two roles at one site.
        return self.enrolled().filter(site__in=user.memberships.granting(permission).values("site"))


class Patient(models.Model):
    """A key and three pointers. Each move of a pointer is published as a `PatientEvent`."""

    enrolment = models.ForeignKey(ChangeSet, models.PROTECT, "+")
    site = models.ForeignKey(Site, models.PROTECT, "patients", db_index=False)
    merged_into = models.ForeignKey("self", models.PROTECT, "merged", null=True, db_index=False)
    removed = models.BooleanField(default=False)

    objects = PatientQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["site", "id"]),
            models.Index(fields=["merged_into"], condition=Q(merged_into__isnull=False), name="merged_patients"),
        ]

    def __str__(self) -> str:
        # No name, so that none can reach a log through a stray format call.
        return f"patient {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("registry:patient", args=[self.pk])


class IdentityFields(models.Model):
    identifier = models.CharField(_("identifier at this site"), max_length=64, db_index=True)
    family_name = models.CharField(_("family name"), max_length=100, blank=True)
    given_name = models.CharField(_("given name"), max_length=100, blank=True)
    birth_date = models.DateField(_("date of birth"), null=True, blank=True)
    email = models.EmailField(_("e-mail address"), blank=True)

    class Meta:
        abstract = True


class Identity(IdentityFields):
    """Erasure blanks this row, and deletes the patient's former identities, search terms and notes."""

    patient = models.OneToOneField(Patient, models.CASCADE, related_name="identity", primary_key=True)

    @property
    def erased(self) -> bool:
        return not self.identifier

    @property
    def name(self) -> str:
        return " ".join(filter(None, [self.given_name, self.family_name]))

    @property
    def title(self) -> str:
        """What heads the patient's pages."""
        return gettext("Erased patient") if self.erased else self.name or self.identifier

    def age_on(self, day: date) -> int | None:
        born = self.birth_date
        return day.year - born.year - ((day.month, day.day) < (born.month, born.day)) if born else None


class FormerIdentity(IdentityFields):
    """What a patient's identity and site were until a change."""

    patient = models.ForeignKey(Patient, models.CASCADE, "former_identities")
    site = models.ForeignKey(Site, models.PROTECT, "+")
    change = models.ForeignKey(ChangeSet, models.PROTECT, "former_identities")


class SearchTerm(models.Model):
    """One folded word of an identity. Bytes, because both databases order those alike, so a prefix is a range."""

    patient = models.ForeignKey(Patient, models.CASCADE, "search_terms")
    site = models.ForeignKey(Site, models.PROTECT, "+", db_index=False)
    term = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["site", "term"])]


class Note(models.Model):
    """Free text: the reason for a change, or what was done about an alert."""

    patient = models.ForeignKey(Patient, models.CASCADE, "notes", null=True)
    change = models.OneToOneField(ChangeSet, models.PROTECT, related_name="note", null=True)
    text = models.TextField(max_length=2000)


class PatientEvent(models.Model):
    """Something that happened to a record as a whole."""

    class Kind(models.TextChoices):
        IDENTITY = "identity", _("Identity corrected")
        TRANSFER = "transfer", _("Transferred")
        MERGE = "merge", _("Merged with another record")
        UNMERGE = "unmerge", _("Merge undone")
        REMOVAL = "removal", _("Enrolment undone")
        ERASURE = "erasure", _("Identity erased")

    append_only = True

    patient = models.ForeignKey(Patient, models.PROTECT, "events")
    change = models.ForeignKey(ChangeSet, models.PROTECT, "+")
    kind = models.CharField(max_length=16, choices=Kind)
    # Where the patient was until then.
    site = models.ForeignKey(Site, models.PROTECT, "+")
