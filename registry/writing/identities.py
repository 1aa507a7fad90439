"""Identities are rewritten in place, since they must be erasable; what they were is kept beside them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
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
from registry.sql import insert_columns
from registry.writing.errors import refuse
from registry.writing.rows import IdentityRow


def replace_identities(change_set: ChangeSet, identities: Mapping[int, IdentityRow], to: Site | None = None) -> None:
    """Rewrite patients' identities, and index them at their own site or the one that they are moving `to`."""
    stored = Identity.objects.filter(patient__among=identities)
    formers = list(stored.values_list("patient", "patient__site", *IdentityRow.__slots__))
    by_site: dict[int, dict[int, IdentityRow]] = defaultdict(dict)
    for pk, site_id, identifier, *_rest in formers:
        if to or identifier != identities[pk].identifier:
            holder = Patient.objects.get(pk=pk)
            refuse(identifier_faults(to or holder.site, [identities[pk]], holder=holder))
        by_site[to.pk if to else site_id][pk] = identities[pk]
    insert_columns(
        FormerIdentity,
        len(formers),
        change=change_set.pk,
        patient=[former[0] for former in formers],
        site=[former[1] for former in formers],
        **_columns([IdentityRow(*former[2:]) for former in formers]),
    )
    for rows in (stored, SearchTerm.objects.filter(patient__among=identities)):
        rows.delete()
    for site_id, rewritten in by_site.items():
        insert_identities(site_id, rewritten)


def insert_identities(site_id: int, identities: Mapping[int, IdentityRow]) -> None:
    insert_columns(Identity, len(identities), patient=list(identities), **_columns(list(identities.values())))
    index_identities(site_id, identities)


def _columns(identities: Sequence[IdentityRow]) -> dict[str, list[str | None]]:
    columns = {name: [getattr(each, name) for each in identities] for name in IdentityRow.__slots__}
    return columns | {"birth_date": [day and day.isoformat() for day in columns["birth_date"]]}


def forget_identities(patient_ids: Collection[int]) -> None:
    for model in (FormerIdentity, SearchTerm, ReportLink):
        model.objects.filter(patient__among=patient_ids).delete()
    Identity.objects.filter(patient__among=patient_ids).update(**asdict(IdentityRow("")))


def identifier_faults(site: Site, identities: Sequence[IdentityRow], holder: Patient | None = None) -> Iterator[Fault]:
    known = identify(site, (identity.identifier for identity in identities))
    taken = {identifier for identifier, pk in known.patients.items() if not holder or pk != holder.pk}
    returning = (
        set(holder.former_identities.filter(site=site).values_list("identifier", flat=True)) if holder else set()
    )
    for row, identity in enumerate(identities):
        if identity.identifier in taken:
            yield Fault(row, "identifier", _("Another patient at this site has this identifier."))
        elif identity.identifier in known.transferred - returning:
            yield Fault(row, "identifier", _("The patient with this identifier was transferred to another site."))
        taken.add(identity.identifier)
