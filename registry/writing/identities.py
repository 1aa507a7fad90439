"""Identities are rewritten in place, since they must be erasable; what they were is kept beside them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict

from django.utils.translation import gettext as _

from registry.instruments.validation import Fault
from registry.models import (
    ChangeSet,
    FormerIdentity,
    Identity,
    Patient,
    ReportLink,
    SearchTerm,
    Site,
)
from registry.search import identify, index_identities
from registry.writing.errors import refuse
from registry.writing.rows import IdentityRow


def replace_identity(change_set: ChangeSet, patient: Patient, identity: IdentityRow, site: Site) -> None:
    former = IdentityRow.of(patient.identity)
    refuse(identifier_faults(site, [identity], holder=patient))
    FormerIdentity.objects.create(patient=patient, site=patient.site, change=change_set, **asdict(former))
    Identity.objects.filter(patient=patient).update(**asdict(identity))
    patient.search_terms.all().delete()
    index_identities(site.pk, {patient.pk: identity})


def forget_identities(patient_ids: Collection[int]) -> None:
    for model in (FormerIdentity, SearchTerm, ReportLink):
        model.objects.filter(patient__among=patient_ids).delete()
    Identity.objects.filter(patient__among=patient_ids).update(**asdict(IdentityRow("")))


def identifier_faults(site: Site, identities: Sequence[IdentityRow], holder: Patient | None = None) -> Iterator[Fault]:
    known = identify(site, (identity.identifier for identity in identities))
    taken = {identifier for identifier, pk in known.patients.items() if not holder or pk != holder.pk}
    returning = set(holder.former_identities.values_list("identifier", flat=True)) if holder else set()
    for row, identity in enumerate(identities):
        if identity.identifier in taken:
            yield Fault(row, "identifier", _("Another patient at this site has this identifier."))
        elif identity.identifier in known.transferred - returning:
            yield Fault(row, "identifier", _("The patient with this identifier was transferred to another site."))
        taken.add(identity.identifier)
