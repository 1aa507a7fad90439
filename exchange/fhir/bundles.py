"""Bundles: the answer to a search, and a whole registry as one file."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from exchange.exporting.schema import ExportError
from exchange.fhir import resources
from exchange.fhir.definitions import Resource, code_systems, questionnaire
from registry.instruments import INSTRUMENTS
from registry.models import Site

if TYPE_CHECKING:
    from exchange.exporting.sources import Source


def definitions() -> list[Resource]:
    base = resources.base_url()
    return [*(questionnaire(base, instrument) for instrument in INSTRUMENTS.values()), *code_systems(base)]


def entry(resource: Resource) -> Resource:
    return {"fullUrl": f"{resources.base_url()}/{resource['resourceType']}/{resource['id']}", "resource": resource}


def search_set(found: Iterable[Resource], **links: str) -> Resource:
    entries = [entry(resource) | {"search": {"mode": "match"}} for resource in found]
    link = [{"relation": relation, "url": url} for relation, url in links.items() if url]
    return {"resourceType": "Bundle", "type": "searchset", "link": link} | ({"entry": entries} if entries else {})


def whole_bundle(source: "Source") -> Iterator[bytes]:
    """Written an entry at a time. One that is cut short is not valid JSON."""
    from exchange.exporting.downloads import logged

    if not source.identified:
        raise ExportError("FHIR is for a site’s own record system, so it needs --identified.")
    as_of = source.pin.as_of
    sites = map(resources.organization, source.filters.sites or Site.objects.all())
    records = (
        chain(resources.patients(each.id, as_of), resources.records(each.id, as_of))
        for each in source.selection.groups()
    )
    with logged(source, by=None, table="fhir", format="json") as counts:
        yield b'{"resourceType": "Bundle", "type": "collection", "entry": ['
        for resource in chain(definitions(), sites, chain.from_iterable(records)):
            yield f"{',' if counts['rows'] else ''}\n{json.dumps(entry(resource), ensure_ascii=False)}".encode()
            counts["rows"] += 1
        yield b"\n]}\n"
