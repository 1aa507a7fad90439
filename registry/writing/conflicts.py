"""Keeps one author from overwriting or repeating what another has saved."""

import numpy as np
from django.db.models import Exists, F, OuterRef
from django.utils.translation import gettext as _

from registry.models import (
    ChangeSet,
    Identity,
    Patient,
    PatientEvent,
)
from registry.models.facts import FACTS
from registry.reading import read_responses, visit_keys
from registry.writing.errors import ConflictError
from registry.writing.rows import ResponseBatch


def refuse_repeats(batch: ResponseBatch) -> None:
    key, visits = batch.instrument.key, visit_keys(batch.patient, batch.taken_on)
    stored = read_responses([key], np.unique(batch.patient))[key]
    stored_visits, replaced = visit_keys(stored.patient, stored.day), np.isin(stored.id, batch.replaces)
    # A correction that stays on its day is no repeat, even where the visit holds a second response.
    in_place = (batch.replaces > 0) & np.isin(visits, stored_visits[replaced])
    arriving = visits[~in_place]
    if (
        len(np.unique(arriving)) < len(arriving)
        or np.isin(arriving, [*stored_visits[~replaced], *visits[in_place]]).any()
    ):
        raise ConflictError(_("This visit already has a {instrument}.").format(instrument=batch.instrument.label))


def refuse_clashes(draft: ChangeSet, patient_ids: set[int], *, since: int) -> None:
    """Compare a draft with what others have published while it was being written."""
    newer = ChangeSet.objects.filter(number__gt=since)
    for model in FACTS:
        # Adding 0 rules out the index on the change, which would walk the whole draft for each newer row.
        mine = model.objects.alias(draft=F("change") + 0).filter(draft=draft.pk)
        same_record = mine.filter(**{name: OuterRef(name) for name in model.natural_key})
        same_revision = mine.filter(replaces=OuterRef("replaces"))
        if model.objects.filter(Exists(same_record) | Exists(same_revision), change__in=newer).exists():
            raise ConflictError(_("Someone has saved some of the same records in the meantime."))
    moved = set(PatientEvent.objects.filter(change__in=newer).values_list("patient", flat=True))
    if moved & patient_ids:
        raise ConflictError(_("Some of these patients were moved or corrected in the meantime."))
    enrolled = Patient.objects.filter(enrolment__in=newer).values_list("pk", flat=True)
    twins = Identity.objects.filter(
        identifier=OuterRef("identifier"), patient__site=OuterRef("patient__site"), patient__enrolment=draft
    )
    if Identity.objects.filter(Exists(twins), patient__among=moved.union(enrolled)).exists():
        raise ConflictError(_("Someone has enrolled some of the same patients in the meantime."))
