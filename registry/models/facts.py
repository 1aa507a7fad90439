"""Clinical facts. No row is ever changed: a correction is a new row that names the one it replaces."""

from functools import cached_property
from typing import Any, Self, TypeVar

from django.db import models
from django.db.models import Exists, OuterRef, Q

from registry.details import DETAIL_KINDS, DetailKind
from registry.instruments import INSTRUMENTS, Instrument
from registry.instruments.instrument import Floats
from registry.instruments.packing import unpack
from registry.models.changes import ChangeSet
from registry.models.patients import Patient

FactT = TypeVar("FactT", bound="Fact")


class FactQuerySet(models.QuerySet[FactT]):
    def published(self, as_of: int | None = None) -> Self:
        return self.exclude(change__in=ChangeSet.objects.hidden(as_of))

    def unreplaced(self, as_of: int | None = None) -> Self:
        """The newest revision of each record, voided or not."""
        successors = type(self)(self.model).published(as_of).filter(replaces=OuterRef("pk"))
        return self.published(as_of).filter(~Exists(successors))

    def current(self, as_of: int | None = None) -> Self:
        return self.unreplaced(as_of).filter(voided=False)


class Fact(models.Model):
    append_only = True

    patient = models.ForeignKey(Patient, models.PROTECT, "%(class)ss", db_index=False)
    change = models.ForeignKey(ChangeSet, models.PROTECT, "+")
    replaces = models.ForeignKey("self", models.PROTECT, "+", null=True, db_index=False)
    voided = models.BooleanField(default=False)

    class Meta:
        abstract = True
        # Corrections are rare, so asking whether a row was replaced probes an index that is nearly empty.
        indexes = [models.Index(fields=["replaces"], condition=Q(replaces__isnull=False), name="%(class)s_replaces")]


class Response(Fact):
    """One instrument at one visit."""

    # Two rows that agree on these are the same record, and the second should be a correction of the first.
    natural_key = ("patient", "instrument", "taken_on")

    instrument = models.CharField(max_length=32)
    taken_on = models.DateField()
    packed = models.TextField()
    scheduled = models.BooleanField(null=True)

    objects = FactQuerySet["Response"].as_manager()

    class Meta:
        indexes = [*Fact.Meta.indexes, models.Index(fields=["patient", "instrument", "taken_on"])]

    @property
    def declaration(self) -> Instrument:
        return INSTRUMENTS[self.instrument]

    @cached_property
    def answers(self) -> Floats:
        """A matrix of one row, ready for the instrument's functions."""
        return unpack(self.declaration, [self.packed])


class Detail(Fact):
    """A demographic, condition, treatment, event or permission; `registry.details` declares the kinds."""

    natural_key = ("patient", "kind")

    kind = models.CharField(max_length=32)
    value = models.CharField(max_length=32)
    starts_on = models.DateField(null=True)
    ends_on = models.DateField(null=True)

    objects = FactQuerySet["Detail"].as_manager()

    class Meta:
        indexes = [*Fact.Meta.indexes, models.Index(fields=["patient", "kind"])]

    @property
    def declaration(self) -> DetailKind:
        return DETAIL_KINDS[self.kind]

    @property
    def value_label(self) -> str:
        return self.declaration.values[self.value]


FACTS: tuple[Any, ...] = (Response, Detail)
