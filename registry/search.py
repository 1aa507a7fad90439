"""Finding patients by identifier, name or birth date, ignoring case and accents."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.dates import MONTHS

from registry.models import FormerIdentity, Identity, Patient, SearchTerm, Site, Source, User
from registry.sql import fetch_columns, insert_columns

MAX_WORDS = 6
COMMON = 500
DATE_FORMATS = ("%Y-%m-%d", "%d-%m-%Y")
# Letters with a stroke are not accents to Unicode, but people type them without one all the same.
STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ð": "d"})
TYPED_DATE = re.compile(r"\d{1,4}([./-]\d{0,4}){1,2}")
WRITTEN_DATE = re.compile(r"(?<!\S)(\d{1,2}) +([^\W\d]{3,})\.?,? +(\d{1,4})(?!\S)")


class Named(Protocol):
    @property
    def identifier(self) -> str: ...
    @property
    def family_name(self) -> str: ...
    @property
    def given_name(self) -> str: ...
    @property
    def birth_date(self) -> date | None: ...


def fold(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold()).translate(STROKED)
    return "".join(filter(str.isalnum, letters))


def _name_words(name: str) -> list[str]:
    return [word for word in map(fold, [name, *re.split(r"[\s'’-]+", name)]) if word] if name else []


def _terms(identity: Named) -> set[str]:
    identifier = fold(identity.identifier) or identity.identifier
    terms = {identifier, identifier.lstrip("0"), *_name_words(identity.family_name), *_name_words(identity.given_name)}
    if identity.birth_date:
        terms.update(identity.birth_date.strftime(layout) for layout in DATE_FORMATS)
    return terms - {""}


def index_identities(site_id: int, identities: Mapping[int, Named]) -> None:
    pairs = [(patient, term.encode()) for patient, identity in identities.items() for term in _terms(identity)]
    patients, terms = [patient for patient, _ in pairs], [term for _, term in pairs]
    insert_columns(SearchTerm, len(pairs), patient=patients, site=site_id, term=terms)


def _starting_with(word: str) -> Q:
    readings = {fold(word) or word}
    if TYPED_DATE.fullmatch(word):
        *whole, last = re.split(r"[./-]", word)
        start = "".join(f"{part.zfill(2)}-" for part in whole)
        readings |= {start + last, start + last.zfill(2)} if len(last) == 1 else {start + last}
    ranges = (Q(term__gte=reading.encode(), term__lt=reading.encode() + b"\xff") for reading in readings)
    return Q(*ranges, _connector=Q.OR)


def search(user: User, query: str, limit: int = 20) -> list[Patient]:
    """Patients with a word that starts with each word of the query. A whole word ranks before a longer one."""
    words = WRITTEN_DATE.sub(_in_digits, query).replace(",", " ").split()[:MAX_WORDS]
    if not words:
        return []
    # An identifier is indexed as one word, however it is spaced.
    return _matching(user, words, limit) or (_matching(user, ["".join(words)], limit) if len(words) > 1 else [])


def _in_digits(written: re.Match[str]) -> str:
    day, month, year = written.groups()
    numbers = [number for number, name in MONTHS.items() if fold(str(name)).startswith(fold(month))]
    return f"{day}-{numbers[0]}-{year}" if numbers else written[0]


def _matching(user: User, words: list[str], limit: int) -> list[Patient]:
    ours = SearchTerm.objects.filter(site__in=Site.objects.open_to(user))
    if len(words) > 1:
        # Start from the rarest word, counting no further than it takes to tell.
        words = sorted(words, key=lambda word: ours.filter(_starting_with(word))[:COMMON].count())
    for word in words[1:]:
        ours = ours.filter(Exists(SearchTerm.objects.filter(_starting_with(word), patient=OuterRef("patient"))))
    # Both follow the index and stop early: sorting every match of a short word would grow with the registry.
    whole = ours.filter(term=fold(words[0]).encode())
    longer = ours.filter(_starting_with(words[0])).order_by("site_id", "term")
    # One patient can match by several terms, and a merged record stands for the one that it joined.
    matches = (
        row for terms in (whole, longer) for row in terms.values_list("patient", "patient__merged_into")[: 3 * limit]
    )
    ranked = list(dict.fromkeys(merged_into or patient for patient, merged_into in matches))[: 2 * limit]
    found = Patient.objects.visible_to(user).select_related("identity", "site").in_bulk(ranked)
    return [found[pk] for pk in ranked if pk in found][:limit]


def likely_duplicates(patients: QuerySet[Patient], site: Site, new: Named) -> list[Patient]:
    """Those with nearly this identifier, this birth date and either name, or both names and no other birth date."""

    def having(terms: Iterable[str], *, and_one_of: Iterable[str] | None = None) -> QuerySet[SearchTerm]:
        matches = SearchTerm.objects.filter(site=site, term__in=[term.encode() for term in terms])
        if and_one_of is None:
            return matches
        others = SearchTerm.objects.filter(patient=OuterRef("patient"), term__in=[each.encode() for each in and_one_of])
        return matches.filter(Exists(others))

    # Each way of being alike is a range of the index. Joined by OR, they would read every patient of the site.
    family, given = _name_words(new.family_name), _name_words(new.given_name)
    namesakes, alike = having(family, and_one_of=given), [having([fold(new.identifier).lstrip("0")])]
    if new.birth_date:
        namesakes = namesakes.filter(patient__identity__birth_date=None)
        alike.append(having([new.birth_date.strftime(DATE_FORMATS[0])], and_one_of=family + given))
    [ids] = fetch_columns(namesakes.values_list("patient").union(*(each.values_list("patient") for each in alike)), 1)
    return list(patients.filter(pk__among=ids).select_related("identity").order_by("pk")[:5])


@dataclass(frozen=True)
class Identified:
    """`patients` gives the record that each known identifier leads to; `transferred` are those who left the site."""

    patients: dict[str, int]
    transferred: set[str]


def identify(site: Site, identifiers: Iterable[str]) -> Identified:
    wanted = list(set(identifiers))
    holders = Patient.objects.published().filter(removed=False, pk=OuterRef("patient"))
    found = Identified({}, set())
    for start in range(0, len(wanted), 10_000):
        some = wanted[start : start + 10_000]
        present = Identity.objects.filter(Exists(holders.filter(site=site)), identifier__in=some)
        rows = present.values_list("identifier", "patient", "patient__merged_into", "patient__merged_into__site")
        for identifier, pk, merged_into, now_at in rows:
            if now_at in (None, site.pk):
                found.patients[identifier] = merged_into or pk
            else:
                found.transferred.add(identifier)
        # Only the identifier that they left with: one that was corrected earlier may be somebody else's.
        left = FormerIdentity.objects.filter(Exists(holders.exclude(site=site)), change__source=Source.MOVE)
        former = left.filter(site=site, identifier__in=some)
        found.transferred.update(former.values_list("identifier", flat=True))
    found.transferred.difference_update(found.patients)
    return found
