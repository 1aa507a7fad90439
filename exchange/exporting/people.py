"""Who is in an export, under what name, and in what order."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from django.db import transaction
from django.db.models import Count, F, Q, QuerySet
from numpy.typing import NDArray

from exchange.models import Participant, Project
from registry.models import Identity, Patient, PatientEvent, Site
from registry.reading import Columns, Ids, changed_patients, latest_change, read_details
from registry.sql import Among, fetch_arrays, fetch_columns, insert_columns, note_growth

# Rows are read a group at a time. Who is in an export takes little memory, and is far cheaper to settle in bulk.
PATIENTS_PER_GROUP = 2500
PATIENTS_PER_ROLL = 25_000
SHIFT_DAYS = range(-394, -29)
PSEUDONYM_BITS = 60

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class People(Columns):
    """Patients in the order of the export, which is that of `key`. `site` is where they were at the pin."""

    key: Ids
    name: NDArray[np.str_]
    site: Ids
    shift_days: Ids

    def place_of(self, patient: Ids) -> Ids:
        """Where each of these patients comes in the export."""
        order = np.argsort(self.id)
        return np.asarray(order[np.searchsorted(self.id[order], patient)])


def everyone(as_of: int) -> Iterator[People]:
    """Every patient under their own identifier, by site and identifier."""
    patients = Patient.objects.enrolled(as_of)
    [ordered] = fetch_columns(patients.order_by("site__code", "identity__identifier", "pk").values_list("pk"), 1)
    for start in range(0, len(ordered), PATIENTS_PER_GROUP):
        ids = np.array(ordered[start : start + PATIENTS_PER_GROUP], dtype=np.int64)
        identifiers = dict(Identity.objects.filter(patient__among=ids).values_list("patient", "identifier"))
        names = np.array([identifiers[pk] or f"erased-{pk}" for pk in ids.tolist()], dtype=str)
        yield People(ids, start + np.arange(len(ids)), names, sites_at(ids, as_of), np.zeros_like(ids))


def participants(wanted: QuerySet[Participant], as_of: int, start: int, size: int | None) -> Iterator[People]:
    """By pseudonym: the order of ids would tell who enrolled when."""
    size = min(size or PATIENTS_PER_ROLL, PATIENTS_PER_ROLL)
    while True:
        following = wanted.filter(pseudonym__gte=start).order_by("pseudonym")
        values = following.values_list("patient", "pseudonym", "shift_days", "patient__site")[:size]
        columns = np.array(fetch_arrays(values, *[np.int64] * 4))
        ids, keys, shifts, sites = columns[:, np.argsort(columns[1])]
        if len(ids):
            names = np.array([f"P{key:015X}" for key in keys.tolist()], dtype=str)
            yield People(ids, keys, names, _before_moves(ids, sites, as_of), shifts)
        if len(ids) < size:
            return
        start, size = int(keys[-1]) + 1, min(4 * size, PATIENTS_PER_ROLL)


def may_have_been_at(sites: list[Site], as_of: int) -> Q:
    """Participants who are at these sites, or have left them since."""
    left = PatientEvent.objects.filter(site__in=sites, change__number__gt=as_of).values_list("patient", flat=True)
    return Q(patient__site__in=sites) | Q(patient__among=list(left))


def sites_at(ids: Ids, as_of: int) -> Ids:
    found, present = fetch_arrays(Patient.objects.filter(pk__among=ids).values_list("pk", "site"), np.int64, np.int64)
    order = np.argsort(found)
    return _before_moves(ids, present[order[np.searchsorted(found[order], ids)]], as_of)


def _before_moves(ids: Ids, sites: Ids, as_of: int) -> Ids:
    # An event keeps the site that the patient had until then, so the first one after the pin decides.
    later = PatientEvent.objects.filter(Among(F("patient"), ids), change__number__gt=as_of)
    earlier = dict(later.order_by("-change__number", "-pk").values_list("patient", "site"))
    moved = np.isin(ids, list(earlier))
    sites[moved] = [earlier[pk] for pk in ids[moved].tolist()]
    return sites


def consented(ids: Ids, as_of: int) -> Mask:
    """Whose research permission stood at a change. Erasure withdraws it."""
    permitted = read_details(["research"], ids, as_of=as_of).state("research", ids) == "yes"
    # A merged record can keep a copy of the permission, but is no longer a patient.
    merged_later = PatientEvent.objects.filter(kind=PatientEvent.Kind.MERGE, change__number__gt=as_of).values("patient")
    merged = Patient.objects.filter(merged_into__isnull=False).exclude(pk__in=merged_later)
    return np.asarray(permitted & ~np.isin(ids, list(merged.values_list("pk", flat=True))))


def still_consenting(ids: Ids, as_of: int) -> Mask:
    """Of those who had consented at a change, who does now, whichever records their data have moved to since."""
    now = latest_change()
    if now == as_of:
        return np.ones(len(ids), dtype=bool)
    merged = dict(Patient.objects.filter(pk__among=ids, merged_into__isnull=False).values_list("pk", "merged_into"))
    standing = consented(np.array([merged.get(pk, pk) for pk in ids.tolist()], dtype=np.int64), now)
    # Rows from the time of a merge that was later undone belong to two people.
    for patient, number in _events_after(as_of, PatientEvent.Kind.UNMERGE, ids).values_list(
        "patient", "change__number"
    ):
        both = np.array(
            PatientEvent.objects.filter(change__number=number).values_list("patient", flat=True), dtype=np.int64
        )
        merges = _events_after(as_of, PatientEvent.Kind.MERGE, both).filter(change__number__lt=number)
        if not merges.values("change").annotate(records=Count("pk")).filter(records=len(both)):
            standing[ids == patient] &= consented(both, now).all()
    return standing


def _events_after(as_of: int, kind: PatientEvent.Kind, ids: Ids) -> QuerySet[PatientEvent]:
    return PatientEvent.objects.filter(Among(F("patient"), ids), kind=kind, change__number__gt=as_of)


def admit_participants(project: Project, as_of: int) -> None:
    """Disguise those who have become eligible. Nobody else ever has a pseudonym, so nothing can hint at them."""
    if project.admitted_through is not None and project.admitted_through >= as_of:
        return
    sites = list(project.sites.values_list("pk", flat=True))
    if project.admitted_through is None:
        candidates = np.array(Patient.objects.published(as_of).values_list("pk", flat=True), dtype=np.int64)
    else:
        candidates = changed_patients(project.admitted_through, as_of)
    for start in range(0, len(candidates), PATIENTS_PER_GROUP):
        ids = candidates[start : start + PATIENTS_PER_GROUP]
        _disguise(project, ids[consented(ids, as_of) & np.isin(sites_at(ids, as_of), sites)])
    if len(candidates) > PATIENTS_PER_GROUP:
        note_growth(Participant)
    Project.objects.filter(pk=project.pk, revision=project.revision).update(admitted_through=as_of)
    project.admitted_through = as_of


def _disguise(project: Project, ids: Ids) -> None:
    def newcomers() -> list[int]:
        known = project.participants.filter(patient__among=ids).values_list("patient", flat=True)
        return list(set(ids.tolist()) - set(known))

    if not newcomers():
        return
    with transaction.atomic():
        Project.objects.select_for_update().get(pk=project.pk)
        new = newcomers()
        insert_columns(
            Participant,
            len(new),
            project=project.pk,
            patient=new,
            pseudonym=[secrets.randbits(PSEUDONYM_BITS) for _ in new],
            shift_days=[secrets.choice(SHIFT_DAYS) for _ in new],
        )
